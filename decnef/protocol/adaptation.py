"""The protocol's `[adaptation]` table."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.protocol.section import Fraction, Section


class Adaptation(Section):
    """How the decoder learns between trials."""

    rule: Literal["guarded", "paper", "off"] = "guarded"
    """`paper` refits with no guard: for replication only, as it also rewards noise. With the
    default `selection`, `update` and `schedule` it is exactly the published rule."""
    threshold: Fraction = 0.65
    """A window volume is learnt from when its target probability is above this."""
    carry_over: bool = False
    """Start from the state that this participant's last session with this target ended in."""
    selection: Literal["confidence", "intention"] = "confidence"
    """`intention` takes every usable window volume, whatever its score."""
    update: Literal["cumulative", "smoothbatch", "forgetting"] = "cumulative"
    """Weigh all trials alike, blend in each new batch's decoder, or let old trials fade."""
    batch_s: Annotated[float, Field(ge=0, le=36_000)] = 90.0
    """For `smoothbatch`: scanner time collected before each update."""
    half_life_s: Annotated[float, Field(gt=0, le=360_000)] = 120.0
    """For `smoothbatch`: scanner time in which the older weights lose half their share."""
    forgetting: Annotated[float, Field(ge=0.5, le=1)] = 0.98
    """For `forgetting`: a trial's weight is multiplied by this at each later trial."""
    schedule: Literal["constant", "fast_then_slow", "fast_then_frozen"] = "constant"
    """After `fast_trials`, go on updating at every trial, at every fifth, or not at all."""
    fast_trials: Annotated[int, Field(ge=1, le=100_000)] = 60
    """Trials in the schedule's fast phase, static runs and earlier days included."""
    stop_at_score: Fraction | None = None
    """Freeze once the frozen decoder's mean score over 20 trials reaches this. Unset: never."""
    drift_budget: Fraction = 0.02
    """For `guarded`: how far F1 on the held-out localiser runs may fall."""
    max_failures: Annotated[int, Field(ge=1, le=10_000)] = 5
    """For `guarded`: freeze after this many updates in a row had to be rolled back."""
