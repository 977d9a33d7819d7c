"""Who may connect to a live session."""

import hmac
import secrets
import socket
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from decnef.core.errors import DecnefError

LINK_PORT = 8765
CONSOLE_PORT = 8766
_THIS_COMPUTER = ("127.0.0.1", "localhost", "::1")


def is_this_computer(host: str) -> bool:
    """`host` is a request's Host header."""
    try:
        return "@" not in host and urlsplit(f"//{host}").hostname in _THIS_COMPUTER
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    token: str = field(default_factory=lambda: secrets.token_hex(12))

    def admits(self, peer: str, token: str | None) -> bool:
        """Only this computer may leave the token out. A wrong one is refused from anywhere."""
        if token:
            return hmac.compare_digest(token.encode(), self.token.encode())
        return ip_address(peer).is_loopback

    def listen(self, port: int | None, usual: int) -> socket.socket:
        """Listen on `port`; without one, on the usual port or, if that is taken, any free one."""
        try:
            return socket.create_server((self.host, usual if port is None else port))
        except OSError as error:
            if port is None:
                return self.listen(0, usual)
            raise DecnefError(
                f"Cannot listen on {self.host}:{port} ({error.strerror}). Choose another."
            ) from error
