"""A real `decnef run`, with its console open in a browser, fed the real localiser's files."""

import math
import shutil
import time
from dataclasses import dataclass, field

import numpy as np
import psutil

from decnef.display.client import Link
from decnef.simulation.emulator.player import emulate
from tests.lab import ANY_PORTS, Running, browser_page, journal, table, wait_until
from tests.support import unpacked

# 204 of a recorded run's 209 volumes. Seven runs have as many as a default session.
RUN = "[timing]\nbaseline_volumes = 3\ntrials_per_run = 15\n"
RUN_VOLUMES = 204
USUAL_RUNS = 7
OLD_FILES = 20_000


class TimedLink(Link):
    def __init__(self, port):
        self.heard_at = {}
        super().__init__(port=port)

    def _receive(self, message):
        if message["type"] == "feedback":
            self.heard_at.setdefault((message["run"], message["trial"]), time.perf_counter())
        super()._receive(message)


@dataclass
class Measured:
    latency_ms: list = field(default_factory=list)  # a window's last file closed, to the client
    memory_mb: list = field(default_factory=list)  # after each run
    heap_mb: list = field(default_factory=list)  # less mapped files, which the system may drop
    compute_ms: list = field(default_factory=list)
    lost: int = 0
    page_load_s: float = 0.0
    resume_s: float = 0.0


def live_session(folder, decoder, runs, period_s, rule="guarded"):
    """The session is left in `folder / "session"`."""
    watch, out, closed_at, result = folder / "export", folder / "session", {}, Measured()
    watch.mkdir(parents=True)
    for number in range(OLD_FILES):
        (watch / f"001_{900 + number // 200:06d}_{number % 200:06d}.dcm").touch()
    # One run more than is scanned, so that the session can be resumed afterwards.
    (folder / "long.toml").write_text(f"schedule = {['adaptive'] * (runs + 1)}\n{RUN}")
    command = ["run", "--decoder", decoder, "--watch", watch, "--subject", "p01", "--out", out]
    command += ["--protocol", folder / "long.toml", "--adapt", rule, "--headless", *ANY_PORTS]
    staged, played = folder / "staged", set()  # the emulator gives each play there its own series
    with browser_page() as page, Running(folder / "log.txt", *command) as session:
        page.goto(session.console)
        link = TimedLink(session.port)
        for run in range(1, runs + 1):
            source = unpacked(f"localiser/run_{run % 3 + 1}")
            emulate(source, staged, speed=math.inf, triggers=False, n_volumes=RUN_VOLUMES)
            files = set(staged.rglob("*.dcm")) - played
            played |= files
            started = time.perf_counter()
            for index, path in enumerate(sorted(files)):
                content = path.read_bytes()
                time.sleep(max(started + index * period_s - time.perf_counter(), 0))
                (watch / f"001_{run:06d}_{index + 1:06d}.dcm").write_bytes(content)
                closed_at[run, index] = time.perf_counter()
            wait_until(lambda run=run: link.plan["run"] > run)
            memory = psutil.Process(session.process.pid).memory_info()
            result.memory_mb.append(memory.rss / 2**20)
            result.heap_mb.append((memory.rss - memory.shared) / 2**20)
        started = time.perf_counter()
        page.reload()
        page.wait_for_selector("#feedback circle")
        result.page_load_s = time.perf_counter() - started
        session.interrupt()
    shutil.rmtree(staged)
    started = time.perf_counter()
    with Running(folder / "log.txt", *command) as session:
        result.resume_s = time.perf_counter() - started
        session.interrupt()
    shutil.rmtree(watch)

    for scored in journal(out, "trial_scored"):
        last = 9 + 13 * (scored["trial"] - 1) + 5
        heard_at = link.heard_at[scored["run"], scored["trial"]]
        result.latency_ms.append(1000 * (heard_at - closed_at[scored["run"], last]))
    rows = [row for row in table(out / "volumes.tsv") if row["status"] != "missing"]
    result.compute_ms = np.array([float(row["compute_ms"]) for row in rows])
    result.lost = len(closed_at) - len(rows)
    return result
