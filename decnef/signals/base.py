"""What the engine asks of a signal. Only `score_volume` or `score_trial` must be written."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from decnef.core.trials import Moment, Sample, Trial
from decnef.core.volume import Arrays, Floats
from decnef.preprocessing.extractor import Extractor
from decnef.protocol.schema import Protocol
from decnef.records import Action, Request
from decnef.signals.decoder import Decoder

__all__ = ["Decision", "Extracted", "Extractor", "Reading", "ScoredTrial", "Signal"]


@dataclass(frozen=True)
class Reading:
    score: float  # from 0 to 1, rising with the target state
    raw: float | None = None  # in the signal's own unit
    classes: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Extracted:
    moment: Moment
    sample: Sample
    features: Floats


@dataclass(frozen=True, eq=False)
class ScoredTrial:
    """What there is to learn from. A `labelled` trial named its target and gave no feedback."""

    trial: Trial
    labelled: bool
    window: Sequence[Extracted]
    scores: Sequence[float]  # of those volumes, as shown: flipped when training down
    before: Sequence[Extracted]  # the run's other volumes since the previous trial
    time_s: float  # scanner time, rising across runs and days


@dataclass(frozen=True)
class Decision:
    action: Action
    reason: str
    selected: tuple[int, ...] = ()  # positions in the window
    drift_f1: float | None = None
    paused: bool = False
    inflation: float | None = None
    rest_score: float | None = None
    rest_score_frozen: float | None = None


class Signal:
    """Scores as it was made, or frozen; `adapted` gives one that scores with what it has learnt.

    It must be deterministic, and only its extractor may remember earlier volumes.
    """

    revision = 1  # raise it when the same inputs would be learnt from otherwise
    version = 0  # of an adapted signal
    needs_classes = False  # if so, training fits a classifier in each ROI
    roi_count: int | None = None  # None for any number
    unit = ""  # of a reading's raw value

    def __init__(self, decoder: Decoder, protocol: Protocol, target: str) -> None:
        self.decoder, self.protocol, self.target = decoder, protocol, target
        self.rois = decoder.localiser.rois

    @classmethod
    def targets(cls, decoder: Decoder) -> tuple[str, ...]:
        """What can be trained. The first is the default."""
        return tuple(decoder.localiser.rois)

    @classmethod
    def learns(cls) -> bool:
        return cls.learn is not Signal.learn

    @classmethod
    def chance(cls, decoder: Decoder) -> float:
        """The score of noise."""
        return 0.5

    def extractor(self) -> Extractor:
        return Extractor()

    def score_volume(self, features: Floats, target: str) -> Reading | None:
        return None

    def score_trial(self, window: Floats, target: str) -> Reading | None:
        """`window` is (volumes, features)."""
        readings = [reading for row in window if (reading := self.score_volume(row, target))]
        raws = [reading.raw for reading in readings if reading.raw is not None]
        if not readings:
            return None
        return Reading(fmean(r.score for r in readings), fmean(raws) if raws else None)

    # Learning. These run on another thread than scoring does, one at a time.

    def learn(self, scored: ScoredTrial) -> Decision | None:
        return None

    def end_run(self) -> Decision | None:
        return None

    def steer(self, request: Request) -> Decision | None:
        return None

    def adapted(self) -> Self:
        """Later learning must not change what this returns."""
        return self

    def weights(self) -> Floats | None:
        """What the journal keeps of an adapted signal."""
        return None

    def with_weights(self, weights: Floats, version: int) -> Self:
        return self

    def state(self) -> Arrays:
        """All that has been learnt. A signal that learns must give this and `restore`."""
        return {}

    def restore(self, state: Arrays, same_day: bool) -> None:
        pass
