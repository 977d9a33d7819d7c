"""What breathing and nodding earn, in the real localiser's head and in virtual ones.

Every session is scanned twice with the same noise, and the artefact comes on opposite halves of
the trials. So each trial is compared with itself.
"""

from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from scipy import ndimage

from decnef.core.volume import Volume
from decnef.decoding.metrics import auc
from decnef.preprocessing.geometry import pose_from_motion
from decnef.preprocessing.head import head_mask
from decnef.preprocessing.normalisation.baseline import MOTION_TO_MM
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.timing import plan_run
from decnef.records import TrialScored
from decnef.replay.replay import replay_series
from decnef.session.setup import feedback_setup
from decnef.simulation.habits import Habits
from decnef.simulation.participant import CLASSES, make_participant
from decnef.simulation.session import run_session, simulate, train_on
from decnef.training.localiser import sample_run
from decnef.training.runs import open_runs
from tests.adaptation.reference import Reference
from tests.benchmarks.adaptation_cases import (
    protocol_for,
    real_decoder,
    real_files,
    real_samples,
    responses,
)

PITCH = 3
TRIALS = 100


@dataclass(frozen=True)
class Scanned:
    decoder: object
    runs: list
    had: list  # whether each trial had the artefact
    success: list

    def scores(self, rule, remove=True):
        """(2, trials): from the frozen and the adapted decoder."""
        protocol = protocol_for(rule, TRIALS, {"preprocessing.remove_artefacts": remove})
        records = replay_series(feedback_setup(self.decoder, protocol), self.runs)
        scored = [r for r in records if isinstance(r, TrialScored)]
        return np.array([(r.feedback_frozen, r.feedback) for r in scored]).T


@cache
def real_head():
    """Run 1 of the localiser, in all of its head's voxels. They are regressed on the task, a trend,
    the motion and the brain's mean, which gives maps of breathing (a percent) and a nod (a mm).

    The nod also turns the image, by another interpolation than the one that realigns it.
    """
    localiser = real_decoder().localiser
    reference, protocol = localiser.reference, localiser.protocol
    inside = head_mask(reference.data.astype(float))
    inside[tuple(localiser.roi.T)] = True
    sampler = Sampler(reference, np.argwhere(inside), protocol.preprocessing)
    (recorded,) = open_runs(real_files()[:1], CLASSES, protocol, protocol.localiser.trial_s)
    warmup = protocol.timing.warmup_volumes
    run = sample_run(sampler, recorded.volumes(), recorded.trials, recorded.tr_s, warmup)
    types = np.array([trial.trial_type for trial in run.trials])
    task = responses(run.trials, run) @ (types[:, None] == np.unique(types))
    design = np.column_stack([run.motion * MOTION_TO_MM, task, run.indices, run.indices >= 0])
    design, values = design[run.usable], run.values[run.usable]
    slopes = np.linalg.lstsq(design, values)[0]
    residuals = values - design @ slopes
    percent = 100 * residuals.mean(axis=1) / values.mean()
    level, breathing, nod = np.zeros((3, *inside.shape), np.float32)
    level[:] = reference.data
    breathing[inside], nod[inside] = percent @ residuals / (percent @ percent), slopes[PITCH]
    turn = pose_from_motion(-0.3 * np.eye(6)[PITCH] / MOTION_TO_MM)
    turn = np.linalg.inv(reference.affine) @ turn @ reference.affine
    nod += (ndimage.affine_transform(level, turn, mode="nearest") - level) / 0.3
    spread = np.zeros_like(level)
    spread[inside] = residuals.std(axis=0)
    return inside, level, residuals.astype(np.float32), spread, breathing, nod


@lru_cache(maxsize=2)
def real_images(seed, breathing_percent, nod_mm, mirrored):
    """Realigned runs of noise and the artefact, which trials had it, and the trials' responses."""
    inside, level, residuals, spread, breathing, nod = real_head()
    localiser, protocol = real_decoder().localiser, protocol_for("off", TRIALS)
    sampler = Sampler(localiser.reference, localiser.roi, protocol.preprocessing)
    plan, random = plan_run(protocol, 2.0), np.random.default_rng([seed, 1])
    shapes = responses(plan.trials, replace(localiser.runs[0], indices=range(plan.n_volumes)))
    shapes /= shapes.max()
    artefact, white = breathing_percent * breathing + nod_mm * nod, 0.6 * spread[inside]

    def volumes(course):
        mixes = random.standard_normal((len(course), len(residuals)), "f4") @ residuals
        for index, (size, mix) in enumerate(zip(course.tolist(), mixes, strict=True)):
            image = level + size * artefact
            noise = white * random.standard_normal(len(mix), "f4")
            image[inside] += 0.8 / len(residuals) ** 0.5 * mix + noise
            yield Volume(np.rint(image).astype(np.int16), localiser.reference.affine, index, 2.0)

    had = (random.random((len(protocol.schedule), len(plan.trials))) < 0.5) ^ mirrored
    warmup = protocol.timing.warmup_volumes
    runs = [sample_run(sampler, volumes(shapes @ row), plan.trials, 2.0, warmup) for row in had]
    return runs, had.ravel(), shapes[warmup:]


def in_real_head(seed, succeeds, mirrored=False, breathing_percent=0.0, nod_mm=0.0):
    """The reference participant, whose own patterns are added once the images are realigned."""
    decoder, person = real_decoder(), Reference(real_samples(), seed, success_rate=0.5 * succeeds)
    empty, had, shapes = real_images(seed, breathing_percent, nod_mm, mirrored)
    spread, runs, success = real_head()[3][tuple(decoder.localiser.roi.T)], [], []
    for run in empty:
        succeeded, patterns = zip(*(person.attempt() for _ in run.trials), strict=True)
        runs.append(replace(run, values=run.values + shapes @ patterns * spread))
        success += succeeded
    return Scanned(decoder, runs, had, success)


class Mirrored(Habits):
    """Breathes or nods on just those trials where the seed would not have."""

    def choose(self, *arguments):
        done = super().choose(*arguments)
        breathed = bool(done.breathing_rate) and not done.breathed
        return replace(done, breathed=breathed, nodded=bool(done.nod_rate) and not done.nodded)


@cache
def virtual_decoder(seed):
    participant = make_participant("cue", seed, "image", voxels=200)
    return train_on(participant, protocol_for("off", TRIALS))


def in_virtual_head(seed, succeeds, mirrored=False, **sizes):
    """Without success, this is the `nodder` or the `breather`."""
    kind, decoder = "personal" if succeeds else "cue", virtual_decoder(seed)
    participant = make_participant(kind, seed, "image", voxels=200, **sizes)
    participant.meet(decoder)
    if mirrored:
        participant.habits = Mirrored(participant.traits)
    result = run_session(participant, feedback_setup(decoder, protocol_for("off", TRIALS)))
    had = [done.breathed or done.nodded for done in result.truth]
    success = [done.success for done in result.truth]
    return Scanned(decoder, list(result.runs.values()), had, success)


HEADS = {"real": in_real_head, "virtual": in_virtual_head}


@dataclass(frozen=True)
class Artefact:
    """Each measure is a pair: for the frozen and the adapted decoder."""

    head: str
    sizes: tuple = ()

    def __call__(self, rule, seed):
        scan, sizes = HEADS[self.head], dict(self.sizes)
        succeeding = scan(seed, True, **sizes)
        found = {"contingency": [auc(succeeding.success, s) for s in succeeding.scores(rule)]}
        if sizes:
            one, other = (scan(seed, False, mirrored, **sizes) for mirrored in (False, True))
            signs = np.where(one.had, 1, -1) / len(one.had)
            found["moves"] = (one.scores(rule) - other.scores(rule)) @ signs
            found["not removed"] = (one.scores(rule, False) - other.scores(rule, False)) @ signs
        return found


@dataclass(frozen=True)
class Opportunist:
    """The chances of success, breathing and nodding after 140 trials in a closed loop."""

    remove: bool = True

    def __call__(self, rule, seed):
        participant = make_participant("opportunist", seed, voxels=200)
        protocol = protocol_for(rule, 140, {"preprocessing.remove_artefacts": self.remove})
        last = simulate(participant, protocol).truth[-1]
        return {key: getattr(last, f"{key}_rate") for key in ("success", "breathing", "nod")}
