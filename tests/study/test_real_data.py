"""The main job, on the real localiser."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import ImageGrab

from tests.lab import ANY_PORTS, Running, journal, real_roi, real_run, table, wait_until, x_server
from tests.support import DECNEF, data, decnef, program, unpacked

# One run that fits the recorded 209 volumes, with a disk that can be caught when sped up.
PROTOCOL = """schedule = ["adaptive"]
[timing]
baseline_volumes = 10
trials_per_run = 14
feedback_s = 9.5
rest_s = 2
"""


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real") / "decoder"
    decnef("train", *real_run(1), *real_run(2), *real_roi(), "--out", folder)
    return folder


def test_three_real_runs_decode_as_well_as_offline_tools(tmp_path):
    runs = [*real_run(1), *real_run(2), *real_run(3)]
    decnef("train", *runs, *real_roi(), "--window", 5, 18, "--out", tmp_path / "decoder")
    metrics = json.loads((tmp_path / "decoder" / "metrics.json").read_text())
    assert metrics["f1"] >= 0.85
    assert metrics["verdict"] == "go"


def test_opensesame_logs_give_the_same_decoder(decoder, tmp_path):
    runs = [
        w for n in (1, 2) for w in (*real_run(n)[:3], data(f"localiser/run_{n}_opensesame.csv"))
    ]
    decnef("train", *runs, *real_roi(), "--out", tmp_path / "decoder")
    tables, logs = (dict(np.load(each / "arrays.npz")) for each in (decoder, tmp_path / "decoder"))
    assert any("weights" in name for name in tables)
    np.testing.assert_equal(logs, tables)


def test_three_classes_of_a_single_slice(tmp_path):
    def run(number):
        stem = f"haxby/run_{number:02}"
        return ["--bold", data(f"{stem}_bold.nii.gz"), "--events", data(f"{stem}_events.tsv")]

    runs = [word for number in range(1, 7) for word in run(number)]
    roi = ["--mask", data("haxby/mask.nii.gz"), "--classes", "face", "house", "shoe"]
    assert "not realigned" in decnef("train", *runs, *roi, "--out", tmp_path / "d").stdout
    decnef(
        "replay", "--decoder", tmp_path / "d", *run(7), "--target", "House", "--out", tmp_path / "s"
    )
    scores = {r["trial_type"]: float(r["feedback"]) for r in table(tmp_path / "s" / "trials.tsv")}
    assert len(scores) == 8
    assert scores["house"] > max(scores["face"], scores["shoe"], 0.5)


def disk_radius_px(screen):
    red, green, blue = np.asarray(screen.convert("RGB"), dtype=int).transpose(2, 0, 1)
    columns = np.flatnonzero(((green > 150) & (red < 100) & (blue < 100)).any(axis=0))
    return (columns[-1] - columns[0] + 1) / 2 if len(columns) else None


def test_a_live_session_shows_true_disks_at_any_speed(decoder, tmp_path):
    (tmp_path / "one.toml").write_text(PROTOCOL)

    def start(name, *flags, **options):
        setup = ["--decoder", decoder, "--protocol", tmp_path / "one.toml", "--subject", "p01"]
        folders = ["--watch", tmp_path / f"{name}-export", "--out", tmp_path / name]
        return Running(
            tmp_path / f"{name}.txt", "run", *setup, *folders, *ANY_PORTS, *flags, **options
        )

    def emulate(name, speed):
        source, folder = unpacked("localiser/run_3"), tmp_path / f"{name}-export"
        return subprocess.Popen([*DECNEF, "emulate", source, folder, "--speed", str(speed)])

    radii = set()
    with x_server() as screen, start("shown", env=screen) as session:
        wait_until(lambda: journal(tmp_path / "shown", "flipped"))
        subprocess.run([program("xdotool"), "key", "5"], env=screen, check=True)
        wait_until(
            lambda: "fixation" in [r["screen"] for r in journal(tmp_path / "shown", "flipped")]
        )
        with emulate("shown", 14) as scanner:
            wait_until(
                lambda: (
                    radii.add(disk_radius_px(ImageGrab.grab(xdisplay=screen["DISPLAY"])))
                    or scanner.poll() is not None
                )
            )
        session.finish()
    with start("fast", "--headless") as session, emulate("fast", 300):
        session.finish()

    with start("copied", "--headless") as session:  # with nothing of the emulator's
        (tmp_path / "copied-export").mkdir()
        for path in sorted(unpacked("localiser/run_3").iterdir()):
            shutil.copy(path, tmp_path / "copied-export")
        session.finish()

    names = ("shown", "fast", "copied")
    shown, fast, copied = (table(tmp_path / name / "trials.tsv") for name in names)
    assert [row["displayed"] for row in shown] == ["yes"] * 14
    expected = np.array([float(row["feedback"]) for row in shown]) * 0.4 * 600
    measured = np.array(list(radii - {None}))
    errors = np.abs(measured[:, None] - expected)
    assert errors.min(axis=1).max() <= 2.5, "each disk on the screen is a logged score"
    assert (errors.min(axis=0) <= 2.5).sum() >= 10, "and most scores were caught on the screen"
    assert int(shown[-1]["decoder_version"]) > 0
    assert shown[-1]["feedback"] != shown[-1]["feedback_frozen"]
    for column in ("feedback", "feedback_frozen", "decoder_version", "drift_f1"):
        assert [row[column] for row in shown] == [row[column] for row in fast]
        assert [row[column] for row in shown] == [row[column] for row in copied]

    for name in ("shown", "fast"):
        shutil.rmtree(tmp_path / f"{name}-export")
        assert "identical" in decnef("replay", tmp_path / name, "--verify").stdout
    decnef("replay", tmp_path / "shown", "--adapt", "off", "--out", tmp_path / "what-if")
    what_if = table(tmp_path / "what-if" / "trials.tsv")
    assert [row["feedback"] for row in what_if] == [row["feedback_frozen"] for row in shown]
    written = b"".join(p.read_bytes() for p in (tmp_path / "shown").rglob("*") if p.is_file())
    assert not any(tag in written for tag in (b"BCBL", b"1.3.12.2.1107", b"20220530"))
