"""What a localiser will be, from its request and what the study remembers."""

from dataclasses import dataclass, replace
from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.core.extras import require_extra
from decnef.display.checks import check_screen
from decnef.live.localiser import LocaliserTask, find_pictures
from decnef.protocol.load import load_protocol, override, protocol_path
from decnef.protocol.schema import Protocol
from decnef.session.session import Session, is_session
from decnef.session.setup import LocaliserSetup
from decnef.signals.registry import check_roi_count, signal_named
from decnef.simulation.participant import CLASSES
from decnef.study.departures import require_same_protocol
from decnef.study.lab import Lab
from decnef.study.localiser_training import USUAL_MASK, MaskChoice
from decnef.study.names import check_id, new_session_folder
from decnef.study.practice import virtual_masks
from decnef.study.request import Request
from decnef.study.standing import Standing
from decnef.study.study import Study


@dataclass(frozen=True)
class LocaliserRequest:
    """Of `visit`, the subject, protocol, folder and confirmations count."""

    visit: Request
    mask: MaskChoice
    classes: tuple[str, ...] = ()
    imagery: bool = False
    tr_s: float | None = None


@dataclass(frozen=True)
class LocaliserPlan:
    out: Path
    setup: LocaliserSetup
    task: LocaliserTask
    mask: MaskChoice
    lab: Lab  # with the pictures

    def check_screens(self) -> None:
        protocol, lab = self.setup.protocol, self.lab
        steps = self.task.script(protocol, self.setup.tr_s, 1).steps
        check_screen(protocol, lab.stimuli, steps, lab.has_window)


def plan_localiser(given: LocaliserRequest, study: Study | None, lab: Lab) -> LocaliserPlan:
    check_id(given.visit.subject)
    if study:
        given, lab = _completed(study, given, lab)
    request, out = given.visit, given.visit.out
    if out is None:
        raise DecnefError("Give a new folder for the session as --out, or a --study.")
    assert not isinstance(request.protocol, Protocol)
    source = protocol_path(request.protocol)
    lab = lab.showing(source)
    protocol, tr_s = _timed(load_protocol(source), given.tr_s, lab)
    if is_session(out) and not request.resume:
        _check_unchanged(protocol, Session(out))
    setup = LocaliserSetup(
        protocol=protocol, tr_s=tr_s, subject=request.subject, simulated=bool(lab.emulate)
    )
    task = LocaliserTask(_pictures(given, protocol, lab), request.subject)
    return LocaliserPlan(out, setup, task, _masks(given.mask, protocol, lab), lab)


def _completed(study: Study, given: LocaliserRequest, lab: Lab) -> tuple[LocaliserRequest, Lab]:
    request, usual = given.visit, study.settings.localiser
    if key := study.key(request.subject):
        key.group_of(request.subject)
    standing = Standing.of(study, request.subject)
    out = new_session_folder(study.folder, request.subject, "localiser", "again")
    if standing.step in ("resume localiser", "train") and not request.new_session:
        out = study.folder / standing.localisers[-1].name
    protocol = request.protocol or (str(study.protocol_file) if study.protocol_file else None)
    pictures = lab.pictures or (
        usual.pictures and not given.imagery and study.folder / usual.pictures
    )
    completed = replace(
        given,
        visit=replace(request, out=request.out or out, protocol=protocol),
        mask=replace(given.mask, mni=given.mask.mni or usual.mni_masks),
        classes=given.classes or usual.classes,
        imagery=given.imagery or not pictures,
    )
    return completed, lab.model_copy(update={"pictures": pictures or None})


def _timed(protocol: Protocol, given_s: float | None, lab: Lab) -> tuple[Protocol, float]:
    tr_s = protocol.timing.tr_s if given_s is None else given_s
    if tr_s is None and not lab.emulate:
        raise DecnefError(
            "A localiser needs the TR to plan its runs. Set 'timing.tr_s' in the protocol, or "
            "give --tr."
        )
    tr_s = protocol.timing.assumed_tr_s if tr_s is None else tr_s
    return override(protocol, {"timing.tr_s": tr_s}), tr_s


def _check_unchanged(protocol: Protocol, begun: Session) -> None:
    """Once the runs are over, another protocol may train on them."""
    if not begun.is_finished:
        stated = protocol.model_dump(exclude_unset=True, exclude={"name"})
        require_same_protocol(begun, stated, protocol)


def _pictures(given: LocaliserRequest, protocol: Protocol, lab: Lab) -> dict[str, list[str]]:
    """A signal without classes needs only a resting scan."""
    classes = given.classes or protocol.training.classes
    if lab.pictures and not given.imagery:
        return find_pictures(lab.pictures, classes)
    if not (classes or signal_named(protocol.signal.kind).needs_classes):
        return {}
    classes = classes or (CLASSES if lab.emulate else ())
    if lab.pictures or not given.imagery or len(set(classes)) < 2:
        raise DecnefError(
            "The localiser needs its classes. Give --pictures, or --imagery with two or more "
            "--classes; in the app, they are under Set-up."
        )
    return {name: [] for name in classes}


def _masks(given: MaskChoice, protocol: Protocol, lab: Lab) -> MaskChoice:
    if lab.emulate and not given.native:
        return MaskChoice(virtual_masks(protocol, lab.watch.parent))
    count, names = len(given.native or given.mni or [USUAL_MASK]), protocol.signal.rois
    if names and len(names) != count:
        raise DecnefError(
            f"protocol {protocol.name} needs a mask for each of {', '.join(names)}, and has "
            f"{count}. Give --mask or --mni-mask for each, in that order; in the app, under Set-up."
        )
    check_roi_count(protocol, count)
    if not given.native:
        require_extra("mask", "Fitting a mask")
    return given
