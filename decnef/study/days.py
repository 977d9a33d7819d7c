"""Which day a visit is, and which folder it is recorded in. A day is a visit, not a launch."""

import time
from dataclasses import dataclass
from pathlib import Path

from decnef.store.journal import JOURNAL
from decnef.study.catalogue import Entry
from decnef.study.names import new_session_folder
from decnef.study.request import Request

# A visit lasts to the end of its date, and this long even past midnight.
VISIT_S = 8 * 3600
RESUMABLE_S = 12 * 3600


@dataclass(frozen=True)
class Slot:
    out: Path
    day: int
    resumes: bool
    earlier: list[Entry]  # the participant's sessions that had begun, oldest first

    @property
    def today(self) -> list[Entry]:
        return [entry for entry in self.earlier if entry.day == self.day]


def slot_for(request: Request, own: list[Entry], folder: Path) -> Slot:
    """`own` are the participant's feedback sessions in `folder`."""
    out, earlier = request.out, [entry for entry in own if entry.has_begun]
    if out is None and own and is_resumable(own[-1]):
        is_left = request.new_session or (request.new_day and not own[-1].is_new_day)
        out = None if is_left else folder / own[-1].name
    day = next_day(earlier, request.new_day)
    if out is None:
        again = "more" if earlier and earlier[-1].day == day else "retry"
        out = new_session_folder(folder, request.subject, f"day-{day}", again)
    return Slot(out, day, (out / JOURNAL).is_file(), earlier)


def next_day(begun: list[Entry], is_new: bool = False) -> int:
    if not begun:
        return 1
    first = next(entry for entry in begun if entry.day == begun[-1].day)
    return first.day + (is_new or not _is_today(first.started_at))


def is_resumable(entry: Entry) -> bool:
    return not entry.is_finished and time.time() - entry.started_at < RESUMABLE_S


def _is_today(started_at: float) -> bool:
    now = time.time()
    return now - started_at < VISIT_S or time.localtime(started_at)[:3] == time.localtime(now)[:3]
