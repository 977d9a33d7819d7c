"""What format 1 left unsaid, because it was fixed in the code of the time."""

# ruff: noqa: C408
from typing import Any

import numpy as np

from decnef.core.volume import Arrays
from decnef.protocol.load import override
from decnef.protocol.schema import Protocol

# Never change these: stored decoders give the scores that they gave by them.
_SETTINGS: dict[str, Any] = {
    "signal.kind": "decoder",
    "preprocessing.remove_artefacts": False,
    "preprocessing.realignment_grid_mm": 0.0,
    "normalisation.constants": {
        **dict(tail_s=8.0, over_s=32.0, peak_lag_s=6.0, linger_s=3.0, undershoot=0.2),
        **dict(usual_lead_s=1.0, other_leads_s=(-3.0, -1.0, 3.0, 5.0, 7.0)),
        **dict(lead_over_usual=1.4, lead_over_noise=15.0, motion_variance_per_mm2=5.0),
        **dict(common_variance=2.0, trial_variance=2.0, wander_per_s=0.002, jump_per_mm2=1.0),
        **dict(slow_variance=0.4, slow_time_s=6.0, white_variance=0.6, misfit_variance=1.5),
        **dict(min_trend_per_s=0.003, z_limit=10.0, step_share=0.8, map_volumes=100),
        **dict(rescale_every=8, shared_noise=0.4, max_modes=60, volumes_per_mode=5),
        **dict(max_noise_volumes=1200, overlap_kept=(0.3, 0.45), gaussian_reach=4.0),
    },
    "continuous.constants": {
        **dict(logit_limit=12.0, widest_ratio=16.0, prior_variance=6.0, prior_volumes=2.0),
        **dict(lag_s=5.0, compliance=0.9),
    },
}


def as_released(protocol: Protocol) -> Protocol:
    """The protocol in a format-1 decoder or session."""
    return override(protocol, _SETTINGS)


def carried_state(old: Arrays) -> Arrays:
    """From a format-1 session's `carried.npz`."""
    number, trials, used = old["counts"].tolist()
    state = old | {
        "counts": np.array([used, 0]),
        "versions": np.array([(number, trials, old["is_frozen_decoder"], "weights" in old)]),
        "rules": old["rule"][None],
        "drift_f1": old["drift_f1"][None],
    }
    stacked = [np.column_stack([old["weights"], old["intercepts"]])] if "weights" in old else []
    state["weights"] = np.array(stacked)
    for name in ("window", "rest"):
        rows = old[name] if old[name].ndim == 2 else np.zeros((0, 1))
        state[name], state[f"{name}_log_odds"] = rows[:, :-1], rows[:, -1]
        state[f"{name}_log_odds_lengths"] = old[f"{name}_lengths"]
    # Neither noise samples nor signals from outside the ROI were kept.
    trials, recent = len(old["mean_lengths"]), len(old["window_lengths"])
    state["noise"], state["noise_lengths"] = state["window"][:0], np.zeros(recent, int)
    state["outside"], state["outside_lengths"] = np.zeros(7 * trials), np.full(trials, 7)
    return state
