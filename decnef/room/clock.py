"""One scan's scanner time, against the monotonic clock."""

import math
from collections import deque
from typing import Literal

from decnef.records import ClockLocked
from decnef.room.pace import Pace
from decnef.room.pulses import Train

Source = Literal["triggers", "emulator", "volumes"]

# A volume's file may come this share of a TR before its end, if the sequence ends in a pause.
EARLY = 0.2
# Files whose spacing is within this share of the TR show that it is the right one.
_STEADY = 0.1


class ScanClock:
    """Keeps `zero`, the moment at which volume 0 began.

    The pulses give the beat, and the first of them the start. The volumes are the check: none can
    come before it is acquired, and none should come a TR or more after.

    `delay_s` is the export's delay, as far as an earlier run has measured it.
    """

    def __init__(self, tr_s: float, delay_s: float = 0.0) -> None:
        self.train: Train | None = None
        self.source: Source | None = None
        self.was_moved = False  # from where its first pulse put it
        self.states_tr = True  # in its files
        self.least_lag_s = math.inf
        self.lags_s: deque[float] = deque(maxlen=3)
        self.other_period_s: float | None = None
        self._tr_s, self._delay_s = tr_s, delay_s
        self._offset_s = 0.0  # from the train's start, or else the whole of `zero`
        self._earlier_triggers = 0
        self._pace = Pace()
        self._is_vouched_for = False
        self._last_lag_s: float | None = None  # of a file that came during a stop

    @property
    def zero(self) -> float | None:
        if self.source is None:
            return None
        return self._offset_s + (self.train.start if self.train else 0.0)

    @property
    def speed(self) -> float:
        if self.other_period_s:
            return self._tr_s / self.other_period_s
        return self.train.speed if self.train else 1.0

    @property
    def period_s(self) -> float:
        """Real seconds a volume."""
        return self._tr_s / self.speed

    @property
    def triggers(self) -> int:
        return self._earlier_triggers + (self.train.count if self.train else 0)

    def time_s(self, now: float) -> float | None:
        return None if self.zero is None else (now - self.zero) * self.speed

    def is_sure(self, transfer_s: float) -> bool:
        """Whether volumes that came in no burst bear the clock out, so that cues can be placed."""
        is_behind = self._is_behind(transfer_s) and self.least_lag_s < math.inf
        is_borne_out = self._is_vouched_for and not (is_behind or self.may_be_late(transfer_s))
        return self.source == "emulator" or is_borne_out

    @property
    def may_lack_start(self) -> bool:
        """Whether the scan's first pulse may not have been heard."""
        is_pulsed = self.source == "triggers" and self.train is not None
        return is_pulsed and (self.was_moved or bool(self.train and self.train.may_lack_start))

    @property
    def is_oddly_quick(self) -> bool:
        """Whether the export seems about a TR quicker than it was, as after a lost first pulse."""
        return self.source == "triggers" and self.least_lag_s < self._delay_s - 0.75 * self._tr_s

    def may_be_late(self, transfer_s: float) -> bool:
        """Whether a start one TR earlier would fit the pulses and the export just as well."""
        if not self.may_lack_start:
            return False
        return self.is_oddly_quick if self._delay_s else self.least_lag_s + self._tr_s < transfer_s

    def dummies_suspected(self, transfer_s: float) -> int:
        """How many TRs late the volumes steadily come: from dummy scans, or a slow export."""
        is_steady = self._is_behind(transfer_s) and self._pace.keeps(self.period_s, 2)
        return math.floor(self.least_lag_s / self._tr_s + 0.05) if is_steady else 0

    @property
    def steady_lag_s(self) -> float:
        """Of the latest volumes, unless they came in a burst."""
        return min(self.lags_s) if self._pace.keeps(self.period_s, 2) else 0.0

    def _is_behind(self, transfer_s: float) -> bool:
        return self.source == "triggers" and self.least_lag_s > max(transfer_s, 0.95 * self._tr_s)

    def start_with(self, train: Train, dummy_pulses: int) -> None:
        self.train, self.source = train, "emulator" if train.is_emulated else "triggers"
        self._offset_s = 0.0 if train.is_emulated else dummy_pulses * self._tr_s

    def skip_dummies(self, more: int) -> None:
        if self.source == "triggers" and not self.was_moved:
            self._move(more * self._tr_s)

    def restore(self, lock: ClockLocked, now: float, wall_offset: float) -> None:
        """Go on after a stop. The monotonic clock is proof against a step, but not a reboot."""
        has_rebooted = lock.steady_zero is None or lock.steady_zero > now + 1
        zero = lock.zero_at - wall_offset if has_rebooted else lock.steady_zero or 0.0
        is_emulated = lock.source == "emulator"
        self.train = Train(zero, zero, True, lock.speed, is_emulated, lock.triggers)
        self.train.in_step, self.train.may_lack_start = lock.triggers, lock.may_lack_start
        self.source, self._is_vouched_for = lock.source, lock.is_sure
        self.least_lag_s = math.inf if lock.lag_s is None else lock.lag_s
        if lock.source == "volumes":
            self._leave_train(zero)
            self.other_period_s = None if lock.speed == 1 else self._tr_s / lock.speed

    def fits(self, at: float, index: int, transfer_s: float) -> bool:
        """Whether a volume that was written at this moment is of this scan."""
        lag_s = self._lag_s(at, index)
        allowed_s = max(transfer_s, 0.95 * self.period_s, 0.5)
        return -max(EARLY * self.period_s, 0.5 * (self.speed != 1)) < lag_s < allowed_s

    def check_file(self, at: float, index: int, transfer_s: float) -> None:
        """Two files in a row that came during a stop can bear the clock out by their own times."""
        before_s, lag_s = self._last_lag_s, self._lag_s(at, index)
        self._last_lag_s = lag_s if self.fits(at, index, transfer_s) else None
        if before_s is not None and abs(lag_s - before_s) < _STEADY * self.period_s:
            self.vouch()

    def vouch(self) -> None:
        self._is_vouched_for = True

    def follow(self, train: Train) -> None:
        """Take the beat from pulses that began, or began again, in mid-scan."""
        zero, was_pulsed = self.zero, self.source == "triggers"
        if zero is None or (self.other_period_s and not train.is_emulated):
            return
        self._earlier_triggers, self.other_period_s = self.triggers, None
        train.may_lack_start = self.may_lack_start
        self.start_with(train, 0)
        if train.is_emulated:
            return
        beats = (zero - train.start) / self._tr_s
        if not was_pulsed or abs(beats - round(beats)) > EARLY:
            latest = zero + min(self.least_lag_s, 1e6) - max(self._delay_s - self._tr_s / 2, 0)
            beats = math.floor((latest - train.start) / self._tr_s + EARLY)
            self.was_moved = True
        self._offset_s = round(beats) * self._tr_s
        self.least_lag_s -= self._offset_s + train.start - zero

    def arrive(self, at: float, index: int) -> None:
        """Take a volume that has only just been written. Indices rise."""
        self._pace.add(at, index)
        if self.source != "emulator":
            self._check(at, index)
        self.lags_s.append(max(self._lag_s(at, index), 0.0))
        self.least_lag_s = min(self.least_lag_s, self._lag_s(at, index))
        is_tr_known = self.states_tr or bool(self.train and self.train.keeps_time)
        count, within = (1, 0.3) if is_tr_known else (2, _STEADY)
        if self.other_period_s or self._pace.keeps(self.period_s, count, within):
            self.vouch()

    def _check(self, at: float, index: int) -> None:
        has_beat = self.train is not None and self.train.keeps_time
        period_s = None if has_beat else self._pace.other_than(self._tr_s)
        if period_s or (self.other_period_s and self._pace.keeps(self._tr_s, 4, 0.05)):
            self.other_period_s = period_s
            self._leave_train(at - (index + 1) * self.period_s)
            return
        lag_s = self._lag_s(at, index)
        if self.source != "triggers":
            if lag_s < self._delay_s or self.source is None:
                self._leave_train(at - (index + 1) * self.period_s - self._delay_s)
        elif lag_s < -EARLY * self._tr_s and not has_beat:
            self._leave_train(at - (index + 1) * self._tr_s - self._delay_s)
        elif lag_s < -EARLY * self._tr_s:  # the scan's first pulses were missed
            early_s = max(self._delay_s - self._tr_s / 2, 0) - lag_s
            self._move(-math.ceil(early_s / self._tr_s - EARLY) * self._tr_s)
            self.was_moved, self._is_vouched_for = True, False

    def _lag_s(self, at: float, index: int) -> float:
        return math.inf if self.zero is None else at - self.zero - (index + 1) * self.period_s

    def _move(self, by_s: float) -> None:
        self._offset_s += by_s
        self.least_lag_s -= by_s

    def _leave_train(self, zero: float) -> None:
        self._earlier_triggers, self.least_lag_s = self.triggers, math.inf
        self.train, self.source, self._offset_s = None, "volumes", zero
