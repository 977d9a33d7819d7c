"""The protocol's `[preprocessing]` table."""

from typing import Literal

from decnef.protocol.section import Section


class Preprocessing(Section):
    """Realignment, and the checks that reject a volume."""

    realignment: Literal["builtin", "afni", "off"] = "builtin"
    """`afni` calls 3dvolreg through nipype. Single-slice data is never realigned."""
