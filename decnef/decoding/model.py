"""What a decoder learns from, and what it is once fitted."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from decnef.core.volume import Bools, Floats, Ints

_BLOCKS_IN_ONE_RUN = 4


@dataclass(frozen=True, eq=False)
class Samples:
    """The localiser's normalised volumes, a row each."""

    patterns: Floats  # (samples, voxels)
    labels: Ints  # (samples,): positions in `classes`
    runs: Ints  # (samples,), from 0
    trials: Ints  # (samples,), unique across runs
    classes: tuple[str, ...]
    places: Ints | None = None  # (voxels, 3): indices on a grid
    response: Floats | None = None  # (voxels,): to all classes, before that was taken out

    def only(self, kept: Bools) -> "Samples":
        """A class without a sample goes too."""
        seen, labels = np.unique(self.labels[kept], return_inverse=True)
        classes = tuple(self.classes[label] for label in seen)
        rows = self.patterns[kept], labels, self.runs[kept], self.trials[kept]
        return Samples(*rows, classes, self.places, self.response)

    def has_all_classes(self, kept: Bools) -> bool:
        return len(np.unique(self.labels[kept])) == len(self.classes)

    def means(self, kept: Bools | None = None) -> Floats:
        """(classes, voxels)."""
        members = self.labels == np.arange(len(self.classes))[:, None]
        members = members if kept is None else members & kept
        return np.asarray(members / members.sum(axis=1, keepdims=True) @ self.patterns)


def folds(samples: Samples) -> Ints:
    """Each sample's fold, from 0: its run, or with one run a block of whole trials.

    Each class's trials are cut into blocks in order of time, so that every fold leaves some of
    each class to learn from.
    """
    runs, by_run = np.unique(samples.runs, return_inverse=True)
    if len(runs) > 1:
        return by_run
    blocks = np.zeros_like(by_run)
    for label in np.unique(samples.labels):
        members = samples.labels == label
        trials, position = np.unique(samples.trials[members], return_inverse=True)
        blocks[members] = position * min(_BLOCKS_IN_ONE_RUN, len(trials)) // len(trials)
    return blocks


class Model(Protocol):
    def probabilities(self, patterns: Floats) -> Floats:
        """(samples, voxels) to (samples, classes)."""


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A softmax over one logit a class, for two classes too."""

    weights: Floats  # (classes, voxels)
    intercepts: Floats  # (classes,)

    @property
    def stacked(self) -> Floats:
        """(classes, voxels + 1), with the intercepts last."""
        return np.column_stack([self.weights, self.intercepts])

    @classmethod
    def unstacked(cls, stacked: Floats) -> Self:
        return cls(stacked[:, :-1], stacked[:, -1])

    def logits(self, patterns: Floats) -> Floats:
        return np.asarray(patterns @ self.weights.T + self.intercepts)

    def probabilities(self, patterns: Floats) -> Floats:
        logits = self.logits(patterns)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities
