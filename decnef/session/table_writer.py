"""Keeps a live session's tables current and its files on disk, away from the volumes' path."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from decnef.core.memory import release_freed
from decnef.session.history import Attempt, History
from decnef.session.tables import (
    Row,
    append_volumes,
    keep_skimmed_volumes,
    rows_of,
    trial_lines,
    write_tables,
    write_trials,
)
from decnef.store.journal import Journal

EVERY_S = 0.8  # so that a power cut costs less than a second
_DETAILED_ATTEMPTS = 4
_HELD = "Another program has {} open, so it is out of date. Close it there; nothing is lost."


class TableWriter:
    """It drops volumes and old trials from the history once they are tabled, to keep memory flat.

    `problem` names a table that another program keeps it from writing. Its rows wait.
    """

    def __init__(self, folder: Path, history: History) -> None:
        self._folder, self._history = folder, history
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None
        self._written_at = 0.0
        self._tabled: dict[Attempt, int] = {}  # the next volume of each
        self._trials: dict[Attempt, str] = {}  # the lines of each
        self._waiting_volumes: list[Row] = []
        self._waiting_trials: list[str] | None = None
        self.problem: str | None = None
        with suppress(OSError):
            if any(attempt.is_skimmed for attempt in history.attempts.values()):
                keep_skimmed_volumes(folder, history)
            else:
                write_tables(folder, history)
                self._take_volumes()

    def tick(self, journal: Journal, now: float) -> None:
        if now - self._written_at > EVERY_S and (not self._job or self._job.done()):
            self._written_at = now
            self._job = self._thread.submit(
                self._write, journal, self._take_volumes(), self._take_trials()
            )
            if not self._history.current:
                self._thread.submit(release_freed)

    def close(self) -> None:
        self._thread.shutdown()

    def _take_volumes(self) -> list[Row]:
        taken = []
        for attempt in self._history.attempts.values():
            for row in list(rows_of(attempt, self._history, self._tabled.get(attempt, 0))):
                self._tabled[attempt] = row["volume"] + 1
                attempt.volumes.pop(row["volume"], None)
                taken.append(row)
        return taken

    def _take_trials(self) -> list[str] | None:
        """None if they are as last written. Only the latest two attempts can still change."""
        attempts, before = list(self._history.attempts.values()), dict(self._trials)
        for attempt in attempts:
            if attempt not in before or attempt in attempts[-2:]:
                self._trials[attempt] = trial_lines(self._history, attempt)
        if len(before) < len(attempts):
            for attempt in attempts[:-_DETAILED_ATTEMPTS]:
                attempt.forget_details()
            del self._history.decisions[:-1]
        return None if self._trials == before else [*self._trials.values()]

    def _write(self, journal: Journal, volumes: list[Row], trials: list[str] | None) -> None:
        journal.sync()
        self._waiting_volumes += volumes
        self._waiting_trials = self._waiting_trials if trials is None else trials
        held = []
        for name, write in ("volumes.tsv", self._append_volumes), ("trials.tsv", self._put_trials):
            try:
                write()
            except PermissionError:
                held.append(name)
            except OSError:
                pass  # the journal reports a full disk, and the tables are written again at the end
        self.problem = _HELD.format(" and ".join(held)) if held else None

    def _append_volumes(self) -> None:
        if self._waiting_volumes:
            append_volumes(self._folder, self._history, self._waiting_volumes)
            self._waiting_volumes = []

    def _put_trials(self) -> None:
        if self._waiting_trials is not None:
            write_trials(self._folder, self._history, self._waiting_trials)
            self._waiting_trials = None
