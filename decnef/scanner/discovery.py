"""Finds new files in a folder, whether or not the file system reports them.

Three ways, cheapest first: the path in an event; a listing of the busy directories; and a sweep of
the whole tree, a little on each call, which depends on neither events nor times.
"""

from collections import defaultdict, deque
from collections.abc import Generator, Iterable

from decnef.scanner.folder import Folder
from decnef.scanner.names import likely_successor, may_hold_header, natural_order

_SWEEP_S = 0.0015
_SWEEP_BESIDE_EVENTS_S = 0.0003
_EVENTS_TRUSTED_S = 5.0
_FOLLOWED_NAMES = 4
_FOLLOWED_DIRECTORIES = 8
# A share's directory times are stale, so the latest file's directory is listed for this long,
_BUSY_S = 30.0
# taking no more than this share of the time.
_LISTING_SHARE = 0.25


class Discovery:
    """A new file is found again if it changes, as when the next scan reuses its name.

    Without events, that shows first in `sentinel`, which should name the last scan's first file.
    """

    def __init__(self, folder: Folder, old: Iterable[str]) -> None:
        self.sentinel: str | None = None
        self._folder = folder
        # Each directory's files, with their stamps; None for those that are never offered.
        self._known: defaultdict[str, dict[str, int | None]] = defaultdict(dict, {"": {}})
        for directory, base in map(_split, old):
            self._known[directory][base] = None
        self._recent: deque[str] = deque(maxlen=_FOLLOWED_NAMES)
        self._directory_times: dict[str, object] = {"": None}
        self._events_trusted_until = self._busy_until = self._next_listing_at = 0.0
        self._sweep = self._sweep_forever()
        self._found: list[str] = []

    def close(self) -> None:
        self._sweep.close()

    def forget(self, name: str) -> None:
        """Let a file that vanished be found again."""
        directory, base = _split(name)
        self._known[directory].pop(base, None)

    def namesakes(self, name: str) -> list[str]:
        """Files of the same name in other directories."""
        own, base = _split(name)
        return [each + base for each, known in self._known.items() if base in known and each != own]

    def find(self, reported: Iterable[str]) -> list[str]:
        """New files, oldest first. `reported` are paths from events."""
        now = self._folder.now()
        for name in reported:
            if self._offer(name):  # a late event, for a file that a listing found, earns no trust
                self._events_trusted_until = now + _EVENTS_TRUSTED_S
        if not self._found:
            self._follow_rewritten()
        if not (self._found or self.trusts_events):
            self._list_busy_directories(now)
        if not self._found:
            self._sweep_a_little()
        found, self._found = sorted(self._found, key=natural_order), []
        if len(found) > _FOLLOWED_NAMES:  # names need not put one scan before the next
            found.sort(key=lambda name: (self._folder.times(name) or (0.0,))[0])
        if found:
            self._recent.extend(found[-_FOLLOWED_NAMES:])
            self._busy_until = now + _BUSY_S
        return found

    def distrust_events(self) -> None:
        self._events_trusted_until = self._next_listing_at = 0.0

    def list_everything(self) -> None:
        for directory in list(self._known):
            self._list(directory)

    @property
    def trusts_events(self) -> bool:
        """Whether events have lately been first with new files."""
        return self._folder.now() < self._events_trusted_until

    def _offer(self, name: str) -> bool:
        directory, base = _split(name)
        known = self._known[directory]
        if not may_hold_header(name):
            known[base] = None
        if base in known and known[base] is None:
            return False
        current = self._folder.stamp(name)
        if current in (None, known.get(base)):
            return False
        known[base] = current
        self._found.append(name)
        self._follow_directory(directory)
        return True

    def _follow_rewritten(self) -> None:
        if self.sentinel and self._offer(self.sentinel):
            self._recent.append(self.sentinel)
        for directory, base in map(_split, self._recent):
            while (successor := likely_successor(base)) != base:
                base = successor
                if base not in self._known[directory] or not self._offer(directory + base):
                    break

    def _follow_directory(self, directory: str) -> None:
        """Watch the times of a busy directory and of its parent, where the next series appears."""
        times = self._directory_times
        if directory not in times:
            for name in (_split(directory[:-1])[0], directory):
                times[name] = times.pop(name, None)
            while len(times) > _FOLLOWED_DIRECTORIES:
                del times[next(name for name in times if name)]

    def _list_busy_directories(self, now: float) -> None:
        for directory, before in list(self._directory_times.items()):
            latest = self._folder.times(directory)
            if latest != before and directory in self._directory_times:
                self._directory_times[directory] = latest
                self._list(directory)
        if not self._found and self._next_listing_at <= now < self._busy_until:
            self._list(_split(self._recent[-1])[0])
            self._next_listing_at = now + (self._folder.now() - now) / _LISTING_SHARE

    def _list(self, directory: str) -> None:
        known = self._known[directory]
        for base, is_directory in self._folder.entries(directory):
            if not is_directory:
                if base not in known:
                    self._offer(directory + base)
            elif f"{directory}{base}/" not in self._known:
                self._list(f"{directory}{base}/")

    def _sweep_a_little(self) -> None:
        deadline = self._folder.now() + (_SWEEP_BESIDE_EVENTS_S if self.trusts_events else _SWEEP_S)
        for is_round_over in self._sweep:
            if is_round_over or self._folder.now() > deadline:
                return

    def _sweep_forever(self) -> Generator[bool]:
        while True:
            directories = [""]
            while directories:
                directory = directories.pop()
                known = self._known[directory]
                for count, (base, is_directory) in enumerate(self._folder.entries(directory)):
                    if count % 128 == 0:
                        yield False
                    if is_directory:
                        directories.append(f"{directory}{base}/")
                    elif (
                        base not in known
                        and self._offer(directory + base)
                        and not self.trusts_events
                    ):
                        self._list(directory)  # all of a backlog, so that it can be ordered
            yield True


def _split(name: str) -> tuple[str, str]:
    directory, slash, base = name.rpartition("/")
    return directory + slash, base
