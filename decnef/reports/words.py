"""Counts, lists, runs and settings, in words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from pydantic import BaseModel

_UNITS = {"_s": " s", "_mm": " mm", "_cm": " cm"}


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} {joint} {last}" if most else last


def span(values: Iterable[float]) -> str:
    """Such as `6` or `4–8`."""
    ordered = sorted(round(value, 2) for value in values)
    return "–".join(dict.fromkeys(f"{value:g}" for value in (ordered[0], ordered[-1])))


def number(value: float, form: str = ".3f") -> str:
    """With a true minus sign, and never on a zero."""
    form = f"+z{form[1:]}" if form[0] == "+" else f"z{form}"
    return format(value, form).replace("-", "−")


def runs_named(numbers: Iterable[int]) -> str:
    """Such as `runs 1–3 and 5`."""
    ordered = sorted(set(numbers))
    parts: list[str] = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        row = [run for _, run in pairs]
        parts += [span(row)] if len(row) > 2 else list(map(str, row))
    return f"run{'s' * (len(ordered) > 1)} {listed(parts)}"


def named(name: str) -> str:
    """A class such as an orientation's must not read as a number."""
    return f"“{name}”" if name[:1].isdigit() else name


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def changes(old: BaseModel, new: BaseModel) -> str:
    """Such as `feedback window from 5–11 s to 4–8 s`."""
    before, after = (dict(_flat(model.model_dump(exclude={"name"}))) for model in (old, new))
    told = []
    for key in before | after:
        if before.get(key) != after.get(key):
            suffix = next((suffix for suffix in _UNITS if key.endswith(suffix)), "")
            values = (_value(side.get(key), _UNITS.get(suffix, "")) for side in (before, after))
            told.append(f"{key.removesuffix(suffix).replace('_', ' ')} from {' to '.join(values)}")
    return "; ".join(told) or "no setting changed"


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key} ")
        else:
            yield prefix + key, value


def _value(value: object, unit: str = "") -> str:
    if value is None or value in ((), ""):
        return "unset"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int | float):
        return f"{value:g}{unit}"
    if not isinstance(value, Sequence) or isinstance(value, str):
        return f"“{value}”"
    if unit:
        return span(value) + unit
    plain = all(isinstance(item, str | int | float) for item in value)
    return f"({', '.join(map(str, value))})" if plain else f"a list of {len(value)}"
