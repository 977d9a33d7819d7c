"""What adaptation remembers: a summary of every trial, and the latest trials' volumes."""

from collections import deque
from dataclasses import dataclass, field, fields
from itertools import accumulate, pairwise
from typing import TypeVar

import numpy as np

from decnef.core.volume import Arrays, Floats, Ints


@dataclass(frozen=True, eq=False, slots=True)
class Collected:
    mean: Floats  # (voxels,) over the window
    log_odds: Floats  # (volumes,): the frozen decoder's, for the score
    selected: Floats  # (chosen, voxels): this trial's part of the adaptation set
    labels: Ints  # (chosen,)
    outside: Floats  # (signals,): how far the whole brain's mean and the motion rose


@dataclass(frozen=True, eq=False)
class Recent:
    """A trial's window and the rest before it, each with the frozen decoder's log odds."""

    window: Floats  # (volumes, voxels)
    window_log_odds: Floats
    rest: Floats  # (others, voxels)
    rest_log_odds: Floats
    noise: Floats  # (rows, voxels): what is left of both without the responses


@dataclass
class Memory:
    attempts: list[Collected] = field(default_factory=list)
    recent: deque[Recent] = field(default_factory=deque)

    def note(self, recent: Recent, volumes: int) -> None:
        self.recent.append(recent)
        while sum(len(kept.window) + len(kept.rest) for kept in self.recent) > volumes:
            self.recent.popleft()

    def latest_rest(self, volumes: int) -> tuple[Floats, Floats]:
        """The resting volumes that inflation is measured on, and their log odds."""
        if not (latest := list(self.recent)):
            return np.zeros(0), np.zeros(0)
        counts = np.cumsum([len(r.rest) for r in reversed(latest)])
        latest = latest[-1 - int(counts.searchsorted(volumes)) :]
        rest, log_odds = [r.rest for r in latest], [r.rest_log_odds for r in latest]
        return np.concatenate(rest)[-volumes:], np.concatenate(log_odds)[-volumes:]

    def arrays(self) -> Arrays:
        return _pack(Collected, self.attempts) | _pack(Recent, list(self.recent))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Memory":
        return cls(_unpack(Collected, arrays), deque(_unpack(Recent, arrays)))


def joined_log_odds(attempts: list[Collected]) -> tuple[Floats, Ints]:
    """Of all their volumes, and how many each has."""
    parts = [attempt.log_odds for attempt in attempts]
    return np.concatenate(parts), np.array(list(map(len, parts)))


def thinned(patterns: Floats, most: int) -> Floats:
    """Evenly spaced rows, so that a long rest or a short TR cannot fill the recent volumes."""
    return patterns[:: max(-(-len(patterns) // most), 1)]


_Item = TypeVar("_Item", Collected, Recent)


def _pack(kind: type[_Item], items: list[_Item]) -> Arrays:
    """Join each field over the items, beside the lengths that cut it up again."""
    arrays: Arrays = {}
    for name in (f.name for f in fields(kind)):
        parts = [getattr(item, name) for item in items]
        arrays[name] = np.concatenate(parts) if parts else np.zeros(0)
        arrays[f"{name}_lengths"] = np.array([len(part) for part in parts], dtype=int)
    return arrays


def _unpack(kind: type[_Item], arrays: Arrays) -> list[_Item]:
    columns = []
    for name in (f.name for f in fields(kind)):
        edges = accumulate(arrays[f"{name}_lengths"].tolist(), initial=0)
        columns.append([arrays[name][start:end] for start, end in pairwise(edges)])
    return [kind(*values) for values in zip(*columns, strict=True)]
