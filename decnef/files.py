"""Reading users' text files, and writing without destroying anything."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from decnef.errors import DecnefError
from decnef.limits import MB


def read_text(path: Path, max_bytes: int) -> str:
    if not path.is_file():
        raise DecnefError(f"{path}: there is no such file. Check the path.")
    if path.stat().st_size > max_bytes:
        raise DecnefError(
            f"{path}: larger than the limit of {max_bytes // MB} MB. Is it the right file?"
        )
    text = from_bytes(path.read_bytes(), threshold=1, preemptive_behaviour=False).best()
    if text is None:
        raise DecnefError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    return str(text)


def require_new(path: Path) -> None:
    if path.exists() and (path.is_file() or any(path.iterdir())):
        raise DecnefError(f"{path} already exists and is never overwritten. Choose another --out.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `folder` in one step, so no half result is left."""
    require_new(folder)
    folder = folder.resolve()
    scratch = folder.with_name(f".{folder.name}.{uuid.uuid4().hex[:8]}")
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def replace_text(path: Path, text: str) -> None:
    """Rewrite a derived file so that a reader sees the old text or the new, never a part."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        scratch.write_text(text, encoding="utf-8", newline="")
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
