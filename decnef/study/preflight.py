"""Checks before the participant goes in. Each changes nothing, and says how to mend a failure."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from decnef.core.errors import DecnefError
from decnef.display.checks import check_keys
from decnef.display.probe import probe_window
from decnef.display.process import require_window
from decnef.display.serial_triggers import SerialTriggers
from decnef.link.stimuli import Stimuli
from decnef.protocol.keys import byte_name, serial_byte
from decnef.session.setup import LocaliserSetup
from decnef.study.lab import Lab
from decnef.study.trigger_check import HeardScan, verdict

Checks = dict[str, Callable[[], str]]


class Skipped(Exception):
    pass


@dataclass(kw_only=True)
class Preflight(ABC):
    """The room's part. A subclass checks what is to be run in it."""

    lab: Lab
    trigger_wait_s: float = 0.0
    say: Callable[[str], None] = lambda text: None
    _scan: HeardScan | None = None  # None until something has listened for triggers

    @property
    @abstractmethod
    def _setup(self) -> LocaliserSetup: ...

    @abstractmethod
    def _own_checks(self) -> Checks: ...

    @abstractmethod
    def _checked_stimuli(self) -> Stimuli: ...

    def run(self) -> Iterator[tuple[str, str, str]]:
        """(name, "ok" | "skipped" | "FAILED", detail) for each check."""
        last: Checks = {"display": self._display, "trigger": self._trigger}
        checks = {"folder": self._folder, **self._own_checks(), **last}
        for name, check in checks.items():
            try:
                yield name, "ok", check()
            except Skipped as reason:
                yield name, "skipped", str(reason)
            except (DecnefError, OSError) as error:
                yield name, "FAILED", str(error)

    def _folder(self) -> str:
        if not self.lab.watch.is_dir():
            raise DecnefError(f"{self.lab.watch} is not a folder. Mount the share, or correct it.")
        next(self.lab.watch.iterdir(), None)
        return f"readable; its {len(self.lab.present)} earlier files will be ignored"

    def _display(self) -> str:
        setup = self._setup
        if self.lab.has_window:
            require_window(self.lab.monitor)
        stimuli = self._checked_stimuli()
        if not self.lab.has_window:
            raise Skipped("--headless" if self.lab.headless else "--external-display")
        hears = self.trigger_wait_s and not setup.protocol.triggers.serial_port
        scan = HeardScan()
        with probe_window(setup.protocol, stimuli, self.lab.window_options, scan.hear):
            if hears:
                self._listen(scan)
        return "the window opens and can draw the protocol's texts and pictures"

    def _listen(self, scan: HeardScan) -> None:
        self.say(f"Waiting {self.trigger_wait_s:g} s: start a scan of about ten volumes now.")
        scan.watch(self.lab.watch, self.trigger_wait_s, self._setup.tr_s)
        self._scan = scan

    def _trigger(self) -> str:
        protocol = self._setup.protocol
        check_keys(protocol)
        if protocol.triggers.serial_port:
            scan = HeardScan()
            pulse = partial(scan.hear, byte_name(serial_byte(protocol.triggers.key) or 0))
            with closing(SerialTriggers(protocol.triggers, pulse, scan.hear)):
                if self.trigger_wait_s:
                    self._listen(scan)
        if self._scan is None and self.trigger_wait_s:
            raise Skipped("key triggers are heard by the window")
        if self._scan is None:
            raise Skipped("to test it, add --wait-trigger SECONDS and run a short scan")
        return verdict(self._scan, protocol, self._setup.tr_s)
