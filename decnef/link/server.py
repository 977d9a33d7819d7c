"""The display link: one JSON message a line over TCP. No client can make the session wait."""

import base64
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from threading import BoundedSemaphore, Thread

from pydantic import TypeAdapter, ValidationError

from decnef.core.clock import live_time
from decnef.core.errors import DecnefError
from decnef.core.limits import MAX_CLIENTS, MAX_MESSAGE_BYTES, MAX_MESSAGES_PER_S
from decnef.link.access import Access
from decnef.link.messages import (
    AnyFromDisplay,
    Clock,
    Fetch,
    File,
    FromDisplay,
    Hello,
    Message,
    Ping,
    Plan,
    Refusal,
)
from decnef.link.stimuli import Stimuli

MAX_UNSENT = 5000
HELLO_WITHIN_S = 5.0


class Peer:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self.plan: Plan | None = None
        self._clock = (Clock(time_s=None), 0.0)
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        self.writer = Thread(target=self._write, daemon=True)
        self.writer.start()

    def send(self, message: Message) -> None:
        if isinstance(message, Plan):
            self.plan = message
        elif isinstance(message, Clock):
            self._clock = (message, live_time())
        self._put(message)

    def answer(self, ping: Ping) -> None:
        """For a client that reads its socket too seldom to know when a clock message came."""
        clock, sent_at = self._clock
        passed_s = (live_time() - sent_at) * clock.speed
        time_s = None if clock.time_s is None else clock.time_s + passed_s
        self._put(Clock(time_s=time_s, speed=clock.speed, echo=ping.echo))

    def wait_until_sent(self) -> None:
        while not self._unsent.empty() and self.writer.is_alive():
            time.sleep(0.005)

    def _put(self, message: Message) -> None:
        if self._unsent.qsize() > MAX_UNSENT:
            self._hang_up()
        else:
            self._unsent.put(message.model_dump_json().encode() + b"\n")

    def close(self) -> None:
        """Hang up once all is sent."""
        self._unsent.put(None)

    def _write(self) -> None:
        with suppress(OSError):
            while line := self._unsent.get():
                self._connection.sendall(line)
        self._hang_up()
        self._connection.close()

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


# From the server's threads: a message, or its refusal, with its time of arrival.
# None says that the peer has left.
Deliver = Callable[[Peer, Hello | FromDisplay | Refusal | None, float], None]


class LinkServer:
    def __init__(
        self,
        listener: socket.socket,
        access: Access,
        deliver: Deliver,
        stimuli: Stimuli | None = None,
    ) -> None:
        self._stimuli = stimuli or Stimuli()
        self._listener = listener
        self._access = access
        self._deliver = deliver
        self._places = BoundedSemaphore(MAX_CLIENTS)
        self._messages: TypeAdapter[FromDisplay | Ping | Fetch] = TypeAdapter(AnyFromDisplay)
        Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        while self._listener.fileno() >= 0:
            with suppress(OSError):
                connection, address = self._listener.accept()
                if self._places.acquire(blocking=False):
                    Thread(target=self._serve, args=(connection, address[0]), daemon=True).start()
                else:
                    connection.close()

    def _serve(self, connection: socket.socket, address: str) -> None:
        peer = Peer(connection)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.settimeout(HELLO_WITHIN_S)
            lines = _lines(connection)
            self._deliver(peer, self._greet(next(lines, b""), address), live_time())
            connection.settimeout(None)
            for line in lines:
                try:
                    self._hear(peer, self._messages.validate_json(line))
                except ValidationError as error:
                    peer.send(refusal := Refusal(message=_explain(error)))
                    self._deliver(peer, refusal, live_time())
        except (DecnefError, OSError) as error:
            peer.send(Refusal(message=str(error), fatal=isinstance(error, DecnefError)))
        finally:
            self._deliver(peer, None, live_time())
            peer.close()
            self._places.release()

    def _hear(self, peer: Peer, message: FromDisplay | Ping | Fetch) -> None:
        if isinstance(message, Ping):
            peer.answer(message)
        elif isinstance(message, Fetch):
            peer.wait_until_sent()  # one file at a time in memory
            peer.send(self._file(peer, message.name))
        else:
            self._deliver(peer, message, live_time())

    def _file(self, peer: Peer, name: str) -> File | Refusal:
        if peer.plan is None or name not in peer.plan.files():
            return Refusal(message=f"{name} is not a picture or font of the current plan.")
        try:
            return File(name=name, base64=base64.b64encode(self._stimuli.read(name)).decode())
        except (DecnefError, OSError) as error:
            return Refusal(message=str(error))

    def _greet(self, line: bytes, address: str) -> Hello:
        try:
            hello = Hello.model_validate_json(line)
        except ValidationError as error:
            if all(problem["type"] == "extra_forbidden" for problem in error.errors()):
                raise DecnefError(_explain(error)) from error
            # This also turns away a web page, whose first line can only be an HTTP request.
            raise DecnefError('The first line must be {"type": "hello"}.') from error
        if not self._access.admits(address, hello.token):
            raise DecnefError("Wrong or missing token. Use the one that `decnef run` printed.")
        return hello


def _explain(error: ValidationError) -> str:
    problems = error.errors()
    unknown = next((p for p in problems if p["type"] == "extra_forbidden"), None)
    where = ".".join(map(str, (unknown or problems[0])["loc"]))
    cause = "is not a field of this message" if unknown else problems[0]["msg"]
    return f"Bad message: {where:.100} {cause:.200}"


def _lines(connection: socket.socket) -> Iterator[bytes]:
    second, count = 0, 0
    with connection.makefile("rb") as stream:
        while line := stream.readline(MAX_MESSAGE_BYTES + 1):
            if len(line) > MAX_MESSAGE_BYTES:
                raise DecnefError(f"A message is past the limit of {MAX_MESSAGE_BYTES} bytes.")
            now = int(live_time())
            second, count = now, count + 1 if now == second else 1
            if count > MAX_MESSAGES_PER_S:
                raise DecnefError(f"Past the limit of {MAX_MESSAGES_PER_S} messages a second.")
            yield line
