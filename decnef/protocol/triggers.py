"""The protocol's `[triggers]` table."""

from typing import Annotated

from pydantic import Field

from decnef.protocol.screen import Label
from decnef.protocol.section import Section, Text


class Triggers(Section):
    """The scanner's pulses, which time the task. Without any, it follows the volumes' arrival."""

    key: Label = "5"
    """The key that the scanner's interface presses at each volume: the character that it types,
    or a name such as `space`. `decnef check --wait-trigger` finds it."""
    serial_port: Text | None = None
    """Read triggers from this port too, such as `COM3`."""
    serial_baud: Annotated[int, Field(gt=0)] = 9600
    """The port's speed. A trigger is the byte of `key`, which may also be a code such as `0x01`."""
    dummy_pulses: Annotated[int, Field(ge=0, le=100)] = 0
    """Triggers that the scanner sends before volume 0, for scans that it does not export."""
