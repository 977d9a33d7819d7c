"""A session's runs, realigned once, so that the engine can score them again and again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from decnef.analysis.regulation import is_down
from decnef.core.errors import DecnefError
from decnef.core.trials import RoiRun, Trial
from decnef.core.volume import Floats, Volume
from decnef.engine.learning import Refit, RefitResult, Runner
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.load import override, with_rule
from decnef.protocol.schema import Protocol
from decnef.records import (
    Output,
    RunStarted,
    TrialScored,
    VolumeMeasured,
    VolumeStored,
)
from decnef.replay.replay import mode_under, replay_series, what_if
from decnef.scanner.pace import same_tr
from decnef.session.history import Attempt, VolumeFacts
from decnef.session.session import Session
from decnef.session.setup import Setup, feedback_setup
from decnef.session.tables import trial_rows
from decnef.signals.base import ScoredTrial
from decnef.signals.decoder import Decoder
from decnef.training.localiser import sample_run

GROUND_TRUTH = "ground_truth.tsv"
TrialKey = tuple[int, int, int]  # run, attempt, trial
_NOT_STORED = VolumeStored.model_construct()  # type: ignore[call-arg]


@dataclass(frozen=True, eq=False)
class Recording:
    """`started` and `runs` go together, an aborted attempt being a run of its own."""

    setup: Setup
    started: tuple[RunStarted, ...]
    runs: tuple[RoiRun, ...]
    attempts: Sequence[Attempt] = ()  # once it has been scored
    success: Mapping[TrialKey, bool] = field(default_factory=dict)  # where a simulation knows

    @property
    def decoder(self) -> Decoder:
        return self.setup.decoder

    @property
    def target(self) -> str:
        return self.setup.assigned.target

    @property
    def target_index(self) -> int:
        return self.setup.signal.targets(self.decoder).index(self.target)

    @property
    def is_up(self) -> bool:
        return self.setup.protocol.feedback.direction == "up"

    @property
    def scored(self) -> dict[TrialKey, TrialScored]:
        """The trials with feedback that have a score."""
        return {
            (attempt.started.run, attempt.started.attempt, number): facts.scored
            for attempt in self.attempts
            for number, trial, facts in attempt.reached()
            if facts.scored and facts.scored.volumes and trial.feedback != "none"
        }

    def trials(self) -> Iterator[tuple[TrialKey, Trial]]:
        for started, run in zip(self.started, self.runs, strict=True):
            for number, trial in enumerate(run.trials, 1):
                yield (started.run, started.attempt, number), trial

    def truth(self) -> Mapping[TrialKey, bool]:
        """Which trials held the wanted state: known, or read from the trial types, or empty."""
        labelled = {
            key: (trial.trial_type == self.target) == self.is_up
            for key, trial in self.trials()
            if trial.target is None  # a trial's own target is what was asked, not what was done
        }
        return self.success or (labelled if len(set(labelled.values())) > 1 else {})

    def rescored(self, runner: Runner = Refit.__call__) -> "Recording":
        """Through the engine again, from the frozen decoder and with no operator."""
        protocol = override(self.setup.protocol, {"schedule": [s.mode for s in self.started]})
        return self.folded(replay_series(replace(self.setup, protocol=protocol), self.runs, runner))

    def folded(self, outputs: Iterable[Output]) -> "Recording":
        """With the outputs of an engine that took these runs as runs 1, 2 and so on."""
        attempts = []
        for started, run in zip(self.started, self.runs, strict=True):
            started = started.model_copy(update={"trials": run.trials, "displayed": False})
            attempts.append(attempt := Attempt(started, self.setup.protocol, run.tr_s))
            if self.setup.features is None:
                attempt.volumes = {i: VolumeFacts(_NOT_STORED) for i in run.indices.tolist()}
            attempt.advance(int(run.indices[-1]) + 1)
        for output in outputs:
            if not isinstance(output, VolumeMeasured):
                attempts[output.run - 1].add(output)
        return replace(self, attempts=attempts)

    def under(self, protocol: Protocol) -> "Recording":
        """The same volumes and onsets, not scored yet."""
        setup = what_if(self.setup, protocol)
        started = [
            s.model_copy(update={"mode": mode_under(setup.protocol, s)}) for s in self.started
        ]
        return replace(self, setup=setup, started=tuple(started), attempts=())

    def windows(self) -> pd.DataFrame:
        """Each scored volume, under the decoder in use and under the frozen one."""
        rows = []
        attempts = {(a.started.run, a.started.attempt): a for a in self.attempts}
        for (run, tried, number), trial in self.scored.items():
            attempt = attempts[run, tried]
            for index, score in zip(trial.volumes, trial.volume_scores, strict=True):
                decoded = attempt.volumes[index].decoded
                frozen = (decoded and decoded.probability_frozen) or 0.0
                frozen = 1 - frozen if is_down(attempt, trial) else frozen
                rows.append((run, tried, attempt.started.mode, number, index, score, frozen))
        columns = ["run", "attempt", "mode", "trial", "volume", "score", "score_frozen"]
        return pd.DataFrame(rows, columns=columns)


def windows_of(setup: Setup, runs: Iterable[RoiRun]) -> list[tuple[Trial, Floats]]:
    """Each scored feedback trial with its window's patterns."""
    found = []

    def collect(job: Refit) -> RefitResult:
        if isinstance(scored := job.cause, ScoredTrial) and scored.trial.feedback != "none":
            found.append((scored.trial, np.array([volume.features for volume in scored.window])))
        return RefitResult(job.signal, None)

    list(replay_series(replace(setup, protocol=with_rule(setup.protocol, "off")), runs, collect))
    return found


def with_feedback(sessions: Sequence[Session]) -> list[Session]:
    """A study may also hold visits that never came to a run, and days of transfer runs alone."""
    kept = [
        session
        for session in sessions
        if any(row["feedback_shown"] is not None for row in trial_rows(session.history()))
    ]
    if not kept:
        raise DecnefError(
            f"{sessions[0].folder}: no feedback trial has a score. Give other sessions."
        )
    return kept


def recording_of(session: Session, protocol: Protocol | None = None) -> Recording:
    """With `protocol`, the volumes are realigned and checked by its settings."""
    setup = session.setup()
    realigning = replace(setup, protocol=protocol or setup.protocol)
    attempts = [a for a in session.history().attempts.values() if a.closed]
    runs = [_realign(realigning, attempt, _used(session, attempt)) for attempt in attempts]
    kept = {
        a.started: replace(run, trials=run.trials[: a.closed])
        for a, run in zip(attempts, runs, strict=True)
        if len(run.indices)
    }
    recording = Recording(setup, tuple(kept), tuple(kept.values()), attempts)
    return replace(recording, success=_ground_truth(session))


def labelled_runs(session: Session, decoder: Decoder) -> tuple[RoiRun, ...]:
    """A localiser's or a replay's runs in the ROI of `decoder`, whose classes they must hold."""
    setup = feedback_setup(decoder, decoder.protocol)
    if not same_tr(session.header.tr_s, setup.tr_s):
        raise DecnefError(f"{session.folder}: its TR is not the decoder's. Leave it out.")
    spelt = {name.casefold(): name for name in decoder.classes}
    runs = []
    for attempt in session.history().attempts.values():
        run = _realign(setup, attempt, _used(session, attempt))
        trials = [
            replace(t, trial_type=spelt.get(t.trial_type.casefold(), t.trial_type))
            for t in run.trials
        ]
        if set(decoder.classes) <= {t.trial_type for t in trials} and run.usable.mean() > 0.5:
            runs.append(replace(run, trials=tuple(trials)))
    if not runs:
        raise DecnefError(
            f"{session.folder}: no run both matches the decoder's reference and has trials of "
            f"{', '.join(decoder.classes)}. Give a localiser or replay of the same person."
        )
    return tuple(runs)


def _ground_truth(session: Session) -> dict[TrialKey, bool]:
    path = session.folder / GROUND_TRUTH
    if not (session.header.simulated and path.is_file()):
        return {}
    try:
        truth = pd.read_csv(path, sep="\t", usecols=["run", "trial", "success"])
    except ValueError as error:
        raise DecnefError(f"{path}: unreadable ({error}). Restore or remove it.") from error
    return {(row.run, 1, row.trial): row.success == "yes" for row in truth.itertuples()}


def _realign(setup: Setup, attempt: Attempt, volumes: Iterable[Volume]) -> RoiRun:
    localiser, protocol = setup.decoder.localiser, setup.protocol
    sampler = Sampler(localiser.reference, localiser.roi, protocol.preprocessing)
    return sample_run(
        sampler, volumes, attempt.as_seen(), setup.tr_s, protocol.timing.warmup_volumes
    )


def _used(session: Session, attempt: Attempt) -> Iterator[Volume]:
    stored = (facts.stored for facts in attempt.volumes.values() if facts.stored.used)
    return session.arrays(stored)
