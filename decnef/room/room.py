"""A live session's decisions: events and their times in, records and messages out."""

from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from decnef.core.errors import DecnefError
from decnef.engine.learning import RefitResult
from decnef.link.operator import Command, Phase, Status
from decnef.protocol.schema import Protocol
from decnef.records import OperatorActed
from decnef.room.alarms import HELD_UP_S, Alarms
from decnef.room.buttons import Buttons
from decnef.room.clients import Clients
from decnef.room.commands import ENDED, Commands
from decnef.room.displays import Displays
from decnef.room.events import (
    Consoles,
    Event,
    Files,
    Heard,
    Pressed,
    Pulse,
    ReadAgain,
    Request,
    Tick,
    Trouble,
)
from decnef.room.log import Log
from decnef.room.plan import end_message
from decnef.room.runs import Runs
from decnef.room.scans import Scans
from decnef.room.task import Task
from decnef.room.timekeeper import Timekeeper
from decnef.session.recorder import Recorder

# A session that is resumed after its last run waits this long for its console to come back.
_RECONNECT_S = 3.0


@dataclass(frozen=True)
class Options:
    is_displayed: bool = False
    manual_arm: bool = False
    protocols: Mapping[str, Callable[[], Protocol]] = field(default_factory=dict)  # to swap to
    timing_from: Protocol | None = None  # the protocol that a resumed session was given


class Room:
    """All that it knows at the start is in the recorder's history, so a new one resumes."""

    def __init__(
        self, recorder: Recorder, task: Task, options: Options, now: float, wall: float
    ) -> None:
        self._recorder, self._history, self._options = recorder, recorder.history, options
        self._requests: list[Request] = []
        self._log = log = Log(recorder, now, wall)
        self._time = time = Timekeeper(recorder, log)
        self._scans = Scans(recorder, log)
        self._displays = Displays(self._requests.append)
        self._runs = runs = Runs(
            recorder,
            log,
            task,
            time,
            self._scans,
            options.is_displayed,
            lambda series: self._requests.append(ReadAgain(series)),
        )
        self._commands = Commands(recorder, log, task, runs, self._scans, time, options.protocols)
        self._alarms = Alarms(recorder, log, runs, time, self._displays, options.is_displayed)
        self._buttons = Buttons(recorder, log, self._displays)
        self._clients = Clients(recorder, log, runs, time, self._displays, self._requests.append)
        self._consoles, self._waits_until = 0, now + _RECONNECT_S * runs.are_done
        self.is_over = False
        self._held_for = self._history.current
        recorder.follow(self._clients.observe)
        self._begin()

    def _begin(self) -> None:
        history, given = self._history, self._options.timing_from
        if history.last or history.early or history.ignored:
            self._act("resume")
        if self._options.manual_arm and history.armed and not history.early:
            self._act("hold")
        if given and not history.is_ending and _timing(given) != _timing(history.header.protocol):
            self._commands.set_timing(given)

    @property
    def clients(self) -> int:
        return len(self._displays)

    @property
    def displays_silent_s(self) -> float:
        return self._displays.silent_s(self._log.now)

    def handle(self, event: Event, now: float) -> list[Request]:
        """A command that cannot be obeyed raises DecnefError."""
        was_held_up, self._log.now = now - self._log.now > HELD_UP_S, now
        if was_held_up:
            self._displays.excuse_silence(now)
            self._runs.expect_backlog(now)
        if was_held_up or (not isinstance(event, Files) and self._alarms.cannot_hear_triggers):
            self._time.note_deafness()
        zero = self._time.clock.zero
        self._take(event)
        self._runs.tick()
        if self._options.manual_arm and self._history.current not in (None, self._held_for):
            self._held_for = self._history.current
            self._act("hold")
        # A cue may be due the moment that files set the clock, and their alarm must come first.
        clock = self._time.clock
        if isinstance(event, Tick) or (clock.source == "volumes" and clock.zero != zero):
            self._alarms.update()
        self._buttons.tally()
        # After the last run, it waits for End for as long as a console is open.
        is_attended = (self._consoles or now < self._waits_until) and not self._history.is_ending
        self.is_over |= self._runs.are_done and not is_attended
        if not self.is_over:
            self._clients.update_displays()
        return self._take_requests()

    def _take_requests(self) -> list[Request]:
        requests = list(self._requests)
        self._requests.clear()
        return requests

    def farewell(self) -> list[Request]:
        self._displays.broadcast(end_message(self._history, self.is_over))
        return self._take_requests()

    def status(self) -> Status:
        history, runs, clock = self._history, self._runs, self._time.clock
        attempt, time_s = history.current, self._time.time_s() or 0.0
        trials = attempt.trials if attempt else ()
        current = history.decisions[-1].version if history.decisions else 0
        return Status(
            phase=self._phase(),
            run=min(history.where["run"], runs.n_runs),
            attempt=history.where["attempt"],
            n_runs=runs.n_runs,
            trial=bisect_right(trials, time_s, key=lambda trial: trial.onset_s),
            n_trials=len(trials),
            volumes=len(attempt.indices) if attempt else 0,
            n_volumes=None if runs.are_done else runs.script().n_volumes,
            triggers=clock.triggers,
            clock=clock.source,
            lag_s=clock.lags_s[-1] if clock.lags_s else None,
            displays=self._displays.count,
            allowed=() if self.is_over else self._commands.allowed(),
            scans=self._scans.listed(),
            remedies=self._alarms.remedies,
            versions=tuple(number for number in history.versions if number < current),
            can_adapt=self._commands.can_adapt,
        )

    def _phase(self) -> Phase:
        if self._runs.are_done:
            return "finished" if self.is_over else "done"
        if self._runs.run:
            return "running"
        if not self._history.armed:
            return "held"
        return "starting" if self._alarms.awaits_display else "waiting"

    def _take(self, event: Event) -> None:
        match event:
            case Files():
                self._runs.take(event)
            case Pulse():
                self._time.pulse(event)
            case Pressed(key, at):
                time_s = None if self._time.time_s() is None else self._time.clock.time_s(at)
                self._buttons.press(key, time_s, self._clients.plan())
            case Heard():
                self._clients.answer(event)
            case Tick(wall):
                self._log.wall_offset = wall - self._log.now
            case Command() if self.is_over:
                raise DecnefError(ENDED)
            case Command():
                self._commands.obey(event)
            case RefitResult():
                self._recorder.finish_refit(event)
            case Trouble(name, text):
                self._alarms.troubles[name] = text
                self._runs.is_cut_off = bool(self._alarms.troubles.get("folder"))
            case Consoles(count):
                self._consoles = count

    def _act(self, action: Literal["resume", "hold"]) -> None:
        self._recorder.record(OperatorActed(action=action, at=self._log.wall))


def _timing(protocol: Protocol) -> object:
    return protocol.triggers, protocol.timing.transfer_s, protocol.timing.delay_s
