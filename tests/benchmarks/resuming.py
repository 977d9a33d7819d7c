"""How long a restart takes, and how memory grows: python -m tests.benchmarks.resuming [RUNS ...]

The real localiser's files are exported again and again as new series, faster than life.
"""

import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from itertools import count
from pathlib import Path
from statistics import median

import psutil

from tests.benchmarks.live_session import (
    RUN,
    RUN_VOLUMES,
    USUAL_RUNS,
    as_new_series,
    last_of_window,
)
from tests.lab import ANY_PORTS, Running, real_roi, real_run, wait_until
from tests.support import decnef

MB = 2**20
TRIALS = 15
REPEATS = 3


class Visit:
    def __init__(self, folder, decoder, runs):
        self.folder, self.watch, self.out = folder, folder / "export", folder / "session"
        self.watch.mkdir(parents=True)
        (folder / "long.toml").write_text(f"schedule = {['adaptive'] * runs}\n{RUN}")
        self._command = ["run", "--decoder", decoder, "--watch", self.watch, "--subject", "p01"]
        self._command += ["--out", self.out, "--protocol", folder / "long.toml", "--headless"]
        self._runs, self._staged, self._exported = count(1), [], 0

    def stage_run(self):
        run, stage = next(self._runs), self.folder / "stage"
        stage.mkdir(exist_ok=True)
        self._staged, self._exported = [], 0
        for name, content in as_new_series(run):
            self._staged.append(stage / name)
            self._staged[-1].write_bytes(content)

    def export(self, stop, period_s=0.0):
        for path in self._staged[self._exported : stop]:
            path.rename(self.watch / path.name)
            time.sleep(period_s)
        self._exported = stop

    def scored(self, trial, action):
        """Waits for the score that `action` leads to, without reading a long journal."""
        with (self.out / "journal.jsonl").open("rb") as journal:
            journal.seek(0, 2)
            action()
            text, wanted = b"", b'"feedback_sent","trial":%d,' % trial
            while wanted not in (text := text + journal.read()):
                time.sleep(0.01)

    def start(self, trial):
        """Returns the seconds until `trial` is scored, whose volumes come once it is watching."""
        started = time.perf_counter()
        self.session = Running(self.folder / "log.txt", *self._command, *ANY_PORTS).ready()
        self.scored(trial, lambda: self.export(last_of_window(trial) + 1))
        return time.perf_counter() - started

    def finish_run(self, run):
        self.export(RUN_VOLUMES, 0.004)
        wait_until(lambda: f"Run {run} complete" in self.session.output, 60)
        self.stage_run()

    def kill(self):
        self.session.process.kill()
        self.session.process.wait()

    def heap_mb(self):
        time.sleep(2)
        memory = psutil.Process(self.session.process.pid).memory_info()
        return (memory.rss - memory.shared) / MB


def fresh_s(folder, decoder):
    visit = Visit(folder, decoder, USUAL_RUNS)
    visit.stage_run()
    seconds = visit.start(1)
    visit.kill()
    shutil.rmtree(folder)
    return seconds


def measure(folder, decoder, runs):
    visit, heaps = Visit(folder / "long", decoder, runs + REPEATS + 1), {}
    visit.stage_run()
    visit.start(1)
    for run in range(1, runs + 1):
        visit.finish_run(run)
        if run in (USUAL_RUNS, runs):
            heaps[run] = visit.heap_mb()
    state_mb = (visit.out / "state.npz").stat().st_size / MB
    fresh, between, within = [], [], []
    for run in range(runs + 1, runs + 1 + REPEATS):
        visit.kill()
        fresh.append(fresh_s(folder / "fresh" / "start", decoder))
        between.append(visit.start(1))
        middle = TRIALS // 2
        visit.scored(middle, lambda middle=middle: visit.export(last_of_window(middle) + 1))
        visit.kill()
        within.append(visit.start(middle + 1))
        visit.finish_run(run)
    visit.kill()
    shutil.rmtree(visit.folder)
    growth_mb, fresh = heaps[runs] - heaps.get(USUAL_RUNS, heaps[runs]), median(fresh)
    cells = f"{fresh:.1f} s | {median(between) / fresh:.2f}× | {median(within) / fresh:.2f}×"
    return f"| {runs * TRIALS} | {cells} | {growth_mb:.1f} MB | {state_mb:.1f} MB |"


def main(lengths):
    print("| Trials | Fresh start | Between runs | In mid-run | Heap growth | Stored state |")
    with tempfile.TemporaryDirectory() as directory:
        decoder = Path(directory, "decoder")
        decnef("train", *real_run(1), *real_run(2), *real_roi(), "--out", decoder)
        for runs in lengths:
            with redirect_stdout(StringIO()):
                result = measure(Path(directory), decoder, runs)
            print(result, flush=True)


if __name__ == "__main__":
    main(map(int, sys.argv[1:] or (USUAL_RUNS, 10 * USUAL_RUNS)))
