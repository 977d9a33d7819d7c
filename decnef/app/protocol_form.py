"""The protocol as a form, made from its schema. Saving changes only the keys that were edited."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError

from decnef.core.errors import DecnefError
from decnef.protocol.editing import get, put
from decnef.protocol.schema import Protocol

_FILLED_IN = ("format", "trials.listed")
Kind = Literal["choice", "number", "text", "words", "lines", "table", "toml"]


@dataclass(frozen=True)
class Field:
    """`path` leads to the key, and `value` is empty if the file leaves it out."""

    path: tuple[str | int, ...]
    kind: Kind
    value: str
    default: str
    about: str
    choices: tuple[str, ...]

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))


@dataclass(frozen=True)
class Table:
    title: str
    about: str
    fields: list[Field]


def tables_of(text: str) -> list[Table]:
    """A list of tables, such as the phases, gets an empty one more."""
    document, schema = tomllib.loads(text), _schema()
    tables = [Table("general", "", list(_fields(schema, document, ())))]
    for key, rules in schema["properties"].items():
        stated = get(document, key)
        if inner := _table_schema(rules):
            fields = list(_fields(inner, stated or {}, (key,)))
            tables.append(Table(key, _plain(inner["description"]), fields))
        elif inner := _table_schema(rules.get("items", {})):
            items: list[dict[str, Any]] = [*(stated or ()), {}]
            for number, item in enumerate(items):
                title = f"{key.removesuffix('s')} {number + 1}" + " (new)" * (not item)
                fields = list(_fields(inner, item, (key, number)))
                tables.append(Table(title, _plain(inner["description"]), fields))
    return tables


def edited(text: str, values: Mapping[str, str]) -> str:
    """Comments and layout stay as they were."""
    document = tomlkit.parse(text)
    for field in (field for table in tables_of(text) for field in table.fields):
        typed = values.get(field.name, field.value).replace("\r\n", "\n")
        if typed != field.value:
            is_empty = not (typed if field.kind == "text" else typed.strip())
            put(document, field.path, None if is_empty else _parsed(field, typed))
    for key, items in list(document.items()):
        if isinstance(items, list) and {} in items:
            for number in reversed([n for n, item in enumerate(items) if not item]):
                del items[number]
            if not items:
                del document[key]
    return tomlkit.dumps(document)


@cache
def _schema() -> dict[str, Any]:
    return Protocol.model_json_schema()


def _table_schema(rules: Mapping[str, Any]) -> dict[str, Any] | None:
    return _schema()["$defs"][rules["$ref"].rpartition("/")[2]] if "$ref" in rules else None


def _fields(
    schema: Mapping[str, Any], stated: Mapping[str, Any], path: tuple[str | int, ...]
) -> Iterator[Field]:
    for key, rules in schema["properties"].items():
        is_table = _table_schema(rules) or _table_schema(rules.get("items", {}))
        if is_table or ".".join(map(str, (*path, key))) in _FILLED_IN:
            continue
        kinds = [kind for kind in rules.get("anyOf", [rules]) if kind.get("type") != "null"]
        value, choices = get(stated, key), _choices(kinds[0])
        kind = _kind(kinds[0], value) if len(kinds) == 1 else "toml"
        about = _plain(rules.get("description", ""))
        yield Field(
            (*path, key),
            kind,
            _shown(kind, value),
            _shown(kind, rules.get("default")),
            about,
            choices,
        )


def _choices(rules: Mapping[str, Any]) -> tuple[str, ...]:
    if rules.get("type") == "boolean":
        return ("true", "false")
    return tuple(map(str, rules.get("items", rules).get("enum", ())))


def _kind(rules: Mapping[str, Any], value: Any) -> Kind:
    kind, items = rules.get("type"), rules.get("items", {})
    if kind != "array":
        by_type: dict[Any, Kind] = {
            "string": "text",
            "object": "table",
            "integer": "number",
            "number": "number",
        }
        return "choice" if _choices(rules) else by_type.get(kind, "toml")
    if items.get("type") == "string" and "enum" not in items:
        return "toml" if any("\n" in str(item) for item in value or ()) else "lines"
    return "toml" if items.get("type") in ("array", "object") else "words"


def _shown(kind: Kind, value: Any) -> str:
    if value is None:
        return ""
    if kind == "table":
        return tomlkit.dumps(value).strip()
    if kind in ("words", "lines"):
        return (", " if kind == "words" else "\n").join(map(str, value))
    if kind == "toml":
        return str(tomlkit.item(value).as_string())
    return str(value).strip().lower() if kind == "choice" else str(value)


def _parsed(field: Field, typed: str) -> Any:
    """A value that is not of its kind is left as text, for the protocol's own message."""
    match field.kind:
        case "text":
            return typed if typed.strip() else ""
        case "lines":
            return [line.strip() for line in typed.splitlines() if line.strip()]
        case "words":
            return [_literal(word) for word in re.split(r"[\s,;]+", typed.strip(" []")) if word]
        case "number" | "choice":
            return _literal(re.sub(r"^(-?\d+),(\d{1,2})$", r"\1.\2", typed.strip()))
    try:
        table = tomllib.loads(typed if field.kind == "table" else f"value = {typed}")
    except (ValueError, RecursionError) as error:
        form = 'a line such as name = "text" for each' if field.kind == "table" else "it as in TOML"
        raise DecnefError(f"'{field.name}': {error}. Write {form}.") from error
    return table if field.kind == "table" else table["value"]


def _literal(word: str) -> Any:
    try:
        return tomlkit.value(re.sub(r"^(-?)\.", r"\g<1>0.", word)).unwrap()
    except (TOMLKitError, RecursionError):
        return word


def _plain(description: str) -> str:
    """On one line, and without the manual's links."""
    line = " ".join(description.split()).replace("`", "")
    return re.sub(r" ?(See )?\[[^]]+\]\([^)]+\)[^.]*\.", "", line)
