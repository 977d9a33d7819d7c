"""How and when a volume's files reach the folder, with or without faults."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from decnef.simulation.emulator.scan import Files

Step = tuple[float, Callable[[], object]]
"""An action, and by how many TRs it follows the end of the volume."""

LATE_TRS = 1.5
SLOW_TRS = 0.5
STALL_TRS = 10


def plan(files: Files, folder: Path, faults: set[str]) -> list[Step]:
    """Faults that concern one file strike the volume's last."""
    if "missing" in faults:
        return []
    start = LATE_TRS if "late" in faults else 0.0
    *others, (path, content) = ((folder / name, content) for name, content in files.items())
    half = content[: len(content) // 2]
    steps: list[Step] = [(start, partial(create, *other)) for other in others]
    if "cut" in faults:
        steps.append((start, partial(create, path, half)))
    elif faults & {"slow", "preallocated"}:
        begun = half.ljust(len(content), b"\0") if "preallocated" in faults else half
        steps.append((start, partial(create, path, begun)))
        steps.append((start + SLOW_TRS, partial(_finish, path, content)))
    elif "rename" in faults:
        temporary = path.with_name(f"{path.name}.tmp")
        steps.append((start, partial(create, temporary, content)))
        steps.append((start + SLOW_TRS, partial(temporary.rename, path)))
    else:
        steps.append((start, partial(create, path, content)))
    if "repeat" in faults:
        steps += [
            (start + SLOW_TRS, partial(_resend, folder / name, files[name])) for name in files
        ]
    return steps


def create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        file.write(content)


def _finish(path: Path, content: bytes) -> None:
    with path.open("r+b") as file:
        file.write(content)


def _resend(path: Path, content: bytes) -> None:
    """DICOM comes again under a new name. Elsewhere the name is the volume's identity."""
    if content[128:132] == b"DICM":
        create(path.with_name(f"{path.stem}_again{path.suffix}"), content)
    else:
        _finish(path, content)
