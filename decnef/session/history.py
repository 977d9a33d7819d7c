"""What happened in a session: the one fold of its journal, which every view reads."""

from bisect import insort
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from decnef.core.indices import Indices
from decnef.core.trials import Rejection, Trial
from decnef.core.volume import Floats
from decnef.engine.payout import Earnings
from decnef.engine.timeline import Timeline
from decnef.preprocessing.artefacts import outside_signals
from decnef.protocol.schema import Protocol
from decnef.records import (
    Action,
    Adapted,
    AlarmChanged,
    ClockLocked,
    DeadlinePassed,
    FeedbackSent,
    Flipped,
    InRun,
    OperatorActed,
    ProtocolSwapped,
    Record,
    Responded,
    RolledBack,
    RunEnded,
    RunStarted,
    SeriesIgnored,
    SessionEnded,
    SessionStarted,
    TrialAdded,
    TrialScored,
    TrialShown,
    TriggersSet,
    VolumeDecoded,
    VolumeMeasured,
    VolumeStored,
)

_REPORTS = 1000


@dataclass
class TrialFacts:
    """`sent` is the latest score for the screen. While blinded, there is no `scored`."""

    scored: TrialScored | None = None
    sent: FeedbackSent | None = None
    adapted: Adapted | None = None
    flips: list[Flipped] = field(default_factory=list)
    responses: list[Responded] = field(default_factory=list)

    @property
    def is_closed(self) -> bool:
        return self.sent is not None and self.sent.final

    @property
    def cue_at_s(self) -> float | None:
        return next((f.time_s for f in self.flips if f.screen in ("cue", "picture")), None)


@dataclass
class VolumeFacts:
    stored: VolumeStored
    measured: VolumeMeasured | None = None
    decoded: VolumeDecoded | None = None


class Attempt(Timeline):
    """One scan of a run, under the protocol of its time. A repeated run has several."""

    def __init__(self, started: RunStarted, protocol: Protocol, tr_s: float) -> None:
        super().__init__(started, protocol, tr_s)
        self.ended: RunEnded | None = None
        self.lock: ClockLocked | None = None
        self.is_skimmed = False  # a resumed session has not read its volumes' records
        self.facts: dict[int, TrialFacts] = {}  # by trial; 0 is for what lies outside them
        self.rejections: deque[Rejection | None] = deque(maxlen=10)  # of the latest volumes
        self.motion: deque[tuple[float | None, bool]] = deque(maxlen=150)  # mm, and if rejected
        self.n_rejected = 0  # after the warm-up
        self.outside: dict[int, Floats] = {}  # by usable volume: the brain's mean, and motion
        self.indices = Indices()  # of all stored volumes
        self.volumes: dict[int, VolumeFacts] = {}  # a live session drops those it has tabled

    @property
    def outcome(self) -> str | None:
        return self.ended.outcome if self.ended else None

    def forget_details(self) -> None:
        """For a live session, once an old run is tabled and charted."""
        for details in (self.outside, self.motion, self.rejections, self.facts, self.volumes):
            details.clear()

    def of(self, number: int | None) -> TrialFacts:
        return self.facts.setdefault(number or 0, TrialFacts())

    def reached(self) -> Iterator[tuple[int, Trial, TrialFacts]]:
        """The trials that were scored, or found to have no score."""
        numbered = enumerate(self.trials, 1)
        return (
            (n, t, self.facts[n])
            for n, t in numbered
            if n in self.facts and self.facts[n].is_closed
        )

    def as_seen(self) -> list[Trial]:
        """The trials as far as the scan came, as they were scored, with windows left open.

        A trial that was never scored is at its cue's flip, and is left out if a display missed it.
        """
        seen, flipped = [], any(facts.flips for facts in self.facts.values())
        for number, trial in enumerate(self.trials, 1):
            facts = self.facts.get(number, TrialFacts())
            onset_s = facts.cue_at_s if flipped and not facts.is_closed else trial.onset_s
            reached = facts.is_closed or trial.onset_s < self.horizon * self.tr_s
            if onset_s is not None and reached and self.counts(number):
                window_s = (
                    None if trial.window_s == self.protocol.feedback.window_s else trial.window_s
                )
                seen.append(replace(trial, onset_s=round(onset_s, 6), window_s=window_s))
        return seen

    def add(self, record: InRun) -> None:
        match record:
            case TrialAdded() | TrialShown() | DeadlinePassed():
                self.apply(record)
            case RunEnded():
                self.ended = record
            case ClockLocked():
                self.lock = record
            case VolumeStored() | VolumeMeasured() | VolumeDecoded():
                self._add_volume(record)
            case TrialScored():
                self.of(record.trial).scored = record
            case FeedbackSent():
                self.of(record.trial).sent = record
            case Adapted(trial=int(number)):
                self.of(number).adapted = record
            case Flipped():
                self.of(record.trial).flips.append(record)
            case Responded():
                self.of(record.trial).responses.append(record)

    def _add_volume(self, record: VolumeStored | VolumeMeasured | VolumeDecoded) -> None:
        if isinstance(record, VolumeStored):
            self.indices.add(record.index)
            if record.used or record.index not in self.volumes:
                self.volumes[record.index] = VolumeFacts(record)
            if record.used:
                self.advance(record.index + 1)
        elif isinstance(record, VolumeMeasured):
            self.rejections.append(record.rejection)
            rejected = record.rejection is not None and not record.warmup
            self.motion.append((record.framewise_displacement_mm, rejected))
            self.n_rejected += rejected
            if not (record.rejection or record.warmup):
                brain = [record.brain_percent or 0.0]
                self.outside[record.index] = outside_signals(brain, np.array(record.motion))
            self.volumes[record.index].measured = record
        elif facts := self.volumes.get(record.index):
            facts.decoded = record


class History:
    """`sealed` says that only the public records will come."""

    def __init__(
        self, header: SessionStarted, records: Iterable[Record] = (), sealed: bool = False
    ) -> None:
        self.header, self.protocol = header, header.protocol
        self.is_decoded = header.kind != "localiser" and not sealed
        self.attempts: dict[tuple[int, int], Attempt] = {}  # by run and attempt, oldest first
        self.earnings = Earnings(header.earned_before)
        self.decisions: list[Adapted] = []  # without their weights
        self.log: list[tuple[Attempt | None, Record]] = []  # each with the latest attempt by then
        self.next_run = 1
        self.armed = True
        self.is_finished = False
        self.is_ending = False
        self.triggers = header.protocol.triggers
        self.ignored: dict[str, SeriesIgnored] = {}
        self.versions = [0]  # that a roll-back can reach
        self.early: list[ClockLocked | Flipped | Responded] = []  # of a run with no volume yet
        self.reports: dict[Flipped | Responded, None] = {}  # the latest, which a display may resend
        self.alarms: dict[str, str] = {}
        self.notices: set[str] = set()
        for record in records:
            self.add(record)

    @property
    def last(self) -> Attempt | None:
        return next(reversed(self.attempts.values()), None)

    @property
    def current(self) -> Attempt | None:
        return None if (last := self.last) is None or last.ended else last

    @property
    def where(self) -> dict[str, int]:
        """The run in progress, or the next one."""
        if self.current:
            return self.current.started.where
        made = sum(run == self.next_run for run, _ in self.attempts)
        return {"run": self.next_run, "attempt": made + 1}

    @property
    def is_paused(self) -> bool:
        return bool(self.decisions) and self.decisions[-1].paused

    @property
    def is_repeating(self) -> bool:
        """Whether a run that was complete is to be scanned again."""
        last = self.last
        return bool(last and last.outcome == "complete" and last.started.run == self.next_run)

    def add(self, record: Record) -> None:
        if isinstance(record, Adapted):
            is_new = self.decisions and record.version > self.decisions[-1].version
            is_new = is_new or record.action in (Action.ACCEPTED, Action.SHRUNK)
            if is_new and record.version not in self.versions:
                insort(self.versions, record.version)
            self.decisions.append(record := record.model_copy(update={"weights": None}))
        if isinstance(record, RunStarted):
            self._start(record)
        elif isinstance(record, InRun) and (record.run, record.attempt) in self.attempts:
            self.attempts[record.run, record.attempt].add(record)
        elif isinstance(record, ClockLocked) and record.is_new_scan:
            self.early = [record]
        elif isinstance(record, ClockLocked | Flipped | Responded):
            self.early.append(record)
        if isinstance(record, RunStarted | RunEnded) or not isinstance(record, InRun):
            self.log.append((self.last, record))
        self._note(record)
        self._note_controls(record)

    def _start(self, started: RunStarted) -> None:
        attempt = Attempt(started, self.protocol, self.header.tr_s)
        self.attempts[started.run, started.attempt] = attempt
        for record in self.early:
            if record.where == started.where:
                attempt.add(record)
        self.early = []
        self.ignored.pop(started.series, None)

    def _note(self, record: Record) -> None:
        match record:
            case FeedbackSent():
                self.earnings.add(record.run, record.reward)
            case RunEnded():
                self.next_run = record.run + (record.outcome == "complete")
            case Flipped() | Responded():
                self.reports[record] = None
                if len(self.reports) > _REPORTS:
                    del self.reports[next(iter(self.reports))]
            case SeriesIgnored():
                self.ignored[record.series] = record
            case AlarmChanged(notice=True, text=str(text)):
                self.notices.add(text)
            case AlarmChanged(text=str(text)):
                self.alarms[record.name] = text
            case AlarmChanged():
                self.alarms.pop(record.name, None)
            case SessionEnded():
                self.is_finished = True

    def _note_controls(self, record: Record) -> None:
        match record:
            case ProtocolSwapped():
                if record.protocol.adaptation.rule != self.protocol.adaptation.rule:
                    self.versions = [0]
                self.protocol = record.protocol
            case RolledBack():
                self.versions = [number for number in self.versions if number <= record.version]
            case TriggersSet():
                self.triggers = record.triggers
            case OperatorActed(action="arm" | "hold"):
                self.armed = record.action == "arm"
            case OperatorActed(action="repeat") if self.last:
                self.next_run = self.last.started.run
            case OperatorActed(action="cancel_repeat" | "move_on") if self.last:
                self.next_run = self.last.started.run + 1
            case OperatorActed(action="end"):
                self.is_ending = True
