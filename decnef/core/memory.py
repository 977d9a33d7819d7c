"""The process's own memory. The GNU allocator would keep all that a backlog once needed."""

import ctypes
import sys

_M_ARENA_MAX = -8
_LIBRARY = ctypes.CDLL(None) if sys.platform == "linux" else None


def share_one_heap() -> None:
    """Call before any thread starts: a thread's own heap cannot be released."""
    _call("mallopt", _M_ARENA_MAX, 1)


def release_freed() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if function := getattr(_LIBRARY, name, None):
        function(*arguments)
