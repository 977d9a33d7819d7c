"""Scores and markers on Lab Streaming Layer, for recording beside EEG or physiology."""

import json
import math
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from decnef.core.clock import live_time
from decnef.link.volume_scores import VolumeScores
from decnef.records import (
    ClockLocked,
    FeedbackSent,
    Flipped,
    Record,
    Responded,
    RunEnded,
    RunStarted,
)

# Given in full, so that a configuration file on the computer cannot widen it.
_THIS_COMPUTER = """\
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
[log]
level = -2
"""
_MARKED = {"type", "run", "attempt", "trial", "screen", "stimulus", "time_s", "score"}
_MARKED |= {"key", "question", "rating", "outcome"}


class LslOutlets:
    """`scores` is None unless each volume's may be published. Nothing here blocks."""

    def __init__(self, source: str, on_network: bool, scores: VolumeScores | None) -> None:
        import pylsl

        if not on_network:
            pylsl.set_config_content(_THIS_COMPUTER)
        self._source = source
        self._lock: ClockLocked | None = None
        self._ahead_s = pylsl.local_clock() - live_time()
        before = set(_open_sockets())
        self._markers = self._outlet("markers", "Markers", ["event"], "string")
        self._feedback = self._outlet("feedback", "Feedback", ["run", "trial", "score", "final"])
        self._scores = scores
        if scores:
            channels = ["run", "volume", "score", "raw", *scores.classes]
            self._volumes = self._outlet("volumes", "Scores", channels)
        if not on_network:
            _confine(set(_open_sockets()) - before)

    def observe(self, record: Record) -> None:
        match record:
            case ClockLocked():
                self._lock = record
            case FeedbackSent():
                sample = [record.run, record.trial, _number(record.score), record.final]
                self._feedback.push_sample(sample)
            case RunStarted() | RunEnded():
                self._mark(record, 0.0)
            case Flipped() | Responded():
                self._mark(record, self._stamp(record.run, record.attempt, record.time_s))
            case _ if self._scores and (volume := self._scores.message(record)):
                scores = (volume.score, volume.raw, *map(volume.classes.get, self._scores.classes))
                stamp = self._stamp(volume.run, volume.attempt, volume.time_s)
                self._volumes.push_sample([volume.run, volume.index, *map(_number, scores)], stamp)

    def _mark(self, record: Record, stamp: float) -> None:
        fields = record.model_dump(include=_MARKED, exclude_none=True)
        self._markers.push_sample([json.dumps(fields, ensure_ascii=False)], stamp)

    def _stamp(self, run: int, attempt: int, time_s: float) -> float:
        """Scanner time on LSL's clock. Outside a locked run it is 0, which LSL takes as now."""
        lock = self._lock
        if not lock or lock.steady_zero is None or (lock.run, lock.attempt) != (run, attempt):
            return 0.0
        return float(lock.steady_zero + time_s / lock.speed + self._ahead_s)

    def _outlet(self, name: str, kind: str, channels: list[str], dtype: str = "double64") -> Any:
        import pylsl

        # With the same source, a recorder picks the stream up again when a session is resumed.
        source = f"decnef-{name}-{self._source}"
        info = pylsl.StreamInfo(f"decnef {name}", kind, len(channels), 0, dtype, source)
        info.set_channel_labels(channels)
        return pylsl.StreamOutlet(info)


def _number(value: float | None) -> float:
    return math.nan if value is None else value


def _open_sockets() -> list[tuple[int, int]]:
    """Descriptors and inodes, on Linux."""
    found = []
    for path in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            found += [(int(path.name), path.stat().st_ino)] if path.is_socket() else []
    return found


def _confine(sockets: set[tuple[int, int]]) -> None:
    """liblsl opens its data ports on every interface, whatever its scope."""
    if sys.platform == "linux":
        for descriptor, _ in sockets:
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as own:
                own.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
