"""Where a yoked participant's scores come from.

Under a key, every group goes through all of this, so that neither an error nor a delay tells
them apart.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from decnef.core.errors import DecnefError
from decnef.records import FeedbackSent
from decnef.session.session import Session
from decnef.store.journal import JOURNAL
from decnef.store.study_key import StudyKey
from decnef.study.catalogue import Entry, public_records
from decnef.study.request import Request, Slip

Scores = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Donor:
    subject: str
    scores: Scores


def find_donor(request: Request, day: int, entries: list[Entry], folder: Path) -> Donor | None:
    """A finished visit of the same day if there is one, and the partner's before another's."""
    key, subject = request.key, request.subject
    if request.yoke:
        name = Session(request.yoke).header.subject
        if not (scores := shown_scores([request.yoke])):
            raise DecnefError(f"{request.yoke} showed no scores. Give another session as --yoke.")
        return Donor(name, scores)
    partner = key.partner_of(subject) if key else request.donor
    visits: dict[tuple[str, int], list[Entry]] = defaultdict(list)
    for entry in entries:
        suits = key.groups.get(entry.subject) == "real" if key else entry.subject == partner
        if suits and entry.trials and entry.subject != subject:
            visits[entry.subject, entry.day].append(entry)

    def rank(visit: tuple[str, int]) -> tuple[bool, bool, bool, int]:
        is_cut = not visits[visit][-1].is_finished
        return is_cut, visit[1] != day, visit[0] != partner, abs(visit[1] - day)

    for visit in sorted(visits, key=rank):
        with suppress(OSError):
            if scores := shown_scores(folder / entry.name for entry in visits[visit]):
                return Donor(visit[0], scores)
    return None


def out_of_order(subject: str, key: StudyKey, entries: list[Entry]) -> list[Slip]:
    """A donor is certain once the lead-in has been scanned. This reads nobody's group."""
    order, scored = list(key.groups), {entry.subject for entry in entries if entry.trials}
    ahead = order[: min(key.lead_in, order.index(subject))]
    if not (absent := [name for name in ahead if name not in scored]):
        return []
    text = (
        f"{subject} comes after {', '.join(absent)}, with no readable scores here yet, so a yoked "
        "participant might have none to borrow and would be shown random ones."
    )
    return [Slip("order", text, "Scan in that order, or name a pilot's session as --yoke")]


def shown_scores(sessions: Iterable[Path]) -> Scores:
    """Each scored trial's values as they were sent to the screen. Damaged lines are left out."""
    trials: dict[tuple[Path, int, int, int], list[float]] = defaultdict(list)
    for folder in sessions:
        for record in public_records(folder / JOURNAL, "feedback_sent"):
            with suppress(ValidationError):
                sent = FeedbackSent.model_validate(record)
                if sent.score is not None and 0 <= sent.score <= 1:
                    trials[folder, sent.run, sent.attempt, sent.trial].append(sent.score)
    return tuple(map(tuple, trials.values()))
