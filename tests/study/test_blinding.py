import json
import re
from collections import Counter
from itertools import accumulate

import pytest
from websockets.sync.client import connect

from decnef.session.session import Session
from decnef.session.tables import trial_rows
from decnef.session.verify import verify
from decnef.store.study_key import load_key, randomise, save_key
from tests.lab import (
    ANY_PORTS,
    SHORT_TOML,
    Study,
    journal,
    table,
    wait_until,
)
from tests.study.desk import Desk
from tests.support import decnef

WALL_CLOCK = {"clock_locked", "alarm_changed", "session_started", "session_ended"}
SEALED_COLUMNS = ("feedback", "feedback_frozen", "decoder_version", "drift_f1", "inflation")


def test_sham_and_real_sessions_look_the_same_until_unblinded(tmp_path):
    study, key = Study(tmp_path), tmp_path / "study.key"
    decnef("assign", "--subjects", "p01", "p02", "--groups", "real", "yoked", "--out", key)
    assert "yoked" not in key.read_text()
    seen = {}
    for subject in ("p01", "p02"):
        out = tmp_path / subject
        with study.start(
            "--headless", "--key", key, *ANY_PORTS, out=subject, subject=subject
        ) as session:
            study.scan(study.runs[0])
            wait_until(lambda out=out: journal(out, "run_ended"))
            with connect(session.console.replace("http", "ws") + "live") as page:
                changes = (m for m in map(json.loads, page) if m["type"] == "state")
                states = accumulate(changes, dict.__or__)
                state = next(s for s in states if s["status"]["run"] == 2)
                page.send('{"action": "freeze"}')
                assert "blinded" in next(m for m in map(json.loads, page) if "error" in m)["error"]
            study.scan(study.runs[1])
            session.finish()
        timeless = [
            line for line in session.output.splitlines() if not re.search("(?i)alarm", line)
        ]
        seen[subject] = {
            "console": {
                k: v for k, v in state.items() if k not in ("subject", "log", "alarms", "image")
            },
            "terminal": re.sub(r"p0\d|:\d+", "", "\n".join(timeless)),
            "files": sorted(str(path.relative_to(out)) for path in out.rglob("*")),
            "tables": [table(out / name) for name in ("trials.tsv", "volumes.tsv")],
            "journal": [
                r | {"series": "", "at": 0} for r in journal(out) if r["type"] not in WALL_CLOCK
            ],
        }
    assert seen["p01"] == seen["p02"]
    trials, volumes = seen["p02"]["tables"]
    assert {row[column] for row in trials for column in SEALED_COLUMNS} == {"n/a"}
    assert {row["probability"] for row in volumes} == {"n/a"}
    assert "decnef unblind" in decnef("replay", tmp_path / "p02", "--verify", check=False).stderr

    save_key(randomise(["p02"], ["real"]), tmp_path / "other.key")
    assert decnef(
        "unblind", tmp_path / "p02", "--key", tmp_path / "other.key", check=False
    ).returncode
    assert "group yoked" in decnef("unblind", tmp_path / "p02", "--key", key).stdout
    assert "n/a" not in [row["feedback"] for row in table(tmp_path / "p02" / "trials.tsv")]
    assert "identical" in decnef("replay", tmp_path / "p02", "--verify").stdout
    assert Session(tmp_path / "p01").is_sealed


def test_groups_are_balanced_and_survive_the_key_file(tmp_path):
    key = randomise([f"p{n}" for n in range(12)], ["real", "yoked", "random", "opposite"])
    save_key(key, tmp_path / "key")
    assert load_key(tmp_path / "key") == key
    assert set(Counter(key.groups.values()).values()) == {3}


@pytest.mark.parametrize("key", ["", "--key study.key"])
def test_days_and_adapted_state_carry_on_per_participant_and_target(tmp_path, monkeypatch, key):
    desk, sessions = Desk(tmp_path, monkeypatch), []
    desk.write("short.toml", SHORT_TOML + "[adaptation]\ncarry_over = true\n")
    desk.key({"a/../b": "real", "c": "real"})
    for flags in ("a/../b", "a/../b", "a/../b --target non_living --confirm target", "c"):
        desk.run(f"--adapt paper {key} --subject {flags}")
        verify(desk.opened.session)
        sessions.append(desk.opened.session)
        desk.tomorrow()
    assert [session.header.day for session in sessions] == [1, 2, 3, 1]
    firsts = [trial_rows(session.history())[0] for session in sessions]
    assert [row["decoder_version"] > 0 for row in firsts] == [False, True, False, False]
    assert len(desk.folders()) == 4


def test_declared_control_groups(tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch)
    real, opposite, random = (
        trial_rows(desk.run(f"--subject {group} --group {group}").history())[:4]
        for group in ("real", "opposite", "random")
    )
    scores = [row["feedback"] for row in real]
    assert [1 - row["feedback_shown"] for row in opposite] == pytest.approx(scores)
    assert [row["feedback"] for row in random] == scores
    assert all(row["feedback_shown"] != row["feedback"] for row in random)
