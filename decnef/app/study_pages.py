"""Making a study, its overview, and its set-up."""

import math
import re
import time
from itertools import takewhile
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from decnef.app.jobs import Order, require_free_room
from decnef.app.site import Form, Reply, TheForm, TheSite, go
from decnef.core.errors import DecnefError
from decnef.protocol.load import DEFAULT, bundled_names, protocol_path
from decnef.store.study_key import load_key
from decnef.study.creating import Blinding, check_lab, check_localiser, new_study
from decnef.study.request import GROUPS
from decnef.study.settings import LabSettings, LocaliserChoice
from decnef.study.standing import Standing

ROWS = 20
router = APIRouter()


@router.get("/")
def overview(site: TheSite, find: str = "", page: int = 1) -> HTMLResponse:
    study = site.study()
    if not study.exists:
        designs = {name: _about(name) for name in bundled_names()}
        values = {"designs": designs, "usual": DEFAULT, "groups": GROUPS}
        return site.page("create", None, own=study.protocol_file, settings=study.settings, **values)
    names = [name for name in study.participants if find.strip().casefold() in name.casefold()]
    pages = max(1, math.ceil(len(names) / ROWS))
    page = min(max(page, 1), pages)
    end = len(names) - (page - 1) * ROWS  # the first page has the latest
    rows = [Standing.of(study, name).row() for name in names[max(end - ROWS, 0) : end]]
    paging = {"find": find, "number": page, "pages": pages}
    return site.page("overview", study, rows=rows, groups=GROUPS, **paging)


@router.post("/create")
def create(site: TheSite, form: TheForm) -> Reply:
    lab, chosen = _lab(form), form.path("protocol_file") or form.text("design")
    blinding = None
    if form.text("blinded"):
        groups: Any = [group for group in GROUPS if group in form.all("groups")] or ["real"]
        size, pilots = form.whole("size", 20), form.whole("pilots", 0)
        blinding = Blinding(groups, form.names("targets"), size, pilots)
    tr_s = form.number("tr_s", 0) or None
    new_study(
        site.folder, str(chosen) if chosen else None, lab, _localiser(form), blinding, tr_s=tr_s
    )
    return go("/")


@router.get("/setup")
def setup(site: TheSite) -> HTMLResponse:
    study = site.study()
    return site.page("setup", study, settings=study.settings)


@router.post("/setup")
def save_setup(site: TheSite, form: TheForm) -> Reply:
    study, lab, localiser = site.study(), _lab(form), _localiser(form)
    require_free_room(site.folder)  # a visit that is started again must find the same room
    if bool(lab.emulate) != bool(study.settings.lab.emulate) and study.catalogue.listed():
        raise DecnefError("Real and simulated sessions are never mixed. Make another study.")
    check_lab(lab, site.folder)
    key = study.settings.key
    if not study.key_file and (given := form.path("key")):
        key = study.portable(given)
        load_key(given)
    study.change(lab=lab, localiser=check_localiser(study, localiser), key=key)
    return go("/setup", saved="yes")


@router.post("/rehearse")
def rehearse(site: TheSite, form: TheForm) -> Reply:
    out = f".rehearsals/{time.strftime('%Y%m%d-%H%M%S')}"
    arguments = ["study", "rehearse", ".", f"--out={out}", f"--speed={form.number('speed', 10)}"]
    return site.start(Order("Rehearsal", arguments, "/", f"{out}/session", needs_room=True))


def _about(design: str) -> str:
    """Its opening comment."""
    lines = protocol_path(design).read_text(encoding="utf-8").splitlines()
    comment = takewhile(lambda line: line.startswith("#"), lines)
    return re.sub(
        r"\s+(?=(Confirmed|Not confirmed|Differs)\b)", "\n", " ".join(line[1:] for line in comment)
    ).strip()


def _lab(form: Form) -> LabSettings:
    is_emulated, screen = form.text("scanner") == "emulator", form.text("screen")
    if not (is_emulated or form.path("watch")):
        raise DecnefError("Give the scanner's export folder, or choose the emulator.")
    return LabSettings.model_validate(
        {
            "watch": None if is_emulated else form.path("watch"),
            "emulate": form.number("emulate", 10) if is_emulated else None,
            "monitor": form.whole("monitor", 0),
            "host": form.text("host") or "127.0.0.1",
            "link_port": form.text("link_port"),
            "console_port": form.text("console_port"),
            "manual_arm": bool(form.text("manual_arm")),
        }
        | {name: screen == name for name in ("windowed", "headless", "external_display")}
    )


def _localiser(form: Form) -> LocaliserChoice:
    pairs = zip(form.lines("mni_masks"), form.paths("mni_masks"), strict=True)
    masks = tuple(str(path) if path.is_file() else name for name, path in pairs)
    return LocaliserChoice(
        pictures=form.path("pictures"), classes=form.names("classes"), mni_masks=masks
    )
