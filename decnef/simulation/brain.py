"""Activity in the ROI, in units of one voxel's noise: its patterns, noise and haemodynamics."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from scipy import ndimage, special

from decnef.core.trials import Trial
from decnef.core.volume import Floats, Ints
from decnef.simulation.habits import Truth
from decnef.simulation.traits import Traits

RESPONSE_S = 32.0  # after a trial's end, the response is over
_WHITE = 0.6
_CORRELATED = 0.8
_MODES = 150
_ARTEFACT = 2.0  # class differences
_DRIFT_PER_S = 1 / 400


def response(trial: Trial, time_s: float) -> float:
    """The canonical double gamma, convolved with the trial. A long trial settles at 1."""
    return _response(float(time_s - trial.onset_s), trial.duration_s)


@lru_cache(maxsize=4096)
def _response(since_s: float, duration_s: float) -> float:
    peak, undershoot = special.gammainc(
        [[6], [16]], np.clip([since_s, since_s - duration_s], 0, None)
    )
    rise, fall = (6 * peak - undershoot) / 5
    return float(rise - fall)


class Brain:
    """`places` (voxels, 3) lay out the noise, unless real `residuals` (volumes, voxels) give it."""

    def __init__(self, traits: Traits, seed: int, places: Ints, residuals: Floats | None) -> None:
        self._traits = traits
        self._seed = seed
        random = np.random.default_rng([seed, 0])
        modes = _smooth_modes(random, places) if residuals is None else residuals
        self._modes = modes / np.sqrt(np.square(modes).sum(axis=0).mean())
        difference, shared, *self._drawn = islice(self._noise(random, self._modes, 0.0), 5)
        ideal = self._ideal_weights(difference)
        size = traits.separation / np.sqrt(difference @ ideal)
        self.difference, self.shared = size * difference, size * shared / 2
        # Those of wrong strategies, then what breathing and a nod leave behind.
        more = self._noise(np.random.default_rng([seed, 8]), self._modes, 0.0)
        self._drawn += islice(more, traits.strategies - 1)
        self._drawn += islice(more, 2)
        self.hide_from(ideal)

    def class_patterns(self, count: int) -> Floats:
        """(classes, voxels), around zero. Any two are about as far apart as `difference`."""
        if count == 2:
            return np.outer([0.5, -0.5], self.difference)
        random = np.random.default_rng([self._seed, 7])
        drawn = np.array(list(islice(self._noise(random, self._modes, 0.0), count)))
        drawn *= np.linalg.norm(self.difference) / np.linalg.norm(drawn, axis=1, keepdims=True)
        return np.asarray((drawn - drawn.mean(axis=0)) / np.sqrt(2))

    def hide_from(self, weights: Floats) -> None:
        """Make the personal and cue patterns invisible to these weights."""
        weights = np.atleast_2d(weights)
        hidden = self._drawn - self._drawn @ np.linalg.pinv(weights) @ weights
        hidden *= np.linalg.norm(self.difference) / np.linalg.norm(hidden, axis=1, keepdims=True)
        self._personal, self._later, self._cue, *self._wrong, self._breath, self._nod = hidden

    def attempt(
        self, trials_done: int, done: Truth, wanted: Floats, cue_gain: float, side: int = 1
    ) -> Floats:
        """A trial's pattern. `side` is -1 for another target, whose personal pattern differs."""
        traits = self._traits
        angle = traits.turn_per_trial * trials_done
        personal = np.cos(angle) * self._personal + np.sin(angle) * self._later
        cue = traits.cue * self._cue + traits.cue_overlap * wanted
        pattern: Floats = cue_gain * (1 - traits.cue_habituation) ** trials_done * cue
        pattern += done.strength * (traits.target * wanted + side * traits.personal * personal)
        if done.strategy:
            pattern += traits.personal * self._wrong[done.strategy - 1]
        breath = done.breathed * np.sign(traits.breathing_percent)
        for size, own in ((breath, self._breath), (done.nodded, self._nod)):
            pattern += size * (_ARTEFACT * own + traits.artefact_overlap * wanted)
        return pattern

    def background(self, random: np.random.Generator, day: int, tr_s: float) -> Iterator[Floats]:
        """A run's noise and drift, a volume at a time, without end."""
        strengths = np.random.default_rng([self._seed, 1, day]).standard_normal(len(self._modes))
        modes = self._modes * np.exp(self._traits.day_change * strengths * (day > 0))[:, None]
        memory_s = self._traits.noise_memory_s
        slope = next(self._noise(random, modes, 0.0)) * _DRIFT_PER_S * tr_s
        kept = np.exp(-tr_s / memory_s) if memory_s else 0.0
        for index, noise in enumerate(self._noise(random, modes, kept)):
            yield noise + index * slope

    @staticmethod
    def _noise(random: np.random.Generator, modes: Floats, kept: float) -> Iterator[Floats]:
        mix, count = random.standard_normal(len(modes)), len(modes)
        fresh = math.sqrt(1 - kept**2)
        while True:
            drawn = random.standard_normal(sum(modes.shape))
            mix = kept * mix + fresh * drawn[:count]
            yield _CORRELATED * mix @ modes + _WHITE * drawn[count:]

    def _ideal_weights(self, pattern: Floats) -> Floats:
        modes = self._modes * _CORRELATED / _WHITE
        explained = np.linalg.solve(modes @ modes.T + np.eye(len(modes)), modes @ pattern) @ modes
        weights: Floats = (pattern - explained) / _WHITE**2
        return weights


def _smooth_modes(random: np.random.Generator, places: Ints) -> Floats:
    """Smooth random maps whose variance falls with their rank, as in real residuals."""
    inside = tuple((places - places.min(axis=0)).T)
    shape = np.ptp(places, axis=0) + 1
    maps = [ndimage.gaussian_filter(random.standard_normal(shape), 0.7) for _ in range(_MODES)]
    return np.array([field[inside] / np.sqrt(rank + 2) for rank, field in enumerate(maps)])
