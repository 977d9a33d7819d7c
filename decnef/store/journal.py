"""The append-only files of a session: a JSON record a line, and the volumes' bytes."""

import json
import math
import os
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from io import FileIO
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Annotated, BinaryIO

import numpy as np
from filelock import FileLock, Timeout
from isal.isal_zlib import crc32
from pydantic import Field, TypeAdapter

from decnef.core.acquisition import Acquisition
from decnef.core.errors import DecnefError
from decnef.core.files import move
from decnef.core.formats import check_format
from decnef.core.limits import MAX_VOLUME_VOXELS
from decnef.core.volume import Volume
from decnef.records import InRun, ProtocolSwapped, Record, SessionStarted, VolumeStored
from decnef.store.format_1 import as_released
from decnef.store.padding import padded
from decnef.store.seal import Seal

JOURNAL = "journal.jsonl"
SEALED = "sealed.jsonl"
VOLUMES = "volumes.bin"
SET_ASIDE = "set_aside.jsonl"
_UNSYNCED_BYTES = 2**18
_SECTOR = bytes(512)


class LostVolume(DecnefError):
    """Its bytes are cut short or zeroed, as a power cut leaves them."""


class Journal:
    """The one writer of a session. With a seal, records that are not public go to `SEALED`.

    Each record reaches the system before `append` returns, so it outlives a killed process. If the
    disk is full, bytes wait in memory in their order, `error` says why, and `flush` tries again.
    """

    def __init__(self, folder: Path, seal: Seal | None = None, n_weights: int = 0) -> None:
        self._lock = FileLock(folder / ".lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout as error:
            raise DecnefError(
                f"{folder}: another decnef is writing this session. Stop it, or choose another "
                "--out."
            ) from error
        self._folder, self._seal, self._n_weights = folder, seal, n_weights
        self._lines = _reopen(folder / JOURNAL)
        self._sealed = _reopen(folder / SEALED) if seal else self._lines
        self._volumes = FileIO(folder / VOLUMES, "a")
        self._volume_bytes = self._volumes.seek(0, os.SEEK_END)
        self._waiting: deque[tuple[FileIO, memoryview]] = deque()
        self._n_stored: Counter[tuple[int, int]] = Counter()
        self.error: OSError | None = None

    def append(self, record: Record) -> None:
        line = record.model_dump_json().encode()
        if self._seal and not record.public:
            self._write(
                self._sealed, self._seal.close(padded(line, record, self._n_weights)) + b"\n"
            )
        else:
            self._write(self._lines, line + b"\n")

    def store(self, volume: Volume, during: InRun, used: bool) -> VolumeStored:
        """Write the array, and return the record to append for it."""
        in_columns = volume.data.flags.f_contiguous
        raw = volume.data.ravel("F" if in_columns else "C").view(np.uint8).data
        self._n_stored[during.run, during.attempt] += 1
        # Two, since some sequences misstate their first volume's slice times.
        is_early = self._n_stored[during.run, during.attempt] <= 2
        record = VolumeStored(
            **during.where,
            index=volume.index,
            used=used,
            offset=self._volume_bytes,
            dtype=volume.data.dtype.str,
            shape=volume.data.shape,
            order="F" if in_columns else "C",
            affine=volume.affine.ravel().tolist(),
            crc32=crc32(raw),
            acquisition=volume.acquisition if is_early else None,
        )
        self._volume_bytes += len(raw)
        self._write(self._volumes, raw)
        return record

    def set_aside(self, name: str, numbers: set[int]) -> None:
        """Before any append: move these lines, counted from 0, out of `JOURNAL` or `SEALED`."""
        path, scratch = self._folder / name, self._folder / f".{name}"
        with (self._folder / SET_ASIDE).open("ab") as aside, scratch.open("wb") as kept:
            for number, line in enumerate(_whole_lines(path)):
                (aside if number in numbers else kept).write(line)
            kept.flush()
            os.fsync(kept.fileno())
        self._lines.close()
        self._sealed.close()
        move(scratch, path)
        self._lines = _reopen(self._folder / JOURNAL)
        self._sealed = _reopen(self._folder / SEALED) if self._seal else self._lines

    def flush(self) -> None:
        try:
            while self._waiting:
                file, data = self._waiting[0]
                written = file.write(data)
                if written == len(data):
                    self._waiting.popleft()
                else:
                    self._waiting[0] = (file, data[written:])
            self.error = None
        except OSError as error:
            self.error = error

    def sync(self) -> None:
        """Push what is written onto the disk, against a power cut. Slow, and safe in any thread."""
        for file in (self._volumes, self._sealed, self._lines):
            with suppress(OSError):  # a full disk is reported through `error`
                os.fsync(file.fileno())

    def close(self) -> None:
        self.flush()
        for file in (self._volumes, self._sealed, self._lines):
            file.close()
        self._lock.release()

    def _write(self, file: FileIO, data: bytes | memoryview) -> None:
        self._waiting.append((file, memoryview(data)))
        self.flush()


def _reopen(path: Path) -> FileIO:
    """Open for appending, without the end that a crash may have left unfinished."""
    file = FileIO(path, "a")
    file.truncate((start := _start_of_doubt(path)) + sum(map(len, _whole_lines(path, start))))
    return file


def _start_of_doubt(path: Path) -> int:
    """Where a line begins that has only whole ones before it."""
    if (end := path.stat().st_size - _UNSYNCED_BYTES) <= 0:
        return 0
    with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as text:
        return text.rfind(b"\n", 0, end) + 1


def _whole_lines(path: Path, start: int = 0) -> Iterator[bytes]:
    """A kill can leave the last line unfinished, and a power cut zeros among the last ones."""
    with path.open("rb") as lines:
        lines.seek(start)
        for line in lines:
            if not line.endswith(b"\n"):
                return
            if b"\0" in line:
                rest = lines.read(_UNSYNCED_BYTES)
                if len(rest) < _UNSYNCED_BYTES and b'"session_ended"' not in rest:
                    return
                lines.seek(-len(rest), os.SEEK_CUR)
            yield line


@cache
def _records() -> TypeAdapter[Record]:
    return TypeAdapter(Annotated[Record, Field(discriminator="type")])


def _unreadable(path: Path, number: int, error: Exception) -> DecnefError:
    return DecnefError(
        f"{path}, line {number}: unreadable ({str(error).splitlines()[0]}). "
        "Restore the file from a copy."
    )


def parse(line: bytes, path: Path, number: int, seal: Seal | None = None) -> Record:
    try:
        return _records().validate_json(seal.open(line) if seal else line)
    except ValueError as error:
        raise _unreadable(path, number, error) from error


def read_records(
    path: Path, seal: Seal | None = None, skips: Callable[[bytes], bool] | None = None
) -> Iterator[Record]:
    """Damage anywhere but at the end is an error. `skips` is asked of each line but the first."""
    found = None
    for number, line in enumerate(_whole_lines(path), 1):
        if number == 1 and seal is None:
            try:
                found = json.loads(line)["format"]
                check_format("session", found, path.parent)
            except (ValueError, KeyError, TypeError) as error:
                raise _unreadable(path, number, error) from error
        elif number > 1 and skips and skips(line):
            continue
        record = parse(line, path, number, seal)
        if found == 1 and isinstance(record, SessionStarted | ProtocolSwapped):
            record = record.model_copy(update={"protocol": as_released(record.protocol)})
        yield record


def read_volume(file: BinaryIO, stored: VolumeStored) -> Volume:
    voxels, is_lost = math.prod(stored.shape), False
    with suppress(TypeError, ValueError, SyntaxError, OverflowError):
        dtype = np.dtype(stored.dtype)
        if dtype.kind in "uif" and 0 < voxels <= MAX_VOLUME_VOXELS:
            file.seek(stored.offset)
            raw = bytearray(file.read(voxels * dtype.itemsize))
            if crc32(raw) == stored.crc32:
                data = np.frombuffer(raw, dtype).reshape(stored.shape, order=stored.order)
                affine, known = np.reshape(stored.affine, (4, 4)), stored.acquisition
                return Volume(data, affine, stored.index, acquisition=known or Acquisition())
            is_lost = len(raw) < voxels * dtype.itemsize or raw[-1] == 0 or _SECTOR in raw
    raise (LostVolume if is_lost else DecnefError)(
        f"{file.name}: volume {stored.index} of run {stored.run} is damaged. "
        "Restore the file from a copy."
    )
