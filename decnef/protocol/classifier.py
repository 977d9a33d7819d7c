"""The protocol's `[classifier]` table."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from decnef.protocol.section import Fraction, Section

Kind = Literal[
    "discriminant",
    "logistic",
    "sparse_logistic",
    "ard",
    "svm",
    "extra_trees",
    "random_forest",
    "gradient_boosting",
    "decision_tree",
    "k_neighbours",
    "mlp",
    "naive_bayes",
]


Choices = Annotated[tuple[Annotated[float, Field(ge=0)], ...], Field(min_length=1, max_length=20)]


class DiscriminantConstants(Section):
    """Smoothness and shrinkage are chosen among these by leaving localiser runs out."""

    smoothness: Choices = (0.0, 8.0)
    shrinkage: Annotated[tuple[Annotated[float, Field(ge=0.01)], ...], Field(min_length=1)] = (
        2.0,
        8.0,
    )
    smooth_below_trials: int = 20
    """A longer localiser is not smoothed. Its own runs would flatter smoothing, since the
    normaliser has damped their smooth noise, and that of new runs less."""
    smooth_favour: float = 2.0
    """Over the number of trials: the share of d′ that a smoother choice may lose and still win."""
    between_trials: Fraction = 0.5
    """The weight in the noise of differences between trials, beside those within them."""
    folds: Annotated[int, Field(ge=2)] = 4
    rows: Annotated[int, Field(ge=1, le=5000)] = 250
    """At most this many samples stand for the localiser's noise."""


class Classifier(Section):
    """The model that turns a pattern into probabilities."""

    kind: Kind = "discriminant"
    """`discriminant` sets its own shrinkage and smoothing, and calibrates its probabilities; the
    `paper` rule uses `logistic` in its place. The linear kinds have a weight for each voxel."""
    c: Annotated[float, Field(ge=1e-6, le=1e4)] = 1.0
    """Inverse strength of the penalty, as scikit-learn's C: for the logistic kinds and `svm`.
    Setting it without a `kind` chooses `logistic`."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Fixes the kinds that draw random numbers."""
    constants: DiscriminantConstants = DiscriminantConstants()

    @model_validator(mode="before")
    @classmethod
    def _penalty_means_logistic(cls, table: Any) -> Any:
        keys = set(map(str.lower, table)) if isinstance(table, dict) else set()
        return table | {"kind": "logistic"} if "c" in keys and "kind" not in keys else table

    def published(self) -> Self:
        """What the co-adaptation paper's method uses."""
        return self.model_copy(update={"kind": "logistic"}) if self.kind == "discriminant" else self
