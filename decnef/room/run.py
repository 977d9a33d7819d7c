"""One attempt at a run: what is fed to the engine, and when it can wait no longer."""

import math

from decnef.core.volume import Volume
from decnef.protocol.timing import feedback_at_s, volumes_in
from decnef.records import DeadlinePassed, RunEnded, TrialShown
from decnef.room.clock import ScanClock
from decnef.room.cues import Cues
from decnef.room.log import Log
from decnef.room.sequencer import SUSPECT_JUMP, Sequencer
from decnef.room.task import Script
from decnef.session.history import Attempt
from decnef.session.recorder import Recorder

# How long a scan that stopped short of its plan may still deliver a backlog, in scanner seconds.
BACKLOG_WAIT_S = 120.0
# How long a volume that would close a trial waits for word that its cue was shown.
FLIP_WAIT_S = 2.0
_MOST_HELD = 256
# Files that state no TR and come at least this far apart may be a real scan's, at another TR.
_SHORTEST_TR_S = 0.4


def run_name(attempt: Attempt) -> str:
    return "Run {run}, attempt {attempt}".format(**attempt.started.where)


class LiveRun:
    def __init__(
        self, recorder: Recorder, log: Log, script: Script, clock: ScanClock, cues: Cues
    ) -> None:
        assert recorder.history.current
        self.attempt = recorder.history.current
        self.arrived_at = self._fed_at = log.now
        self.name = run_name(self.attempt)
        self.remarks: set[str] = set()  # that have been made about it
        self.newest = -1  # the highest index that came as it was written
        self._recorder, self._log, self._script = recorder, log, script
        self._clock, self._cues = clock, cues
        self._sequencer = Sequencer(self.attempt.horizon)
        self._unclocked: tuple[float, int] | None = None
        self._waits_until = 0.0

    def add(self, volume: Volume, written_at: float | None) -> None:
        """`written_at` is None for a volume that has lain in the folder."""
        self.arrived_at, self._clock.states_tr = self._log.now, volume.tr_s is not None
        if written_at is not None and volume.index > self.newest:
            self._time(written_at, volume.index)
        if self._sequencer.expected <= volume.index < (self._script.n_volumes or math.inf):
            self._sequencer.add(volume, self._log.now)
        else:
            self._recorder.keep(volume, self.attempt.started)

    def _time(self, at: float, index: int) -> None:
        """A wild index may be a damaged header's, so it counts only once its successor has come."""
        timed = [(at, index)]
        if index - max(self.newest, self.attempt.horizon) > SUSPECT_JUMP:
            before, self._unclocked = self._unclocked, (at, index)
            timed = [before, *timed] if before and 0 < index - before[1] <= SUSPECT_JUMP else []
        for moment, self.newest in timed:
            self._clock.arrive(moment, self.newest)

    def tick(self, backlog: bool) -> None:
        now, period_s = self._log.now, self._clock.period_s
        self._feed(-math.inf if backlog else now - max(1.5 * period_s, 1.0))
        number, time_s = self.attempt.closed + 1, self._clock.time_s(now)
        if backlog or self.is_waiting or time_s is None or number > len(self.attempt.trials):
            return
        # An emulator that is sped up stutters for longer than its TR, and must not change scores.
        slack_s = 0.25 if self._clock.speed <= 1 else 2.0
        if not self._script.is_scored or now - self._fed_at <= period_s + slack_s:
            return
        trial, window = self.attempt.trials[number - 1], self.attempt.window(number)
        begun = self.attempt.horizon > window.start or self._sequencer.holds_any(window)
        due_s = feedback_at_s(trial, self.attempt.protocol, self.attempt.tr_s)
        if begun and time_s >= due_s and self.attempt.counts(number):
            self._feed(below=window.stop)
            if self.attempt.closed < number:
                self._recorder.feed(DeadlinePassed(**self.attempt.started.where, trial=number))

    @property
    def is_waiting(self) -> bool:
        return self._log.now < self._waits_until

    @property
    def is_acquired(self) -> bool:
        return self.attempt.horizon == self._script.n_volumes

    @property
    def has_unknown_tr(self) -> bool:
        return not self._clock.states_tr and (self._clock.other_period_s or 0) >= _SHORTEST_TR_S

    @property
    def lacks_baseline(self) -> bool:
        attempt = self.attempt
        if not (self._script.is_scored and attempt.trials):
            return False
        end = volumes_in(attempt.trials[0].onset_s, attempt.tr_s)
        has_passed = attempt.protocol.timing.warmup_volumes + 1 < end <= attempt.horizon
        return has_passed and next(iter(attempt.outside), end) >= end

    def has_timed_out(self, is_cut_off: bool) -> bool:
        """Whether the plan is over and the missing volumes will not come."""
        n_volumes, time_s = self._script.n_volumes, self._clock.time_s(self._log.now)
        if time_s is not None and time_s < (n_volumes or 0) * self.attempt.tr_s:
            return False
        is_whole = n_volumes and self._is_whole() and not is_cut_off
        wait_s = 3 * self._clock.period_s if is_whole else BACKLOG_WAIT_S / self._clock.speed
        return self._log.now - self.arrived_at > max(wait_s, 5.0)

    def end(self, complete: bool | None = None) -> None:
        """Unless `complete` says so, the run counts if the scan came as far as its last trial."""
        attempt, where = self.attempt, self.attempt.started.where
        self._feed(math.inf, may_wait=False)
        for volume in self._sequencer.abandon():
            self._recorder.keep(volume, attempt.started)
        unshown = sum(not attempt.counts(number) for number in range(1, attempt.closed + 1))
        if complete is None:
            complete = self._is_whole() and not 0 < unshown == len(attempt.trials)
            if not complete:
                self._log.notify(
                    f"{self.name} ended after {attempt.horizon} volumes, with "
                    f"{attempt.closed - unshown} of {self._planned_trials} trials done. The next "
                    "scan repeats it, unless you press Move on."
                )
        if unshown:
            self._log.notify(
                f"{self.name}: {unshown} of its trials were not confirmed as shown in time with "
                "the scan, and were neither scored nor paid."
            )
        self._recorder.feed(RunEnded(**where, outcome="complete" if complete else "aborted"))

    @property
    def _planned_trials(self) -> int:
        if self._script.n_volumes is None:
            return self.attempt.protocol.timing.trials_per_run
        return len(self._script.trials)

    def _is_whole(self) -> bool:
        attempt, n_volumes = self.attempt, self._script.n_volumes
        if self._script.is_scored and self._planned_trials:
            return self.is_acquired or attempt.closed >= self._planned_trials
        return attempt.horizon >= (n_volumes or 0) - SUSPECT_JUMP

    def _feed(self, held_since: float = -math.inf, below: float = 0, may_wait: bool = True) -> None:
        self._waits_until = 0.0
        self._confirm()
        while found := self._sequencer.next(held_since, below):
            at, volume = found
            # A cue that was seen waits for the clock, which two paced files bear out after a burst.
            periods = 2.5 if self.attempt.closed + 1 in self._cues else 1.5
            until = at + max(FLIP_WAIT_S, periods * self._clock.period_s)
            has_time = may_wait and self._log.now < until and len(self._sequencer) < _MOST_HELD
            if has_time and self._would_close_unshown(volume.index):
                self._waits_until = until
                return
            self._sequencer.release(volume)
            self._fed_at = self._log.now
            self._recorder.feed(volume)

    def _would_close_unshown(self, index: int) -> bool:
        attempt = self.attempt
        for number in range(attempt.closed + 1, len(attempt.trials) + 1):
            if attempt.window(number).stop > index + 1:
                break
            if not attempt.counts(number):
                return True
        return False

    def _confirm(self) -> None:
        """Tell the engine of each open trial whose cue has a place among the volumes."""
        attempt, clock, planned = self.attempt, self._clock, self.attempt.started.trials
        if not attempt.started.displayed or (zero := clock.zero) is None:
            return
        if self.has_unknown_tr or not clock.is_sure(attempt.protocol.timing.transfer_s):
            return
        for number in self._cues.after(attempt.closed):
            if number > len(planned):
                continue
            onset_s = self._cues.onset_s(number, planned[number - 1].onset_s, zero, clock.speed)
            is_known = number in attempt.shown and (
                abs(onset_s - attempt.trials[number - 1].onset_s) < 0.05
            )
            earlier = attempt.trials[number - 2].onset_s if number > 1 else 0.0
            later = attempt.trials[number].onset_s if number < len(planned) else math.inf
            if not is_known and earlier <= onset_s < later:
                where = attempt.started.where
                self._recorder.feed(TrialShown(**where, trial=number, onset_s=onset_s))
