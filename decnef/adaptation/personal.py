"""Find the participant's own way of making the target state.

A pattern is worth reading only if it (1) varies between nearby trials more than noise does and
(2) rises and falls with the frozen decoder's log odds more than noise does. A response to the
cue, being there on every trial, fails the first; one that varies for its own reasons fails the
second. The adapted decoder's scores enter neither test, so it cannot confirm its own guesses.
"""

from dataclasses import dataclass

import numpy as np

from decnef.adaptation.memory import Attempt
from decnef.adaptation.noise import LOG_ODDS_LIMIT, Noise, local_contrasts
from decnef.volume import Floats

# Trials are compared within blocks, which hides habituation, drift and offsets between runs.
_BLOCK_TRIALS = 10
_COMPONENTS = 5
_NOISE_MARGIN = 2.0
# The prior on a component's true correlation with the frozen log odds.
_CORRELATIONS = np.linspace(-1, 1, 201)
_PRIOR_SPREAD = 0.4
_PRIOR_RELATED = 1 / 3
_PRIOR_SELECTED_SIGN = 0.8
# One over the share of the frozen log odds' variance that is taken to be signal.
_GAIN = 4.0
# A pattern whose mean is this many times its spread is as likely a response to the cue.
_CUE_LIKE = 1.7


@dataclass(frozen=True, eq=False)
class Personal:
    """A term to add to the frozen log odds."""

    pattern: Floats  # (voxels,)
    weights: Floats  # (voxels,): the pattern's filter
    outputs: Floats  # (trials,): the term on each trial's mean, had that trial been left out
    support: float  # the best component's probability of being tied to the target


def find_personal(
    attempts: list[Attempt], filters: Floats, weights: Floats, noise: Noise
) -> Personal | None:
    """`filters` (trials, voxels) are the noise's for each attempt's mean; `weights` (trials,)."""
    means = np.array([attempt.mean for attempt in attempts])
    centred, filtered = means - means.mean(axis=0), filters - filters.mean(axis=0)
    gram = filtered @ centred.T
    contrasts = local_contrasts(len(attempts), _BLOCK_TRIALS)
    emphasis = np.square(contrasts) @ weights
    contrasts = contrasts * np.sqrt(emphasis / emphasis.sum())[:, None]
    loadings, scores = _components(contrasts @ gram @ contrasts.T)
    mixes = (loadings.T @ contrasts).astype(np.float32)  # (components, trials)
    patterns, readers = mixes @ centred, mixes @ filtered
    null = noise.null(patterns)
    anchor = contrasts @ [a.log_odds.clip(-LOG_ODDS_LIMIT, LOG_ODDS_LIMIT).mean() for a in attempts]
    spread = np.linalg.norm(anchor)
    if null is None or spread < 1e-6:
        return None
    noise_variance, noise_slope = null
    reliability = (1 - _NOISE_MARGIN * noise_variance).clip(min=0)
    if not reliability.any():
        return None
    selected = np.concatenate([attempt.selected for attempt in attempts]).sum(axis=0)
    related, correlation = _posterior(
        observed=anchor @ scores / spread - noise_slope * spread,
        error=np.linalg.norm(emphasis) / emphasis.sum(),
        expected_sign=np.sign(readers @ selected),
    )
    constancy = readers @ means.mean(axis=0) / _CUE_LIKE
    steps = _GAIN * spread * reliability * correlation / (1 + constancy**4)
    outputs = means @ (steps @ readers) - (steps @ mixes) * np.diag(gram)
    support = float(related[reliability > 0].max())
    return Personal(steps @ patterns, steps @ readers, outputs, support)


def _components(gram: Floats) -> tuple[Floats, Floats]:
    """The main ways in which contrasts resemble each other: loadings and unit-length scores.

    Without the diagonal, a score is what the other contrasts' pattern gives for this one, and a
    lone outlier makes no component.
    """
    values, vectors = np.linalg.eigh(gram - np.diag(np.diag(gram)))
    kept = np.flatnonzero(values > 1e-9)[::-1][: min(_COMPONENTS, len(values) // 3)]
    return vectors[:, kept] / values[kept], vectors[:, kept]


def _posterior(observed: Floats, error: float, expected_sign: Floats) -> tuple[Floats, Floats]:
    """For each component: the chance that it is related at all, and its expected correlation.

    The selected volumes say which way a component more likely points.
    """
    agrees = np.outer(expected_sign, _CORRELATIONS) > 0
    prior = np.where(agrees, _PRIOR_SELECTED_SIGN, 1 - _PRIOR_SELECTED_SIGN)
    prior *= np.exp(-0.5 * np.square(_CORRELATIONS / _PRIOR_SPREAD))
    prior *= _PRIOR_RELATED / prior.sum(axis=1, keepdims=True)
    unrelated = len(_CORRELATIONS) // 2
    prior[:, unrelated] += 1 - _PRIOR_RELATED
    posterior = prior * np.exp(
        -0.5 * np.square((observed.clip(-1, 1)[:, None] - _CORRELATIONS) / error)
    )
    posterior /= posterior.sum(axis=1, keepdims=True)
    return 1 - posterior[:, unrelated], posterior @ _CORRELATIONS
