"""Gives each volume to its scan or run, and says when a run begins and ends."""

from collections.abc import Callable
from dataclasses import replace

from decnef.protocol.schema import Protocol
from decnef.records import RunStarted
from decnef.room.admission import Admission
from decnef.room.counters import Counters, Expected, Pulsing, Seen, folder_series
from decnef.room.events import Files
from decnef.room.log import Log
from decnef.room.matching import remark
from decnef.room.run import LiveRun, run_name
from decnef.room.scans import Reason, Scan, Scans
from decnef.room.task import Script, Task
from decnef.room.timekeeper import Timekeeper
from decnef.scanner.listener import Notice
from decnef.session.recorder import Recorder

# A series that the run's own has outlasted by this many deliveries is not its successor.
TWIN_TURNS = 4
# A backlog that yields nothing for this long is on a share that hangs, and is not waited for.
HUNG_S = 1.0


class Runs:
    """`read_again` asks for a series' files."""

    def __init__(
        self,
        recorder: Recorder,
        log: Log,
        task: Task,
        time: Timekeeper,
        scans: Scans,
        is_displayed: bool,
        read_again: Callable[[str], None],
    ) -> None:
        self.admission = Admission(recorder, time, scans)
        self.backlog, self._read_at = True, log.now
        self.is_cut_off = False  # from the export folder, so that silence shows nothing
        self._recorder, self._history, self._log = recorder, recorder.history, log
        self._task, self._time, self._scans = task, time, scans
        self._is_displayed = is_displayed
        self._read_again = read_again
        self._script: tuple[Protocol, int, Script] | None = None
        self._owners = {each.started.series: each for each in self._history.attempts.values()}
        known = {series: max(run.indices, default=0) for series, run in self._owners.items()}
        known |= dict.fromkeys(scans.by_series, 0)
        self._counters = Counters(self._tr_s, known, self._expected)
        self._newest: dict[str, tuple[int, float]] = {}
        self._turn_at = 0.0
        self.run = self._live_run() if self._history.current else None

    @property
    def n_runs(self) -> int:
        return self._task.n_runs(self._history.protocol)

    @property
    def are_done(self) -> bool:
        history = self._history
        return self.run is None and (history.is_ending or history.next_run > self.n_runs)

    def script(self) -> Script:
        """Of the run in progress, or the next one."""
        protocol, run = self._history.protocol, min(self._history.where["run"], self.n_runs)
        if self._script is None or self._script[0] is not protocol or self._script[1] != run:
            self._script = protocol, run, self._task.script(protocol, self._tr_s, run)
        return self._script[2]

    @property
    def _tr_s(self) -> float:
        return self._recorder.setup.tr_s

    def _expected(self, series: str) -> Expected:
        if (attempt := self._owners.get(series)) is None or attempt.ended is None:
            return Expected(False, self.script().n_volumes)
        script = self._task.script(attempt.protocol, self._tr_s, attempt.started.run)
        return Expected(True, script.n_volumes)

    def _pulsing(self) -> Pulsing:
        return Pulsing(self._time.train, self._time.is_restored)

    def take(self, files: Files) -> None:
        self.backlog, self._read_at = files.backlog, self._log.now
        for found in files.found:
            if isinstance(found, Notice):
                self._log.notify(found.text)
                continue
            for seen in self._counters.take(Seen(found, files.at), self._pulsing()):
                self._take(seen)

    def expect_backlog(self, now: float) -> None:
        self.backlog, self._read_at = True, now

    def tick(self) -> None:
        self.backlog &= self._log.now - self._read_at < HUNG_S
        if not (self.backlog or self.is_cut_off):
            for seen in self._counters.overdue(self._log.now, self._pulsing):
                self._take(seen)
        while True:
            if self.run:
                self._tend(self.run)
            if self.run or not self._start_next():
                break
        for scan in self._scans.by_series.values():
            if scan.reason == Reason.FOUND and scan.indices and not self.backlog:
                self._tend_found(scan)
        self._time.tick(self._history.armed and not self.are_done, self.backlog)

    def end_run(self, complete: bool | None = None) -> None:
        assert self.run
        self.run.end(complete)
        self.run = None
        self._time.end_run()

    def adopt(self, scan: Scan) -> None:
        scan.reason, scan.is_adopted, scan.is_partial = None, True, False
        self._read_again(folder_series(scan.series))

    def _take(self, seen: Seen) -> None:
        arrival, at = seen.arrival, seen.at
        series, volume = arrival.series, arrival.volume
        if seen.is_unsure:
            self._keep_unscored(seen)
            return
        newest, before = self._newest.get(series, (-1, 0.0))
        is_fresh = volume.index > newest and not arrival.was_there
        if volume.index > newest:
            self._newest[series] = volume.index, at
        if (owner := self._owners.get(series)) is None:
            scan = self._scans.by_series.get(series) or self.admission.judge(arrival)
            if scan.reason == Reason.FOUND and is_fresh and not arrival.is_copy:
                self.admission.take_up(scan)
            scan.add(arrival, at)
            is_waiting = scan.reason is None
        elif (is_waiting := owner is self._history.current) and self.run:
            if arrival.was_there:
                self._time.check_file(arrival.written_at, volume.index)
            if volume.index not in owner.indices:
                self.run.add(volume, at if is_fresh else None)
        elif volume.index not in owner.indices:
            self._recorder.keep(volume, owner.started)
        train = self._time.new_train
        if train and is_fresh and not (is_waiting or arrival.is_copy):
            period_s = self._tr_s / train.speed
            if train.start + period_s / 2 < before and 0.5 < (at - before) / period_s < 1.5:
                self._time.other_scan_goes_on()

    def _keep_unscored(self, seen: Seen) -> None:
        arrival = seen.arrival
        if (owner := self._owners.get(arrival.series)) is None:
            self._scans.by_series[arrival.series].add(replace(arrival, was_there=True), seen.at)
        elif arrival.volume.index not in owner.indices:
            self._recorder.keep(arrival.volume, owner.started)
            self._log.notify(
                f"{run_name(owner)}: its last files came after a pause, and nothing shows that "
                "they are of the same scan. They are kept with it, but not scored."
            )

    def _tend_found(self, scan: Scan) -> None:
        if self._time.cues.after(0) and self._time.ran_task_during(scan.written):
            self.adopt(scan)
        elif self._log.now - scan.seen_at > 2.5 * self._tr_s:
            self._scans.announce(scan)

    def _tend(self, run: LiveRun) -> None:
        now, period_s = self._log.now, self._time.clock.period_s
        self._time.scan_reached(run.newest)
        run.tick(self.backlog)
        if run.is_acquired:
            self._dismiss_twins()
            return self.end_run()
        if self.backlog or run.is_waiting:
            return None
        if run.arrived_at == now and now - self._turn_at > period_s / 2:
            self._turn_at = now
            for scan in self._scans.waiting():
                scan.turns += 1
            self._dismiss_twins()
        is_silent = now - run.arrived_at > max(2 * period_s, 1)
        if (is_silent and any(map(self._succeeds, self._scans.by_series.values()))) or (
            run.has_timed_out(self.is_cut_off)
        ):
            self.end_run()
        return None

    def _succeeds(self, scan: Scan) -> bool:
        """Whether the scanner has evidently gone on from the run to this scan."""
        if scan.reason is None:
            return scan.is_credible
        is_later = self.run and scan.grew_at and scan.grew_at > self.run.arrived_at
        return bool(is_later) and scan.is_credible and scan.reason not in (Reason.COPY, Reason.TWIN)

    def _dismiss_twins(self) -> None:
        for scan in self._scans.waiting():
            if scan.turns >= TWIN_TURNS and not scan.is_adopted:
                self._scans.set_aside(scan, Reason.TWIN)

    def _start_next(self) -> bool:
        for scan in self._scans.waiting():
            if not (scan.is_credible and scan.held):
                continue
            if self.are_done:
                self._scans.set_aside(scan, Reason.SURPLUS)
            elif self.admission.shows_participant(scan):
                self._start(scan)
                return True
        return False

    def _start(self, scan: Scan) -> None:
        script, history, time = self.script(), self._history, self._time
        is_growing = scan.grew_at is not None and (
            not scan.is_adopted or self._log.now - scan.grew_at < 2 * self._tr_s
        )
        # Where the folder's clock is off, only the operator can say that this was the scan.
        is_restored_scan = time.ran_task_during(scan.written)
        if scan.is_adopted and time.is_restored and not (is_growing or is_restored_scan):
            time.clock.vouch()
            is_restored_scan = True
        time.start_run(scan.newest if is_growing else None, is_restored_scan)
        self._recorder.feed(
            RunStarted(
                **history.where,
                mode=script.mode,
                trials=script.trials,
                series=scan.series,
                displayed=self._is_displayed,
            )
        )
        self.run, self.admission.refused = self._live_run(), None
        self._owners[scan.series] = self.run.attempt
        del self._scans.by_series[scan.series]
        for arrival, written_at in scan.held:
            if arrival.was_there:
                time.check_file(arrival.written_at, arrival.volume.index)
            self.run.add(arrival.volume, written_at)
        if scan.is_partial:
            self.expect_backlog(self._log.now)
            self._read_again(folder_series(scan.series))
        if text := remark(scan.held[0][0].volume, self._recorder.setup):
            self._log.notify(text)

    def _live_run(self) -> LiveRun:
        time = self._time
        return LiveRun(self._recorder, self._log, self.script(), time.clock, time.cues)
