"""One live session with everything around it: link, window, console and terminal."""

import json
import signal
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

from decnef.console import terminal, web
from decnef.console.board import Board
from decnef.core.errors import DecnefError
from decnef.core.extras import require_extra
from decnef.core.files import replace_text
from decnef.display.checks import check_keys, check_task
from decnef.display.process import WindowProcess, require_window
from decnef.link.access import CONSOLE_PORT, LINK_PORT, Access
from decnef.live.loop import LiveSession, Watcher, Wiring
from decnef.protocol.schema import Protocol
from decnef.room.task import Task
from decnef.session.session import Session
from decnef.session.setup import Setup
from decnef.study.lab import STOP, Lab
from decnef.study.localiser_training import Trainer
from decnef.study.opening import Opened, old_files

ADDRESSES = "link.json"
_STOP_POLL_S = 0.5


def check_room(lab: Lab, protocol: Protocol, out: Path) -> None:
    """Refuse what would only fail once the participant is in the scanner."""
    if lab.watch.is_file():
        raise DecnefError(f"{lab.watch} is a file. Give the scanner's export folder as --watch.")
    if out.resolve().is_relative_to(lab.watch.resolve()):
        raise DecnefError(f"{out} is inside the export folder. Choose an --out elsewhere.")
    check_keys(protocol)
    if protocol.link.lsl != "off":
        require_extra("lsl", "Lab Streaming Layer")
    if lab.has_window:
        require_window(lab.monitor)


def check_feedback_screens(lab: Lab, setup: Setup) -> None:
    targets = setup.signal.targets(setup.decoder)
    check_task(setup.protocol, setup.tr_s, targets, lab.stimuli, lab.has_window)


def conduct(
    opened: Opened,
    task: Task,
    lab: Lab,
    protocols: Mapping[str, Path],
    watchers: Sequence[Watcher] = (),
    trainer: Trainer | None = None,
) -> bool:
    """Run until all runs are done (True) or the operator presses Ctrl-C (False).

    A localiser's console stays up while its `trainer` makes the decoder.
    """
    session = opened.session
    # A resumed session keeps its addresses, so that the display and the page find it again.
    earlier = {"link_port": LINK_PORT, "console_port": CONSOLE_PORT, "token": Access().token}
    with suppress(OSError, ValueError, TypeError):
        earlier |= json.loads((session.folder / ADDRESSES).read_bytes())
    access = Access(lab.host, lab.token or str(earlier["token"]))
    with ExitStack() as stack:
        link = stack.enter_context(access.listen(lab.link_port, int(str(earlier["link_port"]))))
        page = access.listen(lab.console_port, int(str(earlier["console_port"])))
        stack.enter_context(page)
        window = _window(session, lab, link, access) if lab.has_window else None
        wiring = Wiring(
            lab.watch,
            old_files(session, lab.present),
            lab.present,
            link,
            access,
            not lab.headless,
            window,
            lab.manual_arm,
            protocols,
            timing_from=opened.corrected,
            stimuli=lab.stimuli,
        )
        board = Board(opened.setup, list(protocols))
        live = LiveSession(session, task, wiring, [board, *watchers], opened.setup, opened.engine)
        board.follow(live.history)
        if trainer:
            trainer.report_to(board.show_training)
        ports = {"link_port": link.getsockname()[1], "console_port": page.getsockname()[1]}
        with suppress(OSError):
            replace_text(session.folder / ADDRESSES, json.dumps(ports | {"token": access.token}))
        if window:
            stack.callback(window.close)
        stack.enter_context(web.serve(page, board, live, access, lab.stimuli))
        with terminal.follow(board), _stop_on_signals(live.stop), _stop_on_file(session, live.stop):
            is_done = live.run(partial(_announce, session, lab, access, **ports))
        if is_done and trainer:
            trainer.finish()
        return is_done


def _window(session: Session, lab: Lab, link: socket.socket, access: Access) -> WindowProcess:
    host = "127.0.0.1" if lab.host == "0.0.0.0" else lab.host
    options = ["--host", host, "--port", str(link.getsockname()[1]), *lab.window_options]
    options += [f"--pictures={lab.pictures}"] if lab.pictures else []
    return WindowProcess(session.folder, options, access.token)


def _announce(
    session: Session, lab: Lab, access: Access, link_port: int, console_port: int
) -> None:
    local = lab.host == "127.0.0.1"
    host = socket.gethostname() if lab.host == "0.0.0.0" else lab.host
    lines = [
        f"Session: {session.folder}",
        f"Console: http://{host}:{console_port}/" + ("" if local else f"?token={access.token}"),
        f"Display link: {host}:{link_port}" + ("" if local else f", token {access.token}"),
        f"Watching {lab.watch}" + ("" if lab.watch.is_dir() else ", which does not exist yet"),
    ]
    print("\n".join(lines), flush=True)


@contextmanager
def _stop_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    before = {s: signal.signal(s, lambda *_: stop()) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _stop_on_file(session: Session, stop: Callable[[], None]) -> Iterator[None]:
    path, over = session.folder / STOP, Event()

    def watch() -> None:
        while not over.wait(_STOP_POLL_S):
            if path.exists():
                stop()

    path.unlink(missing_ok=True)
    Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()
