import csv
import json

import pytest
from click.testing import CliRunner

from decnef.cli.main import main
from decnef.session.session import Session
from decnef.training.saved import load_decoder

SHORT = """
schedule = ["static", "adaptive"]
timing = { trials_per_run = 5, baseline_volumes = 5, rest_s = 4 }
localiser = { runs = 2, trials_per_class = 3 }
adaptation = { rule = "paper" }
"""


def decnef(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def column(path, name):
    with path.open() as file:
        return [float(row[name]) for row in csv.DictReader(file, delimiter="\t")]


@pytest.fixture
def short(tmp_path):
    (tmp_path / "short.toml").write_text(SHORT)
    return ["--protocol", tmp_path / "short.toml"]


def test_a_simulated_session_is_marked_verifies_and_is_never_overwritten(tmp_path, short):
    out, session = tmp_path / "out", tmp_path / "out" / "session"
    assert "Contingency" in decnef("simulate", "--kind", "learner", *short, "--out", out)
    assert Session(session).header.simulated
    assert json.loads((out / "decoder" / "metrics.json").read_text())["simulated"]
    scores = column(session / "ground_truth.tsv", "feedback")
    assert scores == pytest.approx(column(session / "trials.tsv", "feedback"), abs=1e-5)
    assert len(set(column(session / "ground_truth.tsv", "success_rate"))) > 5
    assert "identical" in decnef("replay", session, "--verify")
    assert "never overwritten" in decnef("simulate", "--out", out, status=1)
    decnef("simulate", "--noise-from", out / "decoder", *short, "--out", tmp_path / "again")


def test_scanner_files_give_the_simulated_scores_again(tmp_path, short):
    out = tmp_path / "out"
    decnef("simulate", "--scanner-files", *short, "--out", out)

    def runs(name):
        for run in (out / "scanner" / f"{name}_{number}" for number in (1, 2)):
            yield from ("--bold", run, "--events", f"{run}_events.tsv")

    decoder, mask, again = tmp_path / "decoder", out / "decoder" / "mask.nii.gz", tmp_path / "again"
    classes = ("--classes", "living", "non_living", "--subject", "p01")
    decnef("train", *runs("localiser"), "--mask", mask, *classes, *short, "--out", decoder)
    assert load_decoder(decoder).localiser.subject == "p01"
    decnef("replay", "--decoder", decoder, *runs("feedback"), *short, "--out", again)
    assert column(again / "trials.tsv", "feedback_frozen") == pytest.approx(
        column(out / "session" / "ground_truth.tsv", "feedback_frozen"), abs=0.01
    )
