"""The commands that the app has started. All is on disk, so that a new app finds them again."""

import json
import re
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Literal

from decnef.core.errors import DecnefError
from decnef.core.files import replace_text
from decnef.core.processes import start_detached
from decnef.study.locks import ROOM_LOCK, is_locked

JOBS = ".jobs"
_IN_THE_ROOM = "room.txt"
_STARTING_S = 15.0
_REVIVABLE_S = 12 * 3600
_LOG_BYTES = 20_000

State = Literal["running", "done", "stopped", "failed"]


@dataclass(frozen=True)
class Order:
    """Paths are relative to the study, which is the command's working folder."""

    title: str
    arguments: list[str]  # of `decnef`
    back: str = "/"
    session: str | None = None  # a job with one is started again if it dies
    needs_room: bool = False  # the scanner or the participant's screen
    makes: str | None = None


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder, self.name, self.study = folder, folder.name, folder.parent.parent
        self.lock, self.log_file = folder / "lock", folder / "log.txt"

    @cached_property
    def order(self) -> Order:
        return Order(**json.loads((self.folder / "order.json").read_bytes()))

    @property
    def state(self) -> State:
        is_lost = self._is_unattended() and not self._is_revivable()
        return self.result or ("failed" if is_lost else "running")

    @property
    def result(self) -> State | None:
        ends: tuple[State, ...] = ("done", "stopped", "failed")
        return next((end for end in ends if (self.folder / end).exists()), None)

    @property
    def is_stopping(self) -> bool:
        return (self.folder / "stop").exists()

    @property
    def log(self) -> str:
        with suppress(OSError), self.log_file.open("rb") as file:
            file.seek(max(0, self.log_file.stat().st_size - _LOG_BYTES))
            return file.read().decode(errors="replace").replace("\r", "")
        return ""

    @property
    def console(self) -> str | None:
        """A visit that is started again keeps its address if it can."""
        with suppress(OSError):
            found = re.findall(rb"^Console: (http://\S+)", self.log_file.read_bytes(), re.MULTILINE)
            return found[-1].decode() if found else None
        return None

    def end(self, state: State) -> None:
        (self.folder / state).touch()

    def stop(self) -> None:
        (self.folder / "stop").touch()

    def launch(self) -> None:
        (self.folder / "launched").write_bytes(b"")
        keeper = start_detached(["-m", "decnef.app.keeper", str(self.folder)])
        Thread(target=keeper.wait, daemon=True).start()

    def revive(self) -> None:
        """For when its keeper died too, as in a power cut."""
        if self._is_unattended() and self._is_revivable() and not self.result:
            self.launch()

    def _is_unattended(self) -> bool:
        is_starting = self._age_s("launched") < _STARTING_S
        return not (is_starting or is_locked(self.lock))

    def _is_revivable(self) -> bool:
        return bool(self.order.session) and self._age_s("order.json") < _REVIVABLE_S

    def _age_s(self, name: str) -> float:
        with suppress(OSError):
            return abs(time.time() - (self.folder / name).stat().st_mtime)
        return float("inf")


def start(study: Path, order: Order) -> Job:
    if order.needs_room:
        require_free_room(study)
    folder = study / JOBS / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
    folder.mkdir(parents=True)
    replace_text(folder / "order.json", json.dumps(asdict(order), indent=1))
    (job := Job(folder)).launch()
    if order.needs_room:
        replace_text(study / JOBS / _IN_THE_ROOM, job.name)
    return job


def find(study: Path, name: str) -> Job | None:
    is_job = (
        re.fullmatch(r"[0-9a-f-]{1,40}", name) and (study / JOBS / name / "order.json").is_file()
    )
    return Job(study / JOBS / name) if is_job else None


def in_the_room(study: Path) -> Job | None:
    with suppress(OSError, ValueError, TypeError):
        job = find(study, (study / JOBS / _IN_THE_ROOM).read_text(encoding="utf-8"))
        return job if job and not job.result and job.state == "running" else None
    return None


def require_free_room(study: Path) -> None:
    if job := in_the_room(study):
        raise DecnefError(f"'{job.order.title}' is still running. End it first.")
    if is_locked(study / ROOM_LOCK):
        raise DecnefError("A visit that was started from a terminal is running. End it first.")
