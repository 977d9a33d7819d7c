"""Hiding a blinded session's real scores from its operator."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


@dataclass(frozen=True)
class Seal:
    """Authenticated encryption under `secret`, 32 bytes in URL-safe base64."""

    secret: str

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(self.secret)

    def close(self, plain: bytes) -> bytes:
        return self._cipher.encrypt(plain)

    def open(self, sealed: bytes) -> bytes:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(sealed.strip())
        except InvalidToken as error:
            raise ValueError("it does not open with this study key") from error
