"""Files that only a running number tells apart: is a pause a stall, or the next scan?"""

import pytest

from tests.room.checks import check, outcomes, said, scores
from tests.room.scanner import Scan


@pytest.fixture
def visit(new_visit):
    """An earlier scan's files show that the counter runs on."""
    visit = new_visit(layout="counter", schedule=["static"] * 3)
    visit.scanner.leave(Scan(16), 3600)
    visit.start().wait(4)
    return visit


def restart(visit, after_s, down_s):
    visit.world.after(after_s, visit.kill)
    visit.world.after(after_s + down_s, visit.start)


def stop_after(visit, seconds, **faults):
    scan = visit.begin_scan(**faults)
    visit.wait(seconds)
    visit.scanner.stop(scan)
    return scan


@pytest.mark.parametrize("pulses", ["volume", "slice", "single", "none"])
def test_last_files_that_stall_across_a_kill_stay_with_their_run(visit, pulses):
    restart(visit, 40.4, 8.5)
    visit.scan(stall=(24, 38), pulses=pulses)
    assert outcomes(visit) == [(1, 1, "complete")]
    assert check(visit)["volumes"] == 27


def test_a_backlog_does_not_make_the_scan_s_usual_pace_look_like_a_pause(visit):
    visit.scan(30, stall=(7, 39))
    assert outcomes(visit) == [(1, 1, "complete")]
    assert check(visit)["volumes"] == 30


def test_stalled_first_files_go_with_the_pulses_that_were_heard_before_a_kill(visit):
    stop_after(visit, 23, pulses="none")
    visit.wait(20)
    visit.command("abort")
    restart(visit, 3.3, 1.4)
    short = visit.finish(stop_after(visit, 4.5, stall=(0, 19)))
    check(visit, required=[short])


@pytest.mark.parametrize("is_aborted", [False, True])
def test_files_that_could_be_of_either_scan_are_kept_but_not_scored(visit, is_aborted):
    scan = stop_after(visit, 25, pulses="none", stall=(5, 35))
    is_aborted and visit.command("abort")
    visit.finish(scan, then_s=140)
    assert outcomes(visit) == [(1, 1, "aborted")] and said(visit, "not scored")
    assert not any(scores(visit))
    assert check(visit)["volumes"] == 12


def test_a_resume_does_not_judge_again_a_stall_that_is_on_record(visit):
    visit.scan(30, stall=(13, 32.7), faults={24: "slow", 3: "missing"})
    restart(visit, 3, 2)
    visit.scan()
    assert outcomes(visit) == [(1, 1, "complete"), (2, 1, "complete")]
    check(visit)


def test_silence_while_the_share_is_gone_decides_nothing(new_visit):
    visit = new_visit(layout="counter").start()
    visit.kill()
    found = visit.scan(12)
    visit.start().wait(6)
    visit.world.after(3, lambda: setattr(visit.disk, "is_mounted", False))
    visit.world.after(11, lambda: setattr(visit.disk, "is_mounted", True))
    check(visit, [found], [visit.finish(visit.begin_scan(pulses="none"))])


@pytest.mark.parametrize("pulses", ["volume", "slice", "single", "none"])
def test_a_scan_that_is_stopped_and_started_again_needs_no_abort(visit, pulses):
    first = stop_after(visit, 23, pulses=pulses)
    visit.wait(12)
    second = visit.scan(pulses=pulses)
    assert outcomes(visit) == [(1, 1, "aborted"), (1, 2, "complete")]
    check(visit, required=[first, second])


@pytest.mark.parametrize("pulses", ["volume", "none"])
@pytest.mark.parametrize("is_cleared", [False, True])
def test_a_running_counter_makes_each_scan_a_run_from_its_own_start(new_visit, pulses, is_cleared):
    visit = new_visit(layout="counter", displayed=False)
    visit.scanner.counter = 16 * is_cleared
    old = [] if is_cleared else [visit.scanner.leave(Scan(16), 3600)]
    visit.start()
    scans = [visit.scan(length, pulses=pulses) for length in (12, 29, 27)]
    assert outcomes(visit) == [(1, 1, "aborted"), (1, 2, "complete"), (2, 1, "complete")]
    check(visit, old, scans)


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_counter_s_lone_file_does_not_join_a_run_that_is_whole(new_visit, is_stopped):
    visit = new_visit(layout="counter")
    visit.scanner.leave(Scan(16), 3600)
    visit.start().scan()
    if is_stopped:
        visit.kill()
    visit.wait(20)
    visit.scan(1, pulses="none")
    visit.start().wait(90)
    check(visit, required=[visit.scan()])


@pytest.mark.parametrize("layout", ["counter", "numbered"])
@pytest.mark.parametrize("pulses", ["volume", "none"])
def test_a_stall_of_numbered_files_is_no_new_scan(new_visit, layout, pulses):
    visit = new_visit(layout=layout, displayed=False).start()
    visit.scan(pulses=pulses, stall=(6, 25))
    assert outcomes(visit) == [(1, 1, "complete")]


def test_pulses_that_a_frozen_window_hands_over_late_do_not_lengthen_their_scan(visit):
    visit.world.after(49, lambda: visit.window.freeze(9))
    check(visit, required=[visit.finish(visit.begin_scan()), visit.scan()])


def test_a_scan_that_stalls_across_a_long_stop_is_not_taken_for_two(visit):
    visit.world.folder_offset += 2000
    restart(visit, 2, 46)
    visit.finish(visit.begin_scan(stall=(23, 31)))
    assert len(outcomes(visit)) == 1
    assert check(visit)["volumes"] == 27


@pytest.mark.parametrize("stall_s", [3.8, 30])
@pytest.mark.parametrize("before", ["aborted", "listed"])
def test_a_scan_with_no_pulses_may_stall_after_its_first_file(visit, before, stall_s):
    visit.scan(8, head="own" if before == "aborted" else "other")
    before == "aborted" and visit.command("abort")
    check(visit, required=[visit.scan(pulses="none", stall=(1, stall_s))])


def test_files_that_could_be_of_either_scan_do_not_begin_the_next(visit):
    first = visit.finish(stop_after(visit, 19, pulses="none", stall=(5, 35)))
    second = visit.scan(pulses="none")
    assert said(visit, "not scored") and check(visit, required=[first, second])["volumes"] == 36


def test_a_stray_key_in_a_stall_does_not_cut_off_the_files_that_complete_the_run(visit):
    visit.world.after(53, visit.window.key)
    visit.scan(pulses="none", stall=(21, 25))
    assert outcomes(visit) == [(1, 1, "complete")]
