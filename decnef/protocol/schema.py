"""The protocol as a whole, and the tables that describe the task."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.core.formats import CURRENT
from decnef.protocol.adaptation import Adaptation
from decnef.protocol.classifier import Classifier
from decnef.protocol.continuous import Continuous
from decnef.protocol.design import Names, Phase, Schedule, Trials
from decnef.protocol.design import RunMode as RunMode
from decnef.protocol.link import Link
from decnef.protocol.normalisation import Normalisation
from decnef.protocol.pace import Timing
from decnef.protocol.preprocessing import Preprocessing
from decnef.protocol.screen import Screen
from decnef.protocol.section import Fraction, Seconds, Section, Text, Window
from decnef.protocol.signal import SignalSettings
from decnef.protocol.triggers import Triggers


class Training(Section):
    """Which localiser volumes the decoder learns from."""

    classes: Names = ()
    """The states to tell apart, such as `face` and `scene`, unless `--classes` gives them."""
    window_s: Window = (5.0, 18.0)
    """Seconds after each localiser onset, both ends included."""
    go_auc: Fraction = 0.7
    """A decoder is good enough for feedback (a "go") if its AUC on held-out runs is above this."""


class Feedback(Section):
    """How a trial becomes a score."""

    target: Text | None = None
    """The class or ROI to train. Unset: the decoder's first."""
    direction: Literal["up", "down"] = "up"
    """`down` scores one minus the target's probability."""
    window_s: Window = (5.0, 11.0)
    """Seconds after each onset that are scored, both ends included."""
    scoring: Literal["mean_probability", "mean_pattern", "continuous"] = "mean_probability"
    """Average the scores of the window's volumes, or score their average pattern; both are shown
    after the trial. `continuous` shows a smoothed score at every volume of the window."""


class Reward(Section):
    """Money earned from the scores that were sent to the screen."""

    per_trial: Annotated[float, Field(ge=0, le=1e6)] = 0.0
    """Earned for a full disk; a smaller disk earns its share."""
    max_per_run: Annotated[float, Field(ge=0)] | None = None
    """The most that a run can earn. Unset: no limit."""
    max_per_day: Annotated[float, Field(ge=0)] | None = None
    """The most that a day can earn, over all its sessions. Unset: no limit."""
    currency: Annotated[str, Field(max_length=10)] = "€"
    """Shown after each amount."""


class LocaliserSettings(Section):
    """The localiser shows or cues known classes, so that a decoder can be trained on them."""

    runs: Annotated[int, Field(ge=1, le=100)] = 4
    """Runs in the session."""
    trials_per_class: Annotated[int, Field(ge=1, le=100)] = 7
    """Trials of each class in a run, shuffled."""
    fixation_s: Seconds = 1.5
    """White fixation before each onset."""
    pictures_per_trial: Annotated[int, Field(ge=1, le=100)] = 12
    """Pictures of one class in a row. An imagery trial lasts as long as these would."""
    picture_s: Annotated[float, Field(gt=0, le=60)] = 0.75
    """How long each picture is shown."""
    gap_s: Seconds = 0.25
    """Blank after each picture."""
    rest_s: Seconds = 8.5
    """Red fixation after each trial."""
    attention: Literal["none", "repeat", "point"] = "none"
    """A task that keeps the participant alert: to press a button when a picture comes twice
    running (`repeat`), or when a red point appears (`point`)."""
    probes_per_trial: Annotated[int, Field(ge=1, le=50)] = 1
    """How many presses the attention task asks for in a trial."""
    imagery_cues: dict[str, Text] = Field(default={})
    """The text that cues imagery of each class. Unset: the class's name."""
    seed: Annotated[int, Field(ge=0)] = 0
    """With the participant and the run, this fixes the order of trials and pictures."""

    @property
    def trial_s(self) -> float:
        return self.pictures_per_trial * (self.picture_s + self.gap_s)


class Protocol(Section):
    """What a feedback day consists of."""

    format: int = CURRENT["protocol"]
    """The version of this file's format."""
    name: Text = "custom"
    """Shown on the console and in reports. Unset: the file's name."""
    schedule: Schedule = ("static", "static", "adaptive", "static", "adaptive")
    """The runs of a day, in order. A `static` run gives feedback from the decoder as it was
    trained, and an `adaptive` run from the decoder as it has adapted so far. `baseline` and
    `transfer` runs are scored but give no feedback. A `rest` run has no trials, and a `training`
    run cues classes for `retrained_decoder` to learn from."""
    counterbalance: bool = False
    """Rotate the order of the phases, so that each participant starts with the next one."""
    phases: Annotated[tuple[Phase, ...], Field(max_length=100)] = ()
    timing: Timing = Timing()
    trials: Trials = Trials()
    signal: SignalSettings = SignalSettings()
    training: Training = Training()
    feedback: Feedback = Feedback()
    preprocessing: Preprocessing = Preprocessing()
    normalisation: Normalisation = Normalisation()
    classifier: Classifier = Classifier()
    adaptation: Adaptation = Adaptation()
    continuous: Continuous = Continuous()
    reward: Reward = Reward()
    triggers: Triggers = Triggers()
    screen: Screen = Screen()
    link: Link = Link()
    localiser: LocaliserSettings = LocaliserSettings()
