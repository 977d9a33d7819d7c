"""Taking a protocol's file to another folder."""

import shutil
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

import tomlkit

from decnef.core.files import read_text
from decnef.core.limits import MAX_PROTOCOL_BYTES
from decnef.protocol.editing import put
from decnef.protocol.schema import Protocol


def copy_protocol(source: Path, protocol: Protocol, copy: Path) -> None:
    """With its comments, its name, and the tables, pictures and fonts that it names."""
    folder, document = copy.parent, tomlkit.parse(read_text(source, MAX_PROTOCOL_BYTES))
    put(document, ("name",), protocol.name)
    put(document, ("timing", "tr_s"), protocol.timing.tr_s)
    stated = protocol.model_dump(exclude_unset=True, exclude={"name"})
    for name in {name.strip().replace("\\", "/") for name in _texts(stated) if _is_file_name(name)}:
        old, new = source.parent / name, folder / name
        if old.exists() and not new.exists() and not folder.resolve().is_relative_to(old.resolve()):
            new.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if old.is_dir() else shutil.copyfile)(old, new)
    copy.write_text(tomlkit.dumps(document), encoding="utf-8", newline="")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _is_file_name(text: str) -> bool:
    path = PureWindowsPath(text.strip())
    is_named = bool(path.suffix) or text.strip().endswith(("/", "\\"))
    is_short = text.isprintable() and len(text.encode()) < 250
    return is_named and is_short and not path.anchor and ".." not in path.parts
