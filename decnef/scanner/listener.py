"""Turns the files that appear in an export folder into volumes."""

import heapq
import time
import weakref
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from decnef.core.errors import DecnefError
from decnef.core.volume import Volume
from decnef.scanner.assembly import Complete
from decnef.scanner.catalogue import CONVERTED_COPY
from decnef.scanner.catchup import OldFiles
from decnef.scanner.discovery import Discovery
from decnef.scanner.folder import Folder
from decnef.scanner.live_series import LiveSeries
from decnef.scanner.names import may_hold_header
from decnef.scanner.parts import DataFile, NoImage, Part, Unreadable, as_unreadable
from decnef.scanner.skipping import Stored, without_stored
from decnef.scanner.unfinished import Unfinished

MAX_BATCH = 8
_READING_S = 0.02
_IDLE_SEARCH_S = 0.002
_IN_A_SCAN_S = 0.0001
_FILES_IN_MEMORY = 128
_IN_MID_WRITE = 3


@dataclass(frozen=True)
class Arrival:
    series: str
    """The same for a scan's volumes in any process. It identifies nobody."""
    volume: Volume
    description: str
    written_at: float = 0.0
    """When the file came, in seconds since 1970 on the clock of the folder's computer."""
    was_there: bool = False
    """Whether the file was in the folder when this listener began."""
    is_copy: bool = False
    """Whether the series began with an exact copy of another file."""
    counts_from: int | None = None
    """Set if file names number the volumes: a counter may then run on from scan to scan."""


@dataclass(frozen=True)
class Notice:
    text: str


class Listener:
    """Call `poll` when the folder wakes, at least every 50 ms, and again at once while `backlog`.

    `old` names the files from before the session, which are delivered only if their series gets a
    new one. `present` names those that are there now, which are more if the session is resumed.

    Each poll with a backlog reads a file or delivers a volume, so none can last for ever.
    """

    def __init__(
        self,
        folder: Folder,
        old: Iterable[str],
        present: Iterable[str] = (),
        stored: Stored | None = None,
    ) -> None:
        self.backlog = False
        self._folder, self._stored = folder, stored
        self._old = OldFiles(folder, old)
        self._unoffered = set(present) - self._old.names
        self._unchanged = set(self._unoffered)
        self._discovery = Discovery(folder, self._old.names)
        self._unfinished = Unfinished(folder)
        self._unread: dict[str, None] = {}
        self._in_memory: deque[weakref.ref[DataFile]] = deque()
        self._series: dict[str, LiveSeries] = {}
        self._latest: LiveSeries | None = None
        self._rewritten_old: set[str] = set()
        self._noticed: set[str] = set()
        self._notices: list[Notice] = []

    def __enter__(self) -> Self:
        self._folder.events.keep_watching()
        self._discovery.list_everything()
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.events.stop()
        self._discovery.close()

    def read_again(self, series: str) -> None:
        """Deliver all of a series once more."""
        if live := self._series.get(series):
            live.rewind()
            self._queue(live.names)
            self.backlog = True

    def poll(self) -> list[Arrival | Notice]:
        self._find_files()
        had_work = bool(self._unread)
        deadline = self._folder.now() + _READING_S
        while self._unread and not self._has_full_batch():
            name = next(iter(self._unread))
            del self._unread[name]
            self._read(name)
            if self._folder.now() > deadline:
                break
        if had_work and not self._unread and self._has_new_gap():  # an event may have been lost
            self._discovery.distrust_events()
            self._find_files()
        is_catching_up = not self._unread and self._catch_up(is_idle=not had_work)
        # Files that stay damaged are tried again and again, so they must hold nothing back.
        more_to_read = is_catching_up or any(n not in self._unfinished for n in self._unread)
        arrivals = self._deliver(in_sequence_only=more_to_read)
        self.backlog = more_to_read or any(live.ready for live in self._series.values())
        if not (arrivals or had_work):
            self._folder.events.keep_watching()
            self._old.survey(_IN_A_SCAN_S if self._discovery.trusts_events else _IDLE_SEARCH_S)
        notices, self._notices = self._notices, []
        return [*notices, *arrivals]

    def _find_files(self) -> None:
        reported = self._folder.events.take()
        self._rewritten_old.update(filter(may_hold_header, reported & self._old.names))
        if len(self._rewritten_old) > _IN_MID_WRITE:
            self._notice(
                "overwritten",
                "The export is writing over files that were there before, and those are "
                "ignored. Export each session to an empty folder.",
            )
        retried = [name for name in reported if name in self._unfinished] + self._unfinished.due()
        found = self._discovery.find(reported)
        self._unchanged.difference_update(set(found) - self._unoffered)
        self._unoffered.difference_update(found)
        if self._stored and found:
            found, self._stored = without_stored(self._folder, found, self._stored), None
        self._queue(retried + self._folder.reader.numbered.take_renumbered() + found)

    def _queue(self, names: Iterable[str]) -> None:
        self._unread.update(dict.fromkeys(names))

    def _has_new_gap(self) -> bool:
        return any(live.ready and not live.is_in_sequence() for live in self._series.values())

    def _has_full_batch(self) -> bool:
        """Of the series that `_deliver` begins with."""
        live = next((live for live in self._series.values() if live.ready), None)
        return live is not None and len(live.ready) >= MAX_BATCH and live.is_in_sequence()

    def _read(self, name: str) -> bool:
        """Whether the file belongs to a live series."""
        started = time.perf_counter()
        try:
            if not (parts := self._folder.read(name)):
                self._notice("left over", "Ignoring files left over from an earlier scan.")
            parts = [part for part in parts if self._admit(part, name, len(parts))]
            if parts:
                self._check_written(name, parts[0])
        except Unreadable as error:
            self._wait_for(name, str(error), topic=name)
            return False
        self._unfinished.discard(name)
        parse_ms = 1000 * (time.perf_counter() - started)
        for part in parts:
            if not isinstance(part, NoImage):
                live = self._series[part.series.key]
                live.add(part, parse_ms)
                live.names[name] = None
                if live.is_being_resent() and name not in self._old.names:
                    text = f"Ignoring a second copy of {live.series.label}: it is not a new scan."
                    self._notice(f"resent {live.series.key}", text)
        if parts and (doubt := self._series[parts[0].series.key].doubt()):
            series = parts[0].series
            self._notice(f"{series.key} {doubt}", f"Check {series.label}: {doubt}.")
        if parts:
            self._keep_in_memory(parts[0].file)
        return bool(parts)

    def _admit(self, part: Part, name: str, n_parts: int) -> bool:
        """Whether the part's series is live. A new file makes a functional series so."""
        series = part.series
        if series.key in self._series or name in self._old.names:
            return series.key in self._series
        reason = series.skip_reason
        if series.is_converted and any(
            not live.series.is_converted for live in self._series.values()
        ):
            reason = reason or CONVERTED_COPY
        if reason:
            self._notice(series.key, f"Ignoring {series.label}: {reason}.")
            return False
        # Of two new files that are alike, the one that is read first is the original.
        namesakes = [n for n in self._discovery.namesakes(name) if n not in self._unread]
        self._latest = self._series[series.key] = LiveSeries(
            series,
            is_copy=self._old.is_copy(part, name, namesakes),
            counts_from=self._old.counts_from(part, name) if n_parts == 1 else None,
            search=self._old.search(series.key, name),
        )
        self._discovery.sentinel = name
        return True

    def _check_written(self, name: str, part: Part) -> None:
        with as_unreadable():
            tail = part.file.blank_tail()
        live, has_stalled = self._series[part.series.key], self._unfinished.has_stalled(name)
        if not live.tails.is_written(name, tail, has_stalled, is_mid_run=bool(live.delivered)):
            raise Unreadable("its end is blank")
        for vouched in live.tails.take_vouched():
            self._unfinished.discard(vouched)  # so that later volumes wait for it
            self._queue([vouched])

    def _wait_for(self, name: str, reason: str, topic: str) -> None:
        if self._folder.stamp(name) is None:
            self._unfinished.discard(name)
            if name not in self._old.names:
                self._discovery.forget(name)
            return
        has_stalled = self._unfinished.has_stalled(name)
        if name in self._old.names:
            # Only one near the live series can have been in mid-write at the snapshot.
            if has_stalled or not (self._latest and self._latest.search.is_promising):
                self._unfinished.discard(name)
                return
        elif has_stalled:
            self._notice(topic, f"A new file is unusable for now: {reason}.{self._whereabouts()}")
        self._unfinished.add(name)

    def _whereabouts(self) -> str:
        if not (self._latest and self._latest.delivered):
            return ""
        label = self._latest.series.label
        return f" The last volume read was {self._latest.next_index - 1} of {label}."

    def _keep_in_memory(self, file: DataFile) -> None:
        self._in_memory.append(weakref.ref(file))
        if len(self._in_memory) > _FILES_IN_MEMORY and (oldest := self._in_memory.popleft()()):
            oldest.forget()

    def _catch_up(self, is_idle: bool) -> bool:
        """Look for the latest series' missing volumes among the old files.

        While its start is missing and they seem near, that comes first, and the answer is True.
        """
        live = self._latest
        if live is None or not live.has_gap():
            return False
        search = live.search
        is_urgent = search.is_promising and (search.has_hits or not live.delivered)
        if not (is_urgent or is_idle):
            return False
        deadline = self._folder.now() + (_READING_S if is_urgent else _IDLE_SEARCH_S)
        while search.try_next(self._read) and live.has_gap() and self._folder.now() < deadline:
            pass
        return is_urgent and search.is_promising and live.has_gap()

    def _deliver(self, in_sequence_only: bool) -> list[Arrival]:
        """While files are unread, one of them may be earlier than a volume after a gap."""
        arrivals: list[Arrival] = []
        for live in self._series.values():
            while live.ready and len(arrivals) < MAX_BATCH:
                if in_sequence_only and not live.is_in_sequence():
                    return arrivals
                if arrival := self._load(live, heapq.heappop(live.ready)[1]):
                    arrivals.append(arrival)
        return arrivals

    def _load(self, live: LiveSeries, complete: Complete) -> Arrival | None:
        if complete.index in live.delivered:
            return None
        paths = list(dict.fromkeys(part.file.header for part in complete.parts))
        name = self._folder.name_of(paths[-1])
        try:
            volume = complete.load()
        except (Unreadable, DecnefError) as error:
            reason = str(error) if isinstance(error, Unreadable) else "it is damaged"
            live.assembler.completed.discard(complete.index)
            for path in paths:
                self._wait_for(self._folder.name_of(path), reason, topic=name)
            return None
        live.delivered.add(volume.index)
        live.next_index = max(live.next_index, volume.index + 1)
        return Arrival(
            live.series.key,
            volume,
            live.series.label,
            max(self._folder.times(name) or (0.0,)),
            name in self._unchanged or name in self._old.names,
            live.is_copy,
            live.counts_from,
        )

    def _notice(self, topic: str, text: str) -> None:
        if topic not in self._noticed:
            self._noticed.add(topic)
            self._notices.append(Notice(text))
