"""All that the operator is shown, taken from the session's history.

Only the live thread reads the history, and it rebuilds only what a record has touched. It then
publishes one state, which is never changed again, so other threads need no lock.
"""

from collections import deque
from typing import Any

from decnef.console import parts
from decnef.console.log import Line, line_of
from decnef.console.pace import Pace
from decnef.console.training import Training
from decnef.core.volume import Floats, Volume
from decnef.display.layout import Layout
from decnef.display.scene import Scene
from decnef.link.operator import Status
from decnef.records import (
    FeedbackSent,
    Record,
    RunEnded,
    RunStarted,
    TrialScored,
    VolumeMeasured,
)
from decnef.session.history import History
from decnef.session.setup import LocaliserSetup, Setup

LOG_LINES = 200


class Board:
    """In a blinded session the history holds public records only, so it has nothing to hide."""

    def __init__(self, setup: LocaliserSetup, protocols: list[str]) -> None:
        self.pace = Pace()
        self.screen: tuple[Scene, Layout] | str = ""
        self._setup = setup
        self._roi_mm = setup.decoder.localiser.roi_mm if isinstance(setup, Setup) else None
        self._history: History | None = None
        self._state: parts.Part = parts.about(setup) | {"protocols": protocols, "status": Status()}
        self._state |= {"attempts": [], "log": [], "notices": {}}
        self._training: parts.Part = {"training": None, "overlay": None}
        self._seen: tuple[Volume, Floats] | None = None
        self._is_stale = self._is_warning_due = True
        self._touched: set[tuple[int, int]] = set()
        self._attempts: dict[tuple[int, int], parts.Part] = {}
        self._log: deque[Line] = deque(maxlen=LOG_LINES)
        self._logged = 0

    # On the live thread.

    def follow(self, history: History) -> None:
        self._history = history
        self._touched.update(history.attempts)
        self._publish(Status())

    def observe(self, record: Record) -> None:
        self._is_stale = True
        match record:
            case VolumeMeasured():
                self.pace.note_volume()
            case RunStarted() | RunEnded() | TrialScored() | FeedbackSent(final=True):
                self._touched.add((record.run, record.attempt))
                self._is_warning_due = True

    def show(self, status: Status, volume: Volume | None, pose: Floats) -> None:
        self._seen = (volume, pose) if volume else None
        if self._is_stale or self._is_warning_due or status != self._state["status"]:
            self._publish(status)

    def _publish(self, status: Status) -> None:
        history = self._history
        assert history
        state = self._state | parts.at_present(history, self._setup) | {"status": status}
        if self._touched:
            state["attempts"] = self._charted(history)
        if len(history.log) > self._logged:
            state["log"] = self._lines(history)
        if self._is_warning_due and not self.pace.wait_s():
            state["notices"], self._is_warning_due = parts.notices(history), False
        self.screen = parts.screen(history, self._setup, status.displays)
        self._state, self._is_stale = state, False

    def _charted(self, history: History) -> list[parts.Part]:
        for key in self._touched & history.attempts.keys():
            self._attempts[key] = parts.attempt_part(history.attempts[key], self._setup)
        self._touched.clear()
        charted = parts.charted([self._attempts[key] for key in history.attempts])
        self._attempts = dict(zip(history.attempts, charted, strict=True))
        return charted

    def _lines(self, history: History) -> list[Line]:
        new = range(max(self._logged, len(history.log) - LOG_LINES), len(history.log))
        self._log.extend(filter(None, (line_of(history, number) for number in new)))
        self._logged = len(history.log)
        return list(self._log)

    # On any thread.

    def show_training(self, training: Training, overlay: bytes | None) -> None:
        self._training = {"training": training, "overlay": overlay}

    def snapshot(self) -> dict[str, Any]:
        return self._state | self._training

    def image(self) -> tuple[Volume, Floats | None] | None:
        """The latest volume, and where the ROI lies in it."""
        if (seen := self._seen) is None:
            return None
        volume, pose = seen
        return volume, None if self._roi_mm is None else self._roi_mm @ pose[:3, :3].T + pose[:3, 3]
