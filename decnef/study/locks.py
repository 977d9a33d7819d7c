"""One visit at a time: two would both take the next scan for their own."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout

from decnef.core.errors import DecnefError

ROOM_LOCK = ".room.lock"


@contextmanager
def occupied(study: Path | None) -> Iterator[None]:
    try:
        held = FileLock(study / ROOM_LOCK).acquire(timeout=2) if study else nullcontext()
    except Timeout as error:
        raise DecnefError(f"{study}: a visit is in progress. End it first.") from error
    with held:
        yield


def is_locked(path: Path) -> bool:
    """Whoever takes such a lock must be willing to wait a moment, as this takes it too."""
    try:
        with FileLock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # a study that may only be read
        return False
