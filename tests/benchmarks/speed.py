"""Every speed figure, in one run: python -m tests.benchmarks.speed [PART ...]"""

import os
import subprocess
import sys

from tests.support import ROOT

PARTS = (
    "volumes",
    "other_tools",
    "reading",
    "live_session",
    "resuming",
    "export",
    "sweep",
    "overview",
)

if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}", flush=True)
        subprocess.run([sys.executable, "-m", f"tests.benchmarks.{part}"], cwd=ROOT, check=False)
