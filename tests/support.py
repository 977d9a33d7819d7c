"""Real data and real programs for tests and benchmarks."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

from decnef.cli.main import main

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("DECNEF_DATA", ROOT.parent / "shared" / "data"))
CACHE = Path(tempfile.gettempdir()) / "decnef-test-data"
DECNEF = [sys.executable, "-m", "decnef"]
OFFLINE = {"train", "import-decoder", "replay", "report", "export", "unblind"}

os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), os.environ["PATH"], str(ROOT / ".tools" / "afni" / "bin")]
)


def unavailable(reason):
    """Skip on a laptop; fail in CI, where everything must be there."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def data(relative):
    path = DATA / relative
    if not path.exists():
        unavailable(f"real data {relative} is absent: set DECNEF_DATA to its folder")
    return path


def unpacked(relative):
    """The folder inside an archive such as `localiser/run_1`. Treat it as read-only."""
    archive = data(f"{relative}.tar.xz")
    folder = CACHE / Path(relative).name
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch, tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
                (top,) = Path(scratch).iterdir()
                top.rename(folder)
    return folder


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed")


def decnef(*arguments, check=True, **options):
    """Run the command as a user would. A test's offline ones run here, which spares 2 s each."""
    words = [*map(str, arguments)]
    if words[0] in OFFLINE and not options and "PYTEST_CURRENT_TEST" in os.environ:
        ran = CliRunner().invoke(main, words, catch_exceptions=False)
        result = subprocess.CompletedProcess(words, ran.exit_code, ran.stdout, ran.stderr)
    else:
        result = subprocess.run([*DECNEF, *words], capture_output=True, text=True, **options)
    if check:
        assert result.returncode == 0, result.stdout + result.stderr
    return result
