"""What the room hears from the programs on its link, and what it tells them."""

from collections.abc import Callable

from decnef.core.errors import DecnefError
from decnef.core.limits import MAX_TRIALS
from decnef.link.messages import (
    Alive,
    Clock,
    EndRun,
    Flip,
    Hello,
    Onset,
    Plan,
    Refusal,
    Response,
    Trigger,
)
from decnef.records import FeedbackSent, Flipped, Record, Responded, TrialAdded
from decnef.room.displays import Displays
from decnef.room.events import Heard, Pulse, Send
from decnef.room.log import Log
from decnef.room.plan import feedback_message, plan_message, volume_scores
from decnef.room.runs import Runs
from decnef.room.timekeeper import Timekeeper
from decnef.session.recorder import Recorder
from decnef.session.setup import Setup

_MOST_REFUSALS_TOLD = 5


class Clients:
    def __init__(
        self,
        recorder: Recorder,
        log: Log,
        runs: Runs,
        time: Timekeeper,
        displays: Displays,
        send: Callable[[Send], None],
    ) -> None:
        self._recorder, self._history, self._log = recorder, recorder.history, log
        self._runs, self._time, self._displays, self._send = runs, time, displays, send
        self._volume_scores = volume_scores(recorder.setup)
        self._refusals: set[str] = set()
        if self._history.header.protocol.link.volume_scores and self._volume_scores is None:
            log.notify(
                "'link.volume_scores' is set, but a blinded, sham or localiser session sends none."
            )

    def answer(self, heard: Heard) -> None:
        """The operator is told of a refusal too, since the other program may not look."""
        refusal = heard.message if isinstance(heard.message, Refusal) else None
        try:
            if refusal is None:
                self._hear(heard)
        except DecnefError as error:
            self._send(Send(heard.client, refusal := Refusal(message=str(error))))
        if refusal and len(self._refusals) < _MOST_REFUSALS_TOLD:
            self._refusals.add(refusal.message)
            self._log.notify(f"A program on the link had a message refused. {refusal.message}")

    def _hear(self, heard: Heard) -> None:
        match message := heard.message:
            case None:
                self._displays.leave(heard.client)
            case Hello():
                self.update_displays()
                self._displays.join(
                    heard.client, message.shows, self.plan(), self._clock(), heard.at
                )
            case Alive():
                self._displays.hear(heard.client, message, heard.at)
            case Trigger():
                self._time.pulse(Pulse(heard.at))
            case Flip():
                self._report(message.record())
            case Response():
                self._report(Responded(**message.model_dump(exclude={"type"})))
            case _ if self._history.protocol.timing.onsets != "task":
                raise DecnefError("Set 'timing.onsets' to \"task\" to send onsets or end runs.")
            case _ if self._runs.run is None:
                raise DecnefError("No run is in progress: wait for the scanner's first volume.")
            case EndRun():
                self._runs.end_run(complete=True)
            case Onset():
                self._add_trial(message, heard.at)

    def _report(self, record: Flipped | Responded) -> None:
        """After a lost connection, a display sends its latest reports again."""
        if record not in self._history.reports:
            self._recorder.record(record)
            if isinstance(record, Flipped):
                self._time.note_flip(record)

    def _add_trial(self, onset: Onset, at: float) -> None:
        assert self._history.current
        trials = self._history.current.trials
        onset_s = self._time.clock.time_s(at) if onset.time_s is None else onset.time_s
        if onset_s is None or (trials and onset_s <= trials[-1].onset_s):
            raise DecnefError("Each onset must come after the one before it.")
        if len(trials) >= MAX_TRIALS:
            raise DecnefError(f"A run can hold at most {MAX_TRIALS} trials.")
        setup = self._recorder.setup
        targets = setup.signal.targets(setup.decoder) if isinstance(setup, Setup) else ()
        trial = onset.trial(onset_s, self._history.protocol.timing.induction_s, targets)
        self._recorder.feed(TrialAdded(**self._history.where, trial=trial))

    def update_displays(self) -> None:
        history = self._history
        about = (history.where, id(history.protocol), history.triggers.key, self._runs.are_done)
        zero = None if self._time.time_s() is None else self._time.clock.zero
        self._displays.update(about, self.plan, zero, self._clock, self._log.now)

    def plan(self) -> Plan:
        runs = self._runs
        return plan_message(self._history, self._recorder.setup, runs.script(), runs.are_done)

    def _clock(self) -> Clock:
        return Clock(
            time_s=self._time.time_s(), speed=self._time.clock.speed, sent_at=self._log.now
        )

    def observe(self, record: Record) -> None:
        if isinstance(record, FeedbackSent):
            self._displays.broadcast(feedback_message(record))
        elif self._volume_scores and (message := self._volume_scores.message(record)):
            self._displays.broadcast(message)
