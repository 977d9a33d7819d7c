from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.calibration import calibration_curve
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from decnef.decoding.classifiers import fit_samples
from decnef.decoding.discriminant import Discriminant, Neighbours, Tuned
from decnef.decoding.metrics import auc
from decnef.decoding.model import Samples
from decnef.protocol.classifier import Classifier, DiscriminantConstants
from decnef.protocol.load import inherit, load_protocol, validate
from decnef.protocol.schema import Protocol

SHAPE = (7, 7, 6)
PLACES = np.indices(SHAPE).reshape(3, -1).T


def samples(seed, blur=0.0, classes=2, runs=4, trials=12, size=0.09):
    """The classes' patterns depend on `blur` alone."""
    fields = np.random.default_rng(0).normal(size=(classes, *SHAPE))
    means = ndimage.gaussian_filter(fields, (0, blur, blur, blur)).reshape(classes, -1)
    numbers = np.repeat(np.arange(runs * trials), 4)
    noise = np.random.default_rng([seed, 1]).normal(size=(len(numbers), len(PLACES)))
    patterns = size * means[numbers % classes] / means.std() + noise
    names = tuple("abc"[:classes])
    return Samples(patterns, numbers % classes, numbers // trials, numbers, names, PLACES)


@pytest.mark.parametrize("smoothness", [0.0, 3.0])
def test_weights_equal_the_explicit_formula(smoothness):
    random = np.random.default_rng(0)
    rows, pattern = random.normal(size=(40, len(PLACES))), random.normal(size=(1, len(PLACES)))
    kept, neighbours, same = np.arange(40) > 9, Neighbours(PLACES, len(PLACES)), np.eye(len(PLACES))
    prior = (same + smoothness * neighbours.blur(same)) / (1 + smoothness)
    ridge = 2 * np.square(rows[kept]).sum() * (1 / len(PLACES) + 1 / 30)
    expected = np.linalg.solve(rows[kept].T @ rows[kept] + ridge * np.linalg.inv(prior), pattern[0])
    found = Discriminant(rows, neighbours, smoothness).weights(pattern, 2.0, kept)[0]
    assert found == pytest.approx(expected / (expected @ pattern[0]), abs=1e-6)


def test_weights_without_some_rows_equal_the_explicit_formula():
    random = np.random.default_rng(0)
    rows, patterns = random.normal(size=(40, len(PLACES))), random.normal(size=(3, len(PLACES)))
    unseen = [np.arange(0), np.arange(20, 30), np.array([25, 31, 39])]
    discriminant = Discriminant(rows, Neighbours(None, len(PLACES)), 0.0)
    ridge = 2 * np.square(rows).sum() * (1 / len(PLACES) + 1 / 40) * np.eye(len(PLACES))
    each = discriminant.weights_without(patterns, 2.0, unseen)
    for pattern, left_out, found in zip(patterns, unseen, each, strict=True):
        kept = np.delete(rows, left_out, axis=0)
        expected = np.linalg.solve(kept.T @ kept + ridge, pattern)
        assert found == pytest.approx(expected / (expected @ pattern), abs=1e-6)


def test_smoothing_is_chosen_only_for_smooth_patterns_of_a_short_localiser():
    each = [samples(0, 0, trials=4, size=0.2), samples(0, 1.5), samples(0, 1.5, trials=4)]
    rough, long, short = (Tuned(s, DiscriminantConstants()).shape.smoothness for s in each)
    assert rough == long == 0 < short


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("blur", [0, 1.5])
def test_it_is_about_as_good_as_scikit_learns_shrunk_discriminant_and_calibrated(classes, blur):
    known = samples(0, blur, classes, runs=3, trials=6 if blur else 18)
    new = samples(1, blur, classes, runs=60)
    ours = fit_samples(Classifier(), known).probabilities(new.patterns)[:, 0]
    peer = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    theirs = peer.fit(known.patterns, known.labels).predict_proba(new.patterns)[:, 0]
    assert auc(new.labels == 0, ours) > auc(new.labels == 0, theirs) + (0.02 if blur else -0.02)
    observed, stated = calibration_curve(new.labels == 0, ours, n_bins=5, strategy="quantile")
    assert np.abs(observed - stated).mean() < 0.06


def test_noise_scores_at_chance_with_unequal_classes():
    known = samples(0, size=0.3)
    model = fit_samples(Classifier(), known.only((known.labels == 0) | (known.trials % 6 == 1)))
    middle = known.means().mean(axis=0, keepdims=True)
    assert model.probabilities(middle)[0, 0] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("trials", [2, 8])
def test_the_least_data_and_constant_voxels_give_finite_probabilities(trials):
    known = samples(0, runs=1, trials=trials)
    for each in (
        known,
        replace(known, patterns=0 * known.patterns),
        known.only(np.arange(4 * trials) % 4 == 0),
    ):
        assert np.isfinite(fit_samples(Classifier(), each).probabilities(known.patterns)).all()


def test_the_published_rule_and_a_bare_penalty_mean_logistic_regression():
    assert inherit(load_protocol("replication-65"), Protocol()).classifier.kind == "logistic"
    assert validate({"classifier": {"C": 0.1}}, "file").classifier.kind == "logistic"
