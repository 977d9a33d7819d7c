"""Listens to a short test scan, and says whether the protocol's triggers and delay fit it."""

import json
import math
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median

from decnef.core.clock import live_time
from decnef.core.errors import DecnefError
from decnef.protocol.keys import byte_name, key_name, serial_byte
from decnef.protocol.schema import Protocol
from decnef.scanner.folder import Folder
from decnef.scanner.listener import Arrival, Listener
from decnef.scanner.snapshot import snapshot

# The scan is over after this many TRs without a pulse or a volume, and this many seconds.
SILENT_TRS, SILENT_S = 2.0, 6.0
TOLERANCE_TRS = 0.2


@dataclass
class HeardScan:
    """Times are `live_time()`."""

    keys: list[tuple[str, float]] = field(default_factory=list)
    volumes: dict[int, float] = field(default_factory=dict)  # each one's arrival
    is_over: bool = False

    def hear(self, key: str, at: float) -> None:
        self.keys.append((key, at))

    def watch(self, folder: Path, wait_s: float, tr_s: float) -> None:
        """Waits `wait_s` for a key, then as long again unless the scan ends sooner."""
        series: dict[str, dict[int, float]] = defaultdict(dict)
        began_at = arrived_at = live_time()
        with Listener(Folder(folder), snapshot(folder)) as listener:
            while live_time() < (self.keys[0][1] if self.keys else began_at) + wait_s:
                for found in listener.poll():
                    if isinstance(found, Arrival):
                        arrived_at = series[found.series][found.volume.index] = live_time()
                # One key may be the operator's, with the scan yet to start.
                began = len(self.keys) > 2 or (self.keys and series)
                silent_s = live_time() - max(arrived_at, *(at for _, at in self.keys[-1:]), 0)
                if began and silent_s > max(SILENT_TRS * tr_s, SILENT_S):
                    self.is_over = True
                    break
                time.sleep(0 if listener.backlog else 0.01)
        self.volumes = max(series.values(), key=len, default={})


def verdict(scan: HeardScan, protocol: Protocol, tr_s: float) -> str:
    """What was found. Raises DecnefError, with the settings to make, if they do not fit it."""
    if not scan.keys:
        raise DecnefError("none came. Check the cable, and 'triggers.serial_port' if it is serial.")
    triggers = protocol.triggers
    byte = serial_byte(triggers.key) if triggers.serial_port else None
    expected = key_name(triggers.key) if byte is None else byte_name(byte)
    counts = Counter(key for key, _ in scan.keys)
    key = max(counts, key=lambda key: (counts[key], key == expected))
    pulses = [at for heard, at in scan.keys if heard == key]
    per_volume = _per_volume(pulses, tr_s)
    facts = [f"'{key}' came {len(pulses)} time{'s' * (len(pulses) > 1)}"]
    facts += [f"{per_volume:.2g} a volume"] if per_volume else []
    changes = [f"triggers.key = {json.dumps(key, ensure_ascii=False)}"] if key != expected else []
    if scan.volumes:
        fact, more = _delay(scan, pulses, per_volume, protocol, tr_s)
        facts, changes = [*facts, fact], changes + more
    else:
        facts.append("no volume was exported, so the export's delay is unknown")
    if changes:
        raise DecnefError(f"{'; '.join(facts)}. In the protocol, set {' and '.join(changes)}.")
    return "; ".join(facts)


def _per_volume(pulses: list[float], tr_s: float) -> float | None:
    """Over whole TRs, since a pulse for each slice may pause at the end of each volume."""
    if len(pulses) < 2:
        return None
    slack_s = min(median(b - a for a, b in pairwise(pulses)), tr_s) / 2
    whole = math.floor((pulses[-1] - pulses[0] + slack_s) / tr_s)
    within = sum(at < pulses[0] + whole * tr_s - slack_s for at in pulses)
    return within / whole if whole else None


def _delay(
    scan: HeardScan, pulses: list[float], per_volume: float | None, protocol: Protocol, tr_s: float
) -> tuple[str, list[str]]:
    """From the end of a volume's acquisition to its file."""
    first, last = min(scan.volumes), max(scan.volumes)
    if last - first >= 4:
        pace_s = median(
            (at - scan.volumes[first]) / (i - first) for i, at in scan.volumes.items() if i > first
        )
        if abs(pace_s - tr_s) > TOLERANCE_TRS * tr_s:
            raise DecnefError(
                f"volumes came every {pace_s:.2f} s, but the TR is {tr_s:g} s. Scan the study's "
                "own sequence; if you did, the export cannot keep up with it."
            )
    delays = [at - pulses[0] - (index + 1) * tr_s for index, at in scan.volumes.items()]
    most = math.floor(min(delays) / tr_s + TOLERANCE_TRS)  # no file comes before it is acquired
    if most < 0:
        raise DecnefError(
            "volumes came before their pulses, so the first pulses were missed. Start the scan "
            "once this check is waiting; if you did, check the cable."
        )
    dummies = min(protocol.triggers.dummy_pulses, most)
    counted = scan.is_over and per_volume
    if scan.is_over and per_volume:
        dummies = min(max(round(len(pulses) / max(round(per_volume), 1)) - last - 1, 0), most)
    typical_s, longest_s = (max(f(delays) - dummies * tr_s, 0) for f in (median, max))
    fact = f"volumes arrive {typical_s:.2f} s after they are acquired, at most {longest_s:.2f} s"
    changes = [f"triggers.dummy_pulses = {dummies}"] * (dummies != protocol.triggers.dummy_pulses)
    if longest_s > protocol.timing.transfer_s:
        slower = f"timing.transfer_s = {math.ceil(12 * longest_s) / 10:g}"
        unsure = not counted and typical_s > (1 - TOLERANCE_TRS) * tr_s
        changes.append(slower + " (or triggers.dummy_pulses, if there are dummy scans)" * unsure)
    return fact, changes
