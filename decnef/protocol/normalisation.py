"""The protocol's `[normalisation]` table."""

from decnef.protocol.section import Section


class Normalisation(Section):
    """How raw ROI values become patterns."""

    method: str = "run_so_far"
