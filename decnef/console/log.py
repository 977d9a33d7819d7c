"""The session's events in words."""

from dataclasses import dataclass

from decnef.records import (
    AdaptationPaused,
    AlarmChanged,
    Confirmed,
    OperatorActed,
    ProtocolSwapped,
    Record,
    RolledBack,
    RunEnded,
    RunStarted,
    SessionEnded,
    TriggersSet,
    Upgraded,
)
from decnef.session.history import History

_LISTED_RUNS = 12
_ACTIONS = {
    "arm": "Armed",
    "hold": "Next run on hold",
    "abort": "Abort pressed",
    "repeat": "The last run will be repeated",
    "cancel_repeat": "Repeat cancelled",
    "move_on": "Moving on to the next run",
    "adopt": "Scan adopted",
    "end": "End pressed",
    "note": "Note",
    "resume": "Session resumed",
    "interrupt": "Session interrupted",
}


@dataclass(frozen=True)
class Line:
    number: int
    at: float | None  # seconds since 1970; sessions of format 1 lack some
    text: str
    is_alarm: bool


def line_of(history: History, number: int) -> Line | None:
    """For an entry of the history's log, unless it is nothing to the operator."""
    record = history.log[number][1]
    if (text := _text(history, number)) is None:
        return None
    is_alarm = isinstance(record, AlarmChanged) and bool(record.text) and not record.notice
    return Line(
        number, getattr(record, "at", None), f"ALARM: {text}" if is_alarm else text, is_alarm
    )


def _text(history: History, number: int) -> str | None:
    match record := history.log[number][1]:
        case RunStarted():
            return f"{_name(record)} started"
        case RunEnded():
            return f"{_name(record)} {record.outcome}"
        case OperatorActed():
            return ": ".join(
                filter(None, (_ACTIONS.get(record.action, record.action), record.text))
            )
        case AlarmChanged():
            return record.text or f"Alarm over: {_cause(history, number, record.name)}"
        case SessionEnded():
            return "Scanning is over" if history.header.kind == "localiser" else "Session ended"
    return _change(record)


def _change(record: Record) -> str | None:
    match record:
        case ProtocolSwapped(protocol=protocol):
            runs = protocol.schedule
            listed = ", ".join(runs) if len(runs) <= _LISTED_RUNS else f"{len(runs)} runs"
            return f"Protocol now {protocol.name}: {listed}"
        case TriggersSet():
            return f"Trigger settings changed: {record.triggers.dummy_pulses} dummy pulses"
        case AdaptationPaused():
            return "Adaptation paused" if record.paused else "Adaptation resumed"
        case RolledBack():
            return f"Rolled back to decoder version {record.version}"
        case Confirmed():
            return f"Confirmed: {record.text} {record.reason}".strip()
        case Upgraded():
            return "Resumed by a newer decnef, which has learnt from the session afresh"
    return None


def _name(run: RunStarted | RunEnded) -> str:
    return f"Run {run.run}" + (f" (attempt {run.attempt})" if run.attempt > 1 else "")


def _cause(history: History, cleared: int, name: str) -> str:
    """The first sentence of the alarm that has cleared."""
    for number in reversed(range(cleared)):
        record = history.log[number][1]
        if isinstance(record, AlarmChanged) and record.name == name and record.text:
            return record.text.partition(". ")[0]
    return name
