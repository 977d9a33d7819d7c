from dataclasses import replace

import numpy as np
import pytest

from decnef.core.trials import moment_of
from decnef.core.volume import Volume
from decnef.preprocessing.artefacts import WithoutArtefacts, what_stays_in
from decnef.preprocessing.extractor import Extractor
from decnef.preprocessing.roi import place_mask
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.load import override
from decnef.protocol.schema import Protocol
from tests.decoding.synthetic import Brain, haemodynamic, schedule
from tests.preprocessing import heads

TRIALS = schedule("x" * 20, first_s=50, spacing_s=26, duration_s=6)
PROTOCOL = Protocol()


def course(run, chosen):
    shapes = [haemodynamic(run.indices * run.tr_s - t.onset_s, t.duration_s) for t in run.trials]
    return np.asarray(chosen, float) @ shapes


def with_artefact(brain, run, chosen, percent=0.0, nod_mm=0.0):
    """The run with it, and what it added to the values."""
    own = np.random.default_rng(99).normal(size=(2, brain.voxels)) * brain.noise
    shape = course(run, chosen)
    added = np.outer(shape, percent * (brain.level / 100 + own[0]) + 5 * nod_mm * own[1])
    head = percent * shape + 0.15 * brain.rng.normal(size=len(shape))
    motion = run.motion + np.outer(shape, [0, 0, 0, nod_mm / 50, 0, 0])
    return replace(run, values=run.values + added, motion=motion, head=head[:, None]), added


def removed(extractor, run, protocol=PROTOCOL):
    extractor.start_run(protocol)
    trials = run.windowed(protocol.feedback.window_s).trials
    moments = [moment_of(index, run.tr_s, trials) for index in run.indices]
    return run.values - np.array(list(map(extractor.push, moments, run.samples())))


def remover(localiser=()):
    return WithoutArtefacts(Extractor(), localiser, PROTOCOL)


def session(seed, runs=3, share=0.5, **sizes):
    brain = Brain(seed)
    chosen = brain.rng.random((runs, len(TRIALS))) < share
    return [with_artefact(brain, brain.run(TRIALS), row, **sizes) for row in chosen]


@pytest.mark.parametrize(
    "sizes",
    [{"percent": 1.5}, {"percent": -0.9}, {"nod_mm": 0.3}, {"percent": 1.5, "nod_mm": -0.2}],
)
@pytest.mark.parametrize("share", [0.25, 0.5])
def test_an_artefact_on_some_trials_is_learnt_and_removed(sizes, share):
    extractor = remover()
    for run, added in session(0, share=share, **sizes):
        left = added - removed(extractor, run)
    windows = [np.isin(run.indices, trial.volumes((5, 11), run.tr_s)) for trial in TRIALS]
    before, after = (np.var([x[w].mean(axis=0) for w in windows], 0).sum() for x in (added, left))
    assert after < 0.15 * before


@pytest.mark.parametrize("sizes", [{"percent": -1.5}, {"nod_mm": 0.3}, {"nod_mm": 0.9}])
def test_most_of_an_artefact_is_removed_in_the_first_run_already(sizes):
    shares = []
    for seed in range(5):
        ((run, added),) = session(seed, runs=1, **sizes)
        later = run.indices * run.tr_s >= TRIALS[8].onset_s
        taken = removed(remover(), run)[later]
        shares.append(np.vdot(taken, added[later]) / np.vdot(added[later], added[later]))
    assert shares == pytest.approx([1] * 5, abs=0.15)


def test_lasting_shifts_of_the_head_are_not_taken_for_nods():
    run = Brain(6).run(TRIALS)
    steps = sum(run.indices * run.tr_s > trial.onset_s + 2 for trial in TRIALS[2::5])
    shifted = replace(run, motion=run.motion + np.outer(steps, [0, 0, 0.8, 0, 0, 0]))
    assert not removed(remover(), shifted).any()


def test_nothing_is_touched_without_an_artefact():
    extractor = remover()
    assert not any(removed(extractor, run).any() for run, _ in session(1))


def test_a_response_of_the_whole_brain_to_every_trial_stays():
    extractor = remover()
    assert not any(removed(extractor, r).any() for r, _ in session(2, share=1.0, percent=2.0))


def test_a_response_of_the_whole_brain_that_the_localiser_showed_stays():
    brain = Brain(3)
    localiser = [
        with_artefact(brain, run, [t.trial_type == "a" for t in run.trials], percent=1.2)[0]
        for run in brain.localiser()
    ]
    (run, _), *_ = session(3, percent=1.2)
    assert removed(remover(), run).any() and not removed(remover(localiser), run).any()


def test_it_reads_no_later_volume_and_restores_exactly():
    (first, _), (second, _) = session(4, runs=2, percent=1.5, nod_mm=0.3)
    extractor, resumed = remover(), remover()
    whole = removed(extractor, first)
    fields = ("indices", "values", "motion", "usable", "head")
    start = replace(first, **{name: getattr(first, name)[:150] for name in fields})
    assert np.array_equal(removed(remover(), start), whole[:150])
    resumed.restore(extractor.state())
    assert np.array_equal(removed(resumed, second), removed(extractor, second))


@pytest.mark.parametrize(
    "change", [{"adaptation.rule": "paper"}, {"preprocessing.remove_artefacts": False}]
)
def test_the_published_rule_and_the_switch_leave_values_alone_and_say_so(change):
    (run, _), *_ = session(5, percent=1.5)
    protocol = override(PROTOCOL, change)
    assert not removed(remover(), run, protocol).any()
    assert "stay in" in what_stays_in([run], protocol) and not what_stays_in([run], PROTOCOL)


def test_one_slice_is_named_as_beyond_help():
    run = Brain().run(TRIALS, motion_mm=0)
    said = what_stays_in([replace(run, head=np.zeros((len(run.indices), 0)))], PROTOCOL)
    assert "breathing stays" in said and "movement stays" in said


def test_the_brains_mean_follows_the_head_but_not_the_roi():
    reference = heads.reference()
    roi = place_mask(heads.shared_roi(), reference)
    sampler = Sampler(reference, roi, PROTOCOL.preprocessing)
    active = reference.data.astype(float)
    active[tuple(roi.T)] *= 1.05
    images = [reference.data, reference.data * 1.015, active]
    found = [
        sampler.measure(Volume(x, reference.affine, i, 2.0)).head for i, x in enumerate(images)
    ]
    assert np.ravel(found) == pytest.approx([0, 1.5, 0], abs=0.05)
