"""What sets one virtual participant apart from another."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    """Patterns are sized in units of the difference between the two classes' responses."""

    target: float = 0.0
    """How much of that difference a successful trial adds."""
    personal: float = 0.0
    """A pattern that also comes with success, and that the frozen decoder cannot see."""
    cue: float = 0.0
    """A pattern that comes with every trial."""
    success_rate: float = 0.5
    learning_rate: float = 0.0
    """Change in the log odds of success for each unit of reward that success brought."""
    turn_per_trial: float = 0.0
    """Radians by which the personal pattern turns into another."""
    cue_spread: float = 0.0
    """Standard deviation of the cue response between trials, over its mean."""
    cue_habituation: float = 0.0
    """Share of the cue response lost at each trial."""
    cue_overlap: float = 0.0
    """How much of the class difference the cue response holds."""
    separation: float = 4.5
    """The class difference in one volume, in noise deviations, for an ideal decoder."""
    noise_memory_s: float = 2.0
    """Time constant of the spatially correlated noise."""
    day_change: float = 0.3
    """Deviation of the log strength of each noise pattern between days."""
    motion_mm: float = 0.02
    """The head's random step at each volume; at image level only."""


KINDS = {
    "noise": Traits(success_rate=0.0),
    "cue": Traits(success_rate=0.0, cue=1.0),
    "weak": Traits(target=0.25),
    "personal": Traits(target=0.25, personal=1.5, cue=1.0),
    "learner": Traits(target=0.25, personal=1.5, cue=1.0, success_rate=0.25, learning_rate=0.25),
    "drifting": Traits(target=0.25, personal=1.5, cue=1.0, turn_per_trial=0.01),
}
