import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import expit, logit

from decnef.decoding.state_filter import StateFilter
from decnef.protocol.continuous import Continuous

VOLUMES = 1500
CUE = np.arange(VOLUMES) % 13 < 3
ACTIVE = np.roll(CUE, 2) | np.roll(CUE, 3)


def wandering(spread, seed=1):
    kept = np.exp(-2 / 10)
    shocks = np.random.default_rng(seed).normal(size=VOLUMES)
    return spread * lfilter([np.sqrt(1 - kept**2)], [1, -kept], shocks)


def follow(state, noise, **settings):
    seen = state + noise * np.random.default_rng(0).normal(size=VOLUMES)
    state_filter = StateFilter(Continuous(**settings), 2.0)
    estimates = list(map(state_filter.update, expit(seen), CUE))
    value, low, high = logit([(e.value, e.low, e.high) for e in estimates]).T
    error = np.sqrt(np.mean((value - state) ** 2) / np.mean((seen - state) ** 2))
    return (low <= state) & (state <= high), error, estimates


@pytest.mark.parametrize("level", [0.68, 0.9])
@pytest.mark.parametrize(("spread", "noise"), [(2, 2), (0.3, 0.3), (1.5, 3), (3, 1.5)])
def test_the_band_covers_the_state_without_being_told_the_noise(spread, noise, level):
    covered, error, _ = follow(wandering(spread), noise, credible_level=level)
    assert covered.mean() == pytest.approx(level, abs=0.07)
    assert error < 0.9


def test_the_band_follows_a_change_of_noise():
    scale = np.where(np.arange(VOLUMES) < 500, 0.5, 2.0)
    covered, _, _ = follow(scale * wandering(1), scale)
    assert covered[800:].mean() == pytest.approx(0.9, abs=0.06)


def test_modes_follow_a_participant_who_induces():
    state = wandering(0.5) + 4 * ACTIVE
    covered, error, estimates = follow(state, 2, modes=True)
    inducing = np.array([estimate.inducing_probability for estimate in estimates])
    assert inducing[ACTIVE].mean() > 0.6
    assert inducing[~ACTIVE].mean() < 0.25
    assert covered.mean() > 0.85
    assert error < follow(state, 2)[1]


def test_the_cue_alone_earns_nothing():
    _, _, estimates = follow(np.zeros(VOLUMES), 2, modes=True)
    assert np.array([e.value for e in estimates])[ACTIVE].mean() == pytest.approx(0.5, abs=0.04)


def test_without_evidence_the_band_widens():
    state_filter = StateFilter(Continuous(), 2.0)
    seen = [state_filter.update(p, False) for p in expit(wandering(2)[:100])][-1]
    blind = [state_filter.update(None, False) for _ in range(5)][-1]
    assert logit(blind.high) - logit(blind.low) > logit(seen.high) - logit(seen.low)
    assert blind.inducing_probability is None


@given(
    st.lists(st.tuples(st.none() | st.floats(0, 1), st.booleans()), min_size=1, max_size=60),
    st.booleans(),
    st.sampled_from([0.05, 2.0, 30.0]),
)
def test_any_evidence_gives_an_ordered_band(evidence, modes, tr_s):
    state_filter = StateFilter(Continuous(modes=modes), tr_s)
    for probability, inducing in evidence:
        estimate = state_filter.update(probability, inducing)
        assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
