"""The state that a participant is trained towards, and decoders leaning towards it."""

from dataclasses import dataclass

import numpy as np

from decnef.core.volume import Floats, Ints
from decnef.decoding.model import LinearModel, Model

# Trees and neighbours answer exactly 0 or 1, which no shift could move.
_LEAST_PROBABILITY = 1e-3


def logits_of(model: Model, patterns: Floats) -> Floats:
    """(samples, classes), up to a constant in each row."""
    if isinstance(model, LinearModel):
        return model.logits(patterns)
    return np.asarray(np.log(model.probabilities(patterns) + _LEAST_PROBABILITY))


def sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


@dataclass(frozen=True)
class Goal:
    classes: int
    target: int
    sign: int  # 1 trains the target's probability up, -1 down

    def scores(self, model: Model, patterns: Floats) -> Floats:
        return 0.5 + self.sign * (model.probabilities(patterns)[:, self.target] - 0.5)

    def log_odds(self, model: Model, patterns: Floats) -> Floats:
        """The logit of each pattern's score."""
        if not len(patterns):
            return np.zeros(0)
        logits = logits_of(model, patterns)
        others: Floats = np.logaddexp.reduce(np.delete(logits, self.target, axis=1), axis=1)
        return self.sign * (logits[:, self.target] - others)

    def labels(self, model: Model, patterns: Floats) -> Ints:
        """What to teach for wanted patterns: the target, or the likeliest other class."""
        if self.sign > 0 or not len(patterns):
            return np.full(len(patterns), self.target)
        logits = logits_of(model, patterns)
        logits[:, self.target] = -np.inf
        return np.asarray(logits.argmax(axis=1))

    def shifted(self, model: Model, weights: Floats, offset: float) -> Model:
        """`model` with a linear term added to the logit of the score."""
        row = self.sign * np.eye(self.classes)[self.target]
        shift = LinearModel(np.outer(row, weights), row * offset)
        if isinstance(model, LinearModel):
            return LinearModel(model.weights + shift.weights, model.intercepts + shift.intercepts)
        return ShiftedModel(model, shift)


@dataclass(frozen=True, eq=False)
class ShiftedModel:
    """A non-linear model with linear terms added to its logits."""

    base: Model
    shift: LinearModel

    def probabilities(self, patterns: Floats) -> Floats:
        logits = logits_of(self.base, patterns) + logits_of(self.shift, patterns)
        probabilities: Floats = np.exp(logits - np.logaddexp.reduce(logits, axis=1)[:, None])
        return probabilities


def weights_of(model: Model) -> Floats | None:
    """All that sets an adapted model apart from the frozen one, if that is linear."""
    linear = model.shift if isinstance(model, ShiftedModel) else model
    return linear.stacked if isinstance(linear, LinearModel) else None
