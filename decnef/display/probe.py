"""Opens the real window once, through the real link."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue

from decnef.core.clock import live_time
from decnef.core.errors import DecnefError
from decnef.display.process import WindowProcess
from decnef.link.access import Access
from decnef.link.messages import Alive, End, Flip, Hello, Plan, Response, Trigger
from decnef.link.server import LinkServer, Peer
from decnef.link.stimuli import Stimuli
from decnef.protocol.keys import key_name
from decnef.protocol.schema import Protocol

WINDOW_WITHIN_S = 60.0


@contextmanager
def probe_window(
    protocol: Protocol,
    stimuli: Stimuli,
    options: Sequence[str],
    on_key: Callable[[str, float], None],
) -> Iterator[None]:
    """Raises DecnefError unless it opens and draws. While it is open, every key is passed on."""
    access, key = Access(), protocol.triggers.key
    listener = access.listen(0, 0)
    plan = Plan(
        run=0,
        attempt=0,
        tr_s=protocol.timing.assumed_tr_s,
        chance=0.5,
        continuous=False,
        trigger_key=key,
        screen=protocol.screen,
        message=protocol.screen.waiting_text,
        steps=(),
        scores=(),
        serial=bool(protocol.triggers.serial_port),
        all_keys=True,
    )
    drawn: list[Peer] = []
    reports: SimpleQueue[Alive] = SimpleQueue()

    def hear(peer: Peer, message: object, at: float) -> None:
        match message:
            case Hello():
                peer.send(plan)
            case Flip():
                drawn.append(peer)
            case Alive() if drawn:
                reports.put(message)
            case Trigger():
                on_key(key_name(key), at)
            case Response(key=str(other)):
                on_key(other, at)

    server = LinkServer(listener, access, hear, stimuli)
    with tempfile.TemporaryDirectory() as scratch, closing(server):
        options = [*options, "--port", str(listener.getsockname()[1])]
        with closing(WindowProcess(Path(scratch), options, access.token)) as window:
            window.keep_alive()
            try:
                if problem := _first_report(reports, window).problem:
                    raise DecnefError(problem)
                yield
            finally:
                for peer in drawn[-1:]:
                    peer.send(End(message=""))


def _first_report(reports: SimpleQueue[Alive], window: WindowProcess) -> Alive:
    until = live_time() + WINDOW_WITHIN_S
    while live_time() < until and not window.has_exited:
        try:
            return reports.get(timeout=0.1)
        except Empty:
            continue
    said = window.log.read_text(errors="replace").strip().splitlines()[-1:]
    raise DecnefError(f"the window did not open ({''.join(said)}). Check the graphics driver.")
