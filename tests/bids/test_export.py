import gzip
import json
import os
import subprocess
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pydicom
import pytest

from decnef import api
from decnef.core.errors import DecnefError
from decnef.session.recorder import record_session
from tests.analysis import studies
from tests.lab import inputs, short_setup, virtual
from tests.scanner.helpers import dcm2niix
from tests.support import data, decnef, program, unpacked


def validate(folder):
    result = subprocess.run(
        [program("bids-validator-deno"), "--json", folder],
        capture_output=True,
        env=os.environ | {"DENO_NO_UPDATE_CHECK": "1"},
    )
    issues = json.loads(result.stdout)["issues"]["issues"]
    assert not [issue for issue in issues if issue["severity"] == "error"]
    assert result.returncode == 0


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    raw = [
        gzip.decompress(p.read_bytes())[:352] if p.suffix == ".gz" else p.read_bytes()
        for p in files
    ]
    return b"".join([*raw, *(str(path.relative_to(folder)).encode() for path in files)])


def test_every_kind_of_session_is_valid_together(tmp_path):
    study, out = tmp_path / "study", tmp_path / "bids"
    troubled = studies.eventful(study / "troubled")
    studies.session(study / "simulated")
    studies.localiser(study / "localiser")
    studies.session(study / "blinded", 1, seal=studies.SEAL, subject="山田")
    decnef("export", study, "--out", out)
    validate(out)

    [first] = out.glob("sub-HYPER*/ses-01/func/*neurofeedback_run-01_bold.nii.gz")
    image = nib.load(first).get_fdata()
    for volume in troubled.volumes(1, 1):
        assert np.array_equal(image[..., volume.index], volume.data)
    sidecar = json.loads(first.with_name(first.name.replace("nii.gz", "json")).read_bytes())
    assert sidecar["MissingVolumes"][0] == studies.LOST and sidecar["Simulated"]
    assert not image[..., sidecar["MissingVolumes"]].any()
    assert len(list(first.parent.glob("*_bold.nii.gz"))) == 3
    [confounds] = out.glob("derivatives/decnef/sub-HYPER*/*/func/*back_run-01_*.tsv")
    assert pd.read_csv(confounds, sep="\t").status[studies.LOST] == "missing"
    [events] = first.parent.glob("*aborted1_run-02_events.tsv")
    assert len(pd.read_csv(events, sep="\t")) == 2
    assert b"Doe" not in contents(out) and b"SUM(" not in contents(out)


def test_a_blinded_export_holds_only_what_was_shown(tmp_path):
    studies.eventful(tmp_path / "s", studies.SEAL)
    api.export(tmp_path / "s", tmp_path / "bids", subject="07")
    everything = contents(tmp_path / "bids")
    assert (
        b"HYPER" not in everything and b"frozen" not in everything and b'"Target"' not in everything
    )
    assert (tmp_path / "bids" / "participants.tsv").read_text().split()[-2:] == ["sub-07", "n/a"]
    assert "Blinded" in (tmp_path / "bids" / "README").read_text()


def test_real_scanner_files_go_out_without_identifiers_and_train_again(tmp_path):
    run = unpacked("localiser/run_2"), data("localiser/run_2_events.tsv")
    mask, classes = data("localiser/roi_lingual_fusiform.nii.gz"), ["living", "non_living"]
    direct = api.train([run], mask, classes, tmp_path / "decoder")
    trials = api.replay(tmp_path / "decoder", [run], tmp_path / "session", "all-static").trials
    api.export(tmp_path / "session", tmp_path / "bids")
    validate(tmp_path / "bids")
    header = pydicom.dcmread(min(run[0].iterdir()))
    for value in (header.StudyDate, header.SeriesInstanceUID, header.SeriesDescription, tmp_path):
        assert str(value).encode() not in contents(tmp_path / "bids")
    [events] = (tmp_path / "bids").glob("sub-*/*/func/*_events.tsv")
    assert list(pd.read_csv(events, sep="\t").feedback) == pytest.approx(list(trials.feedback))
    dcm2niix(run[0], tmp_path / "theirs")
    theirs, ours = (
        json.loads(next(tmp_path.glob(pattern)).read_bytes())
        for pattern in ("theirs/*.json", "bids/sub-*/*/func/*_bold.json")
    )
    for name in ("SliceTiming", "EchoTime", "PhaseEncodingDirection"):
        assert ours[name] == pytest.approx(theirs[name], abs=1e-4)
    out = tmp_path / "again"
    decnef(
        "train", "--bids", tmp_path / "bids", "--mask", mask, "--classes", *classes, "--out", out
    )
    again = json.loads((out / "metrics.json").read_bytes())
    assert (again["n_samples"], again["f1"]) == (direct.n_samples, pytest.approx(direct.f1))


def test_ids_that_would_merge_are_refused(tmp_path):
    for name in ("P-1", "p1"):
        studies.session(tmp_path / "study" / name, subject=name)
    with pytest.raises(DecnefError, match="same BIDS label"):
        api.export(tmp_path / "study", tmp_path / "bids")
    assert not (tmp_path / "bids").exists()


def test_a_repeated_run_keeps_both_scans_and_an_empty_session_is_left_out(tmp_path):
    setup, scans = short_setup(), virtual()[2]
    again = {"run": 1, "attempt": 2}
    items = [
        item.model_copy(update=again) if getattr(item, "run", 0) == 2 else item
        for item in inputs(setup)
    ]
    record_session(tmp_path / "study" / "empty", replace(setup, subject="p02"), [])
    with pytest.raises(DecnefError, match="no volume"):
        api.export(tmp_path / "study", tmp_path / "bids")
    record_session(tmp_path / "study" / "repeated", replace(setup, subject="p01"), items)
    api.export(tmp_path / "study", tmp_path / "bids")
    for name, volumes in zip(("back_acq-replaced1_run-01", "back_run-01"), scans, strict=True):
        [path] = (tmp_path / "bids").glob(f"sub-*/*/func/*{name}_bold.nii.gz")
        assert np.array_equal(nib.load(path).dataobj[..., 9], volumes[9].data)
    assert "p02" not in (tmp_path / "bids" / "participants.tsv").read_text()
