"""What the listener keeps for each series that is arriving."""

import heapq

from decnef.core.indices import Indices
from decnef.scanner.assembly import Assembler, Complete
from decnef.scanner.catchup import Search
from decnef.scanner.pace import Pace
from decnef.scanner.parts import Series, Slice, Whole
from decnef.scanner.unfinished import BlankTails

_REPEATS_IN_A_RESEND = 5
_TIMED_VOLUMES = 5


class LiveSeries:
    """`ready` is a heap of complete volumes, and `next_index` follows the last one delivered.

    `counts_from` is None where headers number the volumes. Where names do, it is the first index
    that is not known to belong to a scan from before the session.
    """

    def __init__(
        self, series: Series, search: Search, counts_from: int | None, is_copy: bool
    ) -> None:
        self.series = series
        self.search = search
        self.counts_from = counts_from
        self.is_copy = is_copy
        self.tails = BlankTails()
        self.names: dict[str, None] = {}
        self._repeated: set[int] = set()
        self._clocks_s: dict[int, float | None] = {}
        self._tr_conflict: str | None = None
        self.rewind()

    def rewind(self) -> None:
        self.assembler = Assembler()
        self.ready: list[tuple[int, Complete]] = []
        self.delivered = Indices()
        self.next_index = self.counts_from or 0

    def add(self, part: Whole | Slice, parse_ms: float) -> None:
        index = self.assembler.index_of(part)
        if 0 <= index < (self.counts_from or 0):
            return
        completed = self.assembler.completed
        if index in completed and index <= self.assembler.last_index - _REPEATS_IN_A_RESEND:
            self._repeated.add(index)
        for complete in self.assembler.add(part, parse_ms):
            heapq.heappush(self.ready, (complete.index, complete))
            if len(self._clocks_s) < _TIMED_VOLUMES:
                self._clocks_s[complete.index] = complete.parts[0].clock_s
                if len(self._clocks_s) == _TIMED_VOLUMES and self.series.tr_s:
                    self._tr_conflict = Pace(self._clocks_s).conflict(self.series.tr_s)

    def doubt(self) -> str | None:
        """What the operator should know of the series' files, as a clause."""
        echoes = self.series.echoes
        if absent := self.assembler.absent_echoes(echoes.numbers):
            return f"it lacks echo {absent[0]}, and the protocol uses {echoes}"
        if self.assembler.clashes:
            return "different images claim the same volume, and the first to come is used"
        return self._tr_conflict

    def has_gap(self) -> bool:
        completed, last = self.assembler.completed, self.assembler.last_index
        return len(completed) - (last in completed) < last - (self.counts_from or 0)

    def is_in_sequence(self) -> bool:
        return bool(self.ready) and self.ready[0][0] <= self.next_index

    def is_being_resent(self) -> bool:
        return len(self._repeated) >= _REPEATS_IN_A_RESEND
