"""A client of decnef's display link. It needs only Python 3.8: copy it beside your own task."""

from __future__ import annotations

import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any


class Link:
    """Connects in the background, and again whenever the connection is lost. Nothing blocks.

    `plan` is the latest plan message, `farewell` the text of the session's end, `errors` what the
    session refused, and `refused` says that it will not have this client at all.
    """

    def __init__(self, host: str = "127.0.0.1", port: int = 8765, token: str | None = None) -> None:
        self.plan: dict[str, Any] | None = None
        self.farewell: str | None = None
        self.errors: deque[str] = deque(maxlen=100)
        self.refused = False
        self._clock: tuple[float, float, float] | None = None  # scanner time, local time, speed
        self._scores: dict[tuple[int, int, int], dict[str, Any]] = {}
        self._flips: deque[dict[str, Any]] = deque(maxlen=500)
        self._socket: socket.socket | None = None
        self._sending = threading.RLock()
        self._closed = False
        threading.Thread(target=self._run, args=((host, port), token), daemon=True).start()

    @property
    def connected(self) -> bool:
        return self._socket is not None

    def time_s(self) -> float | None:
        """Scanner time, or None between runs. It keeps running without a connection."""
        clock = self._clock
        return None if clock is None else clock[0] + (time.perf_counter() - clock[1]) * clock[2]

    def feedback(self, trial: int) -> dict[str, Any] | None:
        """The latest feedback message for a trial of this run. Its `score` may be None."""
        plan = self.plan
        return self._scores.get((plan["run"], plan["attempt"], trial)) if plan else None

    def score(self, trial: int) -> float | None:
        """A trial's final score. None means that there is none: show no disk."""
        message = self.feedback(trial)
        return message["score"] if message and message["final"] else None

    def trigger(self) -> None:
        self._send({"type": "trigger"})

    def onset(self, **details: Any) -> None:
        """Start the next trial now, if the protocol leaves onsets to the task."""
        self._send({"type": "onset", "time_s": self.time_s(), **details})

    def end_run(self) -> None:
        self._send({"type": "end_run"})

    def flipped(self, screen: str, trial: int | None = None, **details: Any) -> None:
        """Call right after a screen has appeared. Give a disk's `score`."""
        if self.plan:
            where = {"run": self.plan["run"], "attempt": self.plan["attempt"], "trial": trial}
            when = {"screen": screen, "time_s": self.time_s() or 0.0, "at": time.time()}
            with self._sending:
                self._flips.append({"type": "flip", **where, **when, **details})
                self._send(self._flips[-1])

    def close(self) -> None:
        self._closed = True
        with self._sending, suppress(OSError):
            if self._socket:
                self._socket.shutdown(socket.SHUT_WR)

    def _send(self, message: dict[str, Any]) -> None:
        with self._sending, suppress(OSError):
            if self._socket:
                self._socket.sendall(json.dumps(message).encode() + b"\n")

    def _run(self, address: tuple[str, int], token: str | None) -> None:
        while not (self._closed or self.refused or self.farewell is not None):
            with suppress(OSError, ValueError), socket.create_connection(address, 2) as connection:
                connection.settimeout(None)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with self._sending:
                    self._socket = connection
                    # The session may have died before it wrote the last flips. It skips repeats.
                    for message in ({"type": "hello", "token": token}, *self._flips):
                        self._send(message)
                with connection.makefile("rb") as lines:
                    for line in lines:
                        self._receive(json.loads(line))
            self._socket = None
            time.sleep(0.2)

    def _receive(self, message: dict[str, Any]) -> None:
        kind = message["type"]
        if kind == "plan":
            for sent in message["scores"]:
                self._receive(sent)
            old = self.plan or message
            if (old["run"], old["attempt"]) != (message["run"], message["attempt"]):
                self._clock = None
            self.plan = message
        elif kind == "clock":
            time_s = message["time_s"]
            self._clock = (
                None if time_s is None else (time_s, time.perf_counter(), message["speed"])
            )
        elif kind == "feedback":
            self._scores[message["run"], message["attempt"], message["trial"]] = message
        elif kind == "end":
            self._clock, self.farewell = None, message["message"]
        elif kind == "error":
            self.errors.append(message["message"])
            self.refused = message["fatal"]
