"""Each alarm's advice, followed to the letter, ends with a good run.

Those about the folder, the disk, the tables, the serial port and a stuck update are in tests/live.
"""

import errno
import re
from pathlib import Path

import pytest

from decnef.room import alarms as source
from decnef.signals.probability import Probability
from tests.room import heads
from tests.room.checks import alarms, assert_good_run, scores
from tests.room.mixes import SEAL

RESCAN = "press Abort run and start the scan again"
SPOILT = {
    "baseline": {"faults": dict.fromkeys(range(1, 7), "missing")},
    "mismatch": {"faults": dict.fromkeys(range(3, 27), "garbled")},
    "triggers": {"pulses": "none"},
    "tr": {"tr_s": 1.5, "states_tr": False},
}


def await_alarm(visit, name, **faults):
    visit.wait(1)
    scan = visit.begin_scan(**faults)
    while name not in visit.history.alarms:
        assert visit.world.now < scan.began_at + 60, alarms(visit)
        visit.wait(0.5)
    return scan, visit.history.alarms[name]


def press(visit, label):
    (remedy,) = (remedy for remedy in visit.status.remedies if remedy.label == label)
    assert f"press {label}" in visit.history.alarms[remedy.alarm]
    visit.command(**remedy.command)


def stop(visit, scan):
    visit.scanner.stop(scan)
    visit.finish(scan, then_s=6)


def test_no_alarm_is_left_out():
    text = Path(source.__file__).read_text(encoding="utf-8")
    names = set(re.findall(r'(?:Alarm|_say)\(\s*"(\w+)"', text)) | {"offset", "lag", "mismatch"}
    own = Path(__file__).read_text(encoding="utf-8")
    assert len(names) > 10 and all(own.count(f'"{name}"') for name in names)


@pytest.mark.parametrize("name", SPOILT)
def test_abort_and_scan_again(new_visit, name):
    visit = new_visit(layout="numbered").start()
    scan, text = await_alarm(visit, name, **SPOILT[name])
    assert RESCAN in text
    stop(visit, scan)
    visit.command("abort")
    visit.scan()
    assert_good_run(visit)


@pytest.mark.parametrize("is_measured", [False, True])
def test_scan_again_if_a_slow_export_hides_whether_the_start_was_heard(new_visit, is_measured):
    visit = new_visit(timing__transfer_s=3, timing__baseline_volumes=9).start()
    if is_measured:
        visit.scan(delay_s=2.3)
    visit.wait(4)
    scan, text = await_alarm(visit, "start", delay_s=2.3, missed_pulses={0, 2})
    assert RESCAN in text
    visit.wait(34)
    assert scores(visit) == [None]
    stop(visit, scan)
    visit.command("abort")
    visit.scan(delay_s=2.3)
    assert_good_run(visit)


@pytest.mark.parametrize("name", ["alignment", "field_of_view"])
def test_mend_the_position_and_scan_again(visit, name, monkeypatch):
    """These volumes are too thin to be aligned, so the sampler is made to refuse them."""
    sampler = visit.recorder.engine.sampler
    visit.world.after(5, lambda: monkeypatch.setattr(sampler, "measure", lambda _: refusal))
    refusal = sampler._unplaced(name)
    scan, text = await_alarm(visit, name)
    assert RESCAN in text
    stop(visit, scan)
    monkeypatch.undo()
    visit.command("abort")
    visit.scan()
    assert visit.history.last.outcome == "complete" and not visit.history.alarms


@pytest.mark.parametrize("pulses", ["volume", "slice", "single"])
def test_dummy_scans_save_the_run_in_progress_and_the_next(new_visit, pulses):
    visit = new_visit(timing__baseline_volumes=9).start()
    scan, _ = await_alarm(visit, "offset", dummies=3, pulses=pulses)
    press(visit, "Dummy scans")
    visit.finish(scan)
    assert visit.history.last.shown == {1, 2, 3}
    visit.kill()
    visit.start().scan(dummies=3, pulses=pulses)
    assert alarms(visit).count("offset") == 1
    assert_good_run(visit)


@pytest.mark.parametrize(("name", "delay_s"), [("lag", 1.5), ("offset", 4.3)])
def test_slow_export(visit, name, delay_s):
    scan, _ = await_alarm(visit, name, delay_s=delay_s)
    visit.scanner.stop(scan)
    press(visit, "Slow export")
    visit.finish(scan)
    visit.scan(delay_s=delay_s)
    assert_good_run(visit)


@pytest.mark.parametrize("faults", [{"dummies": 3}, {"delay_s": 4.3}])
def test_the_setting_that_the_alarm_names_works_from_the_protocol_file(visit, faults):
    scan, text = await_alarm(visit, "offset", **faults)
    settings = dict(re.findall(r"'([\w.]+)' = (\d+)", text))
    key = "triggers.dummy_pulses" if "dummies" in faults else "timing.transfer_s"
    stop(visit, scan)
    visit.kill()
    visit.start(timing_from=heads.protocol(**{key: int(settings[key])})).wait(10)
    visit.scan(**faults)
    assert_good_run(visit)


@pytest.mark.parametrize("faults", [{"tr_s": 1.0}, {"head": "mirrored"}, {"head": "other"}])
def test_stop_the_wrong_series_and_start_the_right_one(visit, faults):
    scan, _ = await_alarm(visit, "series", **faults)
    stop(visit, scan)
    visit.scan()
    assert_good_run(visit, [scan])


def test_a_stopped_scan_is_started_again(visit):
    visit.world.after(20, lambda: visit.scanner.stop(visit.scanner.scans[0]))
    await_alarm(visit, "stall")
    visit.scan()
    assert_good_run(visit)


def test_the_share_is_mended(visit):
    visit.world.after(3, lambda: setattr(visit.disk, "is_mounted", False))
    scan, _ = await_alarm(visit, "stall")
    visit.disk.is_mounted = True
    visit.finish(scan)
    assert_good_run(visit)


def test_the_participant_lies_still(visit):
    scan, _ = await_alarm(visit, "motion", faults=dict.fromkeys((4, 6, 7), "spike"))
    visit.finish(scan)
    assert_good_run(visit)


@pytest.mark.parametrize("name", ["display", "frozen"])
def test_a_new_window_is_opened(visit, name):
    visit.world.after(
        5, visit.window.close if name == "display" else lambda: visit.window.freeze(999)
    )
    scan, text = await_alarm(visit, name)
    assert "start `decnef display`" in text
    visit.window.close()
    visit.window.open()
    visit.finish(scan)
    assert_good_run(visit)


def test_a_problem_of_the_window_lasts_until_it_says_otherwise(visit):
    visit.wait(2)
    visit.window.problem = "Click the window."
    scan, text = await_alarm(visit, "screen")
    assert text == "Click the window."
    visit.window.problem = None
    visit.finish(scan)
    assert_good_run(visit)


def test_disk_space_is_freed(visit, monkeypatch):
    journal = visit.recorder.journal
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(journal, "flush", lambda: setattr(journal, "error", full))
    scan, _ = await_alarm(visit, "disk")
    visit.wait(30)
    monkeypatch.undo()
    visit.finish(scan)
    assert_good_run(visit)


@pytest.mark.parametrize("seal", [None, SEAL])
def test_a_failing_update_is_announced_even_when_blinded(new_visit, seal, monkeypatch):
    monkeypatch.setattr(Probability, "learn", lambda *_: 1 / 0)
    visit = new_visit(setup={"seal": seal}).start()
    scan, text = await_alarm(visit, "adaptation")
    assert ("division by zero" in text) == (seal is None)
    visit.finish(scan)
    visit.kill()
    visit.start()
    if seal is None:
        visit.command("freeze")
    visit.scan()
    assert visit.is_finished and visit.history.last.shown == {1, 2, 3}
    assert visit.window.disks[2, 1, 3] == visit.history.last.of(3).sent.score


@pytest.mark.parametrize("seal", [None, SEAL])
def test_an_error_in_the_signal_costs_only_its_scores(new_visit, seal, monkeypatch):
    visit = new_visit(setup={"seal": seal}).start()
    with monkeypatch.context() as patch:
        patch.setattr(Probability, "score_volume", lambda *_: 1 / 0, raising=False)
        scan, text = await_alarm(visit, "signal")
        assert ("division by zero" in text) == (seal is None)
        visit.finish(scan)
    assert [facts.sent.score for *_, facts in visit.history.last.reached()] == [None] * 3
    visit.scan()
    assert visit.is_finished and "signal" not in visit.history.alarms
    assert visit.window.disks[2, 1, 3] == visit.history.last.of(3).sent.score is not None
