"""Reads the export folder in a thread of its own, so that a hung share can stop nothing else."""

import time
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from threading import Event as Flag
from threading import Semaphore, Thread

from decnef.core.clock import live_time
from decnef.room.counters import series_in_progress, stored_volumes
from decnef.room.events import Event, Files, Pulse, Trouble
from decnef.scanner.folder import Folder
from decnef.scanner.listener import Arrival, Listener, Notice
from decnef.scanner.triggers import EmulatedTriggers
from decnef.session.history import History

POLL_S = 0.02
HUNG_S = 5.0
_CHECK_S = 0.5
_GONE = "The export folder is gone. Reconnect the network share: decnef then catches up."
_HUNG = (
    "The export folder does not answer. Check the network and the share: decnef catches up when "
    "it is back."
)


class FolderThread:
    """It reads on only once `handled` has answered its last `Files`, so memory stays flat."""

    def __init__(
        self,
        root: Path,
        history: History,
        old: frozenset[str],
        present: frozenset[str],
        put: Callable[[Event], None],
    ) -> None:
        self._put, self._wake, self._handled = put, Flag(), Semaphore(0)
        protocol = history.protocol
        echoes, header_tr_s = protocol.preprocessing.chosen_echoes, protocol.timing.header_tr_s
        self._folder = Folder(root, self._wake.set, echoes, header_tr_s)
        self._folder.reader.numbered.in_progress = series_in_progress(history)
        self._listener = Listener(self._folder, old, present, stored_volumes(history))
        self._wanted: SimpleQueue[str] = SimpleQueue()
        self._is_watching, self._is_closed = Flag(), False
        self._was_there, self._is_gone = bool(present), False
        self._answered_at = live_time()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()
        self._is_watching.wait(HUNG_S)

    def handled(self) -> None:
        self._answered_at = live_time()
        self._handled.release()

    def read_again(self, series: str) -> None:
        self._wanted.put(series)
        self._wake.set()

    def trouble(self) -> Trouble:
        is_hung = live_time() - self._answered_at > HUNG_S
        return Trouble("folder", _HUNG if is_hung else _GONE if self._is_gone else None)

    def close(self) -> None:
        self._is_closed = True
        self._handled.release()
        self._wake.set()
        self._thread.join(_CHECK_S)

    def _run(self) -> None:
        emulator, had_backlog, checked_at = EmulatedTriggers(self._folder.root), True, 0.0
        with self._listener as listener:
            self._is_watching.set()
            while not self._is_closed:
                self._wake.clear()
                found, at = self._poll(), live_time()
                for pulse in emulator.poll():
                    sent_at = live_time() - max(time.time() - pulse.sent_at, 0)
                    self._put(Pulse(sent_at, pulse.index, pulse.speed))
                self._answered_at = at
                if found or listener.backlog or had_backlog:
                    had_backlog = listener.backlog
                    self._was_there |= bool(found)
                    self._put(Files(found, had_backlog, at))
                    self._handled.acquire()
                elif at - checked_at > _CHECK_S:
                    checked_at = at
                    self._check()
                if not listener.backlog:
                    self._wake.wait(POLL_S)

    def _poll(self) -> list[Arrival | Notice]:
        try:
            while not self._wanted.empty():
                self._listener.read_again(self._wanted.get())
            return self._listener.poll()
        except Exception as error:  # one file must not cost the rest; its text may name a person
            time.sleep(POLL_S)
            return [
                Notice(f"Something in the export folder is unreadable ({type(error).__name__}).")
            ]

    def _check(self) -> None:
        is_there = self._folder.times("") is not None
        self._was_there |= is_there
        self._is_gone = self._was_there and not is_there
