"""A localiser from first scan to decoder."""

from dataclasses import replace
from pathlib import Path

from decnef.live.localiser import LocaliserTask
from decnef.live.loop import Watcher
from decnef.records import RunStarted
from decnef.session.session import Session, is_session
from decnef.study.catalogue import Catalogue
from decnef.study.departures import another
from decnef.study.lab import Lab
from decnef.study.localiser_plan import LocaliserPlan, LocaliserRequest, plan_localiser
from decnef.study.localiser_training import Trainer
from decnef.study.locks import occupied
from decnef.study.names import similar_id
from decnef.study.opening import Opened, begin, journalled, unfinished
from decnef.study.practice import VirtualOperator
from decnef.study.remembering import remember_room
from decnef.study.request import Request, require_confirmed
from decnef.study.standing import stored_metrics
from decnef.study.study import Study
from decnef.study.visit import check_room, conduct
from decnef.training.accuracy import Metrics


def localiser_day(
    given: LocaliserRequest, home: Path | None, lab: Lab
) -> tuple[Path, Metrics | None]:
    """No metrics if interrupted. On a finished session without a decoder, only trains."""
    study, request = Study.open(home) if home else None, given.visit
    with occupied(home):
        plan = plan_localiser(given, study, lab)
        out, task, protocol, lab = plan.out, plan.task, plan.setup.protocol, plan.lab
        if is_session(out) and (session := _same(out, task)).is_finished:
            if not (out / "decoder").exists():
                (trainer := Trainer(session, list(task.pictures), protocol, plan.mask)).finish()
                return out, trainer.metrics
            if request.resume:
                return out, stored_metrics(out / "decoder")
        check_room(lab, protocol, out)
        plan.check_screens()
        opened = _open(plan, request, study)
        if study:
            study.put(request.subject)
            remember_room(study, lab)
        trainer = Trainer(opened.session, list(task.pictures), protocol, plan.mask)
        watchers: list[Watcher] = [trainer]
        watchers += [VirtualOperator(opened.setup, task, lab)] if lab.emulate else []
        conduct(opened, task, lab, {}, watchers, trainer)
        return out, trainer.metrics


def _same(out: Path, task: LocaliserTask) -> Session:
    session = Session(out)
    if not session.is_localiser or session.header.subject != task.subject:
        raise another(out, "another --subject" if session.is_localiser else "another command")
    shown = {trial.trial_type for run in session.of_type(RunStarted) for trial in run.trials}
    if shown and shown != set(task.pictures):
        raise another(out, f"other --classes ({', '.join(sorted(shown))})")
    return session


def _open(plan: LocaliserPlan, request: Request, study: Study | None) -> Opened:
    if is_session(plan.out):
        session = unfinished(Session(plan.out))
        corrected = plan.setup.protocol if study or request.protocol else None
        return Opened(session, session.any_setup(), corrected=corrected)
    beside = (
        study.participants if study else {e.subject for e in Catalogue(plan.out.parent).listed()}
    )
    require_confirmed(slips := similar_id(request.subject, beside), request.confirmed)
    setup = replace(plan.setup, confirmed=journalled(slips, request.reason))
    return Opened(begin(plan.out, setup, plan.lab.present), setup)
