"""Which scan is which run."""

import pytest

from decnef.core.errors import DecnefError
from tests.room.checks import alarms, assert_good_run, check, outcomes, said, scores
from tests.room.scanner import LAYOUTS, Scan

each_layout = pytest.mark.parametrize("layout", LAYOUTS)


@each_layout
def test_a_clean_visit_raises_nothing(new_visit, layout):
    visit = new_visit(layout=layout).start()
    visit.scan(30)
    visit.scan()
    assert visit.is_finished and not visit.alarms
    assert outcomes(visit) == [(1, 1, "complete"), (2, 1, "complete")]
    assert_good_run(visit)


@each_layout
def test_a_resumed_session_reads_past_a_gap_in_an_earlier_run(new_visit, layout):
    visit = new_visit(layout=layout, schedule=["static"] * 3).start()
    visit.scan(faults={20: "missing"})
    visit.scan()
    visit.kill()
    visit.start().scan()
    assert_good_run(visit)


@each_layout
@pytest.mark.parametrize("head", ["own", "other"])
def test_a_scan_that_lands_while_decnef_is_stopped_is_only_listed(new_visit, layout, head):
    visit = new_visit(layout=layout).start()
    visit.kill()
    stranger = visit.scan(head=head)
    visit.start().wait(10)
    (listed,) = visit.status.scans
    assert (listed.volumes, visit.status.phase) == (27, "waiting")
    visit.scan()
    assert_good_run(visit, [stranger])


@each_layout
@pytest.mark.parametrize("why", ["stopped", "held"])
def test_the_operator_can_adopt_a_listed_scan(new_visit, layout, why):
    calm, visit = (new_visit(layout=layout, displayed=False).start() for _ in "ab")
    calm.scan()
    visit.kill() if why == "stopped" else visit.command("hold")
    visit.scan()
    visit.start().wait(10)
    visit.command("adopt", series=visit.status.scans[0].series)
    visit.wait(5)
    assert scores(visit) == scores(calm)
    assert not visit.status.scans and not alarms(visit)
    assert_good_run(visit)


def test_a_scan_adopted_in_its_baseline_is_shown_in_time(visit):
    visit.command("hold")
    scan = visit.begin_scan()
    visit.wait(5)
    visit.command("adopt", series=visit.status.scans[0].series)
    visit.finish(scan)
    assert_good_run(visit)


@pytest.mark.parametrize("head", ["mirrored", "other"])
def test_another_head_is_never_stored_even_if_adopted(visit, head):
    visit.command("hold")
    visit.scan(head=head)
    visit.command("adopt", series=visit.status.scans[0].series)
    visit.wait(5)
    with pytest.raises(DecnefError, match="head"):
        visit.command("adopt", series=visit.status.scans[0].series)
    assert not (visit.folder / "volumes.bin").read_bytes()


@each_layout
def test_a_scan_that_is_still_growing_is_a_run_from_its_next_trial(new_visit, layout):
    visit = new_visit(layout=layout)
    scan = visit.scanner.start(Scan(27))
    visit.wait(21)
    visit.start().finish(scan)
    assert [score is None for score in scores(visit)] == [True, False, False]
    assert said(visit, "1 of its trials were not confirmed")
    assert check(visit, required=[scan])["volumes"] == 27


@pytest.mark.parametrize("skew_s", [0, 600])
def test_the_display_vouches_for_a_scan_whose_file_times_fit(visit, skew_s):
    visit.world.folder_offset += skew_s
    visit.wait(1)
    scan = visit.begin_scan()
    visit.wait(1)
    visit.kill()
    visit.finish(scan)
    visit.start().wait(10)
    assert len(visit.status.scans) == bool(skew_s)
    for listed in visit.status.scans:
        visit.command("adopt", series=listed.series)
        visit.wait(5)
    assert check(visit)["scored"] == 3


@each_layout
@pytest.mark.parametrize("is_old", [True, False])
def test_a_series_that_is_sent_again_is_no_run(new_visit, layout, is_old):
    visit = new_visit(layout=layout)
    earlier = visit.scanner.leave(Scan(27), 3600) if is_old else visit.start().scan()
    visit.start().wait(1)
    visit.scanner.send_again(earlier)
    visit.wait(10)
    assert said(visit, "copy") and visit.status.phase == "waiting"
    visit.scan()
    assert_good_run(visit, [earlier] if is_old else [])


def test_numbered_files_whose_first_came_late_are_one_run_across_a_kill(new_visit):
    visit = new_visit(layout="numbered").start()
    visit.world.after(20, visit.kill)
    visit.world.after(23, visit.start)
    visit.scan(faults={0: "late"})
    assert outcomes(visit) == [(1, 1, "complete")]


def test_a_run_that_is_cut_short_is_scanned_again_unless_the_operator_moves_on(visit):
    visit.open_console()
    for _ in range(2):
        visit.scan(20)
    visit.command("abort")
    assert outcomes(visit) == [(1, 1, "aborted"), (1, 2, "aborted")]
    assert said(visit, "2 of 3 trials")
    visit.command("move_on")
    visit.scan()
    assert outcomes(visit)[-1] == (2, 1, "complete")


def test_a_scan_that_outlasts_its_run_starts_no_other(visit):
    scan = visit.begin_scan(45)
    visit.wait(60)
    visit.kill()
    visit.start().finish(scan)
    assert len(visit.window.cues) == 3
    assert check(visit)["volumes"] == 45


def test_a_second_series_of_the_same_scan_does_not_take_over(visit):
    visit.wait(1)
    first = visit.begin_scan()
    visit.wait(0.2)
    twin = visit.begin_scan(pulses="none")
    visit.finish(twin)
    assert said(visit, "alongside")
    check(visit, [twin], [first])


@pytest.mark.parametrize("layout", ["numbered", "counter"])
@pytest.mark.parametrize("pulse", ["a stray key", "the scan's last"])
def test_a_lone_pulse_does_not_make_a_run_of_a_series_that_is_sent_again(new_visit, layout, pulse):
    visit = new_visit(layout=layout).start()
    if pulse == "the scan's last":
        visit.world.after(58.5, visit.kill)
        visit.world.after(60.5, visit.start)
    scan = visit.scan(30)
    if pulse == "a stray key":
        visit.window.key()
    visit.wait(1)
    visit.scanner.send_again(scan)
    visit.wait(10)
    assert outcomes(visit) == [(1, 1, "complete")] and said(visit, "copy")


def test_the_last_run_waits_for_its_last_files_while_the_share_is_gone(new_visit):
    visit = new_visit(schedule=["static"]).start()
    visit.world.after(55, lambda: setattr(visit.disk, "is_mounted", False))
    visit.world.after(66, lambda: setattr(visit.disk, "is_mounted", True))
    visit.scan()
    assert visit.is_finished and check(visit)["volumes"] == 27
