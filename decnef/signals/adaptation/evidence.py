"""From a scored trial's volumes to what adaptation learns from."""

from functools import lru_cache

import numpy as np

from decnef.core.trials import EDGE_TOLERANCE_S, Moment
from decnef.core.volume import Floats
from decnef.preprocessing.artefacts import outside_signals
from decnef.preprocessing.normalisation.methods import Calibration
from decnef.preprocessing.normalisation.response import Response
from decnef.preprocessing.normalisation.tracking import TrackingCalibration, TrialSmoother
from decnef.protocol.adaptation import GuardConstants
from decnef.protocol.schema import Protocol
from decnef.signals.adaptation.values import Evidence
from decnef.signals.base import Extracted, ScoredTrial


def evidence_of(scored: ScoredTrial, calibration: Calibration, protocol: Protocol) -> Evidence:
    settings = protocol.normalisation
    response, smoothing_s = Response(settings.constants), 0.0
    patterns = np.array([volume.features for volume in scored.window])
    resting = [volume.features for volume in scored.before if response.is_rest(volume.moment)]
    if isinstance(calibration, TrackingCalibration):
        response = Response(settings.constants, calibration.lead_s)
        smoothing_s = 0.0 if protocol.feedback.scoring == "continuous" else settings.smoothing_s
    adaptation, volumes = protocol.adaptation, [*scored.before, *scored.window]
    return Evidence(
        patterns,
        np.array(scored.scores),
        np.array(resting).reshape(-1, patterns.shape[1]),
        scored.time_s,
        _noise(volumes, response, smoothing_s, adaptation.constants)
        if adaptation.rule == "guarded"
        else None,
        _outside_rise(scored, protocol.preprocessing.constants.baseline_s),
    )


def _noise(
    volumes: list[Extracted], response: Response, smoothing_s: float, constants: GuardConstants
) -> Floats:
    mixes = _noise_mixes(tuple(v.moment for v in volumes), response, smoothing_s, constants)
    return np.asarray(mixes @ [volume.features for volume in volumes])


@lru_cache(maxsize=64)  # runs mostly repeat their timing
def _noise_mixes(
    moments: tuple[Moment, ...], response: Response, smoothing_s: float, constants: GuardConstants
) -> Floats:
    """(samples, volumes): those since the previous window, less any response to each trial.

    A response may also be late. If it were left in, the decoder would learn to ignore it.
    """
    onsets = {
        round(moment.time_s - moment.since_onset_s, 3): response.active_s(moment)
        for moment in moments
        if np.isfinite(moment.since_onset_s)
    }
    smoother = TrialSmoother(smoothing_s, response)
    starts = [(s + late_s, onsets[s]) for s in onsets for late_s in (0, constants.late_response_s)]
    design = np.array(
        [
            smoother.push(m, np.array([response.height(m.time_s - s, d) for s, d in starts]))
            for m in moments
        ]
    )
    onset_s = max(onsets, default=0.0) - EDGE_TOLERANCE_S
    new = [m.time_s >= onset_s or m.since_onset_s > m.window_end_s for m in moments]
    design, times_s = design[new], np.array([moment.time_s for moment in moments])[new]
    without_responses = np.eye(len(design)) - design @ np.linalg.pinv(
        design, constants.least_response
    )
    # A window's mean averages fast noise away, so slow noise is what matters.
    ages_s = times_s[:, None] - times_s
    fading = np.tril(np.exp(-np.abs(ages_s) / constants.noise_time_s))
    fading /= np.linalg.norm(fading, axis=1, keepdims=True)
    # One row for each such stretch of time, back from the latest.
    stretches = np.floor(ages_s[-1] / constants.noise_spacing_s + EDGE_TOLERANCE_S)
    rows = len(times_s) - 1 - np.unique(stretches[::-1], return_index=True)[1][::-1]
    mixes = np.zeros((len(rows), len(moments)))
    mixes[:, new] = fading[rows] @ without_responses
    return mixes


def _outside_rise(scored: ScoredTrial, baseline_s: float) -> Floats:
    """How far breathing and movement rose from just before the onset to the window."""
    first = scored.window[0].moment
    onset_s = first.time_s - first.since_onset_s
    before = [v for v in scored.before if -baseline_s <= v.moment.time_s - onset_s <= 0]
    level, window = (
        np.mean([outside_signals(v.sample.head, v.sample.motion) for v in volumes], axis=0)
        for volumes in (before or scored.window, scored.window)
    )
    return np.asarray(window - level)
