"""Turn the decoder away from today's noise. It needs no label and no success.

The localiser's discriminant is solved again with today's noise samples beside the localiser's, and
the difference between the two sets of weights is added to the frozen decoder.
"""

from collections.abc import Sequence

import numpy as np

from decnef.core.volume import Floats
from decnef.decoding.discriminant import Discriminant, Tuned
from decnef.decoding.model import Model, Samples
from decnef.protocol.adaptation import GuardConstants
from decnef.signals.adaptation.drift import DriftCheck
from decnef.signals.adaptation.goal import Goal


class NoiseCorrection:
    """What stays the same all session. Row 0 is the whole localiser's; the rest, the shadows'."""

    def __init__(
        self, tuned: Tuned, samples: Samples, frozen: Model, goal: Goal, drift: DriftCheck
    ) -> None:
        self._tuned = tuned
        trained = [np.ones(len(samples.labels), bool), *(~held for held in drift.held_out)]
        self._unseen = [np.flatnonzero(~rows[tuned.sampled]) for rows in trained]
        against = np.full(goal.classes, -1 / (goal.classes - 1))
        against[goal.target] = 1.0
        self._differences = goal.sign * against @ [samples.means(rows) for rows in trained]
        self._before = self._weights([])
        # The weights respond to the class difference with 1, and the frozen log odds with this.
        log_odds = goal.log_odds(frozen, samples.patterns)
        by_class = [log_odds[samples.labels == label].mean() for label in range(goal.classes)]
        self._scale = max(float(goal.sign * against @ by_class), 0.0)

    def terms(self, noise: Sequence[Floats], ranked: Floats, constants: GuardConstants) -> Floats:
        """(1 + shadows, voxels): what to add to the weights.

        `noise` is each recent trial's, and `ranked` has the trials' means by rising score.
        """
        latest = np.concatenate(noise)[-constants.noise_rows :]
        after = self._weights([latest, *_among_failures(ranked, constants)])
        return np.asarray(self._scale * (after - self._before))

    def _weights(self, today: list[Floats]) -> Floats:
        tuned, shape = self._tuned, self._tuned.shape
        rows = np.concatenate([*today, tuned.noise], dtype=np.float32)
        unseen = [held + len(rows) - len(tuned.noise) for held in self._unseen]
        discriminant = Discriminant(rows, tuned.neighbours, shape.smoothness)
        return discriminant.weights_without(self._differences, shape.shrinkage, unseen)


def _among_failures(ranked: Floats, constants: GuardConstants) -> list[Floats]:
    """How the trials that scored lowest differ: by other states, which should earn nothing.

    Differences among all trials would hold the target too, and teach the decoder to ignore it.
    """
    means = ranked[: int(constants.failure_share * len(ranked))]
    return [constants.failure_weight * (means - means.mean(axis=0))] if len(means) > 1 else []
