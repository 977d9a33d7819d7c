"""Faults that decnef once had, to show that the simulation would find them."""

from dataclasses import replace
from unittest.mock import patch

from decnef.engine.timeline import Timeline
from decnef.room.admission import Admission
from decnef.room.pulses import Pulses
from decnef.scanner.listener import MAX_BATCH, Listener
from tests.room.mixes import simulate

_judge = Admission.judge


def _full_batch_of_the_latest_series(listener):
    live = listener._latest
    return bool(live and len(live.ready) >= MAX_BATCH and live.is_in_sequence())


def _any_scan_is_new(admission, first):
    return _judge(admission, replace(first, was_there=False, is_copy=False))


def _any_pulse_near_the_beat_relocks(pulses, at, is_armed):
    train = pulses.latest
    if train is None or at - train.last_at > 9:
        pulses.latest = pulses._begin(at, is_armed, True)
    elif at - train.last_at >= 0.4:
        beats = (at - train.start) / 2
        train.last_at, train.count, train.in_step = at, train.count + 1, train.in_step + 1
        if abs(beats - round(beats)) < 0.2:
            train.start = at - 2 * round(beats)


BUGS = {
    "a later series' batch stops the listener": (
        Listener,
        "_has_full_batch",
        _full_batch_of_the_latest_series,
    ),
    "any scan in the folder is a run": (Admission, "judge", _any_scan_is_new),
    "a pulse for each slice moves the clock": (Pulses, "_add", _any_pulse_near_the_beat_relocks),
    "a trial counts whether or not it was shown": (Timeline, "counts", lambda *_: True),
}


def first_failure(bug, folder, most):
    """The first seed that fails with the bug, and why."""
    with patch.object(*BUGS[bug]):
        for seed in range(most):
            try:
                simulate(seed, folder / str(seed))
            except AssertionError as error:
                return seed, str(error).splitlines()[0]
    return None
