"""Sorts trigger pulses into scans, whether they come for each volume, for each slice or once."""

import math
from collections import deque
from dataclasses import dataclass, field
from statistics import median_low

from decnef.room.events import Pulse

# All in TRs. After this much silence, a pulse belongs to a new scan.
NEW_SCAN = 4.5
ON_BEAT = 0.1
# Only a pulse after this much silence can begin a volume.
QUIET = 0.25
# After this much silence, a pulse has been lost.
_GAP = 1.5
# More pulses than this in three TRs are not one a volume.
_MOST_IN_THREE_TRS = 5
# A pulse that is lost among this many at the start casts doubt on the first.
_FIRST_BEATS = 8
_BOUNCE_S = 0.005
_FASTEST = 1e6


@dataclass(eq=False)
class Train:
    """One scan's pulses. `start` is its first, as the later ones place it."""

    start: float
    last_at: float
    was_armed: bool
    speed: float = 1.0
    is_emulated: bool = False
    count: int = 1  # of volumes that had a pulse
    in_step: int = 1  # how many of the latest pulses, in a row, each began a volume
    ran_until: float = -math.inf  # its latest pulse that was neither stray nor after a gap
    is_dense: bool = False
    follows_silence: bool = True  # that was heard, so that it is not an earlier scan going on
    may_lack_start: bool = False
    is_claimed: bool = False  # by a scan whose files have come
    starts: deque[float] = field(default_factory=lambda: deque(maxlen=3))

    @property
    def is_new_scan(self) -> bool:
        """Whether it was heard to begin, and none of its files has come."""
        return self.follows_silence and not self.is_claimed

    @property
    def keeps_time(self) -> bool:
        """Whether each of its pulses is known to begin a volume."""
        return self.is_emulated or self.in_step > 1


class Pulses:
    """Pulses are numbered by the time between them, not counted, so a lost one shifts nothing."""

    def __init__(self, tr_s: float) -> None:
        self.latest: Train | None = None
        self.deaf_at = -math.inf  # the latest moment at which a pulse may have gone unheard
        self._tr_s = tr_s
        self._recent: deque[float] = deque([-math.inf], maxlen=_MOST_IN_THREE_TRS + 1)
        self._rival: Train | None = None  # the latest pulse that is off the beat
        self._last_index = 0

    def add(self, pulse: Pulse, is_armed: bool) -> None:
        if pulse.index is not None:
            self._add_emulated(pulse.at, pulse.index, min(pulse.speed, _FASTEST), is_armed)
        elif pulse.at - self._recent[-1] > _BOUNCE_S:
            self._add(pulse.at, is_armed)

    def _add(self, at: float, is_armed: bool) -> None:
        train, quiet_trs = self.latest, (at - self._recent[-1]) / self._tr_s
        self._recent.append(at)
        if train is None or (at - train.last_at) * train.speed > NEW_SCAN * self._tr_s:
            is_heard = at - self.deaf_at > (1 + 2 * ON_BEAT) * self._tr_s
            self.latest, self._rival = self._begin(at, is_armed, is_heard), None
            return
        if train.is_emulated:
            return
        if quiet_trs > _GAP and train.last_at - train.start < _FIRST_BEATS * self._tr_s:
            train.may_lack_start = True
        train.last_at = at
        is_full = len(self._recent) > _MOST_IN_THREE_TRS
        train.is_dense = is_full and at - self._recent[0] < 3.2 * self._tr_s
        if train.is_dense:
            train.count = math.floor((at - train.start) / self._tr_s + ON_BEAT) + 1
            train.in_step = 0
        elif quiet_trs < QUIET:
            return
        elif not self._step(train, at):
            self._add_off_beat(train, at, quiet_trs, is_armed)
            return
        if quiet_trs < _GAP:
            train.ran_until = at

    def _add_off_beat(self, train: Train, at: float, quiet_trs: float, is_armed: bool) -> None:
        """Either it is a stray key press, or what came before it was."""
        rival = self._rival
        if rival and self._step(rival, at):
            self.latest = rival
        elif train.count == 1 and quiet_trs > 1 - 1.5 * QUIET and not train.is_claimed:
            self.latest, self._rival = self._begin(at, is_armed, False), train
        else:
            self._rival, train.in_step = self._begin(at, is_armed, False), 0

    def _step(self, train: Train, at: float) -> bool:
        """Count the pulse, if it is on the train's beat."""
        beats = (at - train.start) / self._tr_s
        if abs(beats - round(beats)) >= ON_BEAT:
            return False
        train.starts.append(at - round(beats) * self._tr_s)
        train.start, train.last_at, self._rival = median_low(train.starts), at, None
        train.count, train.in_step = train.count + 1, train.in_step + 1
        return True

    def _begin(self, at: float, is_armed: bool, is_heard: bool) -> Train:
        train = Train(at, at, is_armed, follows_silence=is_heard, may_lack_start=not is_heard)
        train.starts.append(at)
        return train

    def recall(self, start: float, was_armed: bool) -> None:
        """A first pulse that was heard before a stop."""
        self.latest = self._begin(start, was_armed, True)

    def _add_emulated(self, at: float, index: int, speed: float, is_armed: bool) -> None:
        train = self.latest
        if train is None or not train.is_emulated or index <= self._last_index:
            train = self.latest = Train(at, at, is_armed, speed, is_emulated=True, count=0)
        train.start, train.last_at = at - index * self._tr_s / speed, at
        train.count += 1
        self._last_index = index
