"""The protocol's `[preprocessing]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from decnef.core.acquisition import Echoes
from decnef.protocol.section import Fraction, Section

Positive = Annotated[float, Field(gt=0)]


class ArtefactConstants(Section):
    """A signal from outside the ROI is removed once it varies between trials by a set amount."""

    brain_percent: Positive = 0.25
    """That amount for the whole brain's mean, as a standard deviation."""
    true_share: Annotated[float, Field(ge=0)] = 0.75
    """It is at least this share of the localiser's strongest whole-brain response."""
    motion_mm: Positive = 0.05
    """That amount for movement, in any one direction."""
    margin_trials: Positive = 5.0
    """The summed squares must be as large as so many more trials would make them."""
    most_jitter: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """At most this share of a signal's variance is taken to leave no trace in the ROI."""
    reach: Positive = 4.0
    """A change counts up to this many standard deviations of those seen so far."""
    large_motion_mm: Positive = 0.7
    lasting_motion_mm: Positive = 0.3
    """A trial counts half if the head moves that far in it, or ends this far from where it was."""
    baseline_s: Positive = 6.0
    """The levels before and after a trial are fading means with this time constant."""
    brain_level_trials: Annotated[float, Field(ge=1)] = 5.0
    """The brain's mean, which does not jump, is measured from its level before so many trials."""


class Preprocessing(Section):
    """Realignment, the checks that reject a volume, and the removal of artefacts."""

    realignment: Literal["builtin", "afni", "off"] = "builtin"
    """`afni` calls 3dvolreg through nipype. Thin or featureless images are never realigned."""
    realignment_grid_mm: Annotated[float, Field(ge=0, le=5)] = 4.5
    """To find the head's pose, finer voxels are merged in pairs below this size, which is faster.
    The ROI is always read from the voxels as scanned."""
    max_displacement_mm: Annotated[float, Field(gt=0)] = 0.5
    """Framewise displacement (50 mm radius) above which a volume is rejected as `motion`."""
    max_signal_change: Annotated[float, Field(gt=0)] = 0.1
    """Sudden change, as a share of the head's mean intensity, above which it is a `spike`."""
    min_match: Annotated[float, Field(ge=-1, le=1)] = 0.8
    """Correlation with the reference, over the head, below which it is a `mismatch`."""
    max_roi_outside: Fraction = 0.1
    """Share of the ROI that may lie outside a volume before it is rejected as `field_of_view`."""
    remove_artefacts: bool = True
    """Take out of the ROI what follows breathing (the whole brain's mean) or movement from trial
    to trial. Never done under the `paper` rule."""
    smoothing_mm: Annotated[float, Field(ge=0, le=30)] = 0.0
    """Full width at half maximum of Gaussian smoothing in space, after realignment."""
    slice_timing: bool = False
    """Interpolate each slice to its volume's start, between that volume and the one before."""
    slice_shares: Annotated[tuple[Fraction, ...], Field(max_length=1000)] = ()
    """When each slice is acquired, as a share of the TR, in the order of the file's third axis.
    Unset: from the localiser's headers."""
    echoes: Annotated[tuple[Annotated[int, Field(ge=1, le=9)], ...], Field(min_length=1)] = (1,)
    """Which echoes of a multi-echo scan to use: `[2]` for the second, `[1, 2, 3]` for the mean."""
    echo_weights: tuple[Annotated[float, Field(gt=0, le=1e6)], ...] = ()
    """One weight for each of `echoes`, such as their echo times. Unset: equal weights."""
    constants: ArtefactConstants = ArtefactConstants()

    @model_validator(mode="after")
    def _check_echoes(self) -> Self:
        if len(set(self.echoes)) < len(self.echoes):
            raise ValueError("'echoes' names an echo twice")
        if len(self.echo_weights) not in (0, len(self.echoes)):
            raise ValueError("'echo_weights' needs one weight for each of 'echoes'")
        return self

    @property
    def chosen_echoes(self) -> Echoes:
        return Echoes(self.echoes, self.echo_weights)
