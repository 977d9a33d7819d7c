"""All that a listener asks of the export folder and the clock, so that a test can stand in."""

import filecmp
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from stat import S_ISREG

from decnef.core.acquisition import FIRST_ECHO, Echoes
from decnef.core.clock import live_time
from decnef.scanner.events import FolderEvents
from decnef.scanner.names import data_path, is_dicom_name, stamp
from decnef.scanner.numbered import is_left_over
from decnef.scanner.pace import same_tr
from decnef.scanner.parts import Part
from decnef.scanner.reader import Reader


class Folder:
    """Names are relative, with forward slashes. A directory's name is empty or ends in one.

    Nothing here asks for a file that no listing or event has named: Windows' SMB client would
    remember for 5 s that it is not there.
    """

    def __init__(
        self,
        root: Path,
        wake: Callable[[], None] = lambda: None,
        echoes: Echoes = FIRST_ECHO,
        header_tr_s: float | None = None,
    ) -> None:
        """`header_tr_s` is known to be wrong, so a header that gives it states no TR."""
        self.root, self._prefix = root, f"{root}{os.sep}"
        self._header_tr_s = header_tr_s
        self.events = FolderEvents(root, wake)
        self.reader = Reader(root, echoes=echoes)
        self._with_data: set[str] = set()

    def now(self) -> float:
        return live_time()

    def name_of(self, path: Path) -> str:
        return "/".join(path.parts[len(self.root.parts) :])

    def entries(self, directory: str) -> Iterator[tuple[str, bool]]:
        """Each entry's name, and whether it is a directory to look into."""
        with suppress(OSError), os.scandir(self.root / directory) as entries:
            for entry in entries:
                yield entry.name, entry.is_dir(follow_symlinks=False) and entry.name[0] != "."

    def stamp(self, name: str) -> int | None:
        """Changes with the file. None while it, or the file that holds its voxels, is absent."""
        if is_dicom_name(name):
            status = self._status(name)
            is_file = status is not None and S_ISREG(status.st_mode)
            return hash((status.st_size, status.st_mtime_ns)) if status and is_file else None
        path = self.root / name
        if name not in self._with_data:
            data = data_path(path)
            if data != path:
                listed = self.entries(name.removesuffix(path.name))
                if all(base.lower() != data.name.lower() for base, _ in listed):
                    return None
                self._with_data.add(name)
        return stamp(path)

    def times(self, name: str) -> tuple[float, float] | None:
        """When it was written and when it came here, on the clock of the folder's computer."""
        status = self._status(name)
        return (status.st_mtime, status.st_ctime) if status else None

    def _status(self, name: str) -> os.stat_result | None:
        try:
            return os.stat(self._prefix + name)  # noqa: PTH116, a Path costs more than the call
        except OSError:
            return None

    def read(self, name: str) -> list[Part]:
        """No part if the file is left from a scan whose names are being written over."""
        path = self.root / name
        parts = [] if is_left_over(path) else self.reader.read(path)
        for part in parts if self._header_tr_s else ():
            if same_tr(part.series.tr_s, self._header_tr_s):
                part.series = replace(part.series, tr_s=None)
        return parts

    def are_alike(self, name: str, other: str) -> bool:
        with suppress(OSError):
            return filecmp.cmp(data_path(self.root / name), data_path(self.root / other), False)
        return False
