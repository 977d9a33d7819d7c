"""A real `decnef run`, with its console open in a browser, fed the real localiser's files."""

import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice
from pathlib import Path

import nibabel
import numpy as np
import pydicom

from decnef.display.client import Link
from tests.lab import ANY_PORTS, Running, browser_page, journal, real_roi, real_run, wait_until
from tests.support import data, decnef, unpacked

# 204 of a recorded run's 209 volumes. Seven runs have as many as a default session.
RUN = "[timing]\nbaseline_volumes = 3\ntrials_per_run = 15\n"
RUN_VOLUMES = 204
USUAL_RUNS = 7
OLD_FILES = 20_000
PERIOD_S = 0.025


def as_new_series(run):
    """Names and contents of a real run's files, with only the series' UID changed."""
    paths = sorted(unpacked(f"localiser/run_{run % 3 + 1}").rglob("*.dcm"))[:RUN_VOLUMES]
    uid = pydicom.dcmread(paths[0]).SeriesInstanceUID.encode()
    new = (b"2.25.%d." % run).ljust(len(uid), b"1")
    for number, path in enumerate(paths, 1):
        yield f"001_{run:06}_{number:06}.dcm", path.read_bytes().replace(uid, new)


def last_of_window(trial):
    return 9 + 13 * (trial - 1) + 5


class TimedLink(Link):
    def __init__(self, port):
        self.heard_at = {}
        super().__init__(port=port)

    def _receive(self, message):
        if message["type"] == "feedback":
            self.heard_at.setdefault((message["run"], message["trial"]), time.perf_counter())
        super()._receive(message)


def latencies_ms(folder, decoder, runs, period_s):
    """From closing a window's last file to its score at the client."""
    watch, out, closed_at = folder / "export", folder / "session", {}
    watch.mkdir(parents=True)
    for number in range(OLD_FILES):
        (watch / f"001_{900 + number // 200:06d}_{number % 200:06d}.dcm").touch()
    (folder / "long.toml").write_text(f"schedule = {['adaptive'] * runs}\n{RUN}")
    command = ["run", "--decoder", decoder, "--watch", watch, "--subject", "p01", "--out", out]
    command += ["--protocol", folder / "long.toml", "--headless", *ANY_PORTS]
    with browser_page() as page, Running(folder / "log.txt", *command) as session:
        page.goto(session.console)
        link = TimedLink(session.port)
        for run in range(1, runs + 1):
            files, started = list(as_new_series(run)), time.perf_counter()
            for index, (name, content) in enumerate(files):
                time.sleep(max(started + index * period_s - time.perf_counter(), 0))
                (watch / name).write_bytes(content)
                closed_at[run, index] = time.perf_counter()
            wait_until(lambda run=run: f"Run {run} complete" in session.output)
        session.interrupt()
    assert len(journal(out, "volume_stored")) == len(closed_at), "a volume was lost"
    shutil.rmtree(folder)
    return [
        1000 * (heard_at - closed_at[run, last_of_window(trial)])
        for (run, trial), heard_at in link.heard_at.items()
    ]


def each_signal(scratch):
    """Yields a decoder for each, from the real localiser. Those of two ROIs halve its ROI."""
    whole = nibabel.load(data("localiser/roi_lingual_fusiform.nii.gz"))
    halves = []
    for side, voxels in enumerate(np.array_split(np.argwhere(whole.get_fdata()), 2)):
        half = np.zeros(whole.shape)
        half[tuple(voxels.T)] = 1
        nibabel.Nifti1Image(half, whole.affine).to_filename(scratch / f"half{side}.nii")
        halves += ["--mask", scratch / f"half{side}.nii"]
    runs, classes = [*real_run(1), *real_run(2)], real_roi()[2:]
    commands = {
        "decoder": ["train", *runs, *real_roi()],
        "mean_of_decoders": ["train", *runs, *halves, *classes],
        "retrained_decoder": ["train", *runs, *real_roi()],
        "weight_map": ["import-decoder", scratch / "decoder/weights.nii.gz", *runs[:2]],
        "amplitude": ["train", *runs[:2], *halves],
        "connectivity": ["train", *runs[:2], *halves],
    }
    for kind, command in commands.items():
        decnef(*command, *["--signal", kind] * (command[0] == "train"), "--out", scratch / kind)
        yield scratch / kind


def main(runs=USUAL_RUNS, signals=None):
    print("| Signal | Median, ms | 99th percentile, ms | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for decoder in islice(each_signal(Path(scratch)), signals):
            with redirect_stdout(StringIO()):
                found = latencies_ms(Path(scratch, "live"), decoder, runs, PERIOD_S)
            median, worst = np.percentile(found, [50, 99])
            cells = f"{median:.1f} | {worst:.1f} | {worst / median:.1f}×"
            print(f"| `{decoder.name}` | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
