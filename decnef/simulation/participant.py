"""A virtual participant, whose every trial has a known truth."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from decnef.core.errors import DecnefError
from decnef.core.trials import Trial
from decnef.core.volume import Floats, Image, Volume
from decnef.decoding.model import LinearModel
from decnef.preprocessing.normalisation.tracking import TrackingCalibration
from decnef.protocol.pace import volumes_in
from decnef.protocol.schema import Protocol
from decnef.signals.decoder import Decoder
from decnef.simulation.aim import Aim
from decnef.simulation.brain import RESPONSE_S, Brain, response
from decnef.simulation.habits import Habits
from decnef.simulation.habits import Truth as Truth
from decnef.simulation.scanners import Column, Head
from decnef.simulation.traits import KINDS, Traits

CLASSES = ("living", "non_living")
Level = Literal["pattern", "image"]

_STILL = np.zeros(2)  # no change of the brain's mean, and no nod
_IMAGERY = 0.4  # of the response to pictures


@dataclass(frozen=True)
class LabelledRun:
    trials: tuple[Trial, ...]
    n_volumes: int
    volumes: Iterator[Volume]


class Participant:
    """The same seed and calls give the same volumes. The localiser is on day 0."""

    def __init__(
        self, traits: Traits, seed: int, scanner: Column | Head, tr_s: float, brain: Brain
    ) -> None:
        self.traits = traits
        self.tr_s = tr_s
        self.classes: tuple[str, ...] = CLASSES
        self.truth: list[Truth] = []  # a trial is added when the scan reaches its onset
        self._seed = seed
        self._scanner = scanner
        self._brain = brain
        self.habits = Habits(traits)

    @property
    def mask(self) -> Image:
        return self._scanner.mask

    def meet(self, decoder: Decoder) -> None:
        """Make the personal and cue patterns orthogonal to a linear decoder's weights."""
        rows = []
        for readout, roi in zip(decoder.readouts, decoder.localiser.rois.values(), strict=False):
            calibration, model = readout.calibration, readout.model
            for weights in (
                model.weights[1:] - model.weights[0] if isinstance(model, LinearModel) else ()
            ):
                rows.append(row := np.zeros(len(decoder.localiser.roi)))
                if isinstance(calibration, TrackingCalibration):
                    row[roi] = calibration.raw_weights(weights)
                else:
                    row[roi] = weights / decoder.localiser.runs[0].values[:, roi].std(axis=0)
        if rows:
            self._brain.hide_from(np.array(rows))

    def localiser_run(self, protocol: Protocol, run: int, imagery: bool = False) -> LabelledRun:
        """The protocol's localiser task; imagery gives a weaker response."""
        task, timing = protocol.localiser, protocol.timing
        random = np.random.default_rng([self._seed, 4, run, imagery])
        labels = random.permutation(np.repeat(range(len(self.classes)), task.trials_per_class))
        start_s = timing.warmup_volumes * self.tr_s
        step_s = task.fixation_s + task.trial_s + task.rest_s
        trials = tuple(
            Trial(start_s + task.fixation_s + number * step_s, task.trial_s, self.classes[label])
            for number, label in enumerate(labels)
        )
        patterns = self._brain.shared + self._brain.class_patterns(len(self.classes))[labels]
        patterns *= _IMAGERY if imagery else 1.0
        patterns = np.pad(patterns, [(0, 0), (0, 2)])
        n_volumes = volumes_in(start_s + len(trials) * step_s, self.tr_s)
        return LabelledRun(trials, n_volumes, self._scan(trials, patterns, n_volumes, random, 0))

    def feedback_run(
        self,
        run: int,
        trials: Sequence[Trial],
        n_volumes: int,
        day: int = 1,
        aim: Aim | None = None,
    ) -> Iterator[Volume]:
        """Volumes, each made when asked for. Without `aim`, success is the first class."""
        choices = np.random.default_rng([self._seed, 5, day, run])
        others = np.random.default_rng([self._seed, 9, day, run])
        aim = aim or Aim(self.classes, self.classes[0])
        ways = aim.patterns(self._brain)

        def attempts() -> Iterator[Floats]:
            for number, trial in enumerate(trials, 1):
                is_told = trial.target is not None and trial.feedback == "none"
                done = self.habits.choose(run, number, choices.random(), others)
                done = replace(done, success=True, strength=1.0, strategy=0) if is_told else done
                target = (trial.target or aim.target).casefold()
                wanted = ways[target] * (aim.sign if is_told else 1)
                side = 1 if target == aim.target.casefold() else -1
                cue_gain = 1 + self.traits.cue_spread * choices.standard_normal()
                self.truth.append(done)
                pattern = self._brain.attempt(len(self.truth) - 1, done, wanted, cue_gain, side)
                yield np.r_[pattern, self._outside(trial, done)]

        random = np.random.default_rng([self._seed, 6, day, run])
        return self._scan(trials, attempts(), n_volumes, random, day, aim.flickers)

    def show(self, run: int, trial: int, score: float | None) -> None:
        done = next((t for t in reversed(self.truth) if (t.run, t.trial) == (run, trial)), None)
        if score is not None and done is not None:
            self.habits.reinforce(done, score)

    def _outside(self, trial: Trial, done: Truth) -> Floats:
        """Breathing and a nod take the response's shape, and reach their size at its peak."""
        sizes = [done.breathed * self.traits.breathing_percent, done.nodded * self.traits.nod_mm]
        peak = response(trial, trial.onset_s + min(trial.duration_s / 2 + 5.5, 12.0))
        return np.asarray(np.divide(sizes, max(peak, 0.1)))

    def _scan(
        self,
        trials: Sequence[Trial],
        patterns: Iterable[Floats],
        n_volumes: int,
        random: np.random.Generator,
        day: int,
        flickers: bool = False,
    ) -> Iterator[Volume]:
        def activity() -> Iterator[Floats]:
            background = self._brain.background(random, day, self.tr_s)
            waiting, upcoming = deque(trials), iter(patterns)
            begun: list[tuple[Trial, Floats]] = []
            for time_s in (index * self.tr_s for index in range(n_volumes)):
                while waiting and waiting[0].onset_s <= time_s:
                    begun.append((waiting.popleft(), next(upcoming)))
                begun = [b for b in begun if time_s < b[0].onset_s + b[0].duration_s + RESPONSE_S]
                gain = random.standard_normal() if flickers else 1.0
                values = np.concatenate([next(background), _STILL])
                for trial, pattern in begun:
                    values += gain * response(trial, time_s) * pattern
                yield values

        for index, data in enumerate(self._scanner.scan(activity(), random, day)):
            yield Volume(data, self.mask.affine, index, self.tr_s)


def make_participant(
    kind: str,
    seed: int = 0,
    level: Level = "pattern",
    *,
    voxels: int = 400,
    tr_s: float = 2.0,
    residuals: Floats | None = None,
    **traits: Any,
) -> Participant:
    """`residuals` (volumes, voxels) of a real localiser give the noise, and the voxel count.

    Further keywords change the kind's `Traits`. One who breathes or nods is always at image level.
    """
    if kind not in KINDS:
        raise DecnefError(f"'{kind}' is no kind of participant. Choose from: {', '.join(KINDS)}.")
    chosen = replace(KINDS[kind], **traits)
    voxels = voxels if residuals is None else residuals.shape[1]
    is_bare = level == "pattern" and not chosen.needs_head
    scanner = Column(voxels) if is_bare else Head(voxels, seed, chosen.motion_mm)
    return Participant(chosen, seed, scanner, tr_s, Brain(chosen, seed, scanner.places, residuals))
