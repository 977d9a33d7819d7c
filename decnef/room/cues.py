"""When each trial's cue really appeared, however the clock has been corrected since."""

import math
from collections import deque
from collections.abc import Iterable, Mapping

from decnef.records import Flipped

CUE_SCREENS = ("cue", "picture")
# A cue that is this near its planned onset, in real seconds, is at it: that is a few frames.
_ON_TIME_S = 0.1
# A sped-up rehearsal stutters for longer than its TR, which must change no score.
_ON_TIME_IN_REHEARSAL_S = 2.0


class Cues:
    def __init__(self) -> None:
        self._zeros: deque[tuple[float, float]] = deque(maxlen=50)  # since when displays had each
        self._seen: dict[int, tuple[float, float]] = {}  # the moment, and the display's own time

    def __contains__(self, trial: int) -> bool:
        return trial in self._seen

    def after(self, trial: int) -> list[int]:
        return sorted(number for number in self._seen if number > trial)

    def told(self, zero: float, now: float) -> None:
        if not self._zeros or abs(zero - self._zeros[-1][1]) > _ON_TIME_S / 4:
            self._zeros.append((now, zero))

    def add(self, flip: Flipped, now: float, speed: float) -> None:
        """The flip's time is by the latest clock that its display can have had."""
        if flip.screen not in CUE_SCREENS or not flip.trial or flip.trial in self._seen:
            return
        for since, zero in reversed(self._zeros):
            moment = zero + flip.time_s / speed
            if speed != 1 or since - _ON_TIME_S <= moment <= now + 5 * _ON_TIME_S:
                self._seen[flip.trial] = (moment, flip.time_s)
                return

    def moved(self, after: int, zero: float) -> tuple[tuple[int, float], ...]:
        """The onsets that are no longer what their flips say, which a resume must be told."""
        onsets = ((n, at - zero, said) for n, (at, said) in self._seen.items() if n > after)
        return tuple((n, round(s, 3)) for n, s, said in onsets if abs(s - said) > _ON_TIME_S / 2)

    def restore(self, zero: float, moved: Mapping[int, float], flips: Iterable[Flipped]) -> None:
        self.told(zero, -math.inf)
        for flip in flips:
            if flip.screen in CUE_SCREENS and flip.trial and flip.trial not in self._seen:
                self._seen[flip.trial] = zero + moved.get(flip.trial, flip.time_s), flip.time_s

    def onset_s(self, trial: int, planned_s: float, zero: float, speed: float) -> float:
        moment, time_s = self._seen[trial]
        onset_s = moment - zero if speed == 1 else time_s
        slack_s = _ON_TIME_S if speed <= 1 else _ON_TIME_IN_REHEARSAL_S * min(speed / 20, 1) * speed
        return planned_s if abs(onset_s - planned_s) <= slack_s else round(onset_s, 3)
