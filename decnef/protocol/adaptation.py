"""The protocol's `[adaptation]` table."""

from typing import Annotated, Literal

from pydantic import Field

from decnef.protocol.section import Fraction, Section

Count = Annotated[int, Field(ge=1, le=100_000)]
Positive = Annotated[float, Field(gt=0)]


class GuardConstants(Section):
    """For the guarded rule's memory, its noise term, its personal term and its limits."""

    least_trials: Annotated[int, Field(ge=2)] = 5
    memory_trials: Annotated[int, Field(ge=2, le=2000)] = 160
    recent_volumes: Annotated[int, Field(ge=40, le=5000)] = 480
    volumes_a_trial: Annotated[int, Field(ge=1, le=20)] = 20
    late_response_s: float = 5.0
    """Noise is what is left without each trial's response, and without a copy this much later."""
    least_response: Fraction = 0.02
    noise_time_s: Positive = 7.0
    noise_spacing_s: Positive = 4.0
    """Noise samples are fading sums with that time constant, taken this far apart."""
    noise_rows: Annotated[int, Field(ge=1, le=5000)] = 300
    failure_share: Fraction = 0.65
    failure_weight: Annotated[float, Field(ge=0)] = 1.2
    """That share of the trials, with the lowest scores, also count as noise by this much."""
    average_margin: Annotated[float, Field(ge=0)] = 2.0
    noise_term_trials: Count = 8
    noise_trials: Count = 20
    """The noise term, and the personal term's noise, are renewed after at most so many trials."""
    localiser_rows: Annotated[int, Field(ge=1, le=5000)] = 400
    least_noise_rows: Count = 8
    log_odds_limit: Positive = 7.0
    """Log odds beyond this say no more about the state, and would dominate a covariance."""
    block_trials: Annotated[int, Field(ge=2)] = 10
    components: Count = 5
    noise_margin: Positive = 1.2
    """A component must vary by this many times the noise's variance."""
    noise_like: Positive = 0.65
    """A component whose mean is this share of its spread has half its weight. Noise has less."""
    weakest_share: Annotated[float, Field(ge=0, lt=1)] = 0.15
    cue_like: Positive = 0.33
    """So has one that is still this large at that quantile of the trials, as a cue response is."""
    two_levels: Annotated[float, Field(ge=0)] = 1.25
    two_levels_doubt: Positive = 3.0
    """Whatever its mean, a component that is either on or off keeps half its weight or more if its
    kurtosis - skewness² - 1 + doubt / √trials is below `two_levels`."""
    artefact_like: Positive = 0.5
    """A component that correlates this much with breathing or movement has half its weight."""
    least_brain_percent: Positive = 0.1
    least_motion_mm: Positive = 0.02
    """Smaller changes outside the ROI are not taken for artefacts."""
    plain_brain_percent: Positive = 0.7
    plain_motion_mm: Positive = 0.15
    left_over: Annotated[float, Field(ge=0)] = 5.0
    """The first larger change leaves this many times a trial's variance, and later ones less."""
    prior_related: Annotated[float, Field(gt=0, lt=1)] = 1 / 3
    prior_spread: Positive = 0.4
    prior_selected_sign: Annotated[float, Field(gt=0, lt=1)] = 0.95
    """The prior on a component's true correlation with the frozen log odds."""
    gain: Positive = 6.5
    """One over the share of the frozen log odds' variance that is taken to be signal."""
    trusted_localiser_trials: Count = 20
    """With fewer, a pattern that is not plainly on or off counts by the square of their share."""
    steps: Annotated[int, Field(ge=1, le=100)] = 13
    step_factor: Annotated[float, Field(gt=0, lt=1)] = 0.8
    expected_share: Positive = 0.35
    """The share of `drift_budget` by which F1 may be expected to fall on new runs."""
    full_localiser_trials: Count = 40
    """With fewer, the noise term's budget grows with the square of the shortfall."""
    max_inflation: Fraction = 0.03
    inflation_volumes: Count = 60


class Adaptation(Section):
    """How the decoder learns between trials."""

    rule: Literal["guarded", "paper", "off"] = "guarded"
    """`paper` refits with no guard: for replication only, as it also rewards noise. With the
    default `selection`, `update` and `schedule` it is exactly the published rule."""
    threshold: Fraction = 0.65
    """A window volume is learnt from when its target probability is above this."""
    carry_over: bool = False
    """Start from the state that this participant's last session with this target ended in."""
    selection: Literal["confidence", "intention"] = "confidence"
    """`intention` takes every usable window volume, whatever its score."""
    update: Literal["cumulative", "smoothbatch", "forgetting"] = "cumulative"
    """Weigh all trials alike, blend in each new batch's decoder, or let old trials fade."""
    batch_s: Annotated[float, Field(ge=0, le=36_000)] = 90.0
    """For `smoothbatch`: scanner time collected before each update."""
    half_life_s: Annotated[float, Field(gt=0, le=360_000)] = 120.0
    """For `smoothbatch`: scanner time in which the older weights lose half their share."""
    forgetting: Annotated[float, Field(ge=0.5, le=1)] = 0.98
    """For `forgetting`: a trial's weight is multiplied by this at each later trial."""
    schedule: Literal["constant", "fast_then_slow", "fast_then_frozen"] = "constant"
    """After `fast_trials`, go on updating at every trial, at every fifth, or not at all."""
    fast_trials: Annotated[int, Field(ge=1, le=100_000)] = 60
    """Trials in the schedule's fast phase, static runs and earlier days included."""
    stop_at_score: Fraction | None = None
    """Stop once the frozen decoder's mean score over 20 trials reaches this. Unset: never."""
    drift_budget: Fraction = 0.02
    """For `guarded`: how far F1 on the held-out localiser runs may fall."""
    max_failures: Annotated[int, Field(ge=1, le=10_000)] = 5
    """For `guarded`: pause after this many updates in a row were refused."""
    constants: GuardConstants = GuardConstants()
