"""Making a planned visit's session, or finding the one to resume."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.core.volume import Arrays
from decnef.engine.engine import Engine
from decnef.protocol.schema import Protocol
from decnef.records import Confirmed
from decnef.session.resuming import final_state
from decnef.session.session import Session, create_session
from decnef.session.setup import LocaliserSetup, Setup
from decnef.study.catalogue import assigned_in
from decnef.study.names import concealed, listed_in
from decnef.study.planning import Plan
from decnef.study.request import Slip, require_confirmed

OLD_FILES = "old_files.json"


@dataclass(frozen=True)
class Opened:
    session: Session
    setup: LocaliserSetup
    engine: Engine | None = None  # if it has been built already
    corrected: Protocol | None = None


def open_visit(plan: Plan, present: frozenset[str] = frozenset()) -> Opened:
    """`present` names the files that are in the export folder now."""
    request, setup = plan.request, plan.setup
    if plan.slot.resumes:
        return Opened(unfinished(Session(plan.slot.out, setup.seal)), setup, None, plan.corrected)
    require_confirmed(plan.slips, request.confirmed)
    stated = [*plan.slips]
    if request.new_day:
        stated.append(Slip("new-day", f"This was stated to be a new day, day {setup.day}.", ""))
    carried = _carried(plan) if setup.protocol.adaptation.carry_over else None
    setup = replace(setup, confirmed=journalled(stated, request.reason), carried=carried)
    # Settings that cannot work are refused before a folder is made.
    for run in range(1, len(setup.protocol.schedule) + 1):
        setup.plan(run)
    engine = setup.engine()
    return Opened(begin(plan.slot.out, setup, present), setup, engine)


def begin(out: Path, setup: LocaliserSetup, present: frozenset[str]) -> Session:
    files = {OLD_FILES: concealed(present)}  # a folder's name can hold the patient's
    create_session(out, replace(setup, files={**setup.files, **files}))
    return Session(out, setup.seal)


def unfinished(session: Session) -> Session:
    if session.is_finished:
        raise DecnefError(
            f"{session.folder} is complete, and is never overwritten. Choose another --out."
        )
    return session


def journalled(slips: Iterable[Slip], reason: str) -> tuple[Confirmed, ...]:
    return tuple(Confirmed(what=s.what, text=s.text, reason=reason, at=time.time()) for s in slips)


def old_files(session: Session, present: frozenset[str]) -> frozenset[str]:
    """Those of `present` that were already there when the session first started."""
    return listed_in(session.folder / OLD_FILES, present)


def _carried(plan: Plan) -> Arrays | None:
    setup = plan.setup
    for entry in reversed(plan.slot.earlier):
        seal = setup.seal if entry.is_blinded else None
        session = Session(plan.folder / entry.name, seal)
        is_same = session.header.decoder_id == setup.decoder.id
        if is_same and assigned_in(session.folder, seal) and _goal(session.setup()) == _goal(setup):
            return final_state(session)
    return None


def _goal(setup: Setup) -> object:
    """What must be the same for yesterday's learning to apply today."""
    protocol = setup.protocol
    patterns = protocol.model_dump(include={"signal", "training", "normalisation"})
    return (
        setup.assigned.target,
        protocol.feedback.direction,
        patterns,
        protocol.classifier.published(),
    )
