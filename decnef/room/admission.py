"""Whether a new scan may be a run.

It may only if it began while armed, or is still growing, or the display ran the task during it,
or the operator adopts it. It never may if it is of another sequence or another head.
"""

from decnef.room.matching import is_other_head, objection
from decnef.room.scans import Reason, Scan, Scans
from decnef.room.timekeeper import Timekeeper
from decnef.scanner.listener import Arrival
from decnef.session.recorder import Recorder

OTHER_HEAD = "it does not show this participant's head, or shows it mirrored"


class Admission:
    def __init__(self, recorder: Recorder, time: Timekeeper, scans: Scans) -> None:
        self.refused: str | None = None  # what is wrong with the latest scan
        self._recorder, self._history = recorder, recorder.history
        self._time, self._scans = time, scans

    def judge(self, first: Arrival) -> Scan:
        """Decide what can be decided from a scan's first file."""
        scan = self._scans.by_series[first.series] = Scan(first.series)
        train = self._time.train
        began_on_hold = train and not (train.is_claimed or train.was_armed) and train.count > 1
        if reason := objection(first.volume, self._recorder.setup):
            self._refuse(scan, reason, not first.was_there)
        elif first.is_copy and not self._is_rehearsed(first):
            self._scans.set_aside(scan, Reason.COPY)
            return scan
        elif first.was_there:
            self._scans.set_aside(scan, Reason.FOUND)
        elif began_on_hold or not self._history.armed:
            self._scans.set_aside(scan, Reason.HELD)
        if scan.reason and not first.was_there and not self._history.current:
            self._time.other_scan_goes_on()
        return scan

    def take_up(self, scan: Scan) -> None:
        """A scan from before the start is growing."""
        if self._history.armed:
            scan.reason = None
        else:
            self._scans.set_aside(scan, Reason.HELD)

    def shows_participant(self, scan: Scan) -> bool:
        """A scan's first volumes have another contrast, so it takes several to condemn it."""
        sampler, attempts = self._recorder.engine.sampler, self._history.attempts.values()
        is_known = self._history.header.decoder_id or any(a.outcome == "complete" for a in attempts)
        if sampler is None or not is_known:
            return True
        enough = min(self._history.protocol.timing.warmup_volumes, 14) + 2
        for arrival, _ in scan.held:
            if arrival.volume.index not in scan.strange_volumes:
                if not is_other_head(arrival.volume, sampler):
                    return True
                scan.strange_volumes.add(arrival.volume.index)
                if len(scan.strange_volumes) >= enough:
                    self._refuse(scan, OTHER_HEAD, is_growing=True)
                    break
        return False

    def _is_rehearsed(self, first: Arrival) -> bool:
        """A rehearsal may play the same files twice, but an archive sends no pulses."""
        if first.counts_from is None or (train := self._time.new_train) is None:
            return False
        is_scan = train.follows_silence and 1 < train.count <= first.volume.index + 4
        return train.is_emulated or is_scan

    def _refuse(self, scan: Scan, reason: str, is_growing: bool) -> None:
        self._scans.set_aside(scan, reason, can_adopt=False)
        if is_growing and not self._history.current and self._history.armed:
            self.refused = reason
            self._time.other_scan_goes_on()
