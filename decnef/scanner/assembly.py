"""Gathers one series' parts into volumes, in whatever order they come."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from decnef.core.acquisition import Acquisition
from decnef.core.errors import DecnefError
from decnef.core.indices import Indices
from decnef.core.limits import MAX_RUN_VOLUMES
from decnef.core.volume import Floats, Volume
from decnef.scanner.parts import Slice, Unreadable, Whole, as_unreadable
from decnef.scanner.stack import Depths, depth_mm, stack_acquisition, stack_geometry, stack_voxels

Piece = Whole | Slice
_Places = dict[tuple[int, int], Piece]
"""A volume's parts by echo and depth."""


@dataclass(frozen=True)
class Complete:
    """All the parts of a volume, by echo. `parse_ms` is what the header of its last file took."""

    index: int
    parts: Sequence[Piece]
    parse_ms: float

    @property
    def shape(self) -> tuple[int, ...]:
        first = self.parts[0]
        if isinstance(first, Whole):
            return first.shape
        n_slices = len(self.parts) // len(first.series.echoes.numbers)
        return first.plane.columns, first.plane.rows, n_slices

    @property
    def acquisition(self) -> Acquisition:
        first = self.parts[0]
        is_combined = len(first.series.echoes.numbers) > 1
        if isinstance(first, Whole):
            found = first.series.acquisition
        else:
            found = stack_acquisition(cast("Sequence[Slice]", self.parts[: self.shape[2]]))
        return replace(found, echo_time_s=None) if is_combined else found

    def load(self) -> Volume:
        """Raises `Unreadable`."""
        started = time.perf_counter()
        first = self.parts[0]
        with as_unreadable():
            data, affine = (_combine if len(first.series.echoes.numbers) > 1 else _load)(self.parts)
        for part in self.parts:
            part.file.forget()
        acquisition = self.acquisition
        read_ms = self.parse_ms + 1000 * (time.perf_counter() - started)
        return Volume(
            data, affine, self.index, first.series.tr_s, read_ms, acquisition, first.clock_s
        )


def _load(parts: Sequence[Piece]) -> tuple[NDArray[Any], Floats]:
    if isinstance(first := parts[0], Whole):
        return first.load(), first.affine
    slices = cast("Sequence[Slice]", parts)
    affine = stack_geometry(slices)
    return stack_voxels(slices), affine


def _combine(parts: Sequence[Piece]) -> tuple[NDArray[Any], Floats]:
    echoes = parts[0].series.echoes
    loaded = {
        echo: _load([part for part in parts if part.series.echo == echo]) for echo in echoes.numbers
    }
    first, affine = loaded[min(loaded)]
    mean = np.zeros_like(first, np.float32)
    for echo, (data, own_affine) in loaded.items():
        if data.shape != mean.shape or np.abs(own_affine - affine).max() > 0.01:
            raise Unreadable("its echoes lie on different grids")
        mean += np.float32(echoes.share(echo)) * data
    return mean, affine


class Assembler:
    """Reports each volume as complete once. A copy of a part is dropped.

    `clashes` has the volumes that a second, different image claimed. Only the first volume and the
    last `kept` are at hand to compare.
    """

    def __init__(self, kept: int = 3) -> None:
        self.completed = Indices()
        self.partial: dict[int, _Places] = {}
        self.clashes: set[int] = set()
        self.last_index = -1
        self._kept = kept
        self._recent: dict[int, _Places] = {}
        self._n_slices: int | None = None
        self._unplaced: list[Slice] = []
        self._depths = Depths()
        self._echoes_seen: set[int] = set()
        self._is_by_ordinal = False  # then "the first volume" may be any volume's label

    def add(self, part: Piece, parse_ms: float) -> list[Complete]:
        self._echoes_seen.add(part.series.echo)
        self._is_by_ordinal |= part.index is None
        if isinstance(part, Whole) or self._size(part):
            return self._place(part, parse_ms)
        self._unplaced.append(part)
        self._depths.of(part)
        return self.count_slices(parse_ms) if self._has_shown_its_size() else []

    def index_of(self, part: Piece) -> int:
        """-1 while it depends on a slice count that is unknown."""
        size = self._size(part)
        return self._index(part, size) if size else -1

    def count_slices(self, parse_ms: float = 0.0) -> list[Complete]:
        """Where no header has the slice count, take it to be the positions seen so far."""
        slices, self._unplaced = self._unplaced, []
        self._n_slices = len(self._depths.seen)
        return [done for part in slices for done in self._place(part, parse_ms)]

    def absent_echoes(self, wanted: Sequence[int]) -> list[int]:
        """The echoes of which nothing has come, though a third volume has begun."""
        is_due = len(self.partial) > 2
        return [echo for echo in wanted if is_due and echo not in self._echoes_seen]

    def _size(self, part: Piece) -> int | None:
        return 1 if isinstance(part, Whole) else part.n_slices or self._n_slices

    def _index(self, part: Piece, size: int) -> int:
        if part.index is None or (self._is_by_ordinal and part.index == 0):
            return part.ordinal // size
        return part.index

    def _has_shown_its_size(self) -> bool:
        """A slice follows a whole first volume; or two have every position, and a third begins."""
        size = len(self._depths.seen)
        if not 1 < size < len(self._unplaced):
            return False
        latest = self._unplaced[-4 * size * len(self._echoes_seen) :]
        is_numbered = any(part.index for part in latest)
        volumes: dict[int, set[int]] = {}
        for part in latest:
            index = part.index if is_numbered and part.index is not None else part.ordinal // size
            volumes.setdefault(index, set()).add(self._depths.of(part))
        ordinals = {part.ordinal for part in latest}
        full = {index for index, seen in volumes.items() if len(seen) == size}
        has_wrapped = 0 in full and 1 in volumes and ordinals.issuperset(range(size + 1))
        return (has_wrapped or (len(volumes) > 2 and len(full) >= 2)) and self._depths.are_even()

    def _place(self, part: Piece, parse_ms: float) -> list[Complete]:
        size = self._size(part) or 1
        index = self._index(part, size)
        if not 0 <= index < MAX_RUN_VOLUMES:
            return []
        place = part.series.echo, 0 if isinstance(part, Whole) else self._depths.of(part)
        if index in self.completed:
            return self._repeat(part, self._recent.get(index), place, parse_ms)
        self.last_index = max(self.last_index, index)
        places = self.partial.setdefault(index, {})
        if place in places:
            return self._repeat(part, places, place, parse_ms)
        places[place] = part
        if len(places) < size * len(part.series.echoes.numbers):
            return []
        self.completed.add(index)
        self._recent[index] = self.partial.pop(index)
        if len(self._recent) > self._kept + 1:
            del self._recent[next(filter(None, self._recent))]
        return [Complete(index, [places[place] for place in sorted(places)], parse_ms)]

    def _repeat(
        self, part: Piece, places: _Places | None, place: tuple[int, int], parse_ms: float
    ) -> list[Complete]:
        earlier = places.get(place) if places else None
        if places is None or (earlier and _is_copy(part, earlier)):
            return []
        is_later = earlier and earlier.ordinal != part.ordinal
        if is_later and self.last_index == part.index == 0 and not self._is_by_ordinal:
            self._is_by_ordinal = True
            again = [*self.partial.pop(0, {}).values(), part]
            return [done for one in again for done in self._place(one, parse_ms)]
        self.clashes.add(self.index_of(part))
        return []


def _is_copy(part: Piece, earlier: Piece) -> bool:
    if part.file is not earlier.file and part.file.path == earlier.file.path:
        return True
    try:
        with as_unreadable():
            return np.array_equal(part.load(), earlier.load(), equal_nan=True)
    except (Unreadable, DecnefError):
        return True


def as_one_volume(slices: list[Slice]) -> Complete | None:
    """An anatomy's slices, whose volume numbers mean nothing, if no position repeats."""
    is_one = len(set(map(Depths().of, slices))) == len(slices)
    return Complete(0, sorted(slices, key=depth_mm), 0.0) if is_one else None
