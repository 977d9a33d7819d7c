"""One seed of each case of the adaptation benchmark."""

from base64 import b64decode
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.signal import detrend

from decnef.core.trials import RoiRun, Trial
from decnef.decoding.metrics import auc, f1
from decnef.protocol.load import load_protocol, override, with_rule
from decnef.protocol.timing import plan_run
from decnef.records import Adapted, TrialScored
from decnef.replay.replay import replay_series
from decnef.session.setup import feedback_setup
from decnef.simulation.brain import response
from decnef.simulation.participant import CLASSES, make_participant
from decnef.simulation.session import plain_samples, simulate
from decnef.training.fit import fit_readout, train
from decnef.training.localiser import read_localiser
from decnef.training.runs import RunFiles
from tests import support
from tests.adaptation.reference import Reference

CRITERION = 0.6  # a learner's chance of success
NEW_RUNS = 4


def real_files():
    return [
        RunFiles(
            support.unpacked(f"localiser/run_{run}"),
            support.data(f"localiser/run_{run}_events.tsv"),
        )
        for run in (1, 2, 3)
    ]


@cache
def real_decoder():
    mask = support.data("localiser/roi_lingual_fusiform.nii.gz")
    return train(read_localiser(real_files(), mask, CLASSES, load_protocol()))


@cache
def real_samples():
    return plain_samples(real_decoder())


def protocol_for(rule, trials, changes=()):
    protocol = override(load_protocol(), {"localiser.runs": 3, **dict(changes)})
    runs = trials // protocol.timing.trials_per_run
    return with_rule(override(protocol, {"schedule": ["static"] * runs}), rule)


def measures(success, feedback, frozen, drift_f1s, rest_inflation):
    success, feedback, frozen = map(np.array, (success, feedback, frozen))
    drift_f1s = [value for value in drift_f1s if value is not None]
    return {
        "frozen": frozen.mean(),
        "excess": (feedback - frozen).mean(),
        "rest": np.nan if rest_inflation is None else rest_inflation,
        "static": auc(success, frozen),
        "contingency": auc(success, feedback),
        "gain": auc(success, feedback) - auc(success, frozen),
        "drift": drift_f1s[-1] - drift_f1s[0] if drift_f1s else np.nan,
        "growth": feedback[-20:].mean() - feedback[:20].mean(),
    }


def measures_of_records(success, records):
    scored = [record for record in records if isinstance(record, TrialScored)]
    adapted = [record for record in records if isinstance(record, Adapted)]
    return measures(
        success,
        [trial.feedback for trial in scored],
        [trial.feedback_frozen for trial in scored],
        [record.drift_f1 for record in adapted],
        adapted[-1].inflation,
    )


@dataclass(frozen=True)
class Virtual:
    """A virtual participant in a closed loop with the engine."""

    kind: str
    trials: int = 100
    voxels: int = 200
    traits: tuple = ()
    protocol: tuple = ()

    def __call__(self, rule, seed):
        participant = make_participant(self.kind, seed, voxels=self.voxels, **dict(self.traits))
        result = simulate(participant, protocol_for(rule, self.trials, self.protocol))
        reached = [done.success_rate >= CRITERION for done in result.truth]
        return measures_of_records([done.success for done in result.truth], result.records) | {
            "new_runs": change_on_new_runs(participant, result),
            "criterion": np.argmax([*reached, True]),
            "reached": any(reached),
        }


def change_on_new_runs(participant, result):
    """The last version's F1 less the frozen decoder's, on localiser runs that nothing has seen."""
    protocol, frozen = result.setup.protocol, result.setup.decoder.readout.model.stacked
    versions = [r.weights for r in result.records if isinstance(r, Adapted) and r.weights]
    if not versions:
        return 0.0
    runs = []
    for number in range(NEW_RUNS):
        run = participant.localiser_run(protocol, 100 + number)
        values = np.array([volume.data.ravel() for volume in run.volumes], float)
        runs.append(series(values, run.trials, protocol))
    samples = fit_readout(runs, CLASSES, protocol).samples
    adapted = np.frombuffer(b64decode(versions[-1]), "<f4").reshape(frozen.shape)
    before, after = (
        f1(samples.labels, (samples.patterns @ w[:, :-1].T + w[:, -1]).argmax(axis=1), 0)
        for w in (frozen, adapted)
    )
    return after - before


def series(values, trials, protocol):
    indices = np.arange(protocol.timing.warmup_volumes, len(values))
    motion, usable = np.zeros((len(indices), 6)), np.ones(len(indices), bool)
    return RoiRun(indices, values[indices], motion, usable, trials, protocol.timing.tr_s)


@dataclass(frozen=True)
class RealReference:
    """The reference participant on the real localiser, as raw runs through the engine."""

    trials: int = 100
    traits: tuple = ()
    protocol: tuple = ()

    def __call__(self, rule, seed):
        participant = Reference(real_samples(), seed, **dict(self.traits))
        decoder = real_decoder()
        setup = feedback_setup(decoder, protocol_for(rule, self.trials, self.protocol))
        protocol, plan = setup.protocol, plan_run(setup.protocol, setup.tr_s)
        mean = decoder.localiser.runs[0].values.mean(axis=0)
        deviation = np.mean(
            [detrend(run.values, axis=0).std(axis=0) for run in decoder.localiser.runs], 0
        )
        success, runs = [], []
        for _ in protocol.schedule:
            patterns = participant.noise(plan.n_volumes)
            for trial in plan.trials:
                succeeded, pattern = participant.attempt()
                patterns[trial.volumes(protocol.feedback.window_s, setup.tr_s)] += pattern
                success.append(succeeded)
            runs.append(series(mean + deviation * patterns, plan.trials, protocol))
        return measures_of_records(success, list(replay_series(setup, runs)))


@cache
def haxby(classes):
    files = [
        RunFiles(
            *(support.data(f"haxby/run_{run:02}_{end}") for end in ("bold.nii.gz", "events.tsv"))
        )
        for run in range(1, 13)
    ]
    protocol = override(load_protocol(), {"timing.warmup_volumes": 0})
    return read_localiser(files, support.data("haxby/mask.nii.gz"), classes, protocol)


@dataclass(frozen=True)
class RealNoise:
    """The reference patterns, with haemodynamics, added to eight of Haxby's runs.

    The other four train the decoder. The categories' own responses are regressed out first.
    """

    classes: tuple
    traits: tuple = ()
    trials = tuple(Trial(25.0 + 17.5 * number, 6.0, "induction") for number in range(15))

    def __call__(self, rule, seed):
        whole = haxby(self.classes)
        runs = [whole.runs[run] for run in np.random.default_rng(seed).permutation(12)]
        decoder = train(replace(whole, runs=tuple(runs[:4])))
        participant = Reference(plain_samples(decoder), seed, **dict(self.traits))
        success, changed = [], []
        for run in runs[4:]:
            blocks = responses(run.trials, run)
            design = np.column_stack([blocks, np.ones(len(blocks)), run.indices])
            values = run.values - blocks @ np.linalg.lstsq(design, run.values)[0][:-2]
            succeeded, patterns = zip(*(participant.attempt() for _ in self.trials), strict=True)
            values += responses(self.trials, run) @ patterns * detrend(run.values, 0).std(axis=0)
            changed.append(replace(run, values=values, trials=self.trials))
            success += succeeded
        setup = feedback_setup(decoder, with_rule(load_protocol(), rule))
        return measures_of_records(success, list(replay_series(setup, changed)))


def responses(trials, run):
    return np.array([[response(trial, i * run.tr_s) for trial in trials] for i in run.indices])
