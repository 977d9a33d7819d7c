"""What users stored with a released format opens, whole. Never regenerate these files."""

import shutil
from pathlib import Path

import pytest

from decnef.protocol.load import load_protocol
from decnef.store.decoders import decoder_id, load_decoder
from decnef.store.session import Session
from tests.lab import table
from tests.support import decnef

FORMATS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.mark.parametrize("stored", FORMATS, ids=lambda p: p.name)
def test_it_opens_verifies_and_scores_as_it_did(stored, tmp_path):
    folder = shutil.copytree(stored, tmp_path / "stored")
    session = Session(folder / "session")
    assert load_protocol(folder / "protocol.toml").schedule == session.header.protocol.schedule
    assert decoder_id(load_decoder(folder / "decoder")) == session.header.decoder_id
    decnef("replay", session.folder, "--verify")
    decnef(
        "replay",
        session.folder,
        "--protocol",
        folder / "protocol.toml",
        "--out",
        tmp_path / "again",
    )
    before, after = (table(path / "trials.tsv") for path in (session.folder, tmp_path / "again"))
    assert int(before[-1]["decoder_version"]) > 0
    assert [float(row["feedback"]) for row in after] == pytest.approx(
        [float(row["feedback"]) for row in before], abs=1e-3
    )
