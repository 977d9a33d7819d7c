"""Whom a sweep tries its protocols on: virtual participants, or recorded sessions."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from decnef.analysis.measures import Cell, Shared, measure
from decnef.analysis.recording import GROUND_TRUTH, Recording, recording_of
from decnef.analysis.subjects import VIRTUAL_VOXELS, Virtual, closed_loop
from decnef.engine.learning import Runner
from decnef.preprocessing.artefacts import removes_artefacts
from decnef.protocol.load import DECODER_TABLES, as_published, inherit
from decnef.protocol.schema import Protocol
from decnef.protocol.timing import mode_of
from decnef.session.folders import participant_of
from decnef.session.session import Session
from decnef.session.setup import Setup, feedback_setup
from decnef.signals.decoder import Decoder
from decnef.simulation.participant import Participant
from decnef.simulation.session import train_on
from decnef.store.journal import JOURNAL

Job = Callable[[], dict[str, Cell]]  # cells by their keys
_PROTOCOLS_A_JOB = 6


@dataclass(frozen=True)
class Simulated:
    cohort: Virtual
    number: int

    @property
    def identity(self) -> str:
        return f"{self.cohort.kind} {self.cohort.seed} {self.number} {VIRTUAL_VOXELS}"

    @property
    def labels(self) -> Cell:
        who = {"participant": self.cohort.name(self.number), "day": 1, "simulated": True}
        return who | {"loop": "closed", "kind": self.cohort.kind, "seed": self.cohort.seed}

    def jobs(self, protocols: Mapping[str, Protocol]) -> Iterator[Job]:
        pairs = list(protocols.items())
        starts = range(0, len(pairs), _PROTOCOLS_A_JOB)
        return (partial(self._run, dict(pairs[n : n + _PROTOCOLS_A_JOB])) for n in starts)

    def _run(self, protocols: Mapping[str, Protocol]) -> dict[str, Cell]:
        """Protocols that train alike share a localiser and its decoder."""
        people: dict[str, _Person] = {}
        cells = {}
        for key, protocol in protocols.items():
            if (training := _training_of(protocol)) not in people:
                participant = self.cohort.participant(self.number, protocol)
                people[training] = _Person(participant, train_on(participant, protocol))
            person = people[training]
            setup = feedback_setup(person.decoder, protocol, self.cohort.name(self.number))
            cells[key] = measure(setup, person.session, person.shared(setup))
        return cells


def _training_of(protocol: Protocol) -> str:
    shared = as_published(protocol).model_dump_json(include={*DECODER_TABLES, "localiser"})
    timing = protocol.timing.model_dump_json(
        include={"tr_s", "warmup_volumes", "warmup_s"}, exclude_unset=True
    )
    return shared + timing


@dataclass(frozen=True)
class _Person:
    """A virtual participant after the localiser. One who never learns is scanned once a design."""

    participant: Participant
    decoder: Decoder
    _scanned: dict[object, Recording] = field(default_factory=dict)
    _shared: dict[object, Shared] = field(default_factory=dict)

    def shared(self, setup: Setup) -> Shared:
        if self.participant.traits.learning_rate:
            return Shared()
        protocol = setup.protocol
        settings = protocol.model_dump_json(exclude={"name", "adaptation", "schedule"})
        return self._shared.setdefault(
            (_design(setup), settings, removes_artefacts(protocol)), Shared()
        )

    def session(self, setup: Setup, runner: Runner) -> Recording:
        design = _design(setup)
        if self.participant.traits.learning_rate or design not in self._scanned:
            self._scanned[design] = closed_loop(deepcopy(self.participant), setup, runner)
            return self._scanned[design]
        old = self._scanned[design]
        started = [
            s.model_copy(update={"mode": mode_of(setup.protocol, s.run)}) for s in old.started
        ]
        return _rescored(replace(old, started=tuple(started)), setup, runner)


def _design(setup: Setup) -> object:
    plans = [setup.plan(run + 1) for run in range(len(setup.protocol.schedule))]
    aim = setup.assigned.target, setup.protocol.feedback.direction
    return aim, *((plan.trials, plan.n_volumes) for plan in plans)


@dataclass(frozen=True)
class Replayed:
    session: Session

    @property
    def identity(self) -> str:
        """The journal holds the decoder's fingerprint and each volume's checksum."""
        files = [self.session.folder / name for name in (JOURNAL, GROUND_TRUTH)]
        return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.exists())).hexdigest()

    @property
    def labels(self) -> Cell:
        header, name = self.session.header, participant_of(self.session)
        return {
            "participant": name,
            "day": header.day,
            "simulated": header.simulated,
            "loop": "open",
        }

    def jobs(self, protocols: Mapping[str, Protocol]) -> Iterator[Job]:
        """Realign here, once for each way of realigning: workers need no access to the files."""
        alike = defaultdict(list)
        for key, protocol in protocols.items():
            full = inherit(protocol, self.session.decoder.protocol)
            alike[full.preprocessing, full.timing.warmup_volumes].append((key, full))
        for group in alike.values():
            recording = recording_of(self.session, group[0][1])
            yield from (partial(_replay, key, recording.under(full)) for key, full in group)


def _replay(key: str, recording: Recording) -> dict[str, Cell]:
    return {key: measure(recording.setup, partial(_rescored, recording), Shared())}


def _rescored(recording: Recording, setup: Setup, runner: Runner) -> Recording:
    return replace(recording, setup=setup).rescored(runner)
