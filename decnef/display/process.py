"""Keeps the participant's window running on this computer."""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from decnef.core.errors import DecnefError
from decnef.core.extras import has_extra, require_extra

MAX_STARTS = 10
FAREWELL_WAIT_S = 5.0


def can_open_window() -> bool:
    return has_extra("display") and (sys.platform != "linux" or bool(os.environ.get("DISPLAY")))


def count_monitors() -> int:
    import pyglet

    return max(len(pyglet.canvas.get_display().get_screens()), _count_x_screens())


@cache
def _count_x_screens() -> int:
    """Linux labs often give the projector an X screen of its own."""
    if sys.platform != "linux":
        return 0
    from Xlib.display import Display

    with closing(Display()) as display:
        return int(display.screen_count())


def require_window(monitor: int = 0) -> None:
    require_extra("display", "The participant's window")
    if not can_open_window():
        raise DecnefError(
            "There is no screen for the participant's window. Use --headless, or "
            "--external-display if it runs on another computer."
        )
    # PsychoPy would open the window on the first, which is the operator's.
    if monitor and not 0 <= monitor < (count := count_monitors()):
        raise DecnefError(
            f"There is no --monitor {monitor}: this computer has {count}, numbered from 0. Switch "
            "on the participant's screen and extend the desktop to it, or choose another."
        )


class WindowProcess:
    """Restarts a window that crashed. One that outlived a killed session keeps its lock."""

    def __init__(self, folder: Path, options: Sequence[str], token: str) -> None:
        self.log = folder / "display.log"
        self._lock = folder / ".display.lock"
        self._command = [sys.executable, "-m", "decnef", "display", *options]
        self._environment = os.environ | {"DECNEF_TOKEN": token}
        self._process: subprocess.Popen[bytes] | None = None
        self._starts = 0

    @property
    def has_exited(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def keep_alive(self) -> None:
        closed_or_running = self._process and not self._process.poll()
        if closed_or_running or self._starts >= MAX_STARTS:
            return
        with suppress(Timeout, OSError):
            FileLock(self._lock).acquire(blocking=False).lock.release()
            with self.log.open("ab") as log:
                self._starts += 1
                self._process = subprocess.Popen(
                    [*self._command, "--lock", str(self._lock)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._environment,
                )

    def kill(self) -> None:
        """For one that has frozen. `keep_alive` then takes it for crashed."""
        if self._process and self._starts < MAX_STARTS:
            self._process.kill()

    def close(self) -> None:
        if self._process:
            try:
                self._process.wait(FAREWELL_WAIT_S)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
