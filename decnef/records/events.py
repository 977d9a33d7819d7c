"""What else happened. The engine never reads these."""

from typing import Literal

from decnef.protocol.triggers import Triggers
from decnef.records.base import InRun, Public


class OperatorActed(Public):
    type: Literal["operator_acted"] = "operator_acted"
    action: Literal[
        "arm",
        "hold",
        "abort",
        "repeat",
        "cancel_repeat",
        "move_on",
        "adopt",
        "end",
        "note",
        "resume",
        "interrupt",
    ]
    at: float
    text: str = ""


class TriggersSet(Public):
    """These replace the protocol's trigger settings from here on."""

    type: Literal["triggers_set"] = "triggers_set"
    triggers: Triggers
    at: float


class SeriesIgnored(Public):
    type: Literal["series_ignored"] = "series_ignored"
    series: str
    reason: str = ""
    can_adopt: bool = True


class ClockLocked(Public, InRun):
    """`zero_at` is when volume 0 began, and `offset_s` how far this lock moved it."""

    type: Literal["clock_locked"] = "clock_locked"
    source: Literal["triggers", "emulator", "volumes"]
    zero_at: float
    speed: float
    offset_s: float
    triggers: int
    is_new_scan: bool = False  # what was shown for this attempt before belongs to another scan
    is_sure: bool = True  # the volumes' arrival bears it out
    lag_s: float | None = None  # the least time from a volume's end to its arrival
    steady_zero: float | None = None  # on the computer's monotonic clock
    may_lack_start: bool = False  # the scan's first trigger may not have been heard
    next_start: float | None = None  # of triggers that seem to be the next scan's, on that clock
    moved_cues: tuple[tuple[int, float], ...] = ()  # onsets of open trials shown by an older zero


class Flipped(Public, InRun):
    """A screen really appeared, at `time_s` in scanner time and `at` on the display's clock."""

    type: Literal["flipped"] = "flipped"
    trial: int | None
    screen: str
    time_s: float
    at: float | None = None
    score: float | None = None
    radius_px: float | None = None
    stimulus: str | None = None  # the text or picture, or two blended pictures
    probe: bool = False  # of the attention task


class Responded(Public, InRun):
    """The participant pressed a button, or gave a `rating` in answer to a `question`."""

    type: Literal["responded"] = "responded"
    trial: int | None
    time_s: float
    key: str | None = None
    question: str | None = None
    rating: float | None = None


class AlarmChanged(Public):
    """An alarm was raised, or cleared when `text` is None. A notice needs no action."""

    type: Literal["alarm_changed"] = "alarm_changed"
    name: str
    text: str | None
    at: float
    notice: bool = False


class SessionEnded(Public):
    type: Literal["session_ended"] = "session_ended"
    at: float


class Unblinded(Public):
    type: Literal["unblinded"] = "unblinded"
    at: float
    secret: str


Event = (
    OperatorActed
    | TriggersSet
    | SeriesIgnored
    | ClockLocked
    | Flipped
    | Responded
    | AlarmChanged
    | SessionEnded
    | Unblinded
)
