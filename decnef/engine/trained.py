"""From a localiser's raw ROI series to a fitted decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from decnef.decoding.classifiers import fit
from decnef.decoding.model import Model, Samples
from decnef.errors import DecnefError
from decnef.preprocessing.normalise import Calibration, normalise_whole_run
from decnef.protocol.schema import Protocol
from decnef.trials import RoiRun
from decnef.volume import Floats


@dataclass(frozen=True, eq=False)
class Trained:
    calibration: Calibration
    samples: Samples
    model: Model


def train(runs: Sequence[RoiRun], classes: Sequence[str], protocol: Protocol) -> Trained:
    """The same runs and protocol always give the same decoder."""
    calibration = Calibration(np.mean([run.values.std(axis=0) for run in runs], axis=0) + 1e-6)
    patterns = [normalise_whole_run(run) for run in runs]
    samples = collect_samples(runs, patterns, classes, protocol.training.window_s)
    return Trained(calibration, samples, fit(protocol.classifier, samples.patterns, samples.labels))


def collect_samples(
    runs: Sequence[RoiRun],
    patterns: Sequence[Floats],
    classes: Sequence[str],
    window_s: tuple[float, float],
) -> Samples:
    """Label the usable volumes in the classes' windows. `patterns` has each run's rows."""
    trials = [(number, trial) for number, run in enumerate(runs) for trial in run.trials]
    starts = np.cumsum([0, *(len(run.indices) for run in runs)])
    usable = np.concatenate([run.usable for run in runs])
    found = []
    for trial_number, (number, trial) in enumerate(trials):
        if trial.trial_type in classes:
            window = trial.volumes(window_s, runs[number].tr_s)
            span = np.searchsorted(runs[number].indices, [window.start, window.stop])
            label = classes.index(trial.trial_type)
            rows = range(*(starts[number] + span))
            found += [(row, label, number, trial_number) for row in rows if usable[row]]
    labelled, labels, run_numbers, trial_numbers = np.array(found, dtype=int).reshape(-1, 4).T
    for label, name in enumerate(classes):
        if label not in labels:
            raise DecnefError(
                f"No usable volume lies {window_s[0]:g}–{window_s[1]:g} s after a trial of "
                f"'{name}'. Check the events' trial_type and onsets (seconds from volume 0), "
                "the training window, and how many volumes were rejected for motion."
            )
    stacked = np.concatenate(patterns)
    usable[labelled] = False
    return Samples(
        stacked[labelled], labels, run_numbers, trial_numbers, tuple(classes), stacked[usable]
    )
