"""The versions that the operator can roll back to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from decnef.core.volume import Arrays, Floats


@dataclass(frozen=True, eq=False, slots=True)
class Checkpoint:
    """A refitted non-linear model is too large to keep, so it has no weights and is refitted."""

    number: int
    attempts: int
    rule: str
    drift_f1: float | None
    is_frozen: bool
    weights: Floats | None = None


def packed(checkpoints: list[Checkpoint]) -> Arrays:
    return {
        "versions": np.array(
            [(c.number, c.attempts, c.is_frozen, c.weights is not None) for c in checkpoints]
        ),
        "rules": np.array([c.rule for c in checkpoints]),
        "drift_f1": np.array([c.drift_f1 for c in checkpoints], float),
        "weights": np.array([c.weights for c in checkpoints if c.weights is not None]),
    }


def unpacked(state: Arrays) -> Iterator[Checkpoint]:
    weights = iter(state["weights"])
    rows = zip(*(state[name].tolist() for name in ("versions", "rules", "drift_f1")), strict=True)
    for (number, attempts, is_frozen, has_weights), rule, f1 in rows:
        own = next(weights) if has_weights else None
        yield Checkpoint(number, attempts, rule, None if np.isnan(f1) else f1, bool(is_frozen), own)
