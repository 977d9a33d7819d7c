"""Runs one job to its end, and starts a visit again if it dies. It does not need the app."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from decnef.app.jobs import Job, State
from decnef.study.lab import INTERRUPTED, STOP
from decnef.study.locks import ROOM_LOCK, is_locked

MAX_QUICK_DEATHS = 5
_QUICK_S = 30.0
_PATIENCE_S = 20.0  # for a visit to stop by itself
_POLL_S = 0.1
# The last keeps a script in the study's folder from being imported.
_ENVIRONMENT = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "PYTHONSAFEPATH": "1"}


def keep(job: Job) -> State:
    while job.order.session and is_locked(job.study / ROOM_LOCK):  # it outlived an earlier keeper
        _pass_on_stop(job)
        time.sleep(_POLL_S)
    deaths = 0
    while not job.is_stopping:
        began_at = time.monotonic()
        code, output = _run(job)
        if code == 0 and INTERRUPTED not in output:
            return "done"
        is_refusal = code in (1, 2) and re.search(r"^Error: ", output, re.MULTILINE)
        deaths = deaths + 1 if time.monotonic() - began_at < _QUICK_S else 1
        if job.is_stopping:
            break
        if is_refusal or not job.order.session:
            return "failed"
        if deaths > MAX_QUICK_DEATHS:
            _say(job, f"Error: it died {deaths} times running. What was recorded is safe.")
            return "failed"
        _say(job, "The visit's process died. Starting it again.")
    return "stopped"


def _run(job: Job) -> tuple[int, str]:
    with job.log_file.open("ab") as log:
        start = log.tell()
        process = subprocess.Popen(
            [sys.executable, "-m", "decnef", *job.order.arguments],
            cwd=job.study,
            env=os.environ | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    asked_at = time.monotonic()
    while process.poll() is None:
        time.sleep(_POLL_S)
        if not _pass_on_stop(job):
            asked_at = time.monotonic()
        elif time.monotonic() - asked_at > _PATIENCE_S:
            process.kill()
    return process.returncode, job.log_file.read_bytes()[start:].decode(errors="replace")


def _pass_on_stop(job: Job) -> bool:
    """By a file, since Windows has no signal that asks a process to stop."""
    if job.is_stopping and job.order.session:
        with suppress(OSError):
            (job.study / job.order.session / STOP).touch()
    return job.is_stopping


def _say(job: Job, text: str) -> None:
    with suppress(OSError), job.log_file.open("a", encoding="utf-8") as log:
        log.write(f"\n{time.strftime('%H:%M:%S')}\n{text}\n")


if __name__ == "__main__":
    kept = Job(Path(sys.argv[1]))
    with suppress(Timeout), FileLock(kept.lock, timeout=5):
        (kept.folder / "launched").unlink(missing_ok=True)
        try:
            kept.end(kept.result or keep(kept))
        except OSError as error:
            _say(kept, f"Error: {error}")
            kept.end("failed")
