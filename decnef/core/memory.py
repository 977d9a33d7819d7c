"""The process's own memory."""

import ctypes
import sys


def release_freed() -> None:
    """The GNU allocator would keep all that a backlog or a stored state once needed."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
