"""What is in the export folder already. Standard library only: it runs before heavy imports."""

import os
from pathlib import Path


def snapshot(folder: Path) -> frozenset[str]:
    """Every file below `folder`, as relative names with forward slashes. It need not exist."""
    names: list[str] = []
    for directory, _, files in os.walk(folder):
        relative = Path(directory).relative_to(folder)
        prefix = f"{relative.as_posix()}/" if relative.parts else ""
        names += (prefix + name for name in files)
    return frozenset(names)
