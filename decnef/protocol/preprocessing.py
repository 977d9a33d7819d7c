"""The protocol's `[preprocessing]` table."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.protocol.section import Fraction, Section


class Preprocessing(Section):
    """Realignment, and the checks that reject a volume."""

    realignment: Literal["builtin", "afni", "off"] = "builtin"
    """`afni` calls 3dvolreg through nipype. Thin or featureless images are never realigned."""
    max_displacement_mm: Annotated[float, Field(gt=0)] = 0.5
    """Framewise displacement (50 mm radius) above which a volume is rejected as `motion`."""
    max_signal_change: Annotated[float, Field(gt=0)] = 0.1
    """Sudden change, as a share of the head's mean intensity, above which it is a `spike`."""
    min_match: Annotated[float, Field(ge=-1, le=1)] = 0.8
    """Correlation with the reference, over the head, below which it is a `mismatch`."""
    max_roi_outside: Fraction = 0.1
    """Share of the ROI that may lie outside a volume before it is rejected as `field_of_view`."""
