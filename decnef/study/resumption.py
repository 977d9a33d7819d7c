"""Whether a request is the one that began a session, so that it may resume it."""

from pathlib import Path

from decnef.core.formats import CURRENT
from decnef.protocol.days import for_day
from decnef.protocol.load import DEFAULT, is_bundled
from decnef.protocol.schema import Protocol
from decnef.session.session import Session
from decnef.session.setup import Setup, feedback_setup
from decnef.study.departures import Today, another, departures, protocol_of, require_same_protocol
from decnef.study.donors import shown_scores
from decnef.study.fitness import decoder_id
from decnef.study.request import Request


def resumed(request: Request, out: Path, order: int) -> tuple[Setup, Protocol | None]:
    """The session's own setup, and the given protocol, whose timing may have been corrected."""
    assert request.decoder
    session = Session(out, request.key.seal_for(request.subject) if request.key else None)
    header = session.header
    if header.kind != "live" or header.subject != request.subject:
        raise another(out, "another command" if header.kind != "live" else "another --subject")
    protocol, decoder = protocol_of(request), session.decoder
    today = Today(request, protocol, decoder, decoder_id(request.decoder), order)
    slips = [slip for slip in request.slips if slip.what not in request.confirmed]
    for slip in slips + departures(today, session):
        if not (request.resume and slip.what == "target" and slip not in slips):
            raise another(out, f"another --{slip.what}", f" {slip.text}")
    setup, stated = session.setup(), for_day(protocol, header.day, order)
    borrowed = sorted(setup.assigned.yoked_scores)
    if request.yoke and not request.key and sorted(shown_scores([request.yoke])) != borrowed:
        raise another(out, "another --yoke")
    if not request.resume:
        now = feedback_setup(decoder, protocol, header.subject, header.day, order).protocol
        keys = stated.model_dump(exclude_unset=True, exclude={"name"})
        # A bundled protocol's own keys are decnef's, and an upgrade may have changed them.
        is_upgraded = header.format < CURRENT["session"] and now.name == header.protocol.name
        if is_upgraded and is_bundled(str(request.protocol or DEFAULT)):
            keys = {"adaptation": {"rule": request.adapt}} if request.adapt else {}
        require_same_protocol(session, keys, now)
    return setup, stated if request.protocol else None
