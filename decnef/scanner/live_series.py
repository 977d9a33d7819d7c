"""What the listener keeps for each series that is arriving."""

import heapq

from decnef.scanner.assembly import Assembler, Complete
from decnef.scanner.catchup import Search
from decnef.scanner.parts import Series, Slice, Whole
from decnef.scanner.unfinished import BlankTails

_REPEATS_IN_A_RESEND = 5


class LiveSeries:
    """`ready` is a heap of complete volumes, and `next_index` follows the last one delivered."""

    def __init__(self, series: Series, search: Search) -> None:
        self.series = series
        self.search = search
        self.assembler = Assembler()
        self.tails = BlankTails()
        self.ready: list[tuple[int, Complete]] = []
        self.delivered: set[int] = set()
        self.next_index = 0
        self._repeated: set[int] = set()

    def add(self, part: Whole | Slice, parse_ms: float) -> None:
        index = self.assembler.index_of(part)
        if index in self.delivered and index < self.next_index - _REPEATS_IN_A_RESEND:
            self._repeated.add(index)
        for complete in self.assembler.add(part, parse_ms):
            heapq.heappush(self.ready, (complete.index, complete))

    def has_gap(self) -> bool:
        completed, last = self.assembler.completed, self.assembler.last_index
        return len(completed) - (last in completed) < last

    def is_being_resent(self) -> bool:
        return len(self._repeated) >= _REPEATS_IN_A_RESEND
