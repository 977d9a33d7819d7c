"""Who is where in a study. It reads little, and never what a key hides."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from decnef.records import Assigned
from decnef.store.journal import JOURNAL
from decnef.store.seal import Seal
from decnef.study.catalogue import Entry, assigned_in, public_records
from decnef.study.days import is_resumable, next_day
from decnef.study.settings import Participant
from decnef.study.study import Study

Step = Literal["localiser", "resume localiser", "train", "approve", "feedback", "resume"]


def stored_metrics(decoder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((decoder / "metrics.json").read_bytes()))
    return {}


@dataclass(frozen=True)
class Standing:
    study: Study
    participant: Participant
    localisers: list[Entry]
    visits: list[Entry]

    @classmethod
    def of(cls, study: Study, subject: str) -> "Standing":
        sessions = study.sessions_of(subject)
        localisers, visits = ([e for e in sessions if e.is_localiser == x] for x in (True, False))
        return cls(
            study, study.participants.get(subject, Participant(id=subject)), localisers, visits
        )

    @property
    def begun(self) -> list[Entry]:
        return [entry for entry in self.visits if entry.has_begun]

    @property
    def last(self) -> Entry | None:
        """The visit that the next one must be like."""
        return (self.begun or self.visits)[-1] if self.visits else None

    @property
    def days(self) -> int:
        return len({entry.day for entry in self.begun})

    @property
    def cut_short(self) -> int:
        """Days whose last session did not reach its end."""
        return sum(not entry.is_finished for entry in {e.day: e for e in self.begun}.values())

    @cached_property
    def decoder(self) -> Path | None:
        """The one chosen for them, or else their last visit's, or else their latest localiser's."""
        folder = self.study.folder
        if self.participant.decoder:
            return folder / self.participant.decoder
        sessions = [self.last] if self.last else reversed(self.localisers)
        return next((p for e in sessions if (p := folder / e.name / "decoder").is_dir()), None)

    @cached_property
    def verdict(self) -> str:
        metrics = stored_metrics(self.decoder) if self.decoder else {}
        if "auc" in metrics:
            return f"{metrics['verdict']}, AUC {metrics['auc']:.2f}"
        return "none" if self.decoder is None else "not measured" if metrics else "in use"

    @cached_property
    def aim(self) -> tuple[str, str]:
        """Group and target, in words."""
        person, last = self.participant, self.last
        if last and (assigned := _told(self.study.folder, last)):
            return assigned.group, assigned.target
        if last.is_blinded if last else self.study.key_file:
            return (
                "blinded",
                "hidden" if self.study.settings.targets else person.target or "default",
            )
        return person.group or "real", person.target or "default"

    @cached_property
    def step(self) -> Step:
        """What comes next. A localiser counts until a visit or an approval follows it."""
        if self.visits and is_resumable(self.visits[-1]):
            return "resume"
        newest = self.localisers[-1] if self.localisers else None
        is_open = newest and newest.name != self.participant.approved
        if newest and is_open and all(e.started_at < newest.started_at for e in self.visits):
            if (self.study.folder / newest.name / "decoder").is_dir():
                return "approve"
            if newest.is_finished and newest.runs:
                return "train"
            if is_resumable(newest):
                return "resume localiser"
        return "feedback" if self.decoder else "localiser"

    @property
    def next_day(self) -> int:
        return self.visits[-1].day if self.step == "resume" else next_day(self.begun)

    @property
    def has_come_today(self) -> bool:
        return bool(self.begun) and next_day(self.begun) == self.begun[-1].day

    @property
    def next_step(self) -> str:
        day = self.next_day
        return {
            "localiser": "localiser",
            "resume localiser": "finish the localiser",
            "train": "train the decoder",
            "approve": "look at the mask",
            "resume": f"finish day {day}",
            "feedback": f"day {day + 1}, on another date" if self.has_come_today else f"day {day}",
        }[self.step]

    def row(self) -> dict[str, str]:
        last = time.localtime(self.last.started_at) if self.last else None
        return {
            "participant": self.participant.id,
            "group": self.aim[0],
            "target": self.aim[1],
            "decoder": self.verdict,
            "days": str(self.days) + f" ({self.cut_short} unfinished)" * bool(self.cut_short),
            "last visit": time.strftime("%Y-%m-%d %H:%M", last) if last else "none",
            "next": self.next_step,
        }


def _told(folder: Path, visit: Entry) -> Assigned | None:
    if not visit.is_blinded:
        return assigned_in(folder / visit.name)
    records = public_records(folder / visit.name / JOURNAL, "unblinded")
    secret = next(records, {}).get("secret") if visit.is_unblinded else None
    return assigned_in(folder / visit.name, Seal(secret)) if secret else None
