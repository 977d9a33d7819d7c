"""A virtual participant in a virtual scanner, for practice studies and rehearsals.

Each scan is a process of its own: like a real one, it goes on when the session dies.
"""

import shutil
import subprocess
import sys
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from decnef.core.errors import DecnefError
from decnef.core.processes import start_detached
from decnef.core.trials import Trial
from decnef.core.volume import Floats, Image, Volume
from decnef.link.operator import Status
from decnef.live.localiser import LocaliserTask
from decnef.protocol.schema import Protocol
from decnef.records import ProtocolSwapped, Record, SessionEnded
from decnef.room.task import Task
from decnef.session.setup import LocaliserSetup, Setup
from decnef.simulation.aim import Aim
from decnef.simulation.emulator.player import play
from decnef.simulation.participant import CLASSES, Participant, make_participant
from decnef.simulation.session import roi_names
from decnef.study.lab import Lab
from decnef.study.locks import is_locked
from decnef.training.saved import save_image

_RETRY_S = 1.0


@dataclass(frozen=True)
class Scan:
    subject: str
    tr_s: float
    day: int  # the localiser is on day 0
    run: int
    trials: tuple[Trial, ...]
    n_volumes: int
    targets: tuple[str, ...]
    target: str
    sign: int
    rois: dict[str, tuple[int, int]]
    flickers: bool
    watch: Path
    speed: float


def virtual_participant(subject: str, tr_s: float) -> Participant:
    """With clearer patterns than a real brain's, so that a short localiser is enough."""
    seed = zlib.crc32(subject.encode())
    return make_participant(
        "personal", seed, "image", tr_s=tr_s, target=0.8, personal=0.2, cue=0.2, separation=7.0
    )


def virtual_masks(protocol: Protocol, folder: Path) -> tuple[Path, ...]:
    mask, names = virtual_participant("", protocol.timing.assumed_tr_s).mask, roi_names(protocol)
    paths = tuple(folder / f"roi{number}.nii.gz" for number, _ in enumerate(names, 1))
    for path, places in zip(paths, np.array_split(np.argwhere(mask.data), len(names)), strict=True):
        data = np.zeros(mask.data.shape)
        data[tuple(places.T)] = 1
        save_image(Image(data, mask.affine), path)
    return paths


def _check(setup: Setup) -> None:
    if not setup.decoder.localiser.simulated:
        raise DecnefError("A practice study cannot use a real decoder. Run a practice localiser.")
    if setup.protocol.timing.onsets == "task":
        raise DecnefError(
            "The virtual participant cannot follow an outside task. Play a recorded run with "
            "`decnef emulate` instead."
        )


class VirtualOperator:
    """Starts a scan whenever the session is ready for one."""

    def __init__(self, setup: LocaliserSetup, task: Task, lab: Lab) -> None:
        if isinstance(setup, Setup):
            _check(setup)
        self._setup, self._task, self._lab, self._protocol = setup, task, lab, setup.protocol
        self._process: subprocess.Popen[bytes] | None = None
        self._tried_at = 0.0

    def observe(self, record: Record) -> None:
        if isinstance(record, ProtocolSwapped):
            self._protocol = record.protocol
        elif isinstance(record, SessionEnded):
            if self._process:
                self._process.kill()
                self._process.wait()
            shutil.rmtree(self._lab.watch, ignore_errors=True)

    def show(self, status: Status, volume: Volume | None, pose: Floats) -> None:
        is_scanning = self._process and self._process.poll() is None
        if is_scanning or status.phase != "waiting" or is_locked(_lock(self._lab.watch)):
            self._tried_at = time.monotonic()
        elif time.monotonic() - self._tried_at > _RETRY_S:
            self._process = start_detached(["-m", __name__], stdin=subprocess.PIPE)
            assert self._process.stdin
            with suppress(OSError), self._process.stdin as pipe:
                pipe.write(TypeAdapter(Scan).dump_json(self._scan(status.run)))

    def _scan(self, run: int) -> Scan:
        setup, lab = self._setup, self._lab
        script = self._task.script(self._protocol, setup.tr_s, run)
        trials = script.trials
        if isinstance(setup, Setup):
            aim, day = Aim.of(setup), setup.day
        else:
            trials = tuple(replace(t, target=t.trial_type, feedback="none") for t in trials)
            names = list(self._task.pictures) if isinstance(self._task, LocaliserTask) else []
            names = names or list(CLASSES)
            aim, day = Aim(names, names[0]), 0
        return Scan(
            *(setup.subject, setup.tr_s, day, run, trials, script.n_volumes or 0),
            targets=tuple(aim.targets),
            target=aim.target,
            sign=aim.sign,
            rois={name: (roi.start, roi.stop) for name, roi in aim.rois.items()},
            flickers=aim.flickers,
            watch=lab.watch.absolute(),
            speed=lab.emulate or 1.0,
        )


def _lock(watch: Path) -> Path:
    return watch.with_name("scanning.lock")


def _play(scan: Scan) -> None:
    rois = {name: slice(*ends) for name, ends in scan.rois.items()}
    aim = Aim(scan.targets, scan.target, scan.sign, rois, scan.flickers)
    with suppress(Timeout), FileLock(_lock(scan.watch), timeout=0.5):
        participant = virtual_participant(scan.subject, scan.tr_s)
        volumes = participant.feedback_run(scan.run, scan.trials, scan.n_volumes, scan.day, aim)
        play(volumes, scan.watch, tr_s=scan.tr_s, speed=scan.speed)


if __name__ == "__main__":
    _play(TypeAdapter(Scan).validate_json(sys.stdin.buffer.read()))
