"""A participant's page, from their localiser to each feedback day.

Training and decoding are imported only when asked for: they would triple the app's start.
"""

from dataclasses import replace
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from decnef.app.jobs import Order, require_free_room
from decnef.app.site import Form, Reply, TheForm, TheSite, go, home_of
from decnef.console.training import OVERLAY, read_training
from decnef.core.errors import DecnefError
from decnef.study.names import new_session_folder
from decnef.study.request import Request, require_confirmed
from decnef.study.standing import Standing, stored_metrics
from decnef.study.study import Study

router = APIRouter()


@router.get("/participant")
def participant(site: TheSite, id: str = "") -> HTMLResponse:
    study = site.study()
    study.participant(id)
    standing = Standing.of(study, id)
    localiser: dict[str, Any] | None = None
    if standing.localisers:
        folder = site.folder / (name := standing.localisers[-1].name)
        pictures = [picture for picture in (OVERLAY, "mask.png") if (folder / picture).is_file()]
        localiser = {
            "name": name,
            "overlay": f"{name}/{pictures[0]}" if pictures else None,
            "problem": read_training(folder).problem,
            "metrics": stored_metrics(folder / "decoder"),
        }
    return site.page("participant", study, standing=standing, localiser=localiser)


@router.post("/add")
def add(site: TheSite, form: TheForm) -> Reply:
    from decnef.study.enrolment import add_participant

    group: Any = form.text("group")
    target, donor = form.text("target"), form.text("donor")
    add_participant(
        site.study(), form.text("id") or "", None, target, group, donor, form.all("confirm")
    )
    return go("/")


@router.post("/rename")
def correct_id(site: TheSite, form: TheForm) -> Reply:
    from decnef.study.enrolment import rename

    require_free_room(site.folder)
    rename(site.study(), form.raw("id"), new := form.text("new") or "")
    return go(home_of(new))


@router.post("/target")
def change_target(site: TheSite, form: TheForm) -> Reply:
    """After a first visit, the next one asks whether the change is meant."""
    study, standing = _standing(site.study(), form)
    require_free_room(site.folder)
    study.put(standing.participant.id, target=form.text("target"))
    return go(home_of(standing.participant.id))


@router.post("/localiser")
def localiser(site: TheSite, form: TheForm) -> Reply:
    """Starts one, goes on with one that was cut short, or trains on one with another mask."""
    from decnef.study.localiser_training import set_aside

    study, standing = _standing(site.study(), form)
    subject = standing.participant.id
    files = {"mask": form.paths("mask"), "anat": form.paths("anat")}
    if absent := [path for paths in files.values() for path in paths if not path.is_file()]:
        raise DecnefError(f"{absent[0]}: there is no such file. Check the path.")
    require_free_room(site.folder)
    out = new_session_folder(site.folder, subject, "localiser", "again").name
    if not form.text("anew") and standing.step in ("resume localiser", "train", "approve"):
        out = standing.localisers[-1].name
        if standing.step == "approve" and not any(files.values()):
            raise DecnefError(
                "It would come out the same. Give a T1 image, or a mask of their own."
            )
        if standing.step != "resume localiser" and any(files.values()):
            set_aside(study.folder / out)
    flags = [f"--{flag}={path}" for flag, paths in files.items() for path in paths]
    arguments = ["localise", *_naming(subject, out), *flags, "--resume"]
    return site.start(Order(f"{subject}: localiser", arguments, home_of(subject), out, True))


@router.post("/approve")
def approve_mask(site: TheSite, form: TheForm) -> Reply:
    from decnef.study.enrolment import approve

    approve(site.study(), form.raw("id"))
    return go(home_of(form.raw("id")))


@router.post("/pass-over")
def pass_over_localiser(site: TheSite, form: TheForm) -> Reply:
    study, standing = _standing(site.study(), form)
    for newest in standing.localisers[-1:]:
        study.put(standing.participant.id, approved=newest.name)
    return go(home_of(standing.participant.id))


@router.post("/decoder")
def choose_decoder(site: TheSite, form: TheForm) -> Reply:
    from decnef.study.enrolment import give_decoder

    study, standing = _standing(site.study(), form)
    if not (decoder := form.path("decoder")):
        raise DecnefError("Give the decoder's folder.")
    if standing.step == "resume":
        raise DecnefError("Today's visit is not over, and keeps its decoder. End it first.")
    require_free_room(site.folder)
    give_decoder(study, form.raw("id"), decoder, form.all("confirm"))
    return go(home_of(form.raw("id")))


@router.post("/check")
def check(site: TheSite, form: TheForm) -> Reply:
    subject = _standing(site.study(), form)[1].participant.id
    arguments = ["check", "--study=.", f"--subject={subject}"]
    arguments += ["--wait-trigger=60"] if form.text("trigger") else []
    return site.start(Order(f"{subject}: checks", arguments, home_of(subject), needs_room=True))


@router.post("/visit")
def visit(site: TheSite, form: TheForm) -> Reply:
    """It is planned here first, so that a slip is put to the operator on this page."""
    from decnef.study.planning import plan_visit
    from decnef.study.remembering import completed

    study, standing = _standing(site.study(), form)
    subject, kind = standing.participant.id, form.text("kind")
    require_free_room(site.folder)
    if standing.step == "approve":
        raise DecnefError(f"{subject}'s mask has not been approved. Reload this page to see it.")
    if form.text("seen") != str(len(standing.visits)):
        raise DecnefError(f"{subject} has had a session since this page was loaded. Reload it.")
    given = Request(subject, new_day=kind == "new-day", new_session=kind == "new-session")
    plan = plan_visit(completed(study, replace(given, resume=kind == "resume")), study.catalogue)
    require_confirmed(plan.slips, form.all("confirm"))
    if plan.slips and not form.text("reason"):
        raise DecnefError("Say why, for the record.")
    out = plan.slot.out.relative_to(site.folder).as_posix()
    arguments = ["run", *_naming(subject, out), "--resume", *["--new-day"] * given.new_day]
    arguments += [f"--confirm={slip.what}" for slip in plan.slips]
    arguments += [f"--reason={form.text('reason')}"] if plan.slips else []
    return site.start(
        Order(f"{subject}: day {plan.slot.day}", arguments, home_of(subject), out, True)
    )


def _standing(study: Study, form: Form) -> tuple[Study, Standing]:
    return study, Standing.of(study, study.participant(form.raw("id")).id)


def _naming(subject: str, out: str) -> list[str]:
    return ["--study=.", f"--subject={subject}", f"--out={out}"]
