"""The protocol's `[continuous]` table."""

from decnef.protocol.section import Section


class Continuous(Section):
    """The state filter behind `feedback.scoring = "continuous"`."""
