"""Finds new files in a folder, whether or not the file system reports them.

Four ways, cheapest first: the path in an event; the name likely to follow the last one; a listing
of a busy directory whose time has changed; and a sweep of the whole tree, a little on each call,
which depends on neither events nor times.
"""

import os
import time
from collections import defaultdict, deque
from collections.abc import Generator, Iterable
from contextlib import suppress
from pathlib import Path

from decnef.scanner.names import likely_successor, may_hold_header, natural_order, stamp

_SWEEP_S = 0.0015
_EVENTS_TRUSTED_S = 5.0
_FOLLOWED_NAMES = 4
_FOLLOWED_DIRECTORIES = 8


class Discovery:
    """Names are relative, with forward slashes. A directory's name is empty or ends in one.

    A new file is found again if it changes, as when the next scan reuses its name. Without
    events, that shows first in `sentinel`, which should name the first file of the last scan.
    """

    def __init__(self, folder: Path, old: Iterable[str]) -> None:
        self.sentinel: str | None = None
        self._folder = folder
        # Each directory's files, with their stamps; None for those that are never offered.
        self._known: defaultdict[str, dict[str, int | None]] = defaultdict(dict, {"": {}})
        for directory, base in map(_split, old):
            self._known[directory][base] = None
        self._recent: deque[str] = deque(maxlen=_FOLLOWED_NAMES)
        self._directory_times: dict[str, int | None] = {"": None}
        self._events_trusted_until = 0.0
        self._sweep = self._sweep_forever()
        self._found: list[str] = []

    def close(self) -> None:
        self._sweep.close()

    def forget(self, name: str) -> None:
        """Let a file that vanished be found again."""
        directory, base = _split(name)
        self._known[directory].pop(base, None)

    def find(self, reported: Iterable[str]) -> list[str]:
        """New files, in the order of their names. `reported` are paths from events."""
        for name in reported:
            self._offer(name)
            self._events_trusted_until = time.monotonic() + _EVENTS_TRUSTED_S
        if not self._found:
            self._follow_names()
        if self._found:
            self._note_directory_times()
        else:
            self._list_changed_directories()
            self._sweep_a_little()
        found, self._found = sorted(self._found, key=natural_order), []
        self._recent.extend(found[-_FOLLOWED_NAMES:])
        return found

    def list_everything(self) -> None:
        for directory in list(self._known):
            self._list(directory)

    def _offer(self, name: str) -> bool:
        directory, base = _split(name)
        known = self._known[directory]
        if not may_hold_header(name):
            known[base] = None
        if base in known and known[base] is None:
            return False
        current = stamp(self._folder / name)
        if current in (None, known.get(base)):
            return False
        known[base] = current
        self._found.append(name)
        self._follow_directory(directory)
        return True

    def _follow_names(self) -> None:
        if self.sentinel and self._offer(self.sentinel):
            self._recent.append(self.sentinel)
        for directory, base in map(_split, self._recent):
            while self._offer(directory + (base := likely_successor(base))):
                pass

    def _follow_directory(self, directory: str) -> None:
        """Watch the times of a busy directory and of its parent, where the next series appears."""
        times = self._directory_times
        if directory not in times:
            for name in (_split(directory[:-1])[0], directory):
                times[name] = times.pop(name, None)
            while len(times) > _FOLLOWED_DIRECTORIES:
                del times[next(name for name in times if name)]

    def _directory_time(self, directory: str) -> int | None:
        with suppress(OSError):
            return (self._folder / directory).stat().st_mtime_ns
        return None

    def _note_directory_times(self) -> None:
        """A change that is explained already is worth no listing."""
        for directory in {_split(name)[0] for name in self._found} & self._directory_times.keys():
            self._directory_times[directory] = self._directory_time(directory)

    def _list_changed_directories(self) -> None:
        for directory, before in list(self._directory_times.items()):
            now = self._directory_time(directory)
            if now != before and directory in self._directory_times:
                self._directory_times[directory] = now
                if time.monotonic() > self._events_trusted_until:
                    self._list(directory)

    def _list(self, directory: str) -> None:
        known = self._known[directory]
        with suppress(OSError), os.scandir(self._folder / directory) as entries:
            for entry in entries:
                if entry.name in known:
                    continue
                if not _is_visible_directory(entry):
                    self._offer(directory + entry.name)
                elif f"{directory}{entry.name}/" not in self._known:
                    self._list(f"{directory}{entry.name}/")

    def _sweep_a_little(self) -> None:
        deadline = time.perf_counter() + _SWEEP_S
        for is_round_over in self._sweep:
            if is_round_over or time.perf_counter() > deadline:
                return

    def _sweep_forever(self) -> Generator[bool]:
        while True:
            directories = [""]
            while directories:
                directory = directories.pop()
                known = self._known[directory]
                with suppress(OSError), os.scandir(self._folder / directory) as entries:
                    for count, entry in enumerate(entries):
                        if count % 128 == 0:
                            yield False
                        if entry.name in known:
                            continue
                        if _is_visible_directory(entry):
                            directories.append(f"{directory}{entry.name}/")
                        elif self._offer(directory + entry.name):
                            self._list(directory)  # all of a backlog, so that it can be ordered
            yield True


def _split(name: str) -> tuple[str, str]:
    directory, slash, base = name.rpartition("/")
    return directory + slash, base


def _is_visible_directory(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".")
