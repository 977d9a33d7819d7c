"""Keeps a live session's tables current and its files on disk, away from the volumes' path."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from decnef.records import Record, RunEnded
from decnef.store.journal import Journal
from decnef.store.tables import Row, Tables, append_volumes, write_tables, write_trials

EVERY_S = 1.0


class Scribe:
    def __init__(self, folder: Path, decoded: bool) -> None:
        self.tables = Tables(decoded)
        self._folder = folder
        self._thread = ThreadPoolExecutor(1)
        self._job: Future[None] | None = None
        self._written_at = 0.0
        self._changed = False
        self._trials_changed = False

    def observe(self, record: Record) -> None:
        self.tables.add(record)
        self._changed = True
        if getattr(record, "trial", None) or isinstance(record, RunEnded):
            self._trials_changed = True

    def start(self) -> None:
        with suppress(OSError):
            write_tables(self._folder, self.tables)
        self.tables.take_volumes()

    def tick(self, journal: Journal, now: float) -> None:
        if (
            self._changed
            and now - self._written_at > EVERY_S
            and (not self._job or self._job.done())
        ):
            trials = self.tables.trials if self._trials_changed else None
            self._job = self._thread.submit(
                self._write, journal, self.tables.take_volumes(), trials
            )
            self._written_at, self._changed, self._trials_changed = now, False, False

    def close(self) -> None:
        self._thread.shutdown()

    def _write(self, journal: Journal, volumes: list[Row], trials: list[Row] | None) -> None:
        journal.sync()
        # The tables are only views, and are written whole again when the session closes.
        with suppress(OSError):
            append_volumes(self._folder, volumes)
            if trials is not None:
                write_trials(self._folder, trials)
