"""Find the participant's own way of making the target state.

Each candidate pattern is weighed by four tests:

1. It varies between nearby trials more than noise does.
2. It comes with some attempts, above all the selected ones, but not with all of them.
3. It does not come with breathing or movement.
4. It rises and falls with the frozen decoder's log odds more than noise does.

The adapted decoder's scores are no evidence in the last, so it cannot confirm its own guesses.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from decnef.core.volume import Floats
from decnef.protocol.adaptation import GuardConstants
from decnef.signals.adaptation.memory import Collected, joined_log_odds
from decnef.signals.adaptation.noise import Noise, local_contrasts

_CORRELATIONS = np.linspace(-1, 1, 201)


@dataclass(frozen=True, eq=False)
class Personal:
    """A term to add to the frozen log odds."""

    pattern: Floats  # (voxels,)
    weights: Floats  # (voxels,): the pattern's filter
    outputs: Floats  # (trials,): the term on each trial's mean, had that trial been left out
    support: float  # the main component's probability of being tied to the target


def find_personal(
    attempts: list[Collected], filters: Floats, weights: Floats, noise: Noise, trust: float
) -> Personal | None:
    """`filters` (trials, voxels) are the noise's for each attempt's mean; `weights` (trials,).

    `trust`, from 0 to 1, scales the patterns that are not plainly on or off.
    """
    constants, limit = noise.constants, noise.constants.log_odds_limit
    means = np.array([attempt.mean for attempt in attempts])
    centred, filtered = means - means.mean(axis=0), filters - filters.mean(axis=0)
    gram = filtered @ centred.T
    # Trials are compared within blocks, which hides habituation, drift and offsets between runs.
    contrasts = local_contrasts(len(attempts), constants.block_trials)
    emphasis = np.square(contrasts) @ weights
    outside = np.array([attempt.outside for attempt in attempts])
    contrasts = _past_first_artefacts(contrasts, outside, constants)
    contrasts = contrasts * np.sqrt(emphasis / emphasis.sum())[:, None]
    # Components are scaled so that each has a spread of 1 between trials.
    loadings, scores = _components(contrasts @ gram @ contrasts.T, constants.components)
    mixes = (loadings.T @ contrasts).astype(np.float32)  # (components, trials)
    patterns, readers = mixes @ centred, mixes @ filtered
    null = noise.null(patterns)
    log_odds, counts = joined_log_odds(attempts)
    anchor = contrasts @ (
        np.add.reduceat(log_odds.clip(-limit, limit), counts.cumsum() - counts) / counts
    )
    spread = np.linalg.norm(anchor)
    if null is None or spread < 1e-6:
        return None
    noise_variance, noise_slope = null
    reliability = (1 - constants.noise_margin * noise_variance).clip(min=0)
    if not reliability.any():
        return None
    outputs = readers @ means.T - mixes * np.diag(gram)  # each without its own trial's part
    chosen = weights * [len(attempt.selected) for attempt in attempts]
    in_selected = outputs @ chosen / (chosen.sum() + 1e-9)
    related, correlation = _posterior(
        observed=anchor @ scores / spread - noise_slope * spread,
        error=float(np.linalg.norm(emphasis) / emphasis.sum()),
        expected_sign=np.sign(in_selected),
        constants=constants,
    )
    from_rest = trust * _present_in_some(outputs, in_selected, constants)
    like_success = np.maximum(from_rest, _on_or_off(outputs, constants))
    steps = constants.gain * spread * reliability * like_success
    steps *= _unlike_artefact(scores, contrasts @ outside, constants)
    # A pattern that the frozen decoder already follows closely has little to add.
    steps *= correlation * (1 - correlation**2)
    support = float(related[np.abs(steps).argmax()])
    return Personal(steps @ patterns, steps @ readers, steps @ outputs, support)


def _past_first_artefacts(contrasts: Floats, outside: Floats, constants: GuardConstants) -> Floats:
    """Whitened against what removal leaves behind, which falls with each artefact that it sees."""
    sizes = outside / np.r_[constants.plain_brain_percent, np.full(6, constants.plain_motion_mm)]
    sizes *= np.linalg.norm(sizes, axis=1, keepdims=True) > 1
    if not sizes.any():
        return contrasts
    products = sizes @ sizes.T
    seen = np.cumsum(np.diag(products)) - np.diag(products) + 1
    left = contrasts @ (constants.left_over * products / np.maximum.outer(seen, seen)) @ contrasts.T
    return np.asarray(np.linalg.solve(np.linalg.cholesky(np.eye(len(left)) + left), contrasts))


def _present_in_some(outputs: Floats, in_selected: Floats, constants: GuardConstants) -> Floats:
    """From 0 to 1, for components whose outputs are given in units of their spread."""
    in_all = outputs.mean(axis=1)
    present = ((in_selected + in_all) / 2 / constants.noise_like) ** 4
    # Failures hold none of a success's pattern, but even the weakest response to the cue is there.
    rising = np.sort(outputs * np.sign(in_all)[:, None])
    in_weakest = rising[:, int(constants.weakest_share * rising.shape[1])].clip(min=0)
    return np.asarray(present / (1 + present) / (1 + (in_weakest / constants.cue_like) ** 4))


def _on_or_off(outputs: Floats, constants: GuardConstants) -> Floats:
    """From 0 to 1. Little rest or a response to the cue shifts a pattern's zero, but not this."""
    centred = outputs - outputs.mean(axis=1, keepdims=True)
    second, third, fourth = (np.mean(centred**power, axis=1) + 1e-12 for power in (2, 3, 4))
    gap = fourth / second**2 - third**2 / second**3 - 1  # 0 for two values, 2 for normal noise
    gap += constants.two_levels_doubt / np.sqrt(centred.shape[1])
    return np.asarray(constants.two_levels**8 / (constants.two_levels**8 + gap**8))


def _unlike_artefact(scores: Floats, outside: Floats, constants: GuardConstants) -> Floats:
    """From 0 to 1, by each component's strongest correlation with a signal from outside the ROI."""
    least = np.r_[constants.least_brain_percent, np.full(6, constants.least_motion_mm)]
    correlations = scores.T @ outside / np.sqrt(np.square(outside).sum(axis=0) + least**2)
    beyond_chance = (np.square(correlations).max(axis=1) - 2 / len(scores)).clip(min=0)
    return np.asarray(1 / (1 + (beyond_chance / constants.artefact_like**2) ** 4))


def _components(gram: Floats, most: int) -> tuple[Floats, Floats]:
    """The main ways in which contrasts resemble each other: loadings and unit-length scores.

    Without the diagonal, a score is what the other contrasts' pattern gives for this one, and a
    lone outlier makes no component.
    """
    count, hollow = len(gram), (gram - np.diag(np.diag(gram))).astype(np.float32)
    first = count - max(min(most, count // 3), 1)
    values, vectors = eigh(hollow, subset_by_index=(first, count - 1), check_finite=False)
    kept = np.flatnonzero(values > 1e-9)[::-1]
    return vectors[:, kept] / values[kept], vectors[:, kept]


def _posterior(
    observed: Floats, error: float, expected_sign: Floats, constants: GuardConstants
) -> tuple[Floats, Floats]:
    """For each component: the chance that it is related at all, and its expected correlation.

    The selected volumes say which way a component more likely points.
    """
    agrees = np.outer(expected_sign, _CORRELATIONS) > 0
    prior = np.where(agrees, constants.prior_selected_sign, 1 - constants.prior_selected_sign)
    prior *= np.exp(-0.5 * np.square(_CORRELATIONS / constants.prior_spread))
    prior *= constants.prior_related / prior.sum(axis=1, keepdims=True)
    unrelated = len(_CORRELATIONS) // 2
    prior[:, unrelated] += 1 - constants.prior_related
    posterior = prior * np.exp(
        -0.5 * np.square((observed.clip(-1, 1)[:, None] - _CORRELATIONS) / error)
    )
    posterior /= posterior.sum(axis=1, keepdims=True)
    return 1 - posterior[:, unrelated], posterior @ _CORRELATIONS
