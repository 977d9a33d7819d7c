"""CPU time of a virtual cohort's sweep, against that of version 0.1.0 from this repository."""

import os
import resource
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from decnef.cli.printing import print_table
from tests.benchmarks.peers import released
from tests.support import DECNEF, ROOT

SWEEPS = {
    "three protocols": ["--protocols", "all-static", "replication-65", "interleaved-65"],
    "three thresholds": ["--set", "adaptation.threshold=0.5,0.65,0.8"],
}


def cpu_s(source, flags, people, out):
    command = [*DECNEF, "sweep", "--virtual", str(people), *flags, "--jobs", "1", "--out", out]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(source)}
    subprocess.run(command, cwd=source, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2])


def main(*sizes):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        old = released(Path(scratch))
        for source in (old, ROOT):  # compiles what each caches
            cpu_s(source, ["--protocols", "all-static"], 1, tempfile.mkdtemp(dir=scratch))
        for people, (name, flags) in product(sizes or (3, 18), SWEEPS.items()):
            then, now = (
                cpu_s(s, flags, people, tempfile.mkdtemp(dir=scratch)) for s in (old, ROOT)
            )
            times = {"0.1.0 (s)": then, "now (s)": now, "ratio": then / now}
            rows.append({"participants": people, "sweep": name} | times)
    print_table(rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
