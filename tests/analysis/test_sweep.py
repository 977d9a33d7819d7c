import shutil
import socket

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

from decnef import api
from decnef.analysis import members, parallel, recording, sweep
from decnef.analysis.surrogates import null_copy
from decnef.core.errors import DecnefError
from decnef.core.extras import has_extra
from tests.analysis import studies
from tests.support import data, decnef, unavailable

GRID = {"adaptation.rule": ["off", "paper"]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(2):
        studies.session(folder / f"P{seed}", seed)
    return folder


def spy(monkeypatch, module, name, fail_after=None):
    calls, real = [], getattr(module, name)

    def counted(*arguments):
        if len(calls) == fail_after:
            raise KeyboardInterrupt
        calls.append(arguments)
        return real(*arguments)

    monkeypatch.setattr(module, name, counted)
    return calls


def test_local_and_dask_sweeps_write_identical_tables(study, tmp_path):
    if not has_extra("cluster"):
        unavailable("the cluster extra is not installed")
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        for name, inputs in {"recorded": study, "virtual": api.Virtual(1)}.items():
            local, remote = tmp_path / f"{name}-local", tmp_path / f"{name}-dask"
            api.sweep(inputs, [studies.small()], local, GRID, jobs=2)
            api.sweep(inputs, [studies.small()], remote, GRID, dask=cluster.scheduler_address)
            for table in ("report_files/cells.tsv", "report_files/ranking.tsv"):
                assert (local / table).read_bytes() == (remote / table).read_bytes()
        assert cluster.scheduler.n_tasks >= 5


def test_a_scheduler_that_does_not_answer(study, tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_CONNECT_S", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(DecnefError, match="dask scheduler"):
            api.sweep(study, [None], tmp_path, dask=f"127.0.0.1:{silent.getsockname()[1]}")


def test_resuming_redoes_only_what_is_missing_or_changed(study, tmp_path, monkeypatch):
    study = shutil.copytree(study, tmp_path / "study")

    def run(protocol, out="out", fail_after=None):
        with monkeypatch.context() as patch:
            measured = spy(patch, members, "measure", fail_after)
            realigned = spy(patch, members, "recording_of")
            found = api.sweep(study, [protocol], tmp_path / out, GRID, jobs=1)
        return found.cells, (len(measured), len(realigned))

    monkeypatch.setattr("decnef.reports.sweep._draw", lambda *_: None)
    whole, work = run(studies.small(), "whole")
    assert work == (4, 2)
    with pytest.raises(KeyboardInterrupt):
        run(studies.small(), fail_after=3)
    resumed, work = run(studies.small())
    assert work == (1, 1)
    pd.testing.assert_frame_equal(resumed, whole)
    assert run(studies.small())[1] == (0, 0)
    assert run(studies.small(adaptation__threshold=0.7))[1] == (4, 2)
    shutil.rmtree(study / "P1")
    studies.session(study / "P1", 5, subject="P1")
    assert run(studies.small())[1] == (2, 1)
    assert set(whole.truth) == {"planted"}
    assert whole.contingency_frozen.mean() > 0.55


def test_contingency_uses_trial_types_and_is_scikit_learns(tmp_path):
    runs = studies.haxby_runs()
    api.train(runs[:4], data("haxby/mask.nii.gz"), ["face", "house"], tmp_path / "decoder")
    replayed = api.replay(tmp_path / "decoder", runs[4:7], tmp_path / "session", "replication-65")
    cell = api.sweep(tmp_path / "session", ["replication-65"], tmp_path / "out", jobs=1).cells.iloc[
        0
    ]
    trials = replayed.trials
    assert cell.truth == "trial types"
    assert cell.contingency == pytest.approx(
        roc_auc_score(trials.trial_type == "face", trials.feedback)
    )
    decoder = replayed.session.decoder
    samples = decoder.readout.samples
    folds = {"groups": samples.runs, "cv": LeaveOneGroupOut(), "scoring": "f1"}
    model = LogisticRegression(tol=1e-8, max_iter=1000)
    first = cross_val_score(model, samples.patterns, samples.labels == 0, **folds).mean()
    assert cell.drift == pytest.approx(first - trials.drift_f1.iloc[-1])
    null = null_copy(recording.recording_of(replayed.session)).rescored().windows()
    by_trial = null[null["mode"] == "adaptive"].groupby("trial")[["score", "score_frozen"]].mean()
    assert cell.inflation == pytest.approx((by_trial.score - by_trial.score_frozen).mean())
    static = api.rescore(tmp_path / "session", "all-static", tmp_path / "static").trials
    assert list(static.feedback) == pytest.approx(list(trials.feedback_frozen))


@pytest.mark.parametrize(
    ("kind", "rule"), [("personal", "paper"), ("personal", "guarded"), ("learner", "guarded")]
)
def test_what_protocols_share_changes_no_result(kind, rule, tmp_path, monkeypatch):
    monkeypatch.setattr("decnef.reports.sweep._draw", lambda *_: None)
    grid = {"adaptation.threshold": [0.5, 0.7], "schedule": [["static", "adaptive"], ["static"]]}
    protocol = studies.small(timing__trials_per_run=6, adaptation__rule=rule)
    arguments = api.Virtual(1, kind), [protocol]
    together = api.sweep(*arguments, tmp_path / "together", grid, jobs=1).cells
    monkeypatch.setattr(members, "_PROTOCOLS_A_JOB", 1)
    monkeypatch.setattr("decnef.analysis.measures._only_accumulates", lambda _: False)
    monkeypatch.setattr("decnef.engine.engine.FeedbackEngine.skim", lambda *_: None)
    alone = api.sweep(*arguments, tmp_path / "alone", grid, jobs=1).cells
    pd.testing.assert_frame_equal(together, alone, atol=1e-5)


def ranked(*rows):
    cells = pd.DataFrame(rows, columns=["protocol", "contingency", "inflation", "drift"])
    cells = cells.assign(participant="P", contingency_frozen=0.7, feedback=0.5, feedback_frozen=0.5)
    cells = cells.assign(adapts=True, adaptive_trials=20 * cells.inflation.notna())
    return api.Sweep(sweep.rank(cells), cells)


def test_nothing_is_first_past_a_limit_on_a_tie_or_behind_the_unchecked():
    generous, plain = ("generous", 0.9, 0.3, 0.0), ("plain", 0.7, 0.0, 0.0)
    found = ranked(generous, plain, ("good", 0.8, 0.01, 0.01))
    assert list(found.ranking.protocol) == ["good", "plain", "generous"]
    assert found.ranking["rank"].tolist() == [1, 2, pd.NA]
    assert found.verdict.startswith("Ranked first: good. It leads plain by 0.100")
    for rows in (
        [generous],
        [generous, ("drifting", 0.8, 0.0, 0.1)],
        [plain, ("twin", 0.7002, 0.0, 0.0)],
        [plain, ("unchecked", 0.8, None, None)],
        [("blind", float("nan"), 0.0, 0.0)],
    ):
        found = ranked(*rows)
        assert found.first is None and found.verdict.startswith("No protocol is ranked first")


def test_what_was_not_reached_is_missing(study, tmp_path):
    found = api.sweep(study / "P0", ["all-static", "replication-65"], tmp_path, jobs=1)
    published = found.ranking.set_index("protocol").loc["replication-65"]
    assert published[["rank", "inflation", "drift", "within_limits"]].isna().all()
    assert published.note == "no adaptive run was reached"
    assert "Ranked first" not in (tmp_path / "report.html").read_text("utf-8")


def test_command(study, tmp_path):
    grid = ["--set", "feedback.window_s=[5, 11],[4, 8]", "--set", "adaptation.rule=off"]
    printed = decnef("sweep", study / "P0", *grid, "--jobs", 1, "--out", tmp_path / "out").stdout
    assert "feedback.window_s=[4, 8] adaptation.rule=off" in printed
    assert "cannot show how a person would have reacted" in printed


def test_bad_input_is_refused_before_any_work(study, tmp_path):
    with pytest.raises(DecnefError, match="Did you mean"):
        api.sweep(study, [None], tmp_path / "out", {"adaptation.treshold": [0.7]})
    with pytest.raises(DecnefError, match="from 1 to 1000"):
        api.sweep(study, [None], tmp_path / "out", {"a": range(100), "b": range(100)})
    with pytest.raises(DecnefError, match="never overwritten"):
        api.sweep(study, [None], study)
    assert not (tmp_path / "out").exists()
