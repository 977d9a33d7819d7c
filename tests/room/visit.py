"""A whole visit on a virtual clock: the real room, listener, engine and journal."""

import heapq
import json
import random
from copy import deepcopy
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from decnef.link.messages import Trigger
from decnef.link.operator import Command
from decnef.records import SessionEnded
from decnef.room.counters import series_in_progress, stored_volumes
from decnef.room.events import Consoles, Files, Heard, Pulse, ReadAgain, Tick, Trouble
from decnef.room.room import Options, Room
from decnef.room.task import FeedbackTask
from decnef.scanner.listener import Listener
from decnef.session.recorder import Recorder
from decnef.session.session import Session, create_session
from decnef.session.setup import feedback_setup
from decnef.store.journal import JOURNAL, SEALED, VOLUMES
from tests.room import heads
from tests.room.folder import Disk, VirtualFolder
from tests.room.scanner import Scan, Scanner
from tests.room.window import Window

TICK_S = 0.9
MOST_POLLS = 2000


_ENGINES, _FILES = {}, {}


@cache
def _setup(changes):
    return feedback_setup(heads.decoder(), heads.protocol(**json.loads(changes)), "p01")


def _engine(setup):
    """Copying one is quicker than building it."""
    key = id(setup.protocol), setup.assigned
    if setup.carried:
        return setup.engine()
    if key not in _ENGINES:
        _ENGINES[key] = setup.engine()
    return deepcopy(_ENGINES[key])


def _create(folder, setup):
    key = id(setup.protocol), setup.assigned, setup.seal, bool(setup.carried)
    if key not in _FILES or setup.carried:
        create_session(folder, setup)
        paths = filter(Path.is_file, folder.rglob("*"))
        _FILES[key] = {path.relative_to(folder): path.read_bytes() for path in paths}
    for name, content in _FILES[key].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


class World:
    """`now` is the true time. The computer's two clocks can be set off from it."""

    def __init__(self, wake):
        self.now, self.wake = 0.0, wake
        self.steady_offset, self.wall_offset, self.folder_offset = 5000.0, 1.8e9, 1.8e9
        self._due, self._order = [], count()

    def steady(self):
        return self.now + self.steady_offset

    def wall(self):
        return self.now + self.wall_offset

    def folder_time(self):
        return self.now + self.folder_offset

    def after(self, seconds, work):
        heapq.heappush(self._due, (self.now + max(seconds, 0), next(self._order), work))

    def wait(self, seconds):
        until = self.now + seconds
        while self._due and self._due[0][0] <= until:
            self.now, _, work = heapq.heappop(self._due)
            work()
        self.now = max(until, self.now)


class Visit:
    """The session is left in `folder`. `setup` changes the setup, and keywords the protocol."""

    def __init__(
        self,
        folder,
        seed=0,
        *,
        layout="mosaic",
        displayed=True,
        serial=False,
        manual_arm=False,
        setup=None,
        **protocol,
    ):
        self.folder, self.dice = folder, random.Random(seed)
        self.world = World(self._wake)
        self.disk = Disk(has_events=self.dice.random() < 0.5)
        self.window = Window(self.world, self._from_window)
        self.scanner = Scanner(self.world, self.disk, layout, self.dice, self._pulse)
        self.setup = _setup(json.dumps(protocol))
        self.setup = replace(self.setup, kind="live", **setup or {})
        names = (JOURNAL, VOLUMES, SEALED) if self.setup.seal else (JOURNAL, VOLUMES)
        self._files = [folder / name for name in names]
        self.options = Options(displayed, manual_arm)
        self.room, self.is_finished, self.has_console = None, False, False
        self.alarms, self.sent, self.stops, self.cuts = [], [], [], []
        self.pulses_heard, self._pauses = [], []
        self._is_serial = serial or not displayed
        self._read_s = self.dice.choice([0.0, 0.0, 0.015])
        self._old = self._held_up = self._started_at = None
        self._refit_s = self.dice.choice([0.02, 3.0])
        self.world.after(0, self._beat)

    # What the operator does.

    def start(self, timing_from=None):
        if self.room or self.is_finished:
            return self
        world, present = self.world, self.disk.snapshot()
        if self._old is None:
            self._old = present
            _create(self.folder, self.setup)
        else:
            self.stops[-1].append(world.now)
        session = Session(self.folder, self.setup.seal)
        self.recorder = Recorder(
            session, setup=self.setup, engine=_engine(self.setup), clock=world.wall
        )
        self.recorder.follow(self._observe)
        self.history, self._is_refitting = self.recorder.history, False
        options, task = replace(self.options, timing_from=timing_from), FeedbackTask(self.setup)
        self.room = Room(self.recorder, task, options, world.steady(), world.wall())
        folder = VirtualFolder(self.disk, world.steady, self._read_s)
        folder.reader.numbered.in_progress = series_in_progress(self.history)
        self._listener, self._had_backlog = (
            Listener(folder, self._old, present, stored_volumes(self.history)).__enter__(),
            True,
        )
        self._synced, self._started_at = self._sizes(), world.now
        if self.options.is_displayed and not self.window.is_open:
            self.window.open()
        self.tell(Consoles(self.has_console))
        self._wake()
        return self

    def kill(self):
        if self.room:
            self.room = self._held_up = None
            self.recorder.journal.close()
            self.window.is_connected = False
            self.stops.append([self.world.now])

    def cut_power(self):
        """Each file keeps any part of what was not yet synced, and may end in zeros."""
        if not self.room:
            return
        self.kill()
        self.window.is_open = False
        for path, synced in self._synced.items():
            size = path.stat().st_size
            with path.open("r+b") as file:
                file.truncate(self.dice.randint(synced, size))
                if self.dice.random() < 0.3:
                    file.truncate(size)
        self.cuts.append(self.world.now)
        self.world.steady_offset = -self.world.now

    def hold_up(self, seconds):
        """The process is paused, and stamps what has come with the time at which it wakes."""

        def wake():
            if self._held_up is waiting:
                self._held_up = None
                self.dice.random() < 0.5 and self._wake()
                for work in waiting:
                    work()

        if self.room and self._held_up is None:
            waiting = self._held_up = []
            self._pauses.append((self.world.now, self.world.now + seconds))
            self.world.after(seconds, wake)

    def command(self, action, **details):
        self.tell(Command(action=action, **details))

    def open_console(self):
        self.has_console = True
        self.tell(Consoles(1))

    @property
    def status(self):
        return self.room.status()

    @property
    def is_listening(self):
        return self.room is not None and self._held_up is None

    def first_chance(self, at):
        """The first moment from `at` on after which decnef has been listening for some seconds."""
        for began, *ended in sorted(map(tuple, self.stops + self._pauses)):
            if ended and began - 2 < at < ended[0] + 6 * heads.TR_S:
                at = ended[0] + 6 * heads.TR_S
        return at

    def wait(self, seconds):
        self.world.wait(seconds)

    def begin_scan(self, n_volumes=None, **faults):
        planned = self.setup.plan(1, self.history.protocol).n_volumes
        return self.scanner.start(Scan(n_volumes or planned, **faults))

    def finish(self, scan, then_s=12):
        if not scan.is_stopped:
            self.wait(scan.ends_at - self.world.now)
        self.wait(max([0, *(at - self.world.now for at in scan.landed.values())]) + then_s)
        return scan

    def scan(self, n_volumes=None, **faults):
        self.wait(max(1, self._started_at + 4 - self.world.now))
        return self.finish(self.begin_scan(n_volumes, **faults))

    def close(self):
        self.kill()
        return Session(self.folder, self.setup.seal)

    # The thin layer of threads that a live session has.

    def tell(self, event):
        if not self.room:
            return
        if isinstance(getattr(event, "message", event), Pulse | Trigger):
            self.pulses_heard.append(self.world.now)
        for request in self.room.handle(event, self.world.steady()):
            self._carry_out(request)
        if not self._is_refitting and self.recorder.engine.refit:
            self._is_refitting, room = True, self.room
            self.world.after(self._refit_s, lambda: self._run(self._refit, room))

    def _refit(self):
        self._is_refitting = False
        self.tell(self.recorder.engine.refit())

    def _carry_out(self, request):
        if isinstance(request, ReadAgain):
            self._listener.read_again(request.series)
            self.world.after(0.001, self._wake)
        elif self.window.is_connected:
            self.sent.append(request.message)
            self.window.receive(request.message)

    def _run(self, work, room=None):
        if self.room and room in (None, self.room):
            work() if self._held_up is None else self._held_up.append(work)

    def _wake(self):
        for polls in count() if self.is_listening else ():
            assert polls < MOST_POLLS, "the listener has a backlog that never ends"
            found, backlog = self._listener.poll(), self._listener.backlog
            if found or backlog or self._had_backlog:
                self._had_backlog = backlog
                self.tell(Files(found, backlog, self.world.steady()))
            if not backlog:
                break

    def _beat(self):
        self.world.after(TICK_S, self._beat)
        self.window.beat(self.room is not None, round(self.world.now / TICK_S) % 2)
        if not self.is_listening:
            return
        is_news = self.disk.is_mounted == ("folder" in self.history.alarms)
        if self._had_backlog or self.world.now % 2 < TICK_S or is_news or not self.disk.is_mounted:
            self._wake()
        if is_news:
            self.tell(Trouble("folder", None if self.disk.is_mounted else "The folder is gone."))
        self.tell(Tick(self.world.wall()))
        self._synced = self._sizes()
        if self.room.is_over and not self._is_refitting:
            for request in self.room.farewell():
                self._carry_out(request)
            self.recorder.record(SessionEnded(at=self.world.wall()))
            self.is_finished = True
            self.kill()

    def _sizes(self):
        return {path: path.stat().st_size for path in self._files}

    def _pulse(self):
        if self._is_serial:
            self._run(lambda: self.tell(Pulse(self.world.steady())))
        else:
            self.window.key()

    def _from_window(self, message):
        room = self.room
        hear = lambda: self.tell(Heard("window", message, self.world.steady()))  # noqa: E731
        self.world.after(0.001, lambda: room and self._run(hear, room))

    def _observe(self, record):
        if record.type == "alarm_changed" and record.text:
            self.alarms.append((self.world.now, record.name, record.text))
