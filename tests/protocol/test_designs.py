import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from decnef.app.preview import preview_of
from decnef.core.errors import DecnefError
from decnef.core.trials import Trial
from decnef.protocol.days import for_day
from decnef.protocol.load import bundled_names, load_protocol, override, with_rule
from decnef.protocol.timing import plan_run
from decnef.records import FeedbackSent, TrialAdded, TrialScored
from decnef.session.setup import feedback_setup
from decnef.simulation.participant import make_participant
from decnef.simulation.session import run_session, train_on
from tests.lab import inputs, short_protocol, short_setup
from tests.support import ROOT

DESIGNS = [name for name in bundled_names() if name[-4:].isdigit()]
TABLE = (
    "onset\tduration\ttarget\tfeedback\twindow_start\twindow_end\n"
    "20\t6\tliving\tn/a\t4.5\t8\n50\t8\tnon_living\tnone\t\t\n"
)


@pytest.mark.parametrize("name", DESIGNS)
def test_success_earns_more_than_failure_in_each_published_design(name):
    protocol = override(load_protocol(name), {"localiser.runs": 4})
    participant = make_participant("personal", 1, voxels=80, target=0.4)
    done = run_session(participant, feedback_setup(train_on(participant, protocol), protocol))
    success = {(truth.run, truth.trial): truth.success for truth in done.truth}
    shown = [
        r for r in done.records if isinstance(r, FeedbackSent) and r.final and r.score is not None
    ]
    failed, succeeded = ([r.score for r in shown if success[r.run, r.trial] == s] for s in (0, 1))
    assert np.mean(succeeded) > np.mean(failed) + 0.05
    assert len(DESIGNS) == 7


@given(st.floats(0, 20), st.integers(2, 30), st.integers(1, 3), st.text(max_size=5))
def test_jitter_and_targets_are_seeded_and_balanced(jitter_s, turns, block, seed):
    design = {"trials__targets": ["a", "b", "c"], "trials__block": block}
    protocol = short_protocol(
        timing__jitter_s=jitter_s, timing__trials_per_run=3 * block * turns, **design
    )
    plan = plan_run(protocol, 2.0, 1, seed)
    assert plan == plan_run(protocol, 2.0, 1, seed)
    assert plan.n_volumes == plan_run(protocol, 2.0, 2, "another").n_volumes
    extra_s = np.diff([trial.onset_s for trial in plan.trials]) - 26
    assert (extra_s >= 0).all() and (extra_s < jitter_s + 2).all() and not (extra_s % 2).any()
    assert extra_s.mean() == pytest.approx(jitter_s / 2, abs=1.5)
    targets = [trial.target for trial in plan.trials]
    assert Counter(targets) == dict.fromkeys("abc", block * turns)
    assert targets == list(np.repeat(targets[::block], block))


@pytest.mark.parametrize(("tr_s", "volumes"), [(0.5, (20, 80)), (2.0, (5, 20)), (3.0, (5, 20))])
def test_warm_up_and_baseline_do_not_shrink_at_a_short_tr(tr_s, volumes):
    timing = override(load_protocol(), {"timing.tr_s": tr_s}).timing
    assert (timing.warmup_volumes, timing.baseline_volumes) == volumes
    assert plan_run(load_protocol(), tr_s).trials[0].onset_s >= 50
    stated = {"timing.tr_s": tr_s, "timing.warmup_volumes": 2, "timing.baseline_s": 6}
    timing = override(load_protocol(), stated).timing
    assert (timing.warmup_volumes, timing.baseline_volumes) == (2, 6 / tr_s)


def test_phases_are_counterbalanced_and_the_last_goes_on():
    protocol = load_protocol("cortese-2016")
    ways = [
        [for_day(protocol, day, order).feedback.direction for day in range(1, 6)]
        for order in range(3)
    ]
    assert ways[0] == ways[2] == ["up", "up", "down", "down", "down"]
    assert ways[1] == ["down", "down", "up", "up", "up"]
    assert for_day(for_day(protocol, 3), 1) == for_day(protocol, 3)


def test_runs_without_feedback_show_pay_and_teach_nothing():
    schedule = ["baseline", "rest", "transfer"]
    protocol = short_protocol(schedule=schedule, reward__per_trial=1, timing__rest_run_s=20)
    assert list(with_rule(protocol, "paper").schedule) == schedule
    participant = make_participant("personal", voxels=40)
    records = run_session(
        participant, feedback_setup(train_on(participant, protocol), protocol)
    ).records
    assert Counter(r.run for r in records if isinstance(r, TrialScored) and r.volumes) == {
        1: 4,
        3: 4,
    }
    assert {(r.score, r.reward) for r in records if isinstance(r, FeedbackSent)} == {(None, 0)}
    assert "adapted" not in {record.type for record in records}


def test_an_outside_task_names_each_trials_target():
    def scores(target):
        setup = short_setup(adaptation__rule="off")
        started, *rest = inputs(setup)
        named = [
            TrialAdded(**started.where, trial=Trial(t.onset_s, 6, "x", target))
            for t in started.trials
        ]
        engine, items = setup.engine(), [started.model_copy(update={"trials": ()}), *named, *rest]
        return [r.feedback for i in items for r in engine.run(i) if isinstance(r, TrialScored)][:4]

    assert scores("NON_LIVING") == pytest.approx(1 - np.array(scores(None)))
    assert scores("unknown") == [None] * 4


def listed(folder, text):
    (folder / "run.csv").write_text(text, encoding="utf-8")
    (folder / "p.toml").write_text('[trials]\ntables = ["run.csv"]\n', encoding="utf-8")
    return plan_run(load_protocol(folder / "p.toml"), 2.0).trials


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "Run 1\n\n"
        + TABLE.replace("\t", ";").replace("4.5", "4,5").replace("onset", "Onset")
        + ";;;;;\n",
    ],
)
def test_trials_from_a_table(text, tmp_path):
    assert listed(tmp_path, text) == (
        Trial(20, 6, "living", "living", (4.5, 8)),
        Trial(50, 8, "non_living", "non_living", feedback="none"),
    )


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("target", "targt", "Did you mean 'target'"),
        ("50\t", "24\t", "overlaps"),
        ("50\t", "28\t", "shows its feedback until"),
        ("20\t", "2\t", "in the warm-up"),
        ("none", "never", "line 3: 'feedback'"),
        ("4.5", "", "window_start"),
    ],
)
def test_a_bad_table_is_refused_with_the_cause(old, new, named, tmp_path):
    with pytest.raises(DecnefError, match=named):
        listed(tmp_path, TABLE.replace(old, new))


def test_a_target_that_the_decoder_lacks_is_refused_before_the_scan():
    with pytest.raises(DecnefError, match="'zebra'"):
        short_setup(trials__targets=["living", "zebra"])


@pytest.mark.parametrize("page", ["designs.md", "screen.md"])
def test_the_manuals_protocols_can_be_planned(page, tmp_path):
    manual = (ROOT / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert len(examples) > 2
    for text in examples:
        (tmp_path / "example.toml").write_text(text, encoding="utf-8")
        assert preview_of(load_protocol(tmp_path / "example.toml"), tmp_path).spans
