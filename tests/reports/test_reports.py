import csv
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy import stats

from decnef import api
from decnef.core.errors import DecnefError
from decnef.records import Assigned, Unblinded
from decnef.session.recorder import record_session
from decnef.session.setup import feedback_setup
from decnef.store.journal import Journal
from decnef.training.saved import save_decoder
from tests.analysis import studies
from tests.lab import browser_page
from tests.reports.printing import unprinted_rows
from tests.support import data, decnef, program


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for seed in range(4):
        assigned = Assigned(group="random" if seed > 1 else "real", target="living")
        for day in (1, 2):
            protocol = studies.small(timing__trials_per_run=3 + day)
            studies.session(
                folder / f"P{seed}" / f"day{day}", seed, protocol, day=day, assigned=assigned
            )
    studies.localiser(folder / "P0" / "localiser")
    studies.eventful(folder / "hostile")
    api.report(folder)
    api.report(folder / "hostile")
    return folder


def text_of(path):
    return unescape(path.read_text("utf-8"))


def table_of(folder, name):
    return pd.read_csv(folder / "report_files" / f"{name}.tsv", sep="\t")


def test_a_troubled_session_is_told_as_it_went(study):
    page = text_of(study / "hostile" / "report.html")
    for fact in (
        "Simulated data",
        "Unfinished",
        "the scores shown were random",
        "one minus the probability of non_living, smoothed by a state filter",
        "1 complete run, 1 aborted attempt and 1 unfinished run",
        "In 1 trial too few volumes were usable",
        "The display confirmed 2 of",
        "adaptation threshold from 0.65 to 0.8",
        "rolled the decoder back to version 0",
        "stall: No volume for 4 s",
        "(4 never arrived)",
    ):
        assert fact in page
    decisions = api.open_session(study / "hostile").decisions
    assert list(table_of(study / "hostile", "decisions").reason) == list(decisions.reason)


def test_users_text_stays_text_in_a_browser(study):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        for folder in (study / "hostile", study):
            page.goto((folder / "report.html").as_uri())
            content = page.evaluate("document.body.textContent")
            assert studies.HOSTILE_ID in content and studies.HOSTILE_NOTE in content
            assert page.locator("script, [onerror]").count() == 0
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert widths and all(widths)
    assert len([url for url in requests if not url.startswith("data:")]) == 2


def test_users_text_stays_text_in_tables_and_figures(study, tmp_path):
    api.analyse(study / "hostile", tmp_path, points=1, classifiers=False)
    for path in [*study.glob("**/report_files/*.tsv"), *tmp_path.glob("report_files/*.tsv")]:
        rows = csv.reader(path.read_text("utf-8").splitlines(), delimiter="\t")
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@", "+"))]
    figure = ElementTree.parse(tmp_path / "report_files" / "figure_4.svg")
    assert studies.HOSTILE_ID[:27] in "".join(figure.getroot().itertext())


def test_printed_reports_hold_every_cell(study, tmp_path):
    api.analyse(study / "P1", tmp_path / "paper", points=1, classifiers=False)
    api.sweep(study / "P1" / "day1", [studies.small(name="x" * 300), None], tmp_path / "s", jobs=1)
    decoder = study / "P1" / "day1" / "decoder"
    api.report(decoder, tmp_path / "decoder", permutations=0)
    with browser_page() as page:
        for folder in (study, study / "hostile", *tmp_path.iterdir()):
            rows, lost = unprinted_rows(page, folder)
            assert rows > 5 and not lost


def test_a_blinded_report_betrays_nothing_until_unblinding(tmp_path):
    studies.eventful(tmp_path / "s", studies.SEAL)
    page = text_of(api.report(tmp_path / "s"))
    assert "Blinded" in page
    assert "random" not in page and "probability of non_living" not in page
    trials = table_of(tmp_path / "s", "trials")
    assert trials.feedback.isna().all() and trials.feedback_shown.notna().any()
    studies.session(tmp_path / "other", 1, seal=studies.SEAL)
    assert "under the frozen decoder" not in text_of(api.report(tmp_path))
    for name in ("trials", "runs", "days"):
        assert table_of(tmp_path, name).feedback_shown.isna().all()
    journal = Journal(tmp_path / "s")
    journal.append(Unblinded(at=0, secret=studies.SEAL.secret))
    journal.close()
    assert "were random, and the operator was blind" in text_of(api.report(tmp_path / "s"))
    assert "This holds for 1 of 2 sessions" in text_of(api.report(tmp_path))


def test_cohort_tests_are_scipys(study):
    trials, tests = table_of(study, "trials"), table_of(study, "tests")
    days = trials.groupby(["group", "participant", "day"]).feedback_frozen.mean().unstack().dropna()
    tests = tests.set_index(["group", "contrast"]).p
    real, sham = days.loc["real"], days.loc["random"]
    paired = stats.ttest_rel(real[2], real[1])
    assert tests["real", "last − first day (frozen)"] == pytest.approx(paired.pvalue)
    between = stats.ttest_ind(real[2] - real[1], sham[2] - sham[1], equal_var=False)
    assert tests["real − random", "change over days (frozen)"] == pytest.approx(between.pvalue)


def test_participant_localiser_and_empty_session(study, tmp_path):
    days = [study / "P0" / "day1", study / "P0" / "day2"]
    decnef("report", *days, "--out", tmp_path / "days")
    assert "Participant report" in text_of(tmp_path / "days" / "report.html")
    assert "The record holds 2 complete runs." in text_of(api.report(study / "P0" / "localiser"))
    record_session(
        tmp_path / "empty", feedback_setup(studies.person()[1], studies.small()), iter([])
    )
    assert "No trial has been scored" in text_of(api.report(tmp_path / "empty"))
    assert "2 sessions" in text_of(api.report([tmp_path / "empty", days[0]], tmp_path / "both"))


@pytest.mark.parametrize(
    ("classes", "kind"), [(["face", "house"], "logistic"), (["face", "cat", "shoe"], "naive_bayes")]
)
def test_decoder(tmp_path, classes, kind):
    settings = api.protocol(None, {"classifier.kind": kind})
    runs, mask = studies.haxby_runs()[:4], data("haxby/mask.nii.gz")
    metrics = api.train(runs, mask, classes, tmp_path, settings)
    page = text_of(api.report(tmp_path, permutations=19))
    summary = table_of(tmp_path, "summary").iloc[0]
    assert (summary.f1, summary.auc) == pytest.approx((metrics.f1, metrics.auc))
    assert f"<b>{metrics.verdict.capitalize()}</b>" in page
    assert ("no weight for each" in page) == (kind != "logistic")
    assert len(table_of(tmp_path, "permutations")) == 19
    confusion = table_of(tmp_path, "confusion")[classes].to_numpy()
    assert confusion.trace() / confusion.sum() == pytest.approx(metrics.accuracy)


def test_decoder_across_real_days_and_its_no_go(study, tmp_path):
    decoder = studies.person()[1]
    strict = api.protocol(decoder.protocol, {"training.go_auc": 1.0})
    localiser = replace(decoder.localiser, protocol=strict)
    save_decoder(replace(decoder, localiser=localiser), {}, tmp_path)
    page = text_of(api.report(tmp_path, permutations=0, days=study / "P0" / "localiser"))
    assert "No-go" in page and "Across days" in page
    assert set(table_of(tmp_path, "days").train) == {"localiser", "day 1"}


def test_nothing_of_the_users_is_overwritten(study, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(DecnefError, match="not written by decnef"):
        api.report(study / "P1" / "day1", tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
    with pytest.raises(DecnefError, match="holds no session"):
        api.report(tmp_path)


def test_simulated_and_real_sessions_are_never_pooled(study, tmp_path):
    decoder = studies.person()[1]
    decoder = replace(decoder, localiser=replace(decoder.localiser, simulated=False))
    record_session(tmp_path / "real", feedback_setup(decoder, studies.small()), iter([]))
    for pool in (api.report, api.analyse):
        with pytest.raises(DecnefError, match="never pooled"):
            pool([tmp_path / "real", study / "P1"], tmp_path / "out")
