"""The page of a visit, a check or a report while it runs."""

import re
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from decnef.app import jobs
from decnef.app.site import Reply, Site, TheSite, go
from decnef.core.errors import DecnefError

router = APIRouter()


@router.get("/job/{name}")
def job(site: TheSite, name: str, request: Request) -> HTMLResponse:
    return site.page("job", site.study(), **_facts(site, name, request))


@router.get("/job/{name}/now")
def now(site: TheSite, name: str, request: Request) -> dict[str, Any]:
    facts = _facts(site, name, request)
    return {"state": facts["state"], "head": site.part("job_head", **facts), "log": facts["log"]}


@router.post("/job/{name}/stop")
def stop(site: TheSite, name: str) -> Reply:
    _job(site, name).stop()
    return go(f"/job/{name}")


def _job(site: Site, name: str) -> jobs.Job:
    if (found := jobs.find(site.folder, name)) is None:
        raise DecnefError("This study has no such job.")
    return found


def _facts(site: Site, name: str, request: Request) -> dict[str, Any]:
    found = _job(site, name)
    state, log, console = found.state, found.log, found.console
    if console:
        back = str(request.base_url).rstrip("/") + f"/job/{name}"
        console = console.replace("127.0.0.1", request.url.hostname or "", 1)
        console += ("&" if "?" in console else "?") + urlencode({"back": back})
    return {"job": found, "state": state, "log": log, "console": console, "problem": _problem(log)}


def _problem(log: str) -> str:
    """The checks that failed, or else the command's own message."""
    checks, errors = re.findall(r"(?m)^FAILED +(\S+) +(.*)", log), re.split(r"(?m)^Error: ", log)
    if checks:
        return "\n".join(f"{name.capitalize()}: {cause}" for name, cause in checks)
    return errors[-1].strip() if errors[1:] else "It ended unexpectedly. Its last words are below."
