"""A feedback visit from its request to its end."""

from collections.abc import Callable
from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.live.loop import Watcher
from decnef.protocol.load import neighbours, protocol_path
from decnef.protocol.schema import Protocol
from decnef.room.task import FeedbackTask
from decnef.session.session import Session
from decnef.signals.decoder import Decoder
from decnef.study.catalogue import Catalogue
from decnef.study.lab import SESSIONS, Lab
from decnef.study.locks import occupied
from decnef.study.opening import open_visit
from decnef.study.planning import Plan, plan_visit
from decnef.study.remembering import completed, remember, remember_room
from decnef.study.request import Request
from decnef.study.study import PROTOCOL, Study
from decnef.study.visit import check_feedback_screens, check_room, conduct
from decnef.training.saved import load_decoder


def planned(
    given: Request, study: Study | None, load: Callable[[Path], Decoder] = load_decoder
) -> Plan:
    """Without a study, earlier visits are looked for beside the new one."""
    if study is None:
        return plan_visit(given, Catalogue(given.out.parent if given.out else SESSIONS), load)
    if given.out and not given.out.resolve().parent.is_relative_to(study.folder.resolve()):
        raise DecnefError(f"{given.out} is not in {study.folder}. Leave out --out.")
    return plan_visit(completed(study, given), study.catalogue, load)


def protocol_file(plan: Plan, home: Path | None) -> Path:
    """One that was taken from an earlier session has none, so this may not exist."""
    given = plan.request.protocol
    return Path(home or "", PROTOCOL) if isinstance(given, Protocol) else protocol_path(given)


def run_visit(
    given: Request, home: Path | None, lab: Lab, key_file: Path | None = None
) -> tuple[Path, bool]:
    """Returns the session's folder, and whether it is finished."""
    study = Study.open(home) if home else None
    with occupied(home):
        plan = planned(given, study)
        out, setup = plan.slot.out, plan.setup
        if given.resume and plan.slot.resumes and Session(out).is_finished:
            return out, True
        source = protocol_file(plan, home)
        lab = lab.showing(source)
        check_room(lab, setup.protocol, out)
        check_feedback_screens(lab, setup)
        task, watchers = FeedbackTask(setup, lab.stimuli), list[Watcher]()
        if lab.emulate:
            from decnef.study.practice import VirtualOperator

            watchers.append(VirtualOperator(setup, task, lab))
        opened = open_visit(plan, lab.present)
        if study:
            remember(study, given)
            remember_room(study, lab, key_file)
        print(_which_day(plan), flush=True)
        return out, conduct(
            opened, task, lab, neighbours(source if source.is_file() else None), watchers
        )


def _which_day(plan: Plan) -> str:
    slot, who = plan.slot, f"Participant {plan.setup.subject}, day {plan.slot.day}"
    if slot.resumes:
        return f"{who}, resumed."
    if slot.today:
        return (
            f"{who} again: this adds to today's visit and its earnings. For a new day, stop and "
            "give --new-day."
        )
    return f"{who}."
