"""Searches the old files for the start of a scan that was under way before the listener."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import chain, zip_longest

from decnef.scanner.names import may_hold_header, natural_order

# Enough to step over the other echoes and twins of a scan that has one file a slice.
_PROMISING_MISSES = 400


def in_name_order(old: Iterable[str]) -> list[str]:
    return sorted(filter(may_hold_header, old), key=natural_order)


class Search:
    """Tries `old` (from `in_name_order`) outwards from `name`: a series' names lie together."""

    def __init__(self, old: list[str], name: str) -> None:
        at = bisect_left(old, natural_order(name), key=natural_order)
        pairs = zip_longest(range(at - 1, -1, -1), range(at, len(old)))
        self._names = (old[index] for index in chain.from_iterable(pairs) if index is not None)
        self._misses = 0
        self.has_hits = False

    @property
    def is_promising(self) -> bool:
        return self._misses < _PROMISING_MISSES

    def try_next(self, belongs: Callable[[str], bool]) -> bool:
        """False when no file is left."""
        name = next(self._names, None)
        if name is None:
            self._misses = _PROMISING_MISSES
        elif belongs(name):
            self._misses, self.has_hits = 0, True
        else:
            self._misses += 1
        return name is not None
