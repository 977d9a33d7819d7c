"""A practice copy of a study, whose one virtual participant is ready for a feedback day."""

from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.core.files import new_folder
from decnef.live.localiser import find_pictures
from decnef.protocol.load import load_protocol, override
from decnef.simulation.session import train_on
from decnef.study.creating import new_study
from decnef.study.lab import lab_for
from decnef.study.practice import virtual_participant
from decnef.study.request import Request
from decnef.study.running import run_visit
from decnef.study.settings import SETTINGS, LabSettings
from decnef.study.study import Study
from decnef.training.accuracy import assess
from decnef.training.saved import save_decoder

SUBJECT = "rehearsal"


def rehearse(study: Study, out: Path, speed: float) -> tuple[Path, bool]:
    """As `run_visit`. With the same `out`, it resumes."""
    if not (out / SETTINGS).exists():
        _prepare(study, out, speed)
    request = Request(SUBJECT, out=out / "session", resume=True, confirmed=("no-go",))
    return run_visit(request, out, lab_for(out, {}))


def _prepare(study: Study, out: Path, speed: float) -> None:
    settings = study.settings
    if study.protocol_file is None:
        raise DecnefError(f"{study.folder} has no protocol of its own yet. Save one first.")
    if (
        out.resolve().is_relative_to(study.folder.resolve())
        and "/." not in f"/{study.portable(out).as_posix()}"
    ):
        raise DecnefError(f"{out}: practice data would mix with the study's. Choose another --out.")
    lab = LabSettings(**dict(settings.lab) | {"watch": None, "emulate": speed})
    protocol, pictures = load_protocol(study.protocol_file), settings.localiser.pictures
    classes = settings.localiser.classes or protocol.training.classes
    classes = tuple(find_pictures(study.folder / pictures, classes)) if pictures else classes
    participant = virtual_participant(SUBJECT, protocol.timing.assumed_tr_s)
    print("Training a virtual participant's decoder.", flush=True)
    with new_folder(out) as folder:
        practice = new_study(folder, str(study.protocol_file), lab)
        decoder = train_on(participant, override(protocol, {"training.classes": classes}))
        save_decoder(decoder, assess(decoder, live=False), folder / "decoder")
        practice.put(SUBJECT, decoder=Path("decoder"))
