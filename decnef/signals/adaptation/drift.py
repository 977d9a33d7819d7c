"""The drift check: shadow decoders, each scored on the localiser run that it never saw."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from decnef.core.volume import Floats
from decnef.decoding.classifiers import fit_samples
from decnef.decoding.model import Model, Samples, folds
from decnef.protocol.classifier import Classifier
from decnef.signals.adaptation.goal import logits_of


class DriftCheck:
    def __init__(self, classifier: Classifier, samples: Samples, target: int) -> None:
        self._target = target
        fold_of, labels = folds(samples), samples.labels
        self.held_out = [
            held
            for held in (fold_of == fold for fold in np.unique(fold_of))
            if target in labels[held] and samples.has_all_classes(~held)
        ]
        self.patterns = [samples.patterns[held] for held in self.held_out]
        self.shadows = [fit_samples(classifier, samples.only(~held)) for held in self.held_out]
        self.baseline: float | None = None
        if self.held_out:
            self._is_target = np.concatenate([labels[held] == target for held in self.held_out])
            groups = np.array([self._is_target, ~self._is_target])
            self._counts = groups.sum(axis=1)
            self._shares = groups / np.maximum(self._counts, 1)[:, None]
            self._in_run = np.repeat(np.eye(len(self.patterns)), list(map(len, self.patterns)), 1)
            self._margins = self._margins_of(self.shadows)
            self.baseline, self.expected = self.of_shifts(np.zeros(1))

    def of_shadows(self, shadows: Sequence[Model]) -> float | None:
        """Mean F1 with the target positive; None if no run can be held out."""
        return self._mean_f1(self._margins_of(shadows)) if shadows else None

    def of_shifts(self, shifts: Floats) -> tuple[float, float]:
        """The same for the unadapted shadows, with these added to the target's logits.

        Second comes the F1 to expect of many more such samples, which no single one can tip.
        """
        margins = self._margins + shifts
        counts, shares = self._counts, self._shares
        means = shares @ margins
        spreads = np.sqrt(np.maximum(shares @ margins**2 - means**2, 0))
        hits, false_alarms = counts * ndtr(means / (spreads + 1e-9))
        return self._mean_f1(margins), 2 * hits / (counts[0] + hits + false_alarms)

    def _margins_of(self, shadows: Sequence[Model]) -> Floats:
        """By how much the target's logit leads, for each held-out sample."""
        logits = np.concatenate(list(map(logits_of, shadows, self.patterns)))
        return np.asarray(logits[:, self._target] - np.delete(logits, self._target, 1).max(axis=1))

    def _mean_f1(self, margins: Floats) -> float:
        # Asked many times a trial, which scikit-learn's checks would make slow.
        true, found = self._is_target, margins > 0
        hits, either = self._in_run @ (true & found), self._in_run @ (true + 1.0 * found)
        return float(2 * (hits / either).sum() / len(hits))


# A sweep asks for the same one many times, and it never changes.
drift_check = lru_cache(maxsize=2)(DriftCheck)
