"""From a name or a TOML file to a validated protocol, and from one protocol to another."""

import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from decnef.core.bundled import PROTOCOLS
from decnef.core.errors import DecnefError
from decnef.core.files import read_text
from decnef.core.formats import CURRENT, check_format
from decnef.core.limits import MAX_PROTOCOL_BYTES
from decnef.protocol.design import FEEDBACK_MODES, Phase, Schedule
from decnef.protocol.listed import read_listed
from decnef.protocol.schema import Protocol
from decnef.protocol.section import Section
from decnef.protocol.timing import check_timing

DEFAULT = "interleaved-65"
# These tables define the decoder, so a session takes them from it unless told otherwise.
DECODER_TABLES = ("signal", "training", "preprocessing", "normalisation", "classifier")
_FIXED_IN_A_SESSION = (
    *DECODER_TABLES,
    *("triggers", "link", "timing.tr_s", "feedback.target", "feedback.direction"),
)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in PROTOCOLS.glob("*.toml"))


def is_bundled(name: str) -> bool:
    return name.lower() in bundled_names()


def protocol_path(name_or_path: str | Path | None) -> Path:
    name = str(name_or_path or DEFAULT)
    if is_bundled(name):
        return PROTOCOLS / f"{name.lower()}.toml"
    if not Path(name).is_file():
        raise DecnefError(
            f"{name}: no such protocol. Give a TOML file or one of: {', '.join(bundled_names())}."
        )
    return Path(name)


def neighbours(name_or_path: str | Path | None) -> dict[str, Path]:
    """The bundled protocols, and the TOML files beside this one, by name."""
    folders = (PROTOCOLS, protocol_path(name_or_path).parent)
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def load_protocol(name_or_path: str | Path | None = None) -> Protocol:
    """Load a bundled protocol by name, or a file. Without an argument, the default."""
    path = protocol_path(name_or_path)
    try:
        document = tomllib.loads(read_text(path, MAX_PROTOCOL_BYTES))
    except (ValueError, RecursionError) as error:
        raise DecnefError(
            f"{path}: not valid TOML: {error}. Write `key = value`, with straight quotes around "
            "text and a point in decimals."
        ) from error
    if not document:
        raise DecnefError(f"{path}: the protocol is empty. For the defaults, leave out --protocol.")
    stated = {key.lower(): value for key, value in document.items()}
    check_format("protocol", stated.get("format", CURRENT["protocol"]), path)
    if "name" not in stated:
        document["name"] = path.stem
    protocol = validate(document, path)
    for part in ("warmup", "baseline"):
        given = protocol.timing.model_fields_set
        if getattr(protocol.timing, f"{part}_s") is not None and f"{part}_volumes" in given:
            raise DecnefError(f"{path}: give 'timing.{part}_s' or '{part}_volumes', not both.")
    if protocol.trials.tables:
        files = (path.parent / name for name in protocol.trials.tables)
        listed = [read_listed(file, protocol.timing.induction_s) for file in files]
        protocol = override(protocol, {"trials.listed": listed})
    for day in (protocol, *(with_phase(protocol, phase, path) for phase in protocol.phases)):
        check_timing(day, day.timing.tr_s, path)
    return protocol


def with_phase(protocol: Protocol, phase: Phase, source: object = None) -> Protocol:
    aim = {"feedback.direction": phase.direction, "feedback.target": phase.target}
    return override(protocol, {"schedule": phase.schedule} | aim | phase.changes, source)


def validate(document: Mapping[str, Any], source: object) -> Protocol:
    try:
        return Protocol.model_validate(document)
    except ValidationError as error:
        raise DecnefError(f"{source}: {_explain(error.errors()[0])}") from error


def override(protocol: Protocol, changes: Mapping[str, Any], source: object = None) -> Protocol:
    """Set dotted keys such as `adaptation.threshold`. A value of None changes nothing."""
    document = protocol.model_dump(exclude_unset=True)
    for dotted, value in changes.items():
        if value is not None:
            for key in reversed(dotted.split(".")):
                value = {key: value}
            document = _merged(document, value)
    return validate(document, source or f"protocol {protocol.name}")


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


def with_rule(protocol: Protocol, rule: str | None) -> Protocol:
    """Apply one adaptation rule to every run with feedback."""
    if rule is None:
        return protocol
    mode = "static" if rule == "off" else "adaptive"

    def applied(schedule: Schedule | None) -> list[str] | None:
        return [mode if run in FEEDBACK_MODES else run for run in schedule] if schedule else None

    phases = [dict(phase) | {"schedule": applied(phase.schedule)} for phase in protocol.phases]
    changes = {"schedule": applied(protocol.schedule), "phases": phases or None}
    return override(protocol, changes | {"adaptation.rule": rule})


def inherit(protocol: Protocol, trained_with: Protocol) -> Protocol:
    """Fill what `protocol` leaves unsaid about the decoder with how the decoder was trained."""
    kept: dict[str, Any] = dict.fromkeys(DECODER_TABLES, True)
    trained = trained_with.model_dump(
        include=kept | {"timing": {"tr_s", "header_tr_s", "warmup_volumes"}}
    )
    document = _merged(trained, protocol.model_dump(exclude_unset=True))
    return as_published(validate(document, f"protocol {protocol.name}"))


def as_published(protocol: Protocol) -> Protocol:
    """Under the `paper` rule, the classifier is the paper's too."""
    if protocol.adaptation.rule != "paper":
        return protocol
    return override(protocol, {"classifier.kind": protocol.classifier.published().kind})


def swapped(current: Protocol, new: Protocol) -> Protocol:
    """`new` in mid-session: outside `[adaptation]`, keys that it leaves out stay as they are."""
    kept = current.model_dump(exclude={"timing": {"warmup_s", "baseline_s"}})
    document = _merged(kept, new.model_dump(exclude_unset=True, exclude={"phases"}))
    result = validate(document | {"adaptation": new.adaptation}, f"protocol {new.name}")
    for key in _FIXED_IN_A_SESSION:
        if attrgetter(key)(result) != attrgetter(key)(current):
            raise DecnefError(
                f"protocol {new.name}: '{key}' cannot change within a session. Leave it out."
            )
    return result


def section_of(name: str) -> type[Section] | None:
    default = Protocol.model_fields[name].default
    return Phase if name == "phases" else type(default) if isinstance(default, Section) else None


def known_keys() -> list[str]:
    keys = []
    for name in Protocol.model_fields:
        keys.append(name)
        if section := section_of(name):
            keys += [f"{name}.{key}" for key in section.model_fields]
    return keys


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] != "extra_forbidden":
        cause = problem["msg"].removeprefix("Value error, ")
        got = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r:.60})"
        return f"'{key}': {cause}{got}. Correct it."
    # By the key alone: a shared table name would make any two keys look alike.
    table, _, typed = key.rpartition(".")
    keys = sorted(known_keys(), key=lambda known: known.rpartition(".")[0] == table)
    by_name = {known.rpartition(".")[2]: known for known in keys}
    near = [by_name[name] for name in get_close_matches(typed, by_name, 1, 0.8)]
    remedy = f"Did you mean '{near[0]}'?" if near else "`decnef protocols --keys` lists the keys."
    return f"unknown key '{key}'. {remedy}"
