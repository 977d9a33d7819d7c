"""Spares a resumed session the reading of its earlier runs' files."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from functools import cache

from decnef.core.errors import DecnefError
from decnef.scanner.folder import Folder
from decnef.scanner.parts import NoImage, Part, Slice, Unreadable

Stored = Mapping[str, Sequence[tuple[int, Set[int]]]]
"""For a series' key, each of its scans that has ended: its block, and the indices that are stored.

Between scans of one block, nothing came that could still be wanted.
"""
_SHORTEST_STRETCH = 8


def _index(part: Part) -> int | None:
    if isinstance(part, Slice) and part.index is None and part.n_slices:
        return part.ordinal // part.n_slices
    return None if isinstance(part, NoImage) else part.index


def without_stored(folder: Folder, names: list[str], stored: Stored) -> list[str]:
    """`names` are oldest first. What was written between two files of one block is left out."""

    @cache
    def block_at(position: int) -> int | None:
        with suppress(Unreadable, DecnefError):
            for part in folder.read(names[position])[:1]:
                scans = stored.get(part.series.key, ())
                return next((block for block, scan in scans if _index(part) in scan), None)
        return None

    def written_at(name: str) -> float:
        return (folder.times(name) or (0.0,))[0]

    skipped: set[int] = set()
    stretches = [(0, len(names) - 1)] if stored else []
    while stretches:
        low, high = stretches.pop()
        if high - low < _SHORTEST_STRETCH:
            continue
        if block_at(low) is not None and block_at(low) == block_at(high):
            first = bisect_right(names, written_at(names[low]), low, high, key=written_at)
            stop = bisect_left(names, written_at(names[high]), low, high, key=written_at)
            skipped.update(range(first, stop))
        else:
            stretches += [(low, (low + high) // 2), ((low + high) // 2, high)]
    return [name for position, name in enumerate(names) if position not in skipped]
