"""The protocol reference, as Markdown made from the schema."""

import json
from typing import Any

from decnef.protocol.load import section_of
from decnef.protocol.schema import Protocol
from decnef.protocol.section import Section

_INTRODUCTION = """\
# Protocol reference

Every key of a protocol's file. [From your design to a protocol](designs.md) says which ones you
need, and the app's form shows the same explanations. `decnef protocols --keys` writes this page.

- Every key is optional. Keys that end in `_s` are in seconds. A command's flag overrides the file.
- The tables `signal`, `training`, `preprocessing`, `normalisation` and `classifier`, the TR and the
  warm-up are as the decoder was trained. If the file sets them otherwise, the decoder is trained
  again to match.
- A method's fixed numbers are in its table's `constants`, and are not listed here. Decoders and
  sessions store them.
"""
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
_TYPES = {"boolean": "true or false", "string": "text", "object": "table"}


def reference() -> str:
    parts = [_INTRODUCTION, _table("Top level", Protocol)]
    for name in Protocol.model_fields:
        if section := section_of(name):
            parts.append(_table("`[[phases]]`" if name == "phases" else f"`[{name}]`", section))
    return "\n".join(parts)


def _table(title: str, section: type[Section]) -> str:
    schema = section.model_json_schema()
    lines = [f"## {title}", "", _one_line(schema["description"]), ""]
    lines += ["| Key | Default | Values | Meaning |", "|---|---|---|---|"]
    for key, rules in schema["properties"].items():
        if "$ref" not in json.dumps(rules):
            value = rules.get("default")
            default = "unset" if value is None else f"`{json.dumps(value, ensure_ascii=False)}`"
            meaning = _one_line(rules.get("description", ""))
            lines.append(f"| `{key}` | {default} | {_values(rules)} | {meaning} |")
    return "\n".join(lines) + "\n"


def _values(rules: dict[str, Any]) -> str:
    if "anyOf" in rules:
        return " or ".join(_values(kind) for kind in rules["anyOf"] if kind.get("type") != "null")
    if "const" in rules:
        return f"`{rules['const']}`"
    if "enum" in rules:
        return ", ".join(f"`{choice}`" for choice in rules["enum"])
    if "prefixItems" in rules:
        return "[start, end]" if len(rules["prefixItems"]) == 2 else "four numbers"
    if "items" in rules:
        return f"list of {_values(rules['items'])}"
    bounds = [f"{sign} {rules[name]:g}" for name, sign in _BOUNDS.items() if name in rules]
    return ", ".join([_TYPES.get(rules["type"], rules["type"]), *bounds])


def _one_line(text: str) -> str:
    return " ".join(text.split())
