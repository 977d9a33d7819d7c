"""Scanner time against the wall clock."""

import math
from typing import Literal

Source = Literal["triggers", "emulator", "volumes"]

# After this many TRs of silence, a trigger belongs to a new scan.
NEW_SCAN_TRS = 4.5
# A pulse further than this share of a TR from the beat is a stray key press.
OFF_BEAT = 0.2


class ScannerClock:
    """Keeps `zero_at`, the wall time at which volume 0 of the coming or current run began.

    Triggers are numbered by the time between them, not counted, so a missed one shifts nothing.
    The clock starts with a scan's first trigger, before any file can say which run it is.
    """

    def __init__(self, tr_s: float, dummy_pulses: int) -> None:
        self._tr_s = tr_s
        self._dummy_pulses = dummy_pulses
        self.speed = 1.0
        self.zero_at: float | None = None
        self.source: Source | None = None
        self.triggers = 0
        self.missed_first_triggers = 0
        self._in_run = False
        self._scan_triggers = 0
        self._scan_began_at = 0.0
        self._last_pulse_at = -math.inf
        self._last_index: int | None = None
        # The latest scan's zero and source, until a run has claimed that scan.
        self._scan: tuple[float, Source] | None = None

    @property
    def period_s(self) -> float:
        """Wall seconds a volume."""
        return self._tr_s / self.speed

    def time_s(self, now: float) -> float | None:
        return None if self.zero_at is None else (now - self.zero_at) * self.speed

    def trigger(self, at: float) -> None:
        """A pulse from the key or the serial port."""
        if self.source == "emulator" or at - self._last_pulse_at < OFF_BEAT * self.period_s:
            return
        self.speed = 1.0
        off_beat = self._scan is not None and self._on_beat(self._scan[0], at) is None
        # A scan's second pulse that is off the beat shows its first to have been a stray one.
        if at - self._last_pulse_at > NEW_SCAN_TRS * self.period_s or (
            off_beat and self._scan_triggers == 1
        ):
            self._new_scan(at, at + self._dummy_pulses * self.period_s, "triggers")
        self._count(at)
        if self.zero_at is None:
            return
        if self.source == "volumes":  # files come after their triggers, so the true zero is earlier
            self.zero_at = at - math.ceil((at - self.zero_at) / self.period_s) * self.period_s
            self.source = "triggers"
        self.zero_at = self._on_beat(self.zero_at, at) or self.zero_at

    def emulated_trigger(self, at: float, index: int, speed: float) -> None:
        self.speed = speed
        zero_at = at - index * self.period_s
        if self._last_index is None or index <= self._last_index:
            self._new_scan(zero_at, zero_at, "emulator")
        self._last_index = index
        self._count(at)
        if self._scan:
            self._scan = (zero_at, "emulator")
        may_be_the_next_scan = self._in_run and self._scan and self.source == "emulator"
        if self.zero_at is not None and not may_be_the_next_scan:
            self.zero_at, self.source = zero_at, "emulator"

    def arrival(self, at: float, index: int) -> float:
        """Take a volume of the run, and return how many wall seconds after its end it came."""
        latest_zero_at = at - (index + 1) * self.period_s
        if self.zero_at is None or (self.source == "volumes" and latest_zero_at < self.zero_at):
            self.zero_at, self.source = latest_zero_at, "volumes"
        early_trs = (self.zero_at - latest_zero_at) / self.period_s
        if self.source == "triggers" and early_trs > OFF_BEAT:
            # No volume can come before it is acquired: the scan's first triggers were missed.
            missed = math.ceil(early_trs - OFF_BEAT)
            self.missed_first_triggers += missed
            self.zero_at -= missed * self.period_s
        if self._scan and self._scan_began_at < self.zero_at + (index + 0.5) * self.period_s:
            self._scan = None  # this run was still going, so those triggers had only paused
        return max(latest_zero_at - self.zero_at, 0.0)

    def start_run(self) -> None:
        self._in_run = True
        self.zero_at, self.source = self._scan or (None, None)
        self.speed, self.triggers = (self.speed, self._scan_triggers) if self._scan else (1.0, 0)
        self._scan = None

    def restore(self, zero_at: float, source: Source, speed: float) -> None:
        """Carry on a run after a crash."""
        self.zero_at, self.source, self.speed = zero_at, source, speed

    def end_run(self) -> None:
        self._in_run = False
        self.missed_first_triggers = 0
        self.zero_at, self.source = self._scan or (None, None)

    def forget_silent_scan(self, now: float) -> None:
        """Triggers that have stopped without a volume were no run."""
        if now - self._last_pulse_at > max(NEW_SCAN_TRS * self.period_s, 3.0):
            self._scan = None
            if not self._in_run:
                self.zero_at = self.source = None

    def _new_scan(self, began_at: float, zero_at: float, source: Source) -> None:
        self._scan, self._scan_triggers, self._scan_began_at = (zero_at, source), 0, began_at
        if not self._in_run:
            self.zero_at, self.source, self.triggers = zero_at, source, 0

    def _count(self, at: float) -> None:
        self._last_pulse_at = at
        self.triggers += 1
        self._scan_triggers += 1

    def _on_beat(self, zero_at: float, at: float) -> float | None:
        """The zero that puts this pulse exactly on a volume's start, if it is near one."""
        beats = (at - zero_at) / self.period_s
        return at - round(beats) * self.period_s if abs(beats - round(beats)) < OFF_BEAT else None
