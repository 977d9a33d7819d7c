"""What holds for every signal."""

from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points

import numpy as np
import pytest

from decnef.core.volume import Volume
from decnef.protocol.load import override
from decnef.records import FeedbackSent, RunEnded, TrialScored
from decnef.replay.replay import replay_session
from decnef.session.recorder import record_session
from decnef.session.session import Session
from decnef.session.setup import feedback_setup
from decnef.session.verify import verify
from decnef.simulation.participant import make_participant
from decnef.simulation.session import ClosedLoop, run_session, train_on
from tests.lab import short_protocol
from tests.store.test_resuming import recorded

LABELLED = {"trials__targets": ["living", "non_living"], "trials__without_feedback": 2}
SIGNALS = {
    "decoder": {},
    "mean_of_decoders": {"signal__rois": ["a", "b", "c"]},
    "retrained_decoder": LABELLED | {"schedule": ["training", "adaptive"]},
    "weight_map": {"normalisation__method": "run_so_far_detrended"},
    "amplitude": {"signal__subtract_control": True, "feedback__scoring": "continuous"},
    "connectivity": {"signal__centre": "localiser", "feedback__window_s": (2, 14)},
}
every_signal = pytest.mark.parametrize("kind", SIGNALS)


def prepared(kind, person="weak", seed=0, traits=None, **changes):
    protocol = short_protocol(signal__kind=kind, reward__per_trial=1, **SIGNALS[kind] | changes)
    participant = make_participant(person, seed, voxels=60, **traits or {})
    return participant, feedback_setup(train_on(participant, protocol), protocol)


@cache
def scanned(kind):
    participant, setup = prepared(kind)
    return setup, list(ClosedLoop(participant, setup).inputs())


def outputs(setup, items):
    engine = setup.engine()
    return [engine.run(item) for item in items]


def test_every_bundled_signal_is_tested():
    points = entry_points(group="decnef.signals")
    assert {point.name for point in points if point.value.startswith("decnef.")} == set(SIGNALS)


@every_signal
def test_it_is_deterministic_and_causal(kind):
    setup, items = scanned(kind)
    first, cut = outputs(setup, items), len(items) - 25
    assert first == outputs(setup, items)
    gain = np.random.default_rng(0).normal(1, 0.01, (len(items), 60, 1, 1))
    later = [
        replace(item, data=item.data * gain[n]) if n >= cut and isinstance(item, Volume) else item
        for n, item in enumerate(items)
    ]
    changed = outputs(setup, later)
    assert changed[:cut] == first[:cut]
    assert [r for rs in changed for r in rs if isinstance(r, TrialScored)][-1].feedback is not None
    assert changed[cut:] != first[cut:]


@every_signal
def test_it_resumes_and_verifies(kind, tmp_path):
    setup, items = scanned(kind)
    ended = next(n for n, item in enumerate(items) if isinstance(item, RunEnded))
    cuts = {20, ended, ended + 1, ended + 30}
    assert recorded(tmp_path / "cut", setup, items, cuts) == recorded(
        tmp_path / "whole", setup, items
    )
    result = verify(Session(tmp_path / "cut"))
    assert result.counts["scores"] == 8
    assert not result.trusted and not any(result.largest_difference.values())


def scores(kind, person, seed, **changes):
    participant, setup = prepared(kind, person, seed, timing__trials_per_run=12, **changes)
    done = run_session(participant, setup)
    success = {(truth.run, truth.trial): truth.success for truth in done.truth}
    sent = (r for r in done.records if isinstance(r, FeedbackSent) and r.final)
    return [(success[r.run, r.trial], r.score) for r in sent if r.score is not None]


@every_signal
def test_noise_scores_at_chance(kind):
    found = [score for seed in range(12) for _, score in scores(kind, "noise", seed)]
    assert np.mean(found) == pytest.approx(0.5, abs=0.06)


@every_signal
@pytest.mark.parametrize("direction", ["up", "down"])
def test_success_scores_higher_than_failure(kind, direction):
    found = scores(kind, "weak", 0, traits={"target": 0.7}, feedback__direction=direction)
    failed, succeeded = ([score for success, score in found if success == s] for s in (False, True))
    assert np.mean(succeeded) > np.mean(failed) + 0.1


@every_signal
def test_the_opposite_group_is_not_shown_the_real_groups_scores(kind, tmp_path):
    setup, items = scanned(kind)
    others = [t for t in setup.signal.targets(setup.decoder) if t != setup.assigned.target]
    aim = {"group": "opposite", "target": (*others, setup.assigned.target)[0]}
    opposite = replace(setup, assigned=setup.assigned.model_copy(update=aim))
    real, other = (
        [
            r.feedback_frozen
            for r in record_session(tmp_path / name, s, items).of_type(TrialScored)
            if r.run == 2 and r.trial > 2
        ]
        for name, s in (("real", setup), ("opposite", opposite))
    )
    assert other == pytest.approx(1 - np.array(real), abs=1e-6)


@pytest.mark.parametrize(("kind", "group"), [("decoder", "real"), ("connectivity", "opposite")])
def test_a_what_if_trains_what_the_session_did(kind, group, tmp_path):
    up, items = scanned(kind)
    down = override(up.protocol, {"feedback.direction": "down"})
    assigned = up.assigned.model_copy(update={"group": group})
    session = record_session(tmp_path / "s", replace(up, protocol=down, assigned=assigned), items)
    other = short_protocol(**SIGNALS[kind], adaptation__threshold=0.9)
    was, now = (
        [record.feedback_frozen for record in found.of_type(TrialScored)]
        for found in (session, replay_session(session, other, tmp_path / "what-if"))
    )
    assert now == pytest.approx(was)


def test_retraining_is_scikit_learn_on_the_latest_labelled_blocks():
    from sklearn.linear_model import LogisticRegression

    participant, setup = prepared(
        "retrained_decoder", signal__latest_blocks=2, classifier__kind="logistic"
    )
    setup = replace(setup, protocol=override(setup.protocol, {"schedule": ["training"]}))
    engine, blocks = setup.engine(), []

    def runner(job):
        if job.trial:
            blocks.extend((job.cause.trial.target, volume.features) for volume in job.cause.window)
        return job()

    for item in ClosedLoop(participant, setup).inputs():
        engine.run(item, runner)
    labels, patterns = map(np.array, zip(*blocks, strict=True))
    expected = LogisticRegression(tol=1e-9, max_iter=5000).fit(patterns, labels)
    probe = np.random.default_rng(0).normal(size=(20, 60))
    ours = [engine.signal.adapted().score_volume(row, "living").score for row in probe]
    assert ours == pytest.approx(expected.predict_proba(probe)[:, 0], abs=1e-3)
