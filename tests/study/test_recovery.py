import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from decnef.display.client import Link
from tests.kills import PROTOCOL, survive_kills
from tests.lab import ANY_PORTS, Study, journal, table, wait_until, x_server
from tests.support import decnef


def test_kills_lose_and_double_nothing(tmp_path):
    assert survive_kills(tmp_path, seed=1, most=5, speed=15)[1] > 0


def test_ctrl_c_leaves_a_valid_session_that_only_its_own_command_resumes(tmp_path):
    study, out = Study(tmp_path), tmp_path / "session"
    with study.start("--headless", *ANY_PORTS) as session:
        study.scan(study.runs[0])
        wait_until(lambda: journal(out, "run_ended"))
        second = decnef(*study.arguments(), "--headless", *ANY_PORTS, check=False)
        assert second.returncode
        assert "another decnef" in second.stderr
        session.interrupt()
    assert len(table(out / "trials.tsv")) == 4
    decnef("replay", out, "--verify")
    assert (
        "another --subject"
        in decnef(*study.arguments(subject="p02"), "--headless", check=False).stderr
    )

    study.scan(study.runs[0][:20])  # while nothing is listening, so it is only listed
    with study.start("--headless", *ANY_PORTS) as session:
        wait_until(lambda: journal(out, "series_ignored"))
        study.scan(study.runs[1])
        session.finish()
    assert len(table(out / "trials.tsv")) == 8
    assert "never overwritten" in decnef(*study.arguments(), "--headless", check=False).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_disk_raises_an_alarm_and_loses_nothing(tmp_path):
    study, out = Study(tmp_path), tmp_path / "session"
    with study.start("--headless", *ANY_PORTS) as session:
        process, unlimited = psutil.Process(session.process.pid), psutil.RLIM_INFINITY
        process.rlimit(psutil.RLIMIT_FSIZE, (2_000_000, unlimited))
        study.scan(study.runs[0])
        wait_until(lambda: "cannot be saved" in session.output and "1 complete" in session.output)
        assert 0 < len(journal(out, "volume_stored")) < 30
        decnef("replay", out, "--verify")
        process.rlimit(psutil.RLIMIT_FSIZE, (unlimited, unlimited))
        study.scan(study.runs[1])
        session.finish()
    assert len(table(out / "volumes.tsv")) == sum(map(len, study.runs))
    assert "identical" in decnef("replay", out, "--verify").stdout


def test_the_window_outlives_the_session_and_the_session_the_window(tmp_path):
    study, out = Study(tmp_path, PROTOCOL), tmp_path / "session"

    def disks(run):
        return [r for r in journal(out, "flipped") if r["run"] == run and r["score"] is not None]

    with x_server() as screen, ThreadPoolExecutor(1) as scanner:
        with study.start(*ANY_PORTS, env=screen) as first:
            wait_until(lambda: journal(out, "flipped"))
            (window,) = first.children()
            scanning = scanner.submit(study.scan, study.runs[0], 8)
            wait_until(lambda: disks(1))
            first.process.kill()
            first.process.wait()
        with study.start(env=screen) as second:
            scanning.result()
            wait_until(lambda: [r for r in journal(out, "flipped") if r["run"] == 2])
            cues = [r["trial"] for r in journal(out, "flipped") if r["screen"] == "cue"]
            assert cues == [1, 2, 3, 4], "the window kept its schedule alone"
            assert window.is_running()
            flips = len(journal(out, "flipped"))
            window.kill()
            wait_until(lambda: len(journal(out, "flipped")) > flips)
            flips = len(journal(out, "flipped"))
            time.sleep(1)  # until it has said that it is alive
            second.children()[0].suspend()
            wait_until(lambda: len(journal(out, "flipped")) > flips)
            study.scan(study.runs[1], 15)
            second.finish()
    assert len(disks(2)) == 4


def test_a_session_resumed_at_its_end_dismisses_its_display(tmp_path):
    study, out = Study(tmp_path), tmp_path / "session"
    with study.start("--headless", *ANY_PORTS) as first:
        link = Link(port=first.port)
        study.scan(study.runs[0])
        wait_until(lambda: link.plan and link.plan["run"] == 2)
        link.flipped("waiting")
        study.scan(study.runs[1])
        first.finish()
    lines = (out / "journal.jsonl").read_bytes().splitlines(keepends=True)
    (out / "journal.jsonl").write_bytes(b"".join(lines[:-1]))  # as if killed just before its end
    link = Link(port=first.port)
    with study.start("--headless") as second:
        second.finish()
    assert link.farewell


def test_a_visit_that_is_asked_to_stop_resumes_under_a_corrected_protocol(tmp_path):
    study, out = Study(tmp_path), tmp_path / "session"
    with study.start("--headless", *ANY_PORTS) as session:
        study.scan(study.runs[0])
        wait_until(lambda: journal(out, "run_ended"))
        (out / ".stop").touch()
        session.finish()
    assert "Interrupted" in session.output
    with (tmp_path / "short.toml").open("a", encoding="utf-8") as file:
        file.write("transfer_s = 3\n[triggers]\nkey = 't'\n")
    with study.start("--headless", *ANY_PORTS) as session:
        study.scan(study.runs[1])
        session.finish()
    assert journal(out, "triggers_set")[-1]["triggers"]["key"] == "t"
    assert journal(out, "protocol_swapped")[-1]["protocol"]["timing"]["transfer_s"] == 3
    assert [record["outcome"] for record in journal(out, "run_ended")] == ["complete"] * 2
