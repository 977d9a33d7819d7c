"""What is wrong right now, and what the operator should do about it."""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from decnef.link.operator import Remedy
from decnef.records import AlarmChanged
from decnef.room.admission import OTHER_HEAD
from decnef.room.displays import Displays
from decnef.room.log import Log
from decnef.room.run import LiveRun
from decnef.room.runs import Runs
from decnef.room.timekeeper import Timekeeper
from decnef.session.recorder import Recorder

STALL_TRS = 1.75
# A room that is told nothing for this long was busy or paused itself. No shorter silence is a
# stall, since it may have been busy for all of it: a localiser is, as it builds its reference.
HELD_UP_S = 1.0
CUE_DUE_S = 1.5
WINDOW_START_S = 30.0
RECONNECT_S = 2.0
_RESTART = "press Abort run and start the scan again"
_REJECTIONS = {
    "alignment": "Today's images cannot be aligned to the decoder's reference, so nothing is "
    f"scored. Stop the scan and check the head's position; then {_RESTART}.",
    "mismatch": "Today's images do not match the decoder's reference, so nothing is scored. "
    f"Stop the scan and check the sequence and the coil; then {_RESTART}.",
    "field_of_view": "The ROI is outside today's field of view, so nothing is scored. Stop the "
    f"scan and move the slices to cover it; then {_RESTART}.",
}


@dataclass(frozen=True)
class Alarm:
    name: str
    text: str
    remedies: tuple[Remedy, ...] = ()


class Alarms:
    def __init__(
        self,
        recorder: Recorder,
        log: Log,
        runs: Runs,
        time: Timekeeper,
        displays: Displays,
        is_displayed: bool,
    ) -> None:
        self.remedies: tuple[Remedy, ...] = ()
        self.troubles: dict[str, str | None] = {}
        self._recorder, self._history, self._log = recorder, recorder.history, log
        self._runs, self._time, self._displays = runs, time, displays
        self._is_displayed, self._started_at = is_displayed, log.now

    @property
    def awaits_display(self) -> bool:
        """Whether one may still be starting."""
        patience_s = RECONNECT_S if self._runs.run else WINDOW_START_S
        return self._misses_display and self._log.now - self._started_at < patience_s

    @property
    def _misses_display(self) -> bool:
        return self._is_displayed and not (self._displays.count or self._runs.are_done)

    @property
    def cannot_hear_triggers(self) -> bool:
        if self._history.triggers.serial_port:
            return bool(self.troubles.get("serial"))
        displays = self._displays
        return self._misses_display or bool(displays.problem) or displays.is_frozen(self._log.now)

    def update(self) -> None:
        """Journal each alarm when it starts and when it clears."""
        run = self._runs.run
        found = [*self._session(), *self._screen(run), *self._stall(run)]
        found += [*self._quality(run), *self._timing(run)] if run else []
        active = {alarm.name: alarm.text for alarm in found}
        self.remedies = tuple(remedy for alarm in found for remedy in alarm.remedies)
        for name in sorted(active.keys() ^ self._history.alarms.keys()):
            self._recorder.record(AlarmChanged(name=name, text=active.get(name), at=self._log.wall))

    def _session(self) -> Iterator[Alarm]:
        yield from (Alarm(name, text) for name, text in self.troubles.items() if text)
        if error := self._recorder.journal.error:
            yield Alarm(
                "disk",
                f"The session cannot be saved ({error.strerror}). Feedback goes on and the record "
                "waits in memory: free some disk space now, and do not stop decnef.",
            )
        if reason := self._runs.admission.refused:
            check = "the participant, the decoder and the export" if reason == OTHER_HEAD else None
            yield Alarm(
                "series",
                f"A new series is not being used: {reason}. Stop it, check "
                f"{check or 'the sequence'}, and start the right scan.",
            )
        blinded = self._history.header.blinded
        if failure := self._recorder.engine.failure:
            yield Alarm(
                "signal",
                f"The signal failed in this run{'' if blinded else f' ({failure})'}. Trials in "
                "which it fails have no score, and all scans are kept. If this lasts, end the "
                "session, and find the error with `decnef replay`.",
            )
        if failure := self._recorder.failure:
            yield Alarm(
                "adaptation",
                f"The last update failed{'' if blinded else f' ({failure})'}. Feedback goes on "
                "with the decoder as it was. If this lasts, "
                + ("tell the study's lead." if blinded else "pause adaptation."),
            )

    def _screen(self, run: LiveRun | None) -> Iterator[Alarm]:
        if problem := self._displays.problem:
            yield Alarm("screen", problem)
        if self._misses_display:
            if not self.awaits_display:
                yield Alarm(
                    "display",
                    "No display is connected, so no trial is shown or scored. If it does not come "
                    "back by itself, start `decnef display`.",
                )
        elif self._displays.is_frozen(self._log.now) or (run and self._misses_cue(run)):
            yield Alarm(
                "frozen",
                "The participant's window is not reporting what it shows, and such trials are "
                "neither scored nor paid. If it is not back within half a minute, start "
                "`decnef display`. A task of your own must send a flip for each cue.",
            )

    def _misses_cue(self, run: LiveRun) -> bool:
        clock, started = self._time.clock, run.attempt.started
        if not started.displayed or (time_s := clock.time_s(self._log.now)) is None:
            return False
        if self._log.now < self._displays.settles_at:
            return "frozen" in self._history.alarms
        due_s = time_s - CUE_DUE_S * clock.speed
        number = bisect_right(started.trials, due_s, key=lambda trial: trial.onset_s)
        return number > 0 and not self._time.cues.after(number - 1)

    def _stall(self, run: LiveRun | None) -> Iterator[Alarm]:
        clock = self._time.clock
        if run:
            stalled = self._log.now - run.arrived_at > max(STALL_TRS * clock.period_s, HELD_UP_S)
        else:
            due_s = 2 * clock.period_s + self._history.protocol.timing.transfer_s
            stalled = (self._time.time_s() or 0) / clock.speed > due_s
        if stalled and not (self._runs.admission.refused or self._runs.backlog):
            yield Alarm(
                "stall",
                "No volumes are arriving. If the scanner is running, check its export and the "
                "network share. If you stopped it, start it again: decnef picks up the new scan.",
            )

    def _quality(self, run: LiveRun) -> Iterator[Alarm]:
        attempt = run.attempt
        recent = list(attempt.rejections)
        if len(recent) >= 3 and all(reason in _REJECTIONS for reason in recent[-3:]):
            yield Alarm(str(recent[-1]), _REJECTIONS[str(recent[-1])])
        if recent.count("motion") + recent.count("spike") >= 3:
            yield Alarm(
                "motion",
                "Several volumes were rejected for head motion or signal spikes. Ask the "
                "participant to lie still.",
            )
        if run.lacks_baseline:
            yield Alarm(
                "baseline",
                "No usable volume came in this run's baseline, so its scores have no resting "
                f"level to start from. Stop the scan, {_RESTART}.",
            )

    def _timing(self, run: LiveRun) -> Iterator[Alarm]:
        clock, transfer_s = self._time.clock, run.attempt.protocol.timing.transfer_s
        is_seen = self._is_displayed or self._displays.count > 0
        if period_s := clock.other_period_s:
            text = (
                f"Volumes come every {period_s:.2g} s, but this session's TR is "
                f"{run.attempt.tr_s:g} s. Unless this is a sped-up rehearsal, the wrong volumes "
                f"would be scored: stop the scan, correct the sequence's TR, {_RESTART}."
            )
            yield from self._say("tr", text, is_seen or run.has_unknown_tr, run)
        elif dummies := clock.dummies_suspected(transfer_s):
            yield self._late(clock.least_lag_s, dummies)
        elif clock.steady_lag_s > max(transfer_s, 0.25):
            yield self._late(clock.steady_lag_s, 0)
        elif clock.may_be_late(transfer_s):
            yield Alarm(
                "start",
                "The scan's first triggers may have been missed, and the export is too slow to "
                f"show it, so cues cannot be placed. Stop the scan, {_RESTART}.",
            )
        elif clock.source == "volumes" and run.attempt.horizon > 2:
            text = (
                "No triggers are arriving, so the task follows the files and is late by however "
                "long the export takes. Connect the trigger cable, and click the participant's "
                f"window if triggers come by key; then stop the scan, {_RESTART}."
            )
            yield from self._say("triggers", text, is_seen, run)
        if clock.may_lack_start or clock.is_oddly_quick:
            self._log.notify(
                f"{run.name}: the first triggers may have been missed, so the task's start rests "
                "on when the volumes came. That is right if the export takes less than a TR."
            )

    def _say(self, name: str, text: str, is_urgent: bool, run: LiveRun) -> Iterator[Alarm]:
        """The notice is for the report. With nobody to see a cue, that is all."""
        if is_urgent:
            yield Alarm(name, text)
        if name not in run.remarks:
            run.remarks.add(name)
            self._log.notify(f"{run.name}: {text.partition('. ')[0]}.")

    def _late(self, lag_s: float, dummies: int) -> Alarm:
        name, transfer_s = "offset" if dummies else "lag", math.ceil(lag_s + 0.5)
        slow = Remedy(name, "Slow export", {"action": "set_timing", "transfer_s": transfer_s})
        late = f"Volumes arrive {lag_s:.1f} s after the triggers say that they were acquired"
        if_slow = (
            f"press Slow export (which sets 'timing.transfer_s' = {transfer_s} and aborts the "
            "run), and start the scan again. The protocol file takes the same setting: save it, "
            "stop decnef and run the same command."
        )
        if not dummies:
            return Alarm(
                name, f"{late}, too late for the feedback. Stop the scan, {if_slow}", (slow,)
            )
        total = self._history.triggers.dummy_pulses + dummies
        return Alarm(
            name,
            f"{late}, so cues cannot be placed among them. If the scanner sends triggers for "
            f"dummy scans, press Dummy scans now (which sets 'triggers.dummy_pulses' = {total}), "
            f"and the run goes on. If the export is that slow, stop the scan, {if_slow}",
            (Remedy(name, "Dummy scans", {"action": "set_timing", "dummy_pulses": total}), slow),
        )
