"""What is wrong right now, and what the operator should do about it."""

from collections.abc import Iterator, Mapping

from decnef.live.conductor import Conductor
from decnef.records import AlarmChanged

STALL_TRS = 1.75
_REJECTIONS = {
    "alignment": "Today's images cannot be aligned to the decoder's reference, so nothing is "
    "scored. Stop the scan; check the participant, the decoder and the head position.",
    "mismatch": "Today's images do not match the decoder's reference, so nothing is scored. "
    "Stop the scan; check the participant, the decoder, the sequence and the coil.",
    "field_of_view": "The ROI is outside today's field of view, so nothing is scored. Stop the "
    "scan and move the slices to cover it.",
}


def update_alarms(conductor: Conductor, others: Mapping[str, str], now: float) -> None:
    """Journal each alarm when it starts and when it clears."""
    active = dict(_conditions(conductor, now)) | dict(others)
    for name in sorted(active.keys() ^ conductor.progress.alarms):
        conductor.recorder.record(AlarmChanged(name=name, text=active.get(name), at=now))


def _conditions(conductor: Conductor, now: float) -> Iterator[tuple[str, str]]:
    progress = conductor.progress
    if error := conductor.recorder.journal.error:
        yield (
            "disk",
            f"The session cannot be saved ({error.strerror}). Feedback goes on and the record "
            "waits in memory: free some disk space now, and do not stop decnef.",
        )
    if conductor.refused:
        yield "series", conductor.refused
    if progress.adapted and progress.adapted.action == "failed":
        yield (
            "adaptation",
            f"The last update failed ({progress.adapted.reason}). Feedback goes on with the "
            "decoder as it was; freeze adaptation if this lasts.",
        )
    recent = list(progress.rejections)
    if len(recent) >= 3 and all(reason in _REJECTIONS for reason in recent[-3:]):
        yield str(recent[-1]), _REJECTIONS[str(recent[-1])]
    if recent.count("motion") + recent.count("spike") >= 3:
        yield (
            "motion",
            "Several volumes were rejected for head motion or signal spikes. Ask the participant "
            "to lie still.",
        )
    yield from _timing(conductor, now)


def _timing(conductor: Conductor, now: float) -> Iterator[tuple[str, str]]:
    run, clock = conductor.run, conductor.clock
    transfer_s = conductor.progress.protocol.timing.transfer_s
    if run:
        stalled = now - run.arrived_at > max(STALL_TRS * clock.period_s, 0.5)
    else:
        first_due_s = 2 * clock.period_s + transfer_s
        stalled = clock.zero_at is not None and now - clock.zero_at > first_due_s
    if stalled and not conductor.refused:
        yield (
            "stall",
            "No volumes are arriving. If the scanner is running, check its export and the network "
            "share. If you stopped it, start it again: decnef picks up the new scan.",
        )
    if run and len(run.lags_s) == run.lags_s.maxlen and min(run.lags_s) > max(transfer_s, 0.25):
        yield (
            "lag",
            f"Volumes arrive {min(run.lags_s):.1f} s after they were acquired, too late for the "
            "disk. If the scanner sends triggers for dummy scans, set 'triggers.dummy_pulses'; "
            "if the export is slow, raise 'timing.transfer_s'. Then repeat the run.",
        )
    if clock.missed_first_triggers:
        conductor.notify(
            f"Run {conductor.progress.where['run']}: the first triggers were missed, so the task "
            "was moved to match the volumes. Check the trigger cable.",
            now,
        )
