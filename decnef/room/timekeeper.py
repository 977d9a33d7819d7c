"""The clock that the displays follow: the run's own, or that of pulses with no file yet."""

from typing import NamedTuple

from decnef.records import ClockLocked, Flipped
from decnef.room.clock import ScanClock
from decnef.room.cues import Cues
from decnef.room.events import Pulse
from decnef.room.log import Log
from decnef.room.pulses import NEW_SCAN, ON_BEAT, Pulses, Train
from decnef.session.recorder import Recorder

# A scanner that sends one pulse may take this long over dummy scans that nobody declared.
_LONE_PULSE_S = 20.0
# How long a resumed session keeps its display going while it looks for the scan's files.
_LOOKING_S = 3.0


class _State(NamedTuple):
    """What the journal must hear of, whenever it changes."""

    zero: float | None
    triggers: int
    is_sure: bool
    may_lack_start: bool
    next_start: float | None
    moved_cues: tuple[tuple[int, float], ...]


class Timekeeper:
    """`clock` and `cues` are of the attempt that the history has in progress, or of the next."""

    def __init__(self, recorder: Recorder, log: Log) -> None:
        self._recorder, self._history, self._log = recorder, recorder.history, log
        self._tr_s = recorder.setup.tr_s
        self._pulses = Pulses(self._tr_s)
        self._pulses.deaf_at = log.now
        self._locked: _State | None = None
        self._began_at, self._looking_until = log.now, log.now + _LOOKING_S
        self._reset()
        self._restore()

    def _restore(self) -> None:
        history, log, current = self._history, self._log, self._history.current
        facts = current.facts.values() if current else ()
        records = [current.lock, *(f for t in facts for f in t.flips)] if current else history.early
        if not (locks := [record for record in records if isinstance(record, ClockLocked)]):
            return
        lock, flips = locks[-1], [record for record in records if isinstance(record, Flipped)]
        self.clock.restore(lock, log.now, log.wall_offset)
        own = (flip for flip in flips if flip.where == history.where)
        self.cues.restore(self.clock.zero or 0.0, dict(lock.moved_cues), own)
        if lock.next_start and lock.next_start < log.now:
            self._pulses.recall(lock.next_start, history.armed)
        self.is_restored, self._locked = not current, self._state()

    def _reset(self) -> None:
        locks = (attempt.lock for attempt in reversed(self._history.attempts.values()))
        measured = (k.lag_s for k in locks if k and k.source == "triggers" and k.is_sure)
        delay_s = next((max(lag_s, 0.0) for lag_s in measured if lag_s is not None), 0.0)
        self.clock, self.cues = ScanClock(self._tr_s, delay_s), Cues()
        self.is_restored = False  # from before a stop, with no file of its scan seen yet
        self._locked = None

    @property
    def train(self) -> Train | None:
        return self._pulses.latest

    @property
    def new_train(self) -> Train | None:
        """The pulses of a scan that may still be going, and whose files have not come."""
        train = self._pulses.latest
        if train is None or train.is_claimed:
            return None
        waits_s = NEW_SCAN * self._tr_s / train.speed + self._transfer_s
        if train.count == 1:
            waits_s = max(waits_s, _LONE_PULSE_S) + self._history.triggers.dummy_pulses * self._tr_s
        return train if self._log.now - train.last_at < max(waits_s, 3.0) else None

    def note_deafness(self) -> None:
        """A pulse may have gone unheard, or been heard late, until now."""
        self._pulses.deaf_at = self._log.now

    def time_s(self) -> float | None:
        is_stale = self.is_restored and self._log.now > self._looking_until
        return None if is_stale else self.clock.time_s(self._log.now)

    def pulse(self, pulse: Pulse) -> None:
        self._pulses.add(pulse, self._history.armed)

    def note_flip(self, flip: Flipped) -> None:
        if flip.where == self._history.where:
            self.cues.add(flip, self._log.now, self.clock.speed)

    def tick(self, expects_run: bool, backlog: bool) -> None:
        """Between runs, start the clock with a scan's first pulse and stop it if nothing comes."""
        if (backlog and self._log.now <= self._looking_until) or self._goes_on():
            self._looking_until = self._log.now + _LOOKING_S
        if not self._history.current:
            train = self.new_train if expects_run else None
            if not self.is_restored or (train and self._log.now > self._looking_until):
                self._await(train if train and train.was_armed else None)
        self._record_lock()

    def _await(self, train: Train | None) -> None:
        if train is not self.clock.train or self.is_restored:
            self._reset()
            if train:
                self.clock.start_with(train, self._history.triggers.dummy_pulses)

    def ran_task_during(self, written: tuple[float, int] | None) -> bool:
        """Whether a file's own time puts it in the scan that the display was running for."""
        if not self.is_restored or written is None:
            return False
        return self.clock.fits(written[0] - self._log.wall_offset, written[1], self._transfer_s)

    def check_file(self, written_at: float, index: int) -> None:
        """Take a file of the run that came during a stop."""
        self.clock.check_file(written_at - self._log.wall_offset, index, self._transfer_s)

    @property
    def _transfer_s(self) -> float:
        return self._history.protocol.timing.transfer_s

    def start_run(self, newest: int | None, is_restored_scan: bool) -> None:
        """Call before the run is recorded. `newest` is None if its scan has stopped growing."""
        if not (is_restored_scan or (newest is not None and self._reaches(newest))):
            self._await(None if newest is None else self.new_train)
            if self.clock.train:
                self.clock.train.is_claimed = True
        self.is_restored = False
        self._record_lock()

    def _reaches(self, index: int) -> bool:
        """Whether a growing scan is the one from before the stop, not a new one on its beat."""
        if not (self._goes_on() and (train := self.new_train)):
            return False
        behind = (self.clock.time_s(self._log.now) or 0) / self._tr_s - index
        is_stalled = (self._log.now - train.start) / self._tr_s - index > NEW_SCAN
        return behind <= 2 * NEW_SCAN or is_stalled

    def _goes_on(self) -> bool:
        """Whether the pulses since a resume keep the beat of those before the stop."""
        train, zero = self.new_train, self.clock.zero
        if not (self.is_restored and train and zero and self.clock.source == "triggers"):
            return False
        beats = (train.start - zero) / self._tr_s
        is_prompt = train.start - self._began_at < NEW_SCAN * self._tr_s
        return is_prompt and abs(beats - round(beats)) < ON_BEAT

    def end_run(self) -> None:
        self._reset()

    def scan_reached(self, index: int) -> None:
        """Pulses from before the run's newest volume were its own, after a gap or a shift."""
        train, zero = self._pulses.latest, self.clock.zero
        if train is None or train is self.clock.train or zero is None:
            return
        period_s = self.clock.period_s
        lag_s = self.clock.least_lag_s if 0 < self.clock.least_lag_s < 1e6 else 0.0
        if train.last_at > zero and train.start < zero + (index + 0.5) * period_s + lag_s:
            train.is_claimed = True
            if train.keeps_time and (train.is_emulated or train.in_step > 2):
                self.clock.follow(train)

    def other_scan_goes_on(self) -> None:
        """The latest pulses are those of a scan that is no run, or is one no longer."""
        if train := self.new_train:
            train.is_claimed = True

    def _state(self) -> _State:
        clock, train, current = self.clock, self._pulses.latest, self._history.current
        is_next = current and train and train.is_new_scan and not train.is_emulated
        zero, closed = clock.zero, current.closed if current else 0
        return _State(
            zero,
            clock.triggers,
            clock.is_sure(self._transfer_s),
            clock.may_lack_start,
            train.start if train and is_next else None,
            self.cues.moved(closed, zero) if zero is not None and clock.speed == 1 else (),
        )

    def _record_lock(self) -> None:
        clock, before, state = self.clock, self._locked, self._state()
        if state == before or clock.source is None or (zero := state.zero) is None:
            return
        self._locked = state
        self.cues.told(zero, self._log.now)
        self._recorder.record(
            ClockLocked(
                **self._history.where,
                source=clock.source,
                zero_at=zero + self._log.wall_offset,
                speed=clock.speed,
                offset_s=(zero - before.zero) * clock.speed if before and before.zero else 0.0,
                triggers=clock.triggers,
                is_new_scan=before is None,
                is_sure=state.is_sure,
                lag_s=clock.least_lag_s if clock.least_lag_s < 1e6 else None,
                steady_zero=zero,
                may_lack_start=state.may_lack_start,
                next_start=state.next_start,
                moved_cues=state.moved_cues,
            )
        )
