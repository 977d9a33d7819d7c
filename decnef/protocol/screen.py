"""The protocol's `[screen]` table."""

import math
from typing import Annotated, Literal, Self

from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from decnef.protocol.section import Fraction, Section, Text

# As shares of the usable area's shorter side.
USUAL_SIZES = {"feedback": 0.8, "picture": 0.6, "cue": 0.2, "text": 0.05, "fixation": 0.04}


def _colour(name: str) -> str:
    try:
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(name.strip()))
    except ValueError:
        raise ValueError('not a colour: write a name such as "grey", or "#808080"') from None


def _as_text(value: object) -> object:
    return str(value) if type(value) in (int, float) else value


Colour = Annotated[Text, AfterValidator(_colour), Field(validate_default=True)]
Label = Annotated[Text, BeforeValidator(_as_text)]
Size = Annotated[float, Field(gt=0, lt=180)]
Duration = Annotated[float, Field(ge=0.1, le=3600)]
Centimetres = Annotated[float, Field(gt=0, le=2000)]


class Screen(Section):
    """What the participant sees, and their buttons. [The screen](screen.md) has examples."""

    cue: Text = "あ"
    """Shown during induction: a text, a picture such as `grating.png`, or a folder of pictures
    such as `faces/`. Files are found beside the protocol, then among the bundled ones."""
    cues: dict[str, Text] = Field(default={})
    """The cue of each target, for trials that name their own."""
    picture_s: Duration = 1.0
    """How long each picture of a folder is shown."""
    fixation_point: bool = False
    """Draw a fixation point over pictures and feedback."""
    rest_text: Text = ""
    """Shown during rest, in place of the dot."""

    feedback: Literal["disk", "thermometer", "number", "blend"] = "disk"
    """How a score is shown."""
    keep_cue: bool = False
    """Keep the cue on the screen while feedback is shown during a trial."""
    blend: dict[str, Text] = Field(default={})
    """The picture or folder of each of two classes. A higher score shows more of the target's."""
    blend_shares: Annotated[tuple[Fraction, ...], Field(min_length=2, max_length=101)] = (0.0, 1.0)
    """The target's share of the blend at evenly spaced scores from 0 to 1."""

    buttons: Annotated[tuple[Label, ...], Field(max_length=20)] = ()
    """The keys of the participant's buttons, from left to right. Their presses are recorded.
    Unset: 1 to 4 if a run has a question or an attention task, and otherwise none."""
    question: Text | None = None
    """A question to rate in every trial, such as how vivid the image was."""
    question_in: Literal["rest", "delay"] = "rest"
    """The part of the trial that starts with the question: after the feedback, or before it."""
    question_s: Duration = 4.0
    """The time to answer, unless that part of the trial is shorter."""
    scale: Annotated[tuple[Label, ...], Field(min_length=2, max_length=11)] = ("1", "2", "3", "4")
    """The answers. With fewer buttons than answers, buttons 1 and 2 move and 3 confirms."""

    instructions: Annotated[tuple[Text, ...], Field(max_length=50)] = ()
    """Pages of text, or pictures, shown in turn until the first run starts."""
    instruction_s: Duration = 15.0
    """How long a page stays, unless a button turns it."""
    waiting_text: Text = "Please lie still. The scan is about to start."
    """Shown before each run."""
    run_texts: dict[str, Text] = Field(default={})
    """Shown before each run of a kind in `schedule`, such as `transfer`."""
    run_end_text: Text = "End of this run."
    """Shown after each run."""
    earnings_text: Text = "This run: {run}    Today: {day}"
    """Shown after each run if there is a reward; the amounts replace `{run}` and `{day}`."""
    session_end_text: Text = "Finished. Thank you."
    """Shown after the last run."""
    font_file: Text | None = None
    """A font for texts that the bundled ones cannot draw."""

    background: Colour = "black"
    """A colour's name, or `#rrggbb`."""
    text_colour: Colour = "white"
    """The colour of texts, fixation marks and outlines."""
    feedback_colour: Colour = "limegreen"
    """The colour of the disk, the thermometer and the number."""
    mirror: Literal["none", "horizontal", "vertical", "both"] = "none"
    """Reverse the image, so that it is the right way round in the scanner's mirror."""
    area: tuple[Fraction, Fraction, Fraction, Fraction] = (0.0, 0.0, 1.0, 1.0)
    """The left, top, right and bottom edges of what the participant can see, as shares of the
    image from its top left as they see it."""
    units: Literal["area", "degrees"] = "area"
    """Sizes are shares of the area's shorter side, or degrees of visual angle."""
    distance_cm: Centimetres | None = None
    """From the eye to the image, by way of the mirror. Needed for degrees."""
    height_cm: Centimetres | None = None
    """The height of the whole image. Needed for degrees."""
    feedback_size: Size | None = None
    """The full disk's diameter, or the thermometer's height. Unset: 0.8 of the area."""
    picture_size: Size | None = None
    """A picture's longer side. Unset: 0.6 of the area."""
    cue_size: Size | None = None
    """The height of a number, or of a text of one or two characters. Unset: 0.2 of the area."""
    text_size: Size | None = None
    """The height of other texts. Unset: 0.05 of the area."""
    fixation_size: Size | None = None
    """The cross's width. Unset: 0.04 of the area."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        left, top, right, bottom = self.area
        if right - left < 0.1 or bottom - top < 0.1:
            raise ValueError("'area' is [left, top, right, bottom], at least 0.1 wide and high")
        if self.units == "degrees" and not (self.distance_cm and self.height_cm):
            raise ValueError("sizes in degrees need 'distance_cm' and 'height_cm'")
        if (self.feedback == "blend") != bool(self.blend) or len(self.blend) not in (0, 2):
            raise ValueError(
                "feedback = \"blend\" goes with 'blend', a picture for each of two classes"
            )
        if self.background in (self.text_colour, self.feedback_colour):
            raise ValueError("'text_colour' and 'feedback_colour' must differ from 'background'")
        if too_large := self.too_large(aspect=math.inf):
            raise ValueError(too_large)
        return self

    def cue_for(self, target: str | None) -> str:
        cues = {name.casefold(): cue for name, cue in self.cues.items()}
        return cues.get((target or "").casefold(), self.cue)

    def side(self, aspect: float) -> float:
        """The area's shorter side, in heights of an image that is `aspect` times as wide."""
        left, top, right, bottom = self.area
        return min((right - left) * aspect, bottom - top)

    def size(self, name: str, aspect: float) -> float:
        """In heights of the image."""
        given: float | None = getattr(self, f"{name}_size")
        if given and self.units == "degrees":
            assert self.distance_cm and self.height_cm
            return 2 * self.distance_cm * math.tan(math.radians(given / 2)) / self.height_cm
        return (given or USUAL_SIZES[name]) * self.side(aspect)

    def too_large(self, aspect: float) -> str | None:
        """Names a size that would be cropped."""
        for name in USUAL_SIZES:
            if (ratio := self.size(name, aspect) / self.side(aspect)) > 1 + 1e-9:
                hint = ' (for degrees, set units = "degrees")' if self.units == "area" else ""
                return f"'{name}_size' is {ratio:.2f} times what the usable area can hold{hint}"
        return None
