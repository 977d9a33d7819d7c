"""The task keeps the scanner's time, or the operator is told before the first trial."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decnef.room.clock import ScanClock
from decnef.room.events import Pulse, Tick
from decnef.room.pulses import Pulses
from tests.room.checks import alarms, assert_good_run, check, said, scores

FIRST_TRIAL_S = 14


@pytest.mark.parametrize(
    "faults",
    [
        {"pulses": "slice"},
        {"pulses": "single"},
        {"missed_pulses": {0}},
        {"missed_pulses": {0, 1, 2, 3}},
        {"missed_pulses": {1, 5, 6, 7, 8, 9, 10}},
        {"faults": {0: "late", 3: "repeat", 5: "slow"}},
    ],
)
def test_cues_are_on_time(visit, faults):
    visit.scan(**faults)
    assert set(alarms(visit)) <= {"stall", "triggers"}
    assert_good_run(visit)


@pytest.mark.parametrize("pulses", ["volume", "slice", "single"])
def test_declared_dummy_scans_are_counted_off(new_visit, pulses):
    visit = new_visit(triggers__dummy_pulses=7).start()
    visit.scan(dummies=7, pulses=pulses)
    assert not alarms(visit)
    assert_good_run(visit)


@pytest.mark.parametrize("pulses", ["volume", "slice", "single"])
def test_undeclared_dummy_scans_are_announced_and_score_nothing(visit, pulses):
    scan = visit.scan(dummies=3, pulses=pulses)
    assert (
        next(at for at, name, _ in visit.alarms if name == "offset") < scan.began_at + FIRST_TRIAL_S
    )
    assert scores(visit) == [None] * 3 and visit.history.last.outcome == "aborted"


@pytest.mark.parametrize("who", ["session", "window"])
@pytest.mark.parametrize("seconds", [1.1, 5.1, 8.5])
def test_a_freeze_over_the_first_pulses_shifts_nothing(visit, who, seconds):
    visit.wait(1)
    (visit.hold_up if who == "session" else visit.window.freeze)(seconds)
    visit.finish(visit.begin_scan())
    assert_good_run(visit)


@pytest.mark.parametrize("step_s", [-3600, -3, 1.3, 3600])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_step_of_the_wall_clock_shifts_nothing(visit, step_s, is_killed):
    visit.wait(1)
    scan = visit.begin_scan()
    visit.wait(9)
    is_killed and visit.kill()
    visit.world.wall_offset += step_s
    visit.start().finish(scan)
    assert not alarms(visit)
    assert_good_run(visit)


@pytest.mark.parametrize("before_s", [30, 7.3, 2.5, 0.9])
def test_a_stray_key_press_shifts_nothing(visit, before_s):
    visit.wait(1)
    visit.window.key()
    visit.wait(before_s)
    visit.world.after(15.1, visit.window.key)
    visit.finish(visit.begin_scan())
    assert_good_run(visit)


@pytest.mark.parametrize(
    ("faults", "name"),
    [({"delay_s": 4}, "triggers"), ({"tr_s": 1.5, "states_tr": False}, "tr")],
)
def test_timing_that_only_the_files_give_is_announced(new_visit, faults, name):
    visit = new_visit(layout="numbered").start()
    visit.scan(pulses="none", **faults)
    assert next(at for at, raised, _ in visit.alarms if raised == name) < min(
        min(visit.window.cues.values())
    )
    assert name == "triggers" or scores(visit) == [None] * 3


def test_an_export_delay_that_was_measured_is_allowed_for_when_the_pulses_fail(new_visit):
    visit = new_visit(timing__transfer_s=5).start()
    visit.scan(delay_s=4)
    visit.scan(delay_s=4, pulses="none")
    assert_good_run(visit)


@pytest.mark.parametrize("period_s", [0.001, 0.05, 0.7, 5])
@pytest.mark.parametrize("layout", ["mosaic", "numbered"])
def test_files_at_any_speed_score_the_same_with_no_display(new_visit, period_s, layout):
    calm, visit = (new_visit(layout=layout, displayed=False).start() for _ in "ab")
    for _ in range(2):
        calm.scan()
        visit.scan(tr_s=period_s, states_tr=False, pulses="none", delay_s=0)
    assert [scores(visit, run) for run in (0, 1)] == [scores(calm, run) for run in (0, 1)]


@pytest.mark.parametrize("index", [9, 10])
@pytest.mark.parametrize("fault", ["missing", "cut"])
def test_a_lost_window_volume_does_not_hold_up_the_disk(visit, index, fault):
    visit.scan(faults={index: fault})
    assert visit.history.last.of(1).scored.volumes == (19 - index,)
    assert_good_run(visit)


def test_a_stall_is_announced_within_two_trs_and_its_backlog_is_scored(new_visit):
    calm, visit = new_visit().start(), new_visit().start()
    calm.scan()
    scan = visit.scan(stall=(6, 30))
    assert visit.alarms[0][1] == "stall" and visit.alarms[0][0] < scan.landed[5] + 4.5
    assert scores(visit) == scores(calm)


def test_trials_that_a_frozen_window_missed_are_neither_paid_nor_learnt_from(visit):
    visit.wait(1)
    visit.world.after(25, lambda: visit.window.freeze(12))
    visit.finish(visit.begin_scan())
    assert [score is None for score in scores(visit)] == [False, True, False]
    assert alarms(visit) == ["frozen"] and said(visit, "1 of its trials")
    assert check(visit)["unscored"] == 1


def test_a_late_cue_is_scored_where_it_appeared(visit):
    visit.wait(1)
    visit.world.after(27, lambda: visit.window.freeze(3.5))
    visit.finish(visit.begin_scan())
    assert visit.history.last.of(2).scored.volumes == (17, 18)
    check(visit)


def test_the_trigger_count_survives_a_resume(visit):
    visit.wait(1)
    visit.begin_scan()
    visit.wait(20.5)
    visit.kill()
    visit.start()
    assert visit.status.triggers == 11
    visit.wait(10)
    assert visit.status.triggers == 16


@settings(max_examples=60)
@given(
    per_volume=st.integers(1, 60),
    busy=st.floats(0.5, 1),
    tr_s=st.sampled_from([0.5, 1.0, 2.0]),
    drift=st.floats(-5e-5, 5e-5),
)
def test_any_number_of_pulses_a_volume_keeps_time(per_volume, busy, tr_s, drift):
    pulses, clock = Pulses(tr_s), ScanClock(tr_s)
    for volume in range(60):
        for part in range(per_volume):
            pulses.add(Pulse(100 + (volume + busy * part / per_volume) * tr_s * (1 + drift)), True)
            if clock.train is None:
                clock.start_with(pulses.latest, 0)
    assert pulses.latest is clock.train
    assert clock.zero == pytest.approx(100, abs=0.02)


def test_the_clock_follows_a_scanner_whose_own_runs_slow():
    pulses = Pulses(2.0)
    for beat in range(300):
        pulses.add(Pulse(beat * 2.002), True)
    assert 299 * 2.002 - pulses.latest.start == pytest.approx(598, abs=0.01)


@pytest.mark.parametrize("stray", ["key", "late pulse"])
def test_a_pulse_off_the_beat_does_not_cost_a_scan_its_first(visit, stray):
    """The export is a TR late, so without the first pulse all would look well."""
    visit.wait(4)
    scan = visit.begin_scan(delay_s=2.3)
    visit.wait(1.3)
    visit.window.key() if stray == "key" else visit.window.freeze(1.8)
    visit.finish(scan)
    assert "offset" in alarms(visit) and scores(visit) == [None] * 3


def test_a_first_pulse_that_comes_while_a_run_is_open_outlasts_a_kill(visit):
    visit.scan(5)
    scan = visit.begin_scan(delay_s=2.4)
    visit.wait(0.2)
    visit.kill()
    visit.wait(0.8)
    visit.start().finish(scan)
    assert "offset" in alarms(visit) and scores(visit) == [None] * 3


@pytest.mark.parametrize("why", ["killed", "held up", "closed", "frozen", "others lost"])
def test_any_sign_that_the_first_pulse_was_missed_is_told_before_the_first_trial(visit, why):
    visit.wait(4)
    strike, mend = {
        "killed": (visit.kill, visit.start),
        "held up": (lambda: visit.hold_up(2.02), int),
        "closed": (visit.window.close, visit.window.open),
        "frozen": (lambda: visit.window.freeze(2.02), int),
        "others lost": (int, int),
    }[why]
    strike()
    visit.world.after(0.5, mend)
    visit.finish(visit.begin_scan(delay_s=2.3, missed_pulses={0, 3} if strike is int else ()))
    assert check(visit)["off after a notice"] == 3


def test_an_export_that_seems_a_tr_quicker_than_before_is_remarked_on(new_visit):
    visit = new_visit(timing__transfer_s=3).start()
    visit.scan(delay_s=2.3)
    visit.scan(delay_s=2.3, missed_pulses={0})
    assert check(visit)["off after a notice"] == 3


def test_slice_pulses_that_were_held_up_after_a_resume_do_not_move_the_clock(new_visit):
    visit = new_visit(serial=True).start()
    visit.world.after(23.7, visit.kill)
    visit.world.after(26.3, visit.start)
    visit.world.after(31.6, lambda: visit.hold_up(6))
    visit.scan(pulses="slice")
    assert_good_run(visit)


def test_the_alarm_comes_before_a_cue_that_is_due_as_the_clock_starts(visit):
    visit.scan(pulses="none", stall=(0, 13.4))
    raised_at = next(at for at, name, _ in visit.alarms if name == "triggers")
    assert raised_at < visit.window.cues[1, 1, 1][0]


def test_one_file_on_time_does_not_bear_out_a_scan_of_another_tr(new_visit):
    visit = new_visit(layout="numbered").start()
    visit.world.after(4.5, visit.kill)
    visit.scan(tr_s=1.5, states_tr=False, pulses="single", delay_s=0.8)
    visit.start().wait(10)
    assert scores(visit) == [None] * 3


def test_a_cue_keeps_its_place_when_the_clock_is_corrected_and_decnef_then_resumes(new_visit):
    visit = new_visit(serial=True).start()
    visit.world.after(27.7, visit.kill)
    visit.world.after(28.6, visit.start)
    visit.scan(missed_pulses={0, 1}, stall=(0, 16))
    assert visit.history.last.trials[0].onset_s == pytest.approx(18, abs=0.05)
    check(visit)


def test_time_that_decnef_itself_takes_is_no_stall(new_visit):
    visit = new_visit(displayed=False).start()
    visit.begin_scan(tr_s=0.1, states_tr=False, pulses="none")
    visit.wait(1.52)
    visit.world.now += 0.7
    visit.tell(Tick(visit.world.wall()))
    assert visit.history.current and "stall" not in alarms(visit)


def test_a_scan_keeps_its_clock_through_a_kill_and_a_stall_from_its_start(visit):
    visit.world.after(5.3, visit.kill)
    visit.world.after(8.7, visit.start)
    visit.scan(stall=(0, 33))
    assert len(scores(visit)) == 3 and None not in scores(visit)
    assert check(visit).keys() == {"runs", "volumes", "scored"}
