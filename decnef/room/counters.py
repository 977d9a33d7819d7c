"""Tells scans apart where a counter in the files' names runs on from one to the next."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from decnef.core.indices import Indices
from decnef.room.pulses import NEW_SCAN, Train
from decnef.room.sequencer import SUSPECT_JUMP
from decnef.scanner.listener import Arrival
from decnef.scanner.skipping import Stored
from decnef.session.history import History

_FROM = "+"
_SHORTEST_PAUSE_S = 1.0
_RESTART_TRS = 2.5
_LONGEST_STALL_S = 600.0
# How long files that could be of either scan wait for more to follow them.
_UNSURE_S = 60.0


def folder_series(series: str) -> str:
    """The listener's name for the files of a scan."""
    return series.partition(_FROM)[0]


def series_in_progress(history: History) -> str | None:
    return folder_series(history.current.started.series) if history.current else None


def stored_volumes(history: History) -> Stored:
    """Of the runs that have ended, by the listener's names and numbers.

    A listed scan may lie between any two of them, and must be found again.
    """
    stored: dict[str, list[tuple[int, Indices]]] = {}
    for number, attempt in enumerate(history.attempts.values()):
        if attempt.ended:
            name, _, start = attempt.started.series.partition(_FROM)
            indices = attempt.indices.shifted(int(start or 0))
            stored.setdefault(name, []).append((number if history.ignored else 0, indices))
    return stored


class _Verdict(Enum):
    SAME_SCAN = auto()
    NEW_SCAN = auto()
    UNSURE = auto()


@dataclass(frozen=True)
class Seen:
    """A file and when it was read. One that `is_unsure` may be of a later scan."""

    arrival: Arrival
    at: float
    is_unsure: bool = False

    @property
    def index(self) -> int:
        return self.arrival.volume.index

    def since(self, earlier: "Seen") -> float:
        if self.arrival.was_there or earlier.arrival.was_there:
            return self.arrival.written_at - earlier.arrival.written_at
        return self.at - earlier.at


@dataclass(frozen=True)
class Pulsing:
    """The latest pulses, and whether a scan that is no run yet was heard before a stop."""

    train: Train | None
    began_before_stop: bool


@dataclass(frozen=True)
class Expected:
    """Of a scan: whether it was a run that is over, and how many volumes a run has, if known."""

    has_ended: bool
    n_volumes: int | None


@dataclass
class _Counter:
    starts: set[int] = field(default_factory=set)
    settled: int = -1  # files up to this one were placed before a stop
    first: Seen | None = None  # of the latest scan, as are the next two
    newest: Seen | None = None
    train: Train | None = None
    doubted: list[Seen] = field(default_factory=list)  # the files since a pause
    unsure: list[Seen] = field(default_factory=list)  # before those, and followed by silence

    @property
    def last(self) -> Seen | None:
        """The file before the pause."""
        return self.unsure[-1] if self.unsure else self.newest

    def start_of(self, seen: Seen) -> int:
        return max((start for start in self.starts if start <= seen.index), default=0)


class Counters:
    """Holds back the files that follow a pause, until it is known for a stall or a new scan.

    `known` has each scan in the journal, with the highest index that is known to be its own.
    """

    def __init__(
        self, tr_s: float, known: Mapping[str, int], expected: Callable[[str], Expected]
    ) -> None:
        self._tr_s, self._expected = tr_s, expected
        self._counters: dict[str, _Counter] = {}
        for series, highest in known.items():
            name, _, start = series.partition(_FROM)
            counter = self._counters.setdefault(name, _Counter())
            counter.starts.add(int(start or 0))
            counter.settled = max(counter.settled, int(start or 0) + highest)

    def take(self, seen: Seen, heard: Pulsing) -> list[Seen]:
        """The files that can now be placed, each counted from its own scan's first."""
        if seen.arrival.counts_from is None:
            return [seen]
        counter = self._counters.setdefault(seen.arrival.series, _Counter())
        if counter.newest and seen.index <= counter.newest.index:
            return [self._renumbered(seen)]
        if heard.train and heard.train.is_claimed and not counter.doubted:
            counter.train = heard.train
        counter.doubted.append(seen)
        return self._release(counter, heard, is_silent=False)

    def overdue(self, now: float, heard: Callable[[], Pulsing]) -> Iterator[Seen]:
        """The files that nothing has followed."""
        for counter in self._counters.values():
            if counter.doubted and now - counter.doubted[-1].at > _RESTART_TRS * self._tr_s:
                yield from self._release(counter, heard(), is_silent=True)
            if counter.unsure and not counter.doubted and now - counter.unsure[-1].at > _UNSURE_S:
                yield from self._give_up(counter)

    def _release(self, counter: _Counter, heard: Pulsing, is_silent: bool) -> list[Seen]:
        if not counter.starts:
            verdict = self._judge_first_files(counter.doubted, heard.train, is_silent)
        else:
            verdict = self._judge_pause(counter, heard, is_silent)
        if verdict is None:
            return []
        doubted, counter.doubted = counter.doubted, []
        if verdict is _Verdict.UNSURE:
            counter.unsure += doubted
            return []
        if verdict is _Verdict.SAME_SCAN and counter.unsure:  # so they are judged again, together
            counter.doubted, counter.unsure = counter.unsure + doubted, []
            return self._release(counter, heard, is_silent)
        given_up = self._give_up(counter)
        if verdict is _Verdict.NEW_SCAN:
            counter.starts.add(min(seen.index for seen in doubted))
        elif not counter.starts:
            counter.starts.add(doubted[0].arrival.counts_from or 0)
        counter.newest = max(doubted, key=lambda seen: seen.index)
        if counter.first is None or counter.first.index < counter.start_of(counter.newest):
            counter.first, counter.train = doubted[0], None
        return given_up + [self._renumbered(seen) for seen in doubted]

    def _give_up(self, counter: _Counter) -> list[Seen]:
        counter.newest, unsure, counter.unsure = counter.last, counter.unsure, []
        return [self._renumbered(replace(seen, is_unsure=True)) for seen in unsure]

    def _judge_first_files(
        self, files: list[Seen], train: Train | None, is_silent: bool
    ) -> _Verdict | None:
        """Whether the numbers before a series' first files are lost, or belong to no file here."""
        seen, indices = files[-1], [each.index for each in files]
        unseen = seen.index - (seen.arrival.counts_from or 0)
        acquired = (seen.at - train.start) * train.speed / self._tr_s if train else 0
        if unseen <= SUSPECT_JUMP or (train and not train.is_claimed and acquired > unseen):
            return _Verdict.SAME_SCAN
        is_in_turn = indices == list(range(indices[0], indices[0] + len(indices)))
        is_paced = seen.since(files[0]) > 0.7 * self._tr_s
        is_scan = is_in_turn and (is_paced or len(indices) > 2 * SUSPECT_JUMP)
        return _Verdict.NEW_SCAN if is_scan or is_silent else None

    def _judge_pause(self, counter: _Counter, heard: Pulsing, is_silent: bool) -> _Verdict | None:
        """A file is of the scan before it if that scan was still running to acquire it.

        The evidence is taken from the strongest down. None says to wait for more.
        """
        tr_s, files, last = self._tr_s, counter.doubted, counter.last
        if counter.first is None or last is None or files[0].index <= counter.settled:
            return _Verdict.SAME_SCAN
        first, latest, placed = files[0], files[-1], self._renumbered(files[0])
        expected, gap_s = self._expected(placed.arrival.series), first.since(last)
        has_begun = bool(heard.train and heard.train.is_new_scan)
        has_begun |= heard.began_before_stop and expected.has_ended
        # A rehearsal's files come faster than a scanner's, and so may its next run.
        usual_s = last.since(counter.first) / max(last.index - counter.first.index, 1)
        is_sped_up = expected.has_ended and usual_s < tr_s / 2 and last is not counter.first
        period_s = max(usual_s, 0.0) if is_sped_up else tr_s

        if first.arrival.volume.tr_s != last.arrival.volume.tr_s and gap_s > NEW_SCAN * tr_s:
            return _Verdict.NEW_SCAN
        if self._follows_on(first, last, period_s, has_begun) or self._was_pulsed(first, counter):
            return _Verdict.SAME_SCAN
        if (has_begun and expected.has_ended) or gap_s > _LONGEST_STALL_S:
            return _Verdict.NEW_SCAN
        # A backlog brings the files of the whole pause. A new scan goes on without them.
        is_paced = len(files) > 1 and self._are_paced(*files[-2:])
        if is_sped_up and not is_paced and len(files) > SUSPECT_JUMP:
            return _Verdict.NEW_SCAN
        has_caught_up = latest.since(last) / tr_s - (latest.index - last.index) < _RESTART_TRS
        if has_caught_up and (is_paced or is_silent or not expected.has_ended):
            return _Verdict.SAME_SCAN
        if is_paced or (is_silent and has_begun and heard.train and heard.train.count > 1):
            return _Verdict.NEW_SCAN
        if not is_silent:
            return None
        # Nothing is left to go by but how many files the scan was short of.
        short_of = (expected.n_volumes or 0) - placed.index
        if 0 < short_of <= len(files) <= short_of + SUSPECT_JUMP:
            return _Verdict.SAME_SCAN
        has_room = expected.n_volumes is None or len(files) < short_of
        may_be_same = not has_begun and (has_room or counter.starts == {0})
        return _Verdict.UNSURE if may_be_same else _Verdict.NEW_SCAN

    def _follows_on(self, seen: Seen, last: Seen, period_s: float, has_begun: bool) -> bool:
        """Whether it came with no pause, or was written with none and only read late."""
        steps = seen.index - last.index
        pause_s = max((_RESTART_TRS if has_begun else NEW_SCAN) * period_s, _SHORTEST_PAUSE_S)
        written_s = seen.arrival.written_at - last.arrival.written_at
        return (
            seen.since(last) - (steps - 1) * period_s <= pause_s
            or abs(written_s - steps * period_s) < period_s / 2
        )

    def _was_pulsed(self, seen: Seen, counter: _Counter) -> bool:
        """Whether the scan's own pulses went on for long enough after its last file."""
        train, last = counter.train, counter.last
        if train is None or last is None or last.arrival.was_there:
            return False
        pulsed_trs = (train.ran_until - last.at) / self._tr_s - 0.5 * train.is_dense
        return pulsed_trs > seen.index - last.index - 0.5

    def _are_paced(self, before: Seen, seen: Seen) -> bool:
        return 0 < 0.7 * (seen.index - before.index) * self._tr_s < seen.since(before)

    def _renumbered(self, seen: Seen) -> Seen:
        arrival = seen.arrival
        if not (start := self._counters[arrival.series].start_of(seen)):
            return seen
        volume = replace(arrival.volume, index=seen.index - start)
        series = f"{arrival.series}{_FROM}{start}"
        return replace(seen, arrival=replace(arrival, series=series, volume=volume))
