"""How a visit differs from one of the participant's sessions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from decnef.core.errors import DecnefError
from decnef.protocol.days import for_day
from decnef.protocol.load import load_protocol, override, with_rule
from decnef.protocol.schema import Protocol
from decnef.records import Assigned
from decnef.session.session import Session
from decnef.signals.decoder import Decoder
from decnef.signals.registry import signal_named
from decnef.store.study_key import StudyKey
from decnef.study.catalogue import Entry, assigned_in
from decnef.study.names import listed_in
from decnef.study.request import Request, Slip

# In a blinded session: whom its key names.
KEY_NAMES = "key_names.json"
# An alarm's advice may be to correct these and start again.
_CORRECTABLE = ("triggers", "timing.transfer_s", "timing.delay_s")


@dataclass(frozen=True)
class Today:
    """`protocol` is the whole study's, with the request's flags, before any day's phase."""

    request: Request
    protocol: Protocol
    decoder: Decoder
    decoder_id: str
    order: int


def protocol_of(request: Request) -> Protocol:
    given = request.protocol
    protocol = given if isinstance(given, Protocol) else load_protocol(given)
    return with_rule(override(protocol, {"feedback.target": request.target}), request.adapt)


def departures(today: Today, session: Session) -> list[Slip]:
    """In key, group, target and decoder. Days that the protocol sets apart are no departure."""
    request, header = today.request, session.header
    then = f"{header.subject}'s day {header.day} ({session.folder})"
    slips = list(_assignment(request, session, then))
    is_same = today.decoder_id == header.decoder_id or _holds(session.folder, request.decoder)
    if not is_same:
        text = f"{then} used another decoder than {request.decoder}."
        slips.append(Slip("decoder", text, f"Give --decoder {session.folder / 'decoder'}"))
    was = _aim(header.protocol, today.decoder if is_same else session.decoder)
    now = _aim(for_day(today.protocol, header.day, today.order), today.decoder)
    if (was[0].casefold(), was[1]) != (now[0].casefold(), now[1]):
        text = f"{then} had the target '{was[0]}', {was[1]}, and not '{now[0]}', {now[1]}."
        remedy = f"Give --target {was[0]}" if was[1] == now[1] else "Give that day's --protocol"
        slips.append(Slip("target", text, remedy))
    return slips


def forgotten_protocol(today: Today, session: Session) -> list[Slip]:
    """A protocol or a rule that would change only because a flag is left out."""
    request, header = today.request, session.header
    then, was = f"{header.subject}'s day {header.day} ({session.folder})", header.protocol
    now = for_day(today.protocol, header.day, today.order)
    if was.name != now.name:
        text = f"{then} ran the protocol '{was.name}', and not '{now.name}'."
        return [] if request.is_protocol_chosen else [Slip("protocol", text, "Give its --protocol")]
    rule, learns = was.adaptation.rule, signal_named(was.signal.kind).learns()
    if learns and request.adapt is None and rule != now.adaptation.rule:
        text = f"{then} adapted by the rule '{rule}', and not '{now.adaptation.rule}'."
        return [Slip("protocol", text, f"Give --adapt {rule}")]
    return []


def forgotten_key(subject: str, entries: list[Entry], folder: Path) -> list[Slip]:
    """For a first visit without a key: another participant's key has a place for this one."""
    for entry in reversed(entries):
        if entry.is_blinded and listed_in(folder / entry.name / KEY_NAMES, [subject]):
            text = f"{subject} is in the key of {folder / entry.name}, and this visit has no key."
            return [Slip("key", text, "Give that --key")]
    return []


def require_same_protocol(session: Session, stated: dict[str, Any], now: Protocol) -> None:
    """Only `stated` keys count: those that the user left out may have had other defaults then."""
    keys = _differing(stated, now.model_dump(), session.header.protocol.model_dump())
    if fixed := [key for key in keys if not key.startswith(_CORRECTABLE)]:
        detail = " To go on with its own protocol, add --resume."
        raise another(session.folder, f"another protocol ('{fixed[0]}' differs)", detail)


def _differing(stated: dict[str, Any], now: dict[str, Any], was: dict[str, Any]) -> list[str]:
    keys = []
    for key, value in stated.items():
        if isinstance(value, dict) and value and isinstance(was.get(key), dict):
            keys += [f"{key}.{inner}" for inner in _differing(value, now[key], was[key])]
        elif now.get(key) != was.get(key):
            keys.append(key)
    return keys


def _assignment(request: Request, session: Session, then: str) -> Iterator[Slip]:
    key = request.key
    seal = key.seal_for(request.subject) if key and session.header.blinded else None
    was = assigned_in(session.folder, seal)
    if session.header.blinded and not key:
        yield Slip("key", f"{then} was blinded, and this visit has no key.", "Give its --key")
    elif key and not session.header.blinded:
        yield Slip("key", f"{then} was not blinded, and this visit has a key.", "Leave out --key")
    elif key and not (was and _agrees(key, request.subject, was)):
        yield Slip("key", f"{then} was blinded with another key.", "Give its --key")
    elif not key and was and was.group != (request.group or "real"):
        text = f"{then} was in the group '{was.group}', and not '{request.group or 'real'}'."
        yield Slip("group", text, f"Give --group {was.group}")


def _agrees(key: StudyKey, subject: str, was: Assigned) -> bool:
    """A yoked participant who had no donor was recorded as random."""
    group, target = key.group_of(subject), key.targets.get(subject)
    is_trained = target and target.strip().casefold() == was.target.casefold()
    if target and is_trained == (group == "opposite"):
        return False
    return was.group == group or (group, was.group) == ("yoked", "random")


def _aim(protocol: Protocol, decoder: Decoder) -> tuple[str, str]:
    """As the operator states it: neither a hidden target nor an opposite group's."""
    first = signal_named(protocol.signal.kind).targets(decoder)[0]
    return (protocol.feedback.target or first).strip(), protocol.feedback.direction


def _holds(session: Path, decoder: Path | None) -> bool:
    return decoder is not None and decoder.resolve().parent == session.resolve()


def another(out: Path, what: str, detail: str = "") -> DecnefError:
    return DecnefError(
        f"{out} holds a session with {what}, and is never overwritten.{detail} Repeat its command "
        "to resume it; or leave it as it is, with --new-session or another --out."
    )
