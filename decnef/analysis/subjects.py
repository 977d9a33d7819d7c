"""Where the analyses' participants come from: sessions, held-out runs or a simulation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal

from decnef.analysis.recording import Recording, labelled_runs, recording_of, with_feedback
from decnef.core.errors import DecnefError
from decnef.core.trials import RoiRun
from decnef.engine.learning import Refit, Runner
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.load import override
from decnef.protocol.schema import Protocol
from decnef.records import RunStarted
from decnef.session.folders import feedback_sessions, find_sessions, participant_of, refuse_mixture
from decnef.session.session import Session
from decnef.session.setup import Setup, feedback_setup
from decnef.signals.decoder import Decoder
from decnef.simulation.participant import Participant, make_participant
from decnef.simulation.session import run_session, train_on
from decnef.training.fit import train
from decnef.training.localiser import sample_run
from decnef.training.saved import is_decoder, load_decoder

Origin = Literal["recorded", "held-out runs", "simulated"]
VIRTUAL_VOXELS = 200
_IMAGERY_RUNS = 2


@dataclass(frozen=True, eq=False)
class Subject:
    name: str
    origin: Origin
    localiser: Decoder  # with all its runs, held out or not
    recordings: tuple[Recording, ...]  # by day
    transfer: tuple[RoiRun, ...] = ()  # labelled runs that no decoder was trained on
    cohort: "Virtual | None" = None


@dataclass(frozen=True)
class Virtual:
    """A cohort of virtual participants.

    Parameters
    ----------
    size : int
        How many.
    kind : str
        What they do in the scanner, as `decnef simulate --kind` names it.
    seed : int
        The same seed gives the same people.
    """

    size: int = 18
    kind: str = "personal"
    seed: int = 0

    def name(self, number: int) -> str:
        return f"virtual-{number:02}"

    def seed_of(self, number: int) -> int:
        return self.seed * 10_000 + number

    def participant(self, number: int, protocol: Protocol) -> Participant:
        seed, tr_s = self.seed_of(number), protocol.timing.assumed_tr_s
        return make_participant(self.kind, seed, voxels=VIRTUAL_VOXELS, tr_s=tr_s)


def virtual_subjects(cohort: Virtual, protocol: Protocol) -> list[Callable[[], Subject]]:
    """Each has a localiser, imagery runs, and a session with each class as the target."""
    _require_classifier(protocol, f"protocol {protocol.name}")
    return [partial(_virtual, cohort, number + 1, protocol) for number in range(cohort.size)]


def stored_subjects(
    paths: Sequence[Path],
    transfer: Sequence[Path],
    protocol: Protocol,
    split: tuple[int, int] | None = None,
) -> list[Callable[[], Subject]]:
    """Sessions keep their own protocol; `protocol` and `split` are for decoders' held-out runs."""
    subjects: list[Callable[[], Subject]] = [
        partial(_held_out, path, protocol, split) for path in paths if is_decoder(path)
    ]
    folders = [path for path in paths if not is_decoder(path)]
    labelled = {session.folder.resolve(): session for session in find_sessions(transfer)}
    sessions = with_feedback(feedback_sessions(folders)) if folders else []
    sessions = [session for session in sessions if session.folder.resolve() not in labelled]
    decoders = {path: load_decoder(path).localiser.simulated for path in paths if is_decoder(path)}
    refuse_mixture(decoders | {session.folder: session.header.simulated for session in sessions})
    for session in sessions:
        _require_classifier(session.header.protocol, session.folder)
    for name, group in groupby(sessions, key=participant_of):
        own = list(group)
        others = [f for f, s in labelled.items() if s.header.subject == own[0].header.subject]
        subjects.append(partial(_recorded, name, [session.folder for session in own], others))
    for session in labelled.values():
        if session.header.subject not in {other.header.subject for other in sessions}:
            raise DecnefError(
                f"{session.folder}: no feedback session has its participant ID, "
                f"'{session.header.subject}'. Add one, or leave it out of --transfer."
            )
    return subjects


def closed_loop(
    participant: Participant, setup: Setup, runner: Runner = Refit.__call__
) -> Recording:
    """A virtual participant's session, in which they see their feedback."""
    done = run_session(participant, setup, runner)
    success = {(truth.run, 1, truth.trial): truth.success for truth in done.truth}
    return Recording(setup, tuple(done.runs), tuple(done.runs.values()), (), success).folded(
        done.records
    )


def _require_classifier(protocol: Protocol, source: object) -> None:
    design = protocol.trials
    if protocol.signal.kind.casefold() != "decoder":
        cause = f"the signal here is '{protocol.signal.kind}'"
    elif design.targets or any(trial.target for run in design.listed for trial in run):
        cause = "the trials here have targets of their own"
    else:
        return
    raise DecnefError(
        f"{source}: the paper's analyses adapt one classifier towards one target, and {cause}. "
        "Use `decnef report` or `decnef sweep`."
    )


def _recorded(name: str, folders: Sequence[Path], transfer: Sequence[Path]) -> Subject:
    recordings = tuple(recording_of(Session(folder)) for folder in folders)
    decoder = recordings[0].decoder
    runs = tuple(run for folder in transfer for run in labelled_runs(Session(folder), decoder))
    return Subject(
        name, "simulated" if decoder.localiser.simulated else "recorded", decoder, recordings, runs
    )


def _held_out(folder: Path, protocol: Protocol, split: tuple[int, int] | None) -> Subject:
    whole = load_decoder(folder)
    _require_classifier(whole.protocol, folder)
    _require_classifier(protocol, f"protocol {protocol.name}")
    total = len(whole.localiser.runs)
    n_feedback, n_transfer = split or (max(total // 3, 1), total // 3)
    n_training = total - n_feedback - n_transfer
    if n_training < 1 or n_feedback < 1 or n_transfer < 0:
        raise DecnefError(
            f"{folder}: its {total} runs cannot give one to train on, {n_feedback} as feedback "
            f"runs and {n_transfer} for transfer. Lower --hold-out, or train on more runs."
        )
    decoder = train(replace(whole.localiser, runs=whole.localiser.runs[:n_training]))
    feedback = whole.localiser.runs[n_training : n_training + n_feedback]
    static = n_feedback // 2
    changes = {
        "schedule": ["static"] * static + ["adaptive"] * (n_feedback - static),
        "feedback.window_s": whole.protocol.training.window_s,
    }
    name = folder.resolve().name
    recordings = [
        _stand_in(decoder, feedback, override(protocol, changes | {"feedback.target": c}), name)
        for c in whole.classes[:2]
    ]
    return Subject(
        name,
        "simulated" if whole.localiser.simulated else "held-out runs",
        whole,
        tuple(recording.rescored() for recording in recordings),
        whole.localiser.runs[n_training + n_feedback :],
    )


def _stand_in(decoder: Decoder, runs: Sequence[RoiRun], protocol: Protocol, name: str) -> Recording:
    started = [
        RunStarted(run=number, attempt=1, mode=mode, trials=run.trials)
        for number, (run, mode) in enumerate(zip(runs, protocol.schedule, strict=True), 1)
    ]
    return Recording(feedback_setup(decoder, protocol, name), tuple(started), tuple(runs))


def _virtual(cohort: Virtual, number: int, protocol: Protocol) -> Subject:
    participant, name = cohort.participant(number, protocol), cohort.name(number)
    decoder = train_on(participant, protocol)
    sampler = Sampler(decoder.localiser.reference, decoder.localiser.roi, protocol.preprocessing)
    imagery = [participant.localiser_run(protocol, n + 1, True) for n in range(_IMAGERY_RUNS)]
    warmup = protocol.timing.warmup_volumes
    transfer = [sample_run(sampler, r.volumes, r.trials, decoder.tr_s, warmup) for r in imagery]
    recordings = []
    for day, target in enumerate(decoder.classes, 1):
        setup = feedback_setup(decoder, override(protocol, {"feedback.target": target}), name)
        recordings.append(closed_loop(participant, replace(setup, day=day)))
    return Subject(name, "simulated", decoder, tuple(recordings), tuple(transfer), cohort)
