"""A study fills in what a visit's request leaves out, and notes what the visit was given."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from decnef.core.errors import DecnefError
from decnef.protocol.load import is_bundled, protocol_path
from decnef.protocol.schema import Protocol
from decnef.session.session import Session
from decnef.study.catalogue import assigned_in
from decnef.study.enrolment import decoder_changes, kept_in, owner_of
from decnef.study.fitness import borrowed, decoder_id
from decnef.study.lab import Lab
from decnef.study.names import similar_id
from decnef.study.request import Request, Slip
from decnef.study.settings import Participant
from decnef.study.standing import Standing
from decnef.study.study import Study


def completed(study: Study, given: Request) -> Request:
    """Giving a decoder enrols a participant who is new."""
    subject = given.subject
    if given.decoder is None:
        study.participant(subject)
    standing = Standing.of(study, subject)
    person, last = _recalled(standing), standing.last
    has_key = last is None or last.is_blinded or given.key
    own_key = study.key(subject) if has_key else None
    is_same_key = own_key and (given.key is None or given.key.secret == own_key.secret)
    key = own_key if is_same_key else given.key
    group = given.group or (None if key else person.group)
    if key and given.group:
        raise DecnefError(
            f"{study.folder} is blinded, and its key gives the group. Leave out --group."
        )
    is_yoked = group == "yoked" and not given.yoke
    slips = [*similar_id(subject, study.participants), *_against(standing, given)]
    if own_key and not is_same_key:
        slips.append(Slip("key", f"{study.folder} has another key.", "Leave out --key"))
    return replace(
        given,
        decoder=given.decoder or standing.decoder,
        protocol=given.protocol or _protocol(standing),
        target=given.target or person.target,
        adapt=given.adapt or person.adapt,
        key=key,
        group=group,
        donor=person.donor if is_yoked else None,
        yoke=study.folder / person.yoke if is_yoked and person.yoke else given.yoke,
        order=list(dict.fromkeys([*study.participants, subject])).index(subject),
        slips=tuple(slips),
    )


def remember(study: Study, given: Request) -> None:
    """After the visit has opened, so that a refused one changes nothing."""
    subject, standing = given.subject, Standing.of(study, given.subject)
    stated = {"target": given.target, "group": given.group, "adapt": given.adapt}
    changes: dict[str, Any] = {name: value for name, value in stated.items() if value}
    if given.decoder:
        changes |= decoder_changes(study, subject, kept_in(study, subject, given.decoder))
    elif not standing.participant.decoder:
        changes["decoder"] = _first_home(standing)
    if isinstance(name := given.protocol, str):
        path = protocol_path(name)
        own = name if is_bundled(name) else str(study.portable(path))
        is_studys = study.protocol_file and path.samefile(study.protocol_file)
        changes["protocol"] = None if is_studys else own
    if given.yoke and not given.key and not study.key_file:
        is_here = not (yoke := study.portable(given.yoke)).is_absolute()
        donor = Session(given.yoke).header.subject
        changes |= {"donor": donor, "yoke": None} if is_here else {"donor": None, "yoke": yoke}
    study.put(subject, **changes)


def _first_home(standing: Standing) -> Path | None:
    """A session's copy has no verdict beside it, so a localiser's own is the one to keep."""
    folder, used = standing.study.folder, standing.decoder
    for entry in reversed(standing.localisers):
        path = folder / entry.name / "decoder"
        if used and path.is_dir() and decoder_id(path) == decoder_id(used):
            return standing.study.portable(path)
    return None


def _recalled(standing: Standing) -> Participant:
    """For one who was scanned before there was a study to remember them."""
    person, last = standing.participant, standing.last
    if last is None:
        return person
    folder = standing.study.folder / last.name
    protocol, assigned = Session(folder).header.protocol, assigned_in(folder)
    recalled = {"target": None if protocol.phases else protocol.feedback.target}
    if assigned:
        recalled |= {"group": assigned.group, "donor": None if person.yoke else assigned.yoked_to}
    return person.model_copy(update={k: v for k, v in recalled.items() if not dict(person)[k]})


def _protocol(standing: Standing) -> str | Protocol | None:
    study, own = standing.study, standing.participant.protocol
    if own:
        return own if is_bundled(own) else str(study.folder / own)
    if study.protocol_file:
        return str(study.protocol_file)
    visits = [entry for entry in study.catalogue.listed() if not entry.is_localiser]
    if not (last := standing.last or next(reversed(visits), None)):
        return None
    stored = Session(study.folder / last.name).header.protocol
    if stored.phases:
        raise DecnefError(
            f"{study.folder}: a session keeps only its own day of the protocol '{stored.name}'. "
            "Give the whole as --protocol."
        )
    return stored


def _against(standing: Standing, given: Request) -> Iterator[Slip]:
    """Flags that contradict what the study was told."""
    study, person, name = standing.study, standing.participant, given.subject
    for what in ("group", "target"):
        was, now = getattr(person, what), getattr(given, what)
        if was and now and was.casefold() != now.casefold():
            text = f"The study has '{was}' as {name}'s {what}, and not '{now}'."
            yield Slip(what, text, f"Leave out --{what}")
    is_new = given.decoder and not (
        standing.decoder and decoder_id(standing.decoder) == decoder_id(given.decoder)
    )
    if given.decoder and is_new:
        yield from borrowed(given.decoder, name, owner_of(study, name, given.decoder))
        if person.decoder:
            text = f"The study has {standing.decoder} as {name}'s decoder, and not {given.decoder}."
            yield Slip("decoder", text, "Leave out --decoder")
    if isinstance(given.protocol, str) and (person.protocol or study.protocol_file):
        own = str(_protocol(standing))
        if protocol_path(own).resolve() != protocol_path(given.protocol).resolve():
            text = f"The study has {own} as {name}'s protocol, and not {given.protocol}."
            yield Slip("protocol", text, "Leave out --protocol")


def remember_room(study: Study, lab: Lab, key_file: Path | None = None) -> None:
    """A folder of sessions knows neither its export folder nor its key until it is told."""
    settings = study.settings
    if not (settings.lab.watch or settings.lab.emulate):
        study.change(lab=settings.lab.model_copy(update={"watch": lab.watch.absolute()}))
    if key_file and not study.key_file:
        study.change(key=study.portable(key_file))
