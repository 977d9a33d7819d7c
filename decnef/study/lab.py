"""The scanner room's set-up for one visit. It imports little: the folder is listed first thing."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from decnef.core.errors import DecnefError
from decnef.scanner.snapshot import snapshot
from decnef.study.settings import SETTINGS, LabSettings, read_settings

if TYPE_CHECKING:
    from decnef.link.stimuli import Stimuli

SESSIONS = Path("sessions")
EMULATOR = ".emulator"
STOP = ".stop"  # in a session's folder, it does what Ctrl-C does
INTERRUPTED = "Interrupted. The same command resumes the session."


class Lab(LabSettings):
    """`present` names the files that `watch` held at the start."""

    watch: Path
    present: frozenset[str] = frozenset()
    pictures: Path | None = None
    protocol_folder: Path | None = None
    token: str | None = None

    def showing(self, protocol_file: Path) -> Lab:
        """A protocol's pictures lie beside it."""
        return self.model_copy(update={"protocol_folder": protocol_file.parent})

    @property
    def stimuli(self) -> Stimuli:
        from decnef.link.stimuli import Stimuli

        return Stimuli(self.pictures, self.protocol_folder)

    @property
    def has_window(self) -> bool:
        return not (self.headless or self.external_display)

    @property
    def window_options(self) -> list[str]:
        return ["--monitor", str(self.monitor)] + ["--windowed"] * self.windowed


def study_of(given: Path | None, out: Path | None) -> Path | None:
    """A session that is put into a study's folder belongs to it, with or without --study."""
    beside = out.parent if out else SESSIONS
    return given or (beside if (beside / SETTINGS).is_file() else None)


def stated(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in flags.items() if value is not None and value is not False
    }


def lab_for(study: Path | None, flags: Mapping[str, Any]) -> Lab:
    """Flags outrank the study's settings, for this visit only."""
    given, values = stated(flags), dict(read_settings(study).lab if study else LabSettings())
    if given.keys() & {"headless", "external_display", "windowed"}:
        values |= {"headless": False, "external_display": False}
    if study and values["emulate"]:
        if "watch" in given:
            raise DecnefError(f"{study} is a practice study, with the emulator. Leave out --watch.")
        values["watch"] = study / EMULATOR / "export"
        values["watch"].mkdir(parents=True, exist_ok=True)
    values |= given
    if values["watch"] is None:
        raise DecnefError("Give the scanner's export folder as --watch. A study remembers it.")
    return Lab(**values, present=snapshot(values["watch"]))
