"""The protocol's `[signal]` table."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.protocol.design import Names
from decnef.protocol.section import Section, Text


class SignalSettings(Section):
    """What is measured in the brain and fed back. [Signals](signals.md) explains each."""

    kind: Text = "decoder"
    """`decoder`, `mean_of_decoders`, `retrained_decoder`, `weight_map`, `amplitude`,
    `connectivity`, or a lab's own."""
    rois: Names = ()
    """Names for the ROIs, in the order of the masks. Unset: the masks' file names."""
    rest_before_s: Annotated[float, Field(gt=0, le=600)] = 8.0
    """`amplitude`: the change is measured against this much time before each onset."""
    subtract_control: bool = False
    """`amplitude`: subtract the change in the last ROI, which is a control region."""
    centre: Annotated[float, Field(ge=-100, le=100)] | Literal["localiser"] = 0.0
    """`amplitude`, `connectivity`: the change in percent, or the correlation, that scores 0.5.
    `localiser` takes the participant's own mean correlation in windows of the localiser."""
    full_scale: Annotated[float, Field(gt=0, le=100)] = 1.0
    """`amplitude`, `connectivity`: this much above the centre scores 1, and as much below it 0."""
    latest_blocks: Annotated[int, Field(ge=1, le=1000)] = 3
    """`retrained_decoder`: how many labelled trials of each class it is trained on."""
    options: dict[str, bool | int | float | Text] = Field(default={})
    """Settings for a lab's own signal."""
