"""The room in real time. Other threads only put events in the inbox, which this one handles."""

import gc
import socket
import sys
import time
import typing
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event as Flag
from threading import Thread

from threadpoolctl import threadpool_limits

from decnef.core.clock import live_time
from decnef.core.errors import DecnefError
from decnef.core.volume import Floats, Volume
from decnef.display.process import WindowProcess
from decnef.display.serial_triggers import SerialTriggers
from decnef.engine.engine import Engine
from decnef.link.access import Access
from decnef.link.lsl import LslOutlets
from decnef.link.operator import Command, Status
from decnef.link.server import LinkServer, Peer
from decnef.link.stimuli import Stimuli
from decnef.live.folder_thread import FolderThread
from decnef.live.refit_thread import RefitThread
from decnef.protocol.load import load_protocol
from decnef.protocol.schema import Protocol
from decnef.records import OperatorActed, Record, SessionEnded
from decnef.room.commands import ENDED
from decnef.room.events import (
    Consoles,
    Event,
    Files,
    Heard,
    Pressed,
    Pulse,
    Request,
    Send,
    Tick,
    Trouble,
)
from decnef.room.plan import volume_scores
from decnef.room.room import Options, Room
from decnef.room.task import Task
from decnef.session.recorder import Recorder
from decnef.session.session import Session
from decnef.session.setup import LocaliserSetup
from decnef.session.table_writer import TableWriter

TICK_S = 0.02
CHORES_EVERY_S = 0.1
GOODBYE_S = 1.0
# How long the last updates of the decoder are waited for: at the end, and when told to stop.
LAST_UPDATES_S = 30.0
STOPPING_S = 3.0
# A window that has been silent for this long is started afresh.
REOPEN_S = 10.0


class Watcher(typing.Protocol):
    """Follows a session. It is called from the loop, so it must be quick."""

    def observe(self, record: Record) -> None: ...

    def show(self, status: Status, volume: Volume | None, pose: Floats) -> None: ...


@dataclass(frozen=True)
class Wiring:
    """`present` names the files in `watch` now, and `old_files` those from before the session."""

    watch: Path
    old_files: frozenset[str]
    present: frozenset[str]
    link: socket.socket
    access: Access
    display_expected: bool = False
    window: WindowProcess | None = None
    manual_arm: bool = False
    protocols: Mapping[str, Path] = field(default_factory=dict)  # that the operator may swap to
    timing_from: Protocol | None = None  # the protocol given now, if it may differ from the first
    stimuli: Stimuli = field(default_factory=Stimuli)


@dataclass(frozen=True)
class _Submitted:
    command: Command
    outcome: Future[None]


class LiveSession:
    """A new session's `setup` and `engine` spare building them again."""

    def __init__(
        self,
        session: Session,
        task: Task,
        wiring: Wiring,
        watchers: Sequence[Watcher],
        setup: LocaliserSetup | None = None,
        engine: Engine | None = None,
    ) -> None:
        self._session, self._wiring, self._watchers = session, wiring, watchers
        # It is never read with a time-out, which a signal can turn into a wait without end.
        self._inbox: SimpleQueue[Event | _Submitted | None] = SimpleQueue()
        self._recorder = Recorder(session, [each.observe for each in watchers], setup, engine)
        self.history = self._recorder.history
        self._tables = TableWriter(session.folder, self.history)
        options = Options(
            wiring.display_expected,
            wiring.manual_arm,
            {name: partial(load_protocol, path) for name, path in wiring.protocols.items()},
            wiring.timing_from,
        )
        if (lsl := session.header.protocol.link.lsl) != "off":
            scores, source = volume_scores(self._recorder.setup), f"{session.header.started_at:.3f}"
            self._recorder.follow(LslOutlets(source, lsl == "network", scores).observe)
        self._room = Room(self._recorder, task, options, live_time(), time.time())
        self._refits = RefitThread(lambda: self._inbox.put(None))
        self._serial: SerialTriggers | None = None
        self._chores_at = 0.0
        self._is_stopping = self._is_closed = False

    def submit(self, command: Command) -> Future[None]:
        """From any thread. The future raises DecnefError if the command is refused."""
        outcome: Future[None] = Future()
        self._inbox.put(_Submitted(command, outcome))
        if self._is_closed:
            self._refuse_the_rest()
        return outcome

    def consoles_open(self, count: int) -> None:
        """From any thread."""
        self._inbox.put(Consoles(count))

    def stop(self) -> None:
        """From any thread or a signal handler. The session can be resumed."""
        self._is_stopping = True

    def run(self, ready: Callable[[], None]) -> bool:
        """Returns whether all runs are done."""
        wiring, put = self._wiring, self._inbox.put
        with ExitStack() as stack:
            stack.callback(self._close)
            if (triggers := self.history.triggers).serial_port:
                serial = SerialTriggers(
                    triggers,
                    lambda at: put(Pulse(at)),
                    lambda key, at: put(Pressed(key, at)),
                )
                self._serial = stack.enter_context(closing(serial))
            server = LinkServer(
                wiring.link,
                wiring.access,
                lambda peer, message, at: put(Heard(peer, message, at)),
                wiring.stimuli,
            )
            stack.enter_context(closing(server))
            self._folder = FolderThread(
                wiring.watch, self.history, wiring.old_files, wiring.present, put
            )
            stack.enter_context(closing(self._folder))
            stack.callback(self._start_ticking().set)
            # A refit must leave the interpreter and the cores to volumes, as must the collector.
            sys.setswitchinterval(2e-4)
            stack.enter_context(threadpool_limits(1))
            gc.freeze()
            gc.enable()
            ready()
            self._serve(lambda: not (self._is_stopping or self._room.is_over))
            self._wind_down()
        return self._is_complete

    @property
    def _is_complete(self) -> bool:
        return self._room.is_over and not self._refits.is_busy

    def _start_ticking(self) -> Flag:
        def tick() -> None:
            while not done.wait(TICK_S):
                if self._inbox.empty():
                    self._inbox.put(None)

        done = Flag()
        Thread(target=tick, daemon=True).start()
        return done

    def _serve(self, condition: Callable[[], bool], seconds: float = float("inf")) -> None:
        until = live_time() + seconds
        while condition() and live_time() < until:
            item = self._inbox.get()
            if isinstance(item, _Submitted):
                self._obey(item)
            else:
                self._handle(item or Tick(time.time()))
            if isinstance(item, Files):
                self._folder.handled()
            self._tend_refit()
            # Chores wait for a pass without a volume, unless there has been none for long.
            if live_time() - self._chores_at > CHORES_EVERY_S * (3 if item else 1):
                self._do_chores()

    def _handle(self, event: Event) -> None:
        self._carry_out(self._room.handle(event, live_time()))

    def _carry_out(self, requests: list[Request]) -> None:
        for request in requests:
            if isinstance(request, Send):
                typing.cast(Peer, request.client).send(request.message)
            else:
                self._folder.read_again(request.series)

    def _obey(self, submitted: _Submitted) -> None:
        if not submitted.outcome.set_running_or_notify_cancel():
            return
        try:
            self._handle(submitted.command)
            self._do_chores()
            submitted.outcome.set_result(None)
        except DecnefError as error:
            submitted.outcome.set_exception(error)

    def _tend_refit(self) -> None:
        if result := self._refits.take():
            self._handle(result)
        if not self._refits.is_busy and (job := self._recorder.engine.refit):
            self._refits.start(job)

    def _do_chores(self) -> None:
        self._chores_at, window = live_time(), self._wiring.window
        self._recorder.journal.flush()
        self._handle(self._folder.trouble())
        self._handle(self._refits.trouble())
        if self._serial:
            self._handle(Trouble("serial", self._serial.problem))
        self._handle(Trouble("tables", self._tables.problem))
        self._handle(Tick(time.time()))
        self._tables.tick(self._recorder.journal, self._chores_at)
        status = self._show()
        if window is None or self._is_stopping or self._room.is_over:
            return
        if not status.displays:
            window.keep_alive()
        elif self._room.displays_silent_s > REOPEN_S:
            window.kill()

    def _show(self) -> Status:
        status = self._room.status()
        for watcher in self._watchers:
            watcher.show(status, self._recorder.latest_volume, self._recorder.engine.pose)
        return status

    def _wind_down(self) -> None:
        room, journal, refits = self._room, self._recorder.journal, self._refits
        # A session that was resumed at its very end must still hear what its display showed.
        self._serve(lambda: bool(self.history.reports) and not room.clients, GOODBYE_S)
        self._serve(lambda: refits.is_busy and not self._is_stopping, LAST_UPDATES_S)
        self._carry_out(room.farewell())
        self._serve(lambda: room.clients > 0, GOODBYE_S)
        # Leaving now would lose what waits in memory for disk space.
        self._serve(lambda: journal.error is not None and not self._is_stopping)
        self._serve(lambda: refits.is_busy, STOPPING_S)
        if refits.is_busy and not self._is_stopping:
            raise DecnefError(
                f"{self._session.folder}: the decoder's last update did not finish. All that was "
                "scanned is saved. Run the same command to complete the session."
            )

    def _refuse_the_rest(self) -> None:
        with suppress(Empty):
            while True:
                item = self._inbox.get_nowait()
                if isinstance(item, _Submitted) and item.outcome.set_running_or_notify_cancel():
                    item.outcome.set_exception(DecnefError(ENDED))

    def _close(self) -> None:
        self._is_closed = True
        self._refuse_the_rest()
        journal, now = self._recorder.journal, time.time()
        self._tables.close()
        with suppress(OSError):
            self._session.write_tables()
        if self._is_complete:
            self._recorder.record(SessionEnded(at=now))
        else:
            self._recorder.record(OperatorActed(action="interrupt", at=now))
        journal.sync()
        journal.close()
        self._show()
        if journal.error:
            raise DecnefError(
                f"{self._session.folder}: the end of the record is not saved "
                f"({journal.error.strerror}). Free disk space and run the same command: it "
                "catches up from the scanner's folder."
            )
