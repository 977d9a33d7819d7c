"""The protocol's `[timing]` table."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from decnef.core.trials import EDGE_TOLERANCE_S
from decnef.protocol.section import Seconds, Section

ASSUMED_TR_S = 2.0


class Timing(Section):
    """A run is warm-up, baseline, then trials of fixation, induction, delay, feedback and rest."""

    tr_s: Annotated[float, Field(ge=0.05, le=30)] | None = None
    """The time between volumes. Unset: the one that the images state."""
    header_tr_s: Annotated[float, Field(gt=0)] | None = None
    """Only if this sequence's headers state a wrong TR: that TR, so that its scans are accepted.
    `train --tr` sets it."""
    warmup_volumes: Annotated[int, Field(ge=0, le=1000)] = 5
    """Volumes at the start of each run that are recorded but never used. If left out at a TR
    below 2 s, as many as last 10 s."""
    warmup_s: Annotated[float, Field(ge=0, le=50)] | None = None
    """The warm-up in seconds instead."""
    baseline_volumes: Annotated[int, Field(ge=0, le=20_000)] = 20
    """Resting volumes between the warm-up and the first trial. If left out at a TR below 2 s, as
    many as last 40 s."""
    baseline_s: Annotated[float, Field(ge=0, le=1000)] | None = None
    """The baseline in seconds instead."""
    trials_per_run: Annotated[int, Field(ge=1, le=2000)] = 20
    """Feedback trials in each run."""
    fixation_s: Seconds = 1.5
    """Fixation before each onset."""
    induction_s: Annotated[float, Field(gt=0, le=3600)] = 6.0
    """How long the cue is shown. The onset is its start."""
    delay_s: Seconds | None = None
    """From the cue's end to the feedback. Unset: until the last scored volume has arrived."""
    feedback_s: Seconds = 1.5
    """How long feedback is shown. 0 leaves out the delay and the feedback, for block designs."""
    rest_s: Seconds = 10.0
    """Rest after the feedback, lengthened so that every onset falls on a volume."""
    jitter_s: Seconds = 0.0
    """Each rest is up to this much longer, in whole volumes. The extra times are evenly spread
    and shuffled, so all runs are equally long."""
    rest_run_s: Annotated[float, Field(gt=0, le=3600)] = 300.0
    """The length of a `rest` run after its warm-up."""
    transfer_s: Seconds = 1.0
    """How long a finished volume may take to reach the export folder."""
    onsets: Literal["protocol", "task"] = "protocol"
    """Who times the trials: decnef, or (`task`) your own program, which then sends each onset."""

    @property
    def assumed_tr_s(self) -> float:
        """For previews and virtual participants, which have no images to take it from."""
        return self.tr_s or ASSUMED_TR_S

    @model_validator(mode="after")
    def _count_volumes(self) -> Self:
        """The counts are not marked as set, so they follow a TR that is given later."""
        for part, usual_s in (("warmup", 10.0), ("baseline", 40.0)):
            key, seconds = f"{part}_volumes", getattr(self, f"{part}_s")
            if self.tr_s and seconds is not None:
                vars(self)[key] = volumes_in(seconds, self.tr_s)
            elif self.tr_s and key not in self.model_fields_set:
                vars(self)[key] = max(getattr(self, key), round(usual_s / self.tr_s))
        return self


def volumes_in(duration_s: float, tr_s: float) -> int:
    return math.ceil((duration_s - EDGE_TOLERANCE_S) / tr_s)
