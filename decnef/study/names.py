"""Participants' IDs, and the folders that are named after them."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.study.request import Slip

MAX_ID_LENGTH = 200


def check_id(subject: str) -> None:
    if not subject.strip() or not subject.isprintable() or len(subject) > MAX_ID_LENGTH:
        raise DecnefError(
            f"{subject[:40]!r} is no participant's ID. Give a code such as p01, of at most "
            f"{MAX_ID_LENGTH} printable characters."
        )


def similar_id(subject: str, known: Iterable[str]) -> list[Slip]:
    """A new ID that is a known one but for letter case, punctuation, `sub-` or leading zeros."""
    others, parts = set(known), _parts(subject)
    if subject in others or not parts:
        return []
    return [
        Slip("similar-id", f"The new ID '{subject}' looks like '{other}'.", f"Give '{other}'")
        for other in sorted(others)
        if _parts(other) == parts
    ][:1]


def _parts(subject: str) -> list[str]:
    plain = re.sub(r"^sub[-_]", "", unicodedata.normalize("NFKC", subject).casefold().strip())
    return [part.lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", plain)]


def label_of(subject: str) -> str:
    return re.sub(r"[^\w-]+", "_", subject)[:48]


def new_session_folder(folder: Path, subject: str, visit: str, again: str) -> Path:
    """`sub-ID_visit`, or with `_again-N`. Windows and macOS do not tell letter case apart."""
    taken: set[str] = set()
    with suppress(OSError):
        taken = {path.name.casefold() for path in folder.iterdir()}
    first = f"sub-{label_of(subject)}_{visit}"
    names = (f"{first}_{again}-{n}" if n else first for n in count())
    return folder / next(name for name in names if name.casefold() not in taken)


def concealed(names: Iterable[str]) -> str:
    """The text of a file in which these names can be looked up, but not read."""
    return json.dumps([_hash(name) for name in names])


def listed_in(file: Path, names: Iterable[str]) -> frozenset[str]:
    """Those of `names` that are `concealed` there. An unreadable file has none."""
    hashes = set()
    with suppress(OSError, ValueError, TypeError):
        hashes = set(json.loads(file.read_bytes()))
    return frozenset(name for name in names if _hash(name) in hashes)


def _hash(name: str) -> str:
    return hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:16]
