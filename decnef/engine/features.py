"""A run's features, which are worked out again when an onset becomes known late."""

from collections import deque
from copy import deepcopy

import numpy as np

from decnef.core.trials import EDGE_TOLERANCE_S, Moment, Sample, moment_of
from decnef.core.volume import Floats
from decnef.engine.timeline import Timeline
from decnef.protocol.schema import Protocol
from decnef.signals.base import Extracted, Extractor

LATE_ONSET_S = 60.0
MAX_KEPT_VOLUMES = 1000  # outside a window


class Features:
    def __init__(self, extractor: Extractor, timeline: Timeline) -> None:
        extractor.start_run(timeline.protocol)
        self.extractor = extractor
        self._timeline = timeline
        self._kept: deque[Extracted] = deque()
        # The latest samples in stretches, each with the extractor as it was before them.
        self._stretches: deque[tuple[Extractor, list[Sample]]] = deque(maxlen=2)
        self._may_be_late = timeline.started.displayed or not timeline.trials

    def push(self, sample: Sample, keep_from: float) -> Extracted | None:
        timeline, stretches = self._timeline, self._stretches
        if self._may_be_late:
            if not stretches or len(stretches[-1][1]) * timeline.tr_s > LATE_ONSET_S:
                stretches.append((deepcopy(self.extractor), []))
            stretches[-1][1].append(sample)
        moment = moment_of(sample.index, timeline.tr_s, timeline.trials)
        features = self.extractor.push(moment, sample)
        if features is None or not np.isfinite(features).all():
            return None
        self._kept.append(Extracted(moment, sample, features))
        while len(self._kept) > MAX_KEPT_VOLUMES and self._kept[0].moment.index < keep_from:
            self._kept.popleft()
        return self._kept[-1]

    def rework(self, onset_s: float) -> None:
        """Go through the latest volumes again, if any is from after `onset_s`."""
        samples = [sample for _, stretch in self._stretches for sample in stretch]
        if not samples or samples[-1].index * self._timeline.tr_s + EDGE_TOLERANCE_S < onset_s:
            return
        first = self._kept[0].moment.index if self._kept else samples[-1].index + 1
        self.extractor = self._stretches[0][0]
        self._stretches.clear()
        self._kept = deque(kept for kept in self._kept if kept.moment.index < samples[0].index)
        for sample in samples:
            self.push(sample, first)
        self.forget(first)

    def within(self, indices: range) -> list[Extracted]:
        return [kept for kept in self._kept if kept.moment.index in indices]

    def forget(self, before: int) -> None:
        while self._kept and self._kept[0].moment.index < before:
            self._kept.popleft()


class Remembered(Extractor):
    """Fills `known` on a first pass over some volumes, and answers from it on later ones."""

    def __init__(self, inner: Extractor, known: list[Floats | None]) -> None:
        self._inner, self._known, self._pushed = inner, known, 0

    def start_run(self, protocol: Protocol) -> None:
        self._inner.start_run(protocol)

    def push(self, moment: Moment, sample: Sample) -> Floats | None:
        if self._pushed == len(self._known):
            self._known.append(self._inner.push(moment, sample))
        self._pushed += 1
        return self._known[self._pushed - 1]
