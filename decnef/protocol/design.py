"""The protocol's `[trials]` table, and the phases of a study."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.core.limits import MAX_TRIALS
from decnef.core.trials import Trial
from decnef.protocol.section import Section, Text

RunMode = Literal["static", "adaptive", "transfer", "baseline", "rest", "training"]
Schedule = Annotated[tuple[RunMode, ...], Field(min_length=1, max_length=1000)]
Names = Annotated[tuple[Text, ...], Field(max_length=100)]
FEEDBACK_MODES: tuple[RunMode, ...] = ("static", "adaptive")


class Trials(Section):
    """What differs between the trials of a run. [Designs](designs.md) has examples."""

    targets: Names = ()
    """Give each trial one of these targets. Unset: all have the participant's."""
    training_targets: Names = ()
    """The classes that are cued in `training` runs. Unset: `targets`."""
    block: Annotated[int, Field(ge=1, le=2000)] = 1
    """Trials in a row with the same target."""
    order: Literal["shuffled", "in_turn"] = "shuffled"
    """The order of targets. Either way, each has its turn before any comes again."""
    without_feedback: Annotated[int, Field(ge=0, le=2000)] = 0
    """Trials at the start of each run that give no feedback."""
    seed: Annotated[int, Field(ge=0)] = 0
    """With the participant, day and run, this fixes the order of targets and the jitter."""
    tables: Annotated[tuple[Text, ...], Field(max_length=1000)] = ()
    """Files beside the protocol that list each run's trials, used in turn."""
    listed: tuple[Annotated[tuple[Trial, ...], Field(max_length=MAX_TRIALS)], ...] = ()
    """What `tables` held when the protocol was read. decnef fills this in."""


class Phase(Section):
    """Days that differ from the rest of the protocol. The last phase goes on past its days."""

    name: Text = ""
    """Such as `up`."""
    days: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many feedback days it lasts."""
    schedule: Schedule | None = None
    """Its runs. Unset: the protocol's `schedule`."""
    direction: Literal["up", "down"] | None = None
    """Which way it trains. Unset: the protocol's `feedback.direction`."""
    target: Text | None = None
    """What it trains. Unset: the protocol's `feedback.target`."""
    changes: dict[str, bool | int | float | Text | tuple[float, ...]] = Field(default={})
    """Any other keys, such as `{"timing.trials_per_run" = 10}`."""
