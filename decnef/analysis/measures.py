"""What a protocol is judged by: contingency, inflation and drift. What is not measured is NaN."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from decnef.analysis.recording import Recording
from decnef.analysis.surrogates import null_copy, planted_copy
from decnef.core.volume import Floats
from decnef.decoding.metrics import auc
from decnef.engine.learning import Refit, RefitResult, Runner
from decnef.protocol.adaptation import Adaptation
from decnef.protocol.schema import Protocol
from decnef.records import RunStarted, TrialScored
from decnef.session.setup import Setup
from decnef.signals.adaptation.adapter import Adapter
from decnef.signals.adaptation.drift import drift_check
from decnef.signals.adaptation.values import Evidence
from decnef.signals.base import ScoredTrial

Cell = dict[str, Any]


@dataclass(frozen=True)
class Shared:
    """The features of a session and of its null copy, for protocols that extract them alike."""

    session: list[Floats | None] = field(default_factory=list)
    null: list[Floats | None] = field(default_factory=list)


def measure(setup: Setup, score: Callable[[Setup, Runner], Recording], shared: Shared) -> Cell:
    """`score` takes a session through the engine, under the setup and runner that it is given."""
    setup = replace(setup, features=shared.session)
    if not _only_accumulates(setup.protocol):
        recording = score(setup, Refit.__call__)
        return _measures(recording, shared, Refit.__call__, partial(_drift, recording))
    runner = _FewerRefits()
    recording = score(_without_drift_check(setup), runner)
    drift = partial(_final_drift, setup, recording.target_index, runner.selected)
    return _measures(recording, shared, _FewerRefits(), drift)


class _FewerRefits:
    """For a rule that only accumulates volumes. It learns a static run in one go, at its end."""

    def __init__(self) -> None:
        self.selected: list[Floats] = []
        self._waiting: list[ScoredTrial] = []

    def __call__(self, job: Refit) -> RefitResult:
        cause, during = job.cause, job.during
        if not isinstance(cause, ScoredTrial):
            if waiting := self._waiting:
                window = [volume for trial in waiting for volume in trial.window]
                scores = [score for trial in waiting for score in trial.scores]
                self._learn(job, replace(waiting[-1], window=window, scores=scores))
                self._waiting = []
            return job()
        is_static = isinstance(during, RunStarted) and during.mode == "static"
        if is_static and cause.trial.target == job.signal.target and not cause.labelled:
            self._waiting.append(cause)
            return RefitResult(job.signal.adapted(), None)
        return self._learn(job, cause)

    def _learn(self, job: Refit, scored: ScoredTrial) -> RefitResult:
        result = replace(job, cause=scored)()
        chosen = result.record.selected if result.record else ()
        self.selected += [v.features for v in scored.window if v.moment.index in chosen]
        return result


def _measures(
    recording: Recording, shared: Shared, runner: Runner, drift: Callable[[], float]
) -> Cell:
    judged, source = recording, "simulation" if recording.success else "trial types"
    if not recording.truth():
        source = "unknown"
        if recording.decoder.is_labelled:  # nothing else says what a target looks like
            judged, source = _rescored(planted_copy(recording), [], Refit.__call__), "planted"
    truth = judged.truth()
    known = {key: trial for key, trial in judged.scored.items() if key in truth}
    success = np.array([truth[key] for key in known])
    protocol, scored = recording.setup.protocol, list(recording.scored.values())
    adapts = protocol.adaptation.rule != "off" and "adaptive" in protocol.schedule
    reached = len(_adaptive(recording)) * adapts
    return {
        "truth": source,
        "trials": len(scored),
        "adapts": adapts,
        "adaptive_trials": reached,
        "contingency": auc(success, np.array([t.feedback for t in known.values()])),
        "contingency_frozen": auc(success, np.array([t.feedback_frozen for t in known.values()])),
        "inflation": _inflation(recording, shared, runner) if reached else math.nan,
        "drift": drift() if reached else math.nan,
        "feedback": _mean(scored, "feedback"),
        "feedback_frozen": _mean(scored, "feedback_frozen"),
    }


def _mean(trials: list[TrialScored], column: str) -> float:
    return float(np.mean([getattr(trial, column) for trial in trials])) if trials else math.nan


def _adaptive(recording: Recording) -> list[TrialScored]:
    adaptive = {(s.run, s.attempt) for s in recording.started if s.mode == "adaptive"}
    return [trial for key, trial in recording.scored.items() if key[:2] in adaptive]


def _rescored(copy: Recording, features: list[Floats | None], runner: Runner) -> Recording:
    return replace(copy, setup=replace(copy.setup, features=features)).rescored(runner)


def _inflation(recording: Recording, shared: Shared, runner: Runner) -> float:
    """What adaptation adds to the score of noise, in the runs that it scores."""
    trials = _adaptive(_rescored(null_copy(recording), shared.null, runner))
    return _mean(trials, "feedback") - _mean(trials, "feedback_frozen")


def _only_accumulates(protocol: Protocol) -> bool:
    """The published rule does not steer by drift, and its last refit holds all the others."""
    settings = protocol.adaptation
    way = settings.rule, settings.update, settings.schedule, settings.stop_at_score
    is_decoder = protocol.signal.kind.casefold() == "decoder"
    return is_decoder and way == ("paper", "cumulative", "constant", None)


def _without_drift_check(setup: Setup) -> Setup:
    """With one run of one trial a class, nothing can be held out. That spares most of the fits."""
    readout = setup.decoder.readout
    labels = readout.samples.labels
    samples = replace(readout.samples, runs=np.zeros_like(labels), trials=labels)
    return replace(
        setup, decoder=replace(setup.decoder, readouts=(replace(readout, samples=samples),))
    )


def _final_drift(setup: Setup, target: int, selected: list[Floats]) -> float:
    protocol, readout = setup.protocol, setup.decoder.readout
    adapter = Adapter(
        Adaptation(rule="paper"),
        protocol.classifier,
        readout.samples,
        readout.model,
        target,
        protocol.feedback.direction,
    )
    baseline = adapter.current.drift_f1
    if len(patterns := np.array(selected)):
        adapter.learn(Evidence(patterns, np.ones(len(patterns)), patterns[:0], 0.0))
    last = adapter.current.drift_f1
    return math.nan if baseline is None or last is None else baseline - last


def _drift(recording: Recording) -> float:
    """How far held-out F1 had fallen by the last trial."""
    facts = [f for attempt in recording.attempts for _, _, f in attempt.reached()]
    last = next((f.adapted for f in reversed(facts) if f.adapted), None)
    if last is None or last.drift_f1 is None:
        return math.nan
    protocol, samples = recording.setup.protocol, recording.decoder.readout.samples
    baseline = drift_check(protocol.classifier, samples, recording.target_index).baseline
    return math.nan if baseline is None else baseline - last.drift_f1
