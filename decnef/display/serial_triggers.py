"""Triggers and button presses from a serial port."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread

import serial

from decnef.core.clock import live_time
from decnef.core.errors import DecnefError
from decnef.protocol.keys import byte_name, serial_byte
from decnef.protocol.triggers import Triggers

RETRY_S = 0.5


class SerialTriggers:
    """From its own thread, calls `pulse` at each trigger and `other` at any other byte."""

    def __init__(
        self,
        settings: Triggers,
        pulse: Callable[[float], None],
        other: Callable[[str, float], None] = lambda key, at: None,
    ) -> None:
        try:
            self._port = serial.Serial(settings.serial_port, settings.serial_baud, timeout=0.1)
        except (OSError, ValueError) as error:
            raise DecnefError(
                f"Cannot open the serial port {settings.serial_port} ({error}). Plug it in, close "
                "other programs that use it, or correct 'triggers.serial_port'."
            ) from error
        self.problem: str | None = None
        self._trigger = serial_byte(settings.key)
        self._pulse, self._other = pulse, other
        self._closed = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._port.close()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._read()
            except OSError:
                self.problem = (
                    "The serial port is gone, so no triggers come from it. Plug it back into the "
                    "same socket: decnef opens it again by itself."
                )
                with suppress(OSError):
                    self._port.close()
                self._closed.wait(RETRY_S)

    def _read(self) -> None:
        if not self._port.is_open:
            self._port.open()
            self.problem = None
        for byte in self._port.read(1):
            if byte == self._trigger:
                self._pulse(live_time())
            else:
                self._other(byte_name(byte), live_time())
