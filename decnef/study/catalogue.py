"""What each session in a folder amounts to, without reading every journal every time."""

# `os` is several times faster than `Path`, and a forbidden folder is no error to it.
# ruff: noqa: PTH113, PTH116
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from decnef.core.errors import DecnefError
from decnef.core.files import replace_text
from decnef.records import Assigned
from decnef.store.journal import JOURNAL, SEALED, read_records
from decnef.store.seal import Seal

INDEX = ".sessions.json"
# With fewer sessions an index saves too little to be worth a file.
_INDEXED_FROM = 20
_WITHOUT_SESSIONS = ("decoders", "exports", "reports")
_KINDS = ("feedback_sent", "run_ended", "session_ended", "unblinded", "confirmed")


@dataclass(frozen=True)
class Entry:
    """Only what a blinded operator may see. `name` is the folder, below the study's."""

    name: str
    stamp: str
    is_localiser: bool
    subject: str
    day: int
    started_at: float
    is_blinded: bool
    is_unblinded: bool
    is_finished: bool
    is_new_day: bool  # it was begun with --new-day
    runs: int
    trials: int  # that were shown a score
    mean_shown: float | None
    earned: float

    @property
    def has_begun(self) -> bool:
        """One that was opened and left is no day of the study."""
        return bool(self.runs or self.trials)


class Catalogue:
    """The live sessions and localisers up to `depth` folders down, oldest first.

    A session whose header is damaged is left out: it must not cost another's scan.
    """

    def __init__(self, folder: Path, depth: int = 1) -> None:
        self.folder, self._depth = folder, depth
        self._known: dict[str, Entry] = {}
        self._others: set[str] = set()  # such as replays
        self._has_changed = False
        with suppress(OSError, ValueError, TypeError):
            rows = json.loads((folder / INDEX).read_bytes())
            self._known = {row[0]: Entry(*row) for row in rows}

    def listed(self) -> list[Entry]:
        """Quick: it finds new and removed sessions, but entries may be out of date."""
        names = set(self._walk("", self._depth) if self._depth else ())
        self._known = {name: entry for name, entry in self._known.items() if name in names}
        for name in names - self._known.keys() - self._others:
            self._read(name)
        return sorted(self._known.values(), key=lambda entry: entry.started_at)

    def fresh(self, entries: list[Entry]) -> list[Entry]:
        found = [self._read(entry.name) for entry in entries]
        if self._has_changed and len(self._known) >= _INDEXED_FROM:
            self._has_changed = False
            with suppress(OSError):
                rows = [astuple(entry) for entry in list(self._known.values())]
                replace_text(self.folder / INDEX, json.dumps(rows))
        return [entry for entry in found if entry]

    def entries(self) -> list[Entry]:
        return self.fresh(self.listed())

    def _walk(self, prefix: str, depth: int) -> Iterator[str]:
        with suppress(OSError):
            for child in list(os.scandir(self.folder / prefix)):
                name = prefix + child.name
                if name in self._known or name in self._others:
                    yield name
                elif child.name[0] != "." and child.is_dir():
                    yield from self._explore(name, depth)

    def _explore(self, name: str, depth: int) -> Iterator[str]:
        if os.path.isfile(self.folder / name / JOURNAL):
            yield name
        elif depth > 1 and name not in _WITHOUT_SESSIONS:
            yield from self._walk(f"{name}/", depth - 1)

    def _read(self, name: str) -> Entry | None:
        path, known = f"{self.folder}/{name}/{JOURNAL}", self._known.get(name)
        try:
            status = os.stat(path)
            stamp = f"{status.st_size} {status.st_mtime_ns}"
            if known and known.stamp == stamp:
                return known
            entry = _summary(name, stamp, Path(path))
        except (OSError, ValueError, KeyError, TypeError):
            self._known.pop(name, None)
            return None
        if entry is None:
            self._others.add(name)
            return None
        self._known[name], self._has_changed = entry, True
        return entry


def public_records(journal: Path, *kinds: str) -> Iterator[dict[str, Any]]:
    """Those of some types, as plain data, passing over damaged lines."""
    text = journal.read_bytes()
    for found in re.finditer(rb'"type": ?"(?:%s)"' % "|".join(kinds).encode(), text):
        start, end = text.rfind(b"\n", 0, found.start()) + 1, text.find(b"\n", found.end())
        with suppress(ValueError, TypeError, KeyError):
            if end > 0 and (record := json.loads(text[start:end]))["type"] in kinds:
                yield record


def assigned_in(session: Path, seal: Seal | None = None) -> Assigned | None:
    """None if it is sealed and `seal` does not open it. It is among the first records."""
    with suppress(DecnefError, OSError):
        records = islice(read_records(session / (SEALED if seal else JOURNAL), seal), 2)
        return next((record for record in records if isinstance(record, Assigned)), None)
    return None


def _summary(name: str, stamp: str, journal: Path) -> Entry | None:
    with journal.open("rb") as lines:
        header = json.loads(lines.readline())
    if header["kind"] not in ("live", "localiser"):
        return None
    found: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _KINDS}
    for record in public_records(journal, *_KINDS):
        found[record["type"]].append(record)
    sent = [r for r in found["feedback_sent"] if r.get("final") and _is_number(r.get("score"))]
    return Entry(
        name,
        stamp,
        is_localiser=header["kind"] == "localiser",
        subject=str(header["subject"]),
        day=int(header["day"]),
        started_at=float(header["started_at"]),
        is_blinded=bool(header["blinded"]),
        is_unblinded=bool(found["unblinded"]),
        is_finished=bool(found["session_ended"]),
        is_new_day=any(record.get("what") == "new-day" for record in found["confirmed"]),
        runs=len({r.get("run") for r in found["run_ended"] if r.get("outcome") == "complete"}),
        trials=len(sent),
        mean_shown=sum(r["score"] for r in sent) / len(sent) if sent else None,
        earned=sum(r["reward"] for r in sent if _is_number(r.get("reward"))),
    )


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)
