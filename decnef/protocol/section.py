"""What all protocol sections share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A table of the protocol file. The docstring under each key goes into the reference."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def _in_order(window: tuple[float, float]) -> tuple[float, float]:
    if window[0] > window[1]:
        raise ValueError("the window ends before it starts")
    return window


Seconds = Annotated[float, Field(ge=0, le=3600)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Window = Annotated[tuple[Seconds, Seconds], AfterValidator(_in_order)]
