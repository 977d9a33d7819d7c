"""The link's clients: which of them show the task, and what they have been told."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from decnef.link.messages import Alive, Clock, Message, Plan
from decnef.room.events import Send

FROZEN_S = 2.0
_RESENDING_S = 1.0
# A simple client that was paused takes the clock messages that waited for it to be new.
_CLOCK_EVERY_S = 0.25


@dataclass
class _Client:
    shows: bool
    alive_at: float = math.inf  # for one that never says so
    problem: str | None = None


class Displays:
    def __init__(self, send: Callable[[Send], None]) -> None:
        self._send = send
        self._clients: dict[Hashable, _Client] = {}
        self.settles_at = 0.0  # until when flips may still be on their way
        self._planned: object = None
        self._zero: float | None = None
        self._clock_sent_at = 0.0

    def __len__(self) -> int:
        return len(self._clients)

    @property
    def count(self) -> int:
        return sum(client.shows for client in self._clients.values())

    @property
    def problem(self) -> str | None:
        return next((c.problem for c in self._clients.values() if c.problem), None)

    def silent_s(self, now: float) -> float:
        """For how long none of those that show the task has said that it is alive."""
        return now - max((c.alive_at for c in self._clients.values() if c.shows), default=now)

    def is_frozen(self, now: float) -> bool:
        return self.silent_s(now) > FROZEN_S

    def excuse_silence(self, now: float) -> None:
        """The session itself was held up, and so heard nothing."""
        self.settles_at = now + _RESENDING_S
        for client in self._clients.values():
            client.alive_at = max(client.alive_at, now)

    def join(self, client: Hashable, shows: bool, plan: Plan, clock: Clock, now: float) -> None:
        self._clients[client], self.settles_at = _Client(shows), now + _RESENDING_S
        self._send(Send(client, plan))
        self._send(Send(client, clock))

    def leave(self, client: Hashable) -> None:
        self._clients.pop(client, None)

    def hear(self, client: Hashable, alive: Alive, at: float) -> None:
        if known := self._clients.get(client):
            known.alive_at, known.problem = at, alive.problem

    def update(
        self,
        about: object,
        plan: Callable[[], Plan],
        zero: float | None,
        clock: Callable[[], Clock],
        now: float,
    ) -> None:
        """Send the plan if `about` has changed, and the clock if it has or `zero` has."""
        is_new, self._planned = about != self._planned, about
        if is_new and self._clients:
            self.broadcast(plan())
        is_due = zero is not None and now - self._clock_sent_at > _CLOCK_EVERY_S
        if is_new or is_due or zero != self._zero:
            self._zero, self._clock_sent_at = zero, now
            self.broadcast(clock())

    def broadcast(self, message: Message) -> None:
        for client in self._clients:
            self._send(Send(client, message))
