"""The protocol's `[adaptation]` table."""

from typing import Literal

from decnef.protocol.section import Fraction, Section


class Adaptation(Section):
    """How the decoder learns between trials."""

    rule: Literal["guarded", "paper", "off"] = "guarded"
    """`paper` is the published rule, for replication only: it also rewards noise."""
    threshold: Fraction = 0.65
    """A window volume is learnt from when its target probability is above this."""
    carry_over: bool = False
    """Start from the state that this participant's last session with this target ended in."""
