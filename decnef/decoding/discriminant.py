"""The default classifier: a linear discriminant, shrunk and smoothed as the localiser suggests.

A class's weights are (C + r K⁻¹)⁻¹ times its mean pattern, where C is the noise's covariance and K
favours smooth weights where the brain responds. It is solved through the noise samples' Gram
matrix, so nothing is voxels by voxels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import sposv, spotrf, spotri, spotrs
from scipy.optimize import minimize_scalar
from scipy.spatial import KDTree
from scipy.special import log_softmax

from decnef.core.volume import Bools, Floats, Ints
from decnef.decoding.model import LinearModel, Samples, folds
from decnef.protocol.classifier import DiscriminantConstants


class Neighbours:
    """Blurs rows of voxel values over about a voxel. Without places, it changes nothing.

    It also favours the places whose `response` to the classes in general is strong.
    """

    def __init__(self, places: Ints | None, voxels: int, response: Floats | None = None) -> None:
        self._half = sparse.eye_array(voxels, dtype=np.float32, format="csr")
        if places is not None:
            pairs = KDTree(places).query_pairs(1.0, output_type="ndarray")
            touching = sparse.coo_array((np.full(len(pairs), 0.5), pairs.T), (voxels, voxels))
            half = self._half + touching + touching.T
            if response is not None and response.any():
                around = sparse.diags_array(1 / half.sum(axis=1)) @ half
                half = sparse.diags_array(np.sqrt(around @ (around @ response**2))) @ half
            self._half = (half / np.sqrt(half.power(2).sum() / voxels)).astype(np.float32)

    def blur(self, rows: Floats) -> Floats:
        return np.asarray(self._half @ (self._half.T @ rows.T.astype(np.float32))).T


@dataclass(frozen=True)
class Shape:
    smoothness: float
    shrinkage: float


class Discriminant:
    """Weights that detect a pattern in the noise of which `rows` (samples, voxels) are examples."""

    def __init__(self, rows: Floats, neighbours: Neighbours, smoothness: float) -> None:
        self._neighbours, self._share = neighbours, smoothness / (1 + smoothness)
        self._rows = rows.astype(np.float32)
        self._smoothed = self._smooth(self._rows)
        self._gram = self._rows @ self._smoothed.T
        self._squares = np.einsum("ij,ij->i", self._rows, self._rows)

    def weights(self, patterns: Floats, shrinkage: float, kept: Bools) -> Floats:
        """A row for each pattern, scaled so that together they respond to them with 1."""
        weights = self._weights(patterns, shrinkage, kept, [])
        return np.asarray(weights / max(float(np.vdot(weights, patterns)), 1e-12))

    def weights_without(self, patterns: Floats, shrinkage: float, unseen: Sequence[Ints]) -> Floats:
        """The same for each pattern alone, as if its `unseen` rows had never been recorded."""
        weights = self._weights(patterns, shrinkage, np.ones(len(self._rows), bool), unseen)
        return np.asarray(weights / (weights * patterns).sum(axis=1, keepdims=True).clip(1e-12))

    def _weights(
        self, patterns: Floats, shrinkage: float, kept: Bools, unseen: Sequence[Ints]
    ) -> Floats:
        gram, count = self._gram[kept].compress(kept, axis=1), int(kept.sum())
        ridge = shrinkage * self._squares[kept].sum() * (1 / patterns.shape[1] + 1 / max(count, 1))
        gram.flat[:: count + 1] += ridge + 1e-9
        prior = self._smooth(patterns.astype(np.float32))
        factor, wanted = spotrf(gram.T, overwrite_a=True)[0], (self._rows @ prior.T)[kept]
        if unseen:
            wanted -= _to_silence(unseen, factor, spotrs(factor, wanted)[0])
        loadings = np.zeros((len(patterns), len(kept)), np.float32)
        loadings[:, kept] = spotrs(factor, wanted)[0].T
        return np.asarray(prior - loadings @ self._smoothed, float)

    def _smooth(self, rows: Floats) -> Floats:
        if not self._share:
            return rows
        return (1 - self._share) * rows + self._share * self._neighbours.blur(rows)


def _to_silence(unseen: Sequence[Ints], factor: Floats, loadings: Floats) -> Floats:
    """What to take from each right-hand side for its unseen rows' loadings to be 0.

    Only the inverse's corner from the first such row on is needed, so they had best come last.
    """
    first = np.concatenate([[len(factor) - 1], *unseen]).min()
    corner, taken = spotri(factor[first:, first:])[0], np.zeros_like(loadings)
    for column, rows in enumerate(unseen):
        if len(rows):
            block = corner[np.ix_(rows - first, rows - first)]
            taken[rows, column] = sposv(block, loadings[rows, column])[1]
    return taken


class Tuned:
    """The localiser's noise, and the shape and scale that do best on its held-out runs."""

    def __init__(self, samples: Samples, constants: DiscriminantConstants) -> None:
        self._samples, self._constants = samples, constants
        self.neighbours = Neighbours(samples.places, samples.patterns.shape[1], samples.response)
        self.sampled = np.arange(0, len(samples.labels), -(-len(samples.labels) // constants.rows))
        self.noise = self._noise_rows()
        self._discriminant = lru_cache(1)(partial(Discriminant, self.noise, self.neighbours))
        is_short = len(np.unique(samples.trials)) < constants.smooth_below_trials
        smoothnesses = constants.smoothness if is_short and samples.places is not None else (0.0,)
        shapes = [Shape(*pair) for pair in product(smoothnesses, constants.shrinkage)]
        fold_of = folds(samples) % constants.folds
        held_out = [fold_of == fold for fold in np.unique(fold_of)]
        held_out = [held for held in held_out if samples.has_all_classes(~held)]
        self.shape, self.scale = shapes[0], 1.0
        if held_out and samples.has_all_classes(np.any(held_out, axis=0)):
            self._choose(shapes, held_out)

    def model(self) -> LinearModel:
        fitted = self._fitted(self.shape, np.ones(len(self._samples.labels), bool))
        return LinearModel.unstacked(self.scale * fitted.stacked)

    def _noise_rows(self) -> Floats:
        """Differences between trials count for less: with few trials, they hold much signal."""
        samples, sampled = self._samples, self.sampled
        trials, position = np.unique(samples.trials[sampled], return_inverse=True)
        by_trial = np.array([samples.patterns[samples.trials == t].mean(axis=0) for t in trials])
        between = by_trial[position] - samples.means()[samples.labels[sampled]]
        within = samples.patterns[sampled] - by_trial[position]
        return np.asarray(within + self._constants.between_trials * between)

    def _fitted(self, shape: Shape, kept: Bools) -> LinearModel:
        means = self._samples.means(kept)
        middle = means.mean(axis=0)
        discriminant = self._discriminant(shape.smoothness)
        weights = discriminant.weights(means - middle, shape.shrinkage, kept[self.sampled])
        return LinearModel(weights, -(weights * (means + middle)).sum(axis=1) / 2)

    def _choose(self, shapes: list[Shape], held_out: list[Bools]) -> None:
        samples = self._samples
        labels = np.concatenate([samples.labels[held] for held in held_out])
        trials = len(np.unique(samples.trials))
        best = -np.inf
        for shape in shapes:
            logits = np.concatenate(
                [self._fitted(shape, ~held).logits(samples.patterns)[held] for held in held_out]
            )
            # Brain patterns are smooth as a rule, so it takes many trials to speak against that.
            favour = self._constants.smooth_favour * np.log1p(shape.smoothness) / trials
            separation = _separation(logits, labels)
            if (merit := separation + favour * max(abs(separation), 1.0)) > best:
                best, self.shape, chosen = merit, shape, logits
        self.scale = _platt_scale(chosen, labels)


def _separation(logits: Floats, labels: Ints) -> float:
    """The mean over classes of d′ against the others."""
    groups = [(column[labels == c], column[labels != c]) for c, column in enumerate(logits.T)]
    found = [(a.mean() - b.mean()) / np.sqrt((a.var() + b.var()) / 2 + 1e-12) for a, b in groups]
    return float(np.mean(found))


def _platt_scale(logits: Floats, labels: Ints) -> float:
    """The factor that makes held-out probabilities true. A small sample allows no certainty."""
    classes, counts = logits.shape[1], np.bincount(labels)[labels, None]
    targets = (np.eye(classes)[labels] * counts + 1) / (counts + classes) / counts

    def loss(log_scale: float) -> float:
        return -float(np.vdot(targets, log_softmax(np.exp(log_scale) * logits, axis=1)))

    # Even a decoder that fails keeps its direction, so that its scores can still be ranked.
    return float(np.exp(minimize_scalar(loss, bounds=(0.0, 7.0), options={"xatol": 1e-7}).x))
