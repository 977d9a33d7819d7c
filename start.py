"""Set up this checkout with nothing but Python, then run the app, the demo or the tests.

python start.py open [FOLDER]
python start.py demo [--headless]
python start.py test [pytest options]
python start.py install
"""

import os
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
# PsychoPy's own limits.
SUPPORTED = [(3, 11)] if os.name == "nt" else [(3, 11), (3, 12)]
TASKS = {
    "open": ["decnef", "open"],
    "demo": ["decnef", "demo"],
    "test": ["pytest", "--numprocesses=2", "--dist=loadfile"],
    "install": ["decnef", "--version"],
}


def run(*module_and_arguments):
    if status := subprocess.call([PYTHON, "-m", *module_and_arguments], cwd=ROOT):
        sys.exit(status)


def install():
    wanted = (ROOT / "pyproject.toml").read_bytes()
    installed = ENVIRONMENT / "installed.toml"
    if installed.exists() and installed.read_bytes() == wanted:
        return
    if not PYTHON.exists():
        if sys.version_info[:2] not in SUPPORTED:
            versions = " or ".join(f"{major}.{minor}" for major, minor in SUPPORTED)
            sys.exit(f"PsychoPy needs Python {versions}. Run this script with that version.")
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run("pip", "install", "--quiet", "uv")
    packages = ["--editable", ".[display,mask,afni,cluster]", "--group", "dev"]
    run("uv", "pip", "install", "--compile-bytecode", "--python", PYTHON, *packages)
    run("compileall", "-q", "decnef")
    installed.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    install()
    with suppress(KeyboardInterrupt):  # Ctrl-C is how the app is closed
        run(*TASKS[sys.argv[1]], *sys.argv[2:])
