"""The protocol's `[normalisation]` table."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.protocol.section import Section

Method = Literal[
    "tracking", "baseline", "run_so_far", "run_so_far_detrended", "localiser", "r_norm"
]


class Normalisation(Section):
    """How raw ROI values become patterns."""

    method: Method = "tracking"
    """`tracking` follows the resting baseline through drift and motion. The others replicate
    published conventions: a z-score against the run's baseline volumes, the run so far (with or
    without its trend), the localiser, or the day so far followed by smoothing (`r_norm`)."""
    smoothing_s: Annotated[float, Field(ge=0, le=60)] = 5.0
    """`tracking` only: the time constant of smoothing within a trial. 0 turns it off."""
    r_norm_sigma_s: Annotated[float, Field(gt=0, le=60)] = 2.0
    """`r_norm` only: the standard deviation of its one-sided Gaussian."""
