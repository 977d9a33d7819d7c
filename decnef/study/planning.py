"""What a visit will be, and what is amiss with it. Nothing here writes a session."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.protocol.load import DECODER_TABLES
from decnef.protocol.schema import Protocol
from decnef.records import Assigned, Group
from decnef.session.session import Session
from decnef.session.setup import Setup, feedback_setup
from decnef.signals.decoder import Decoder
from decnef.signals.registry import target_named
from decnef.study import fitness
from decnef.study.catalogue import Catalogue, Entry
from decnef.study.creating import check_hidden_target
from decnef.study.days import Slot, slot_for
from decnef.study.departures import (
    KEY_NAMES,
    Today,
    departures,
    forgotten_key,
    forgotten_protocol,
    protocol_of,
)
from decnef.study.donors import Donor, find_donor, out_of_order
from decnef.study.names import check_id, concealed, similar_id
from decnef.study.request import Request, Slip
from decnef.study.resumption import resumed
from decnef.study.standing import stored_metrics
from decnef.training.saved import load_decoder


@dataclass(frozen=True)
class Plan:
    request: Request
    slot: Slot
    setup: Setup
    targets: frozenset[str]  # all that it may train, as far as the operator can know
    slips: list[Slip]
    folder: Path  # of the participant's earlier sessions
    corrected: Protocol | None = None  # on resuming, the protocol as it is given now
    is_vouched_for: bool = True  # the decoder has run so before, and was not judged again
    weakest: tuple[str, float] | None = None  # of the targets, with its AUC


def plan_visit(
    request: Request, catalogue: Catalogue, load: Callable[[Path], Decoder] = load_decoder
) -> Plan:
    check_id(request.subject)
    if request.decoder is None:
        raise DecnefError(f"{request.subject} has no decoder. Run a localiser, or give --decoder.")
    if (request.key and request.group) or (request.yoke and not _may_be_yoked(request)):
        raise DecnefError("Give --key or --group, and --yoke only where the group may be yoked.")
    if request.key:
        request.key.group_of(request.subject)
    entries, folder = catalogue.entries(), catalogue.folder
    own = [e for e in entries if e.subject == request.subject and not e.is_localiser]
    slot, order = slot_for(request, own, folder), _order(request, entries)
    if slot.resumes:
        setup, corrected = resumed(request, slot.out, order)
        slot, targets = replace(slot, day=setup.day), _possible_targets(request, setup)
        return Plan(request, slot, setup, targets, [], folder, corrected)
    decoder = load(request.decoder)
    today = Today(request, protocol_of(request), decoder, decoder.id, order)
    setup = feedback_setup(decoder, today.protocol, request.subject, slot.day, order)
    _check_target(request, setup.protocol)
    targets = _possible_targets(request, setup)
    last = Session(folder / (slot.earlier or own)[-1].name) if own else None
    slips = [*request.slips]
    if request.order is None:  # a study has checked it against its own list
        slips += similar_id(request.subject, (entry.subject for entry in entries))
    if last:
        slips += departures(today, last) + forgotten_protocol(today, last)
    elif not request.key:
        slips += forgotten_key(request.subject, entries, folder)
    is_vouched_for, weakest = bool(last and slot.earlier and _has_run_so(last, setup, slips)), None
    if not is_vouched_for:
        stored = stored_metrics(request.decoder) if setup.decoder is decoder else {}
        weakest = fitness.weakest(setup, targets, stored)
        slips += fitness.borrowed(request.decoder, request.subject, decoder.localiser.subject)
        slips += fitness.no_go(setup, weakest)
    if request.key and not request.yoke:
        slips += out_of_order(request.subject, request.key, entries)
    donor = find_donor(request, slot.day, entries, folder) if _may_be_yoked(request) else None
    setup = replace(
        setup,
        kind="live",
        seal=request.key.seal_for(request.subject) if request.key else None,
        files={KEY_NAMES: concealed(request.key.subjects)} if request.key else {},
        assigned=_assign(request, setup, donor, sum(entry.trials for entry in slot.today)),
        earned_before=sum(entry.earned for entry in slot.today),
    )
    slips = list({slip.what: slip for slip in slips}.values())
    return Plan(request, slot, setup, targets, slips, folder, None, is_vouched_for, weakest)


def _order(request: Request, entries: list[Entry]) -> int:
    if request.order is not None and not request.key:
        return request.order
    seen = dict.fromkeys([*(entry.subject for entry in entries), request.subject])
    return list(request.key.groups if request.key else seen).index(request.subject)


def _may_be_yoked(request: Request) -> bool:
    return request.key is not None or request.group == "yoked"


def _check_target(request: Request, protocol: Protocol) -> None:
    named = protocol.feedback.target
    if request.key and request.key.targets:
        check_hidden_target(protocol)
    if request.target and named and request.target.casefold() != named.casefold():
        raise DecnefError(
            f"protocol {protocol.name}: today's phase trains '{named}'. Leave out --target."
        )


def _possible_targets(request: Request, setup: Setup) -> frozenset[str]:
    key, design = request.key, setup.protocol.trials
    names = {*design.targets, *(trial.target for run in design.listed for trial in run)} - {None}
    names = names or set(key.targets.values() if key else ()) or {setup.assigned.target}
    groups: set[Group] = set(key.groups.values()) if key else {request.group or "real"}
    return frozenset(_trained(setup, name, group) for name in names for group in groups)


def _trained(setup: Setup, name: str | None, group: Group) -> str:
    target = target_named(setup.decoder, setup.protocol, name)
    others = (other for other in setup.signal.targets(setup.decoder) if other != target)
    return next(others, target) if group == "opposite" else target


def _has_run_so(last: Session, setup: Setup, slips: list[Slip]) -> bool:
    """What was accepted of a decoder once need not be confirmed on every day."""
    was, now = (
        p.model_dump(include=set(DECODER_TABLES)) for p in (last.header.protocol, setup.protocol)
    )
    aims = {p.feedback.target for p in (last.header.protocol, setup.protocol)}
    changed = {slip.what for slip in slips} & {"decoder", "target", "group", "key"}
    return was == now and len(aims) == 1 and not changed


def _assign(request: Request, setup: Setup, donor: Donor | None, seen_today: int) -> Assigned:
    key, subject = request.key, request.subject
    group = key.group_of(subject) if key else request.group or "real"
    named = (key and key.targets.get(subject)) or setup.assigned.target
    target, seed = _trained(setup, named, group), secrets.randbits(32)
    if group != "yoked":
        return Assigned(group=group, target=target, seed=seed)
    if donor is None and not key:
        raise DecnefError(
            f"{subject} is yoked to {request.donor}, who has no scores yet. Scan them first."
            if request.donor
            else "--group yoked needs --yoke SESSION, a session with scores to show."
        )
    if donor is None:  # only after `--confirm order`, which is asked of every group
        return Assigned(group="random", target=target, seed=seed)
    start = seen_today % len(donor.scores)
    scores = donor.scores[start:] + donor.scores[:start]
    return Assigned(
        group=group, target=target, seed=seed, yoked_to=donor.subject, yoked_scores=scores
    )
