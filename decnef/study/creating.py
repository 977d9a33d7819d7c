"""Making a study's folder, or making a study of a folder of sessions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from decnef.core.bundled import bundled_masks
from decnef.core.errors import DecnefError
from decnef.protocol.copying import copy_protocol
from decnef.protocol.load import load_protocol, override, protocol_path
from decnef.protocol.schema import Protocol
from decnef.protocol.timing import check_timing
from decnef.records import Group
from decnef.store.study_key import StudyKey, load_key, randomise, save_key, vacancies
from decnef.study.settings import SETTINGS, LabSettings, LocaliserChoice
from decnef.study.study import KEY, PROTOCOL, Study

MAX_PLACES = 2000
_SPARE_PLACES = 200  # for those who replace drop-outs


@dataclass(frozen=True)
class Blinding:
    """Groups are balanced over the `size` participants who follow the `pilots`."""

    groups: Sequence[Group]
    targets: Sequence[str] = ()
    size: int = 20
    pilots: int = 0

    def key(self) -> StudyKey:
        if len(set(self.groups)) < 2 and not self.targets:
            raise DecnefError("Blinding needs two or more groups, or hidden targets. Add one.")
        if not (1 <= self.size <= MAX_PLACES and 0 <= self.pilots <= MAX_PLACES):
            raise DecnefError(f"The study's size must be from 1 to {MAX_PLACES} participants.")
        places, end = vacancies(self.pilots + self.size + _SPARE_PLACES), self.pilots + self.size
        pilots, planned, spare = places[: self.pilots], places[self.pilots : end], places[end:]
        return randomise(planned, self.groups, self.targets, pilots, spare)


def new_study(
    folder: Path,
    protocol: str | None = None,
    lab: LabSettings | None = None,
    localiser: LocaliserChoice | None = None,
    blinding: Blinding | None = None,
    key_file: Path | None = None,
    tr_s: float | None = None,
) -> Study:
    """Participants who already have sessions keep their protocol, unless one is given."""
    study, lab = Study(folder), lab or LabSettings()
    if (folder / SETTINGS).exists():
        raise DecnefError(f"{folder} is a study already. Open it, or choose another folder.")
    if blinding and (key_file or study.key_file or study.participants):
        raise DecnefError(f"{folder} has a key or sessions already. Randomise in a new folder.")
    check_lab(lab, folder)
    own = study.protocol_file
    source = protocol_path(protocol or own)
    if own and not source.samefile(own):
        raise DecnefError(f"{own} exists and is never overwritten. Move it, or give no protocol.")
    loaded = override(load_protocol(source), {"timing.tr_s": tr_s})
    check_timing(loaded, loaded.timing.tr_s, source)
    localiser = check_localiser(study, localiser or LocaliserChoice())
    key = blinding.key() if blinding else load_key(key_file) if key_file else None
    if key and key.targets:
        check_hidden_target(loaded)
        _check_known(key.targets.values(), loaded, localiser, folder)
    folder.mkdir(parents=True, exist_ok=True)
    if not own and (protocol or not study.participants):
        copy_protocol(source, loaded, folder / PROTOCOL)
    if key and blinding:
        save_key(key, folder / KEY)
    study.change(
        lab=lab,
        localiser=localiser,
        key=study.portable(key_file) if key_file else Path(KEY) if study.key_file else None,
        groups=tuple(blinding.groups) if blinding else (),
        targets=tuple(blinding.targets) if blinding else (),
        participants=tuple(study.participants.values()),
    )
    return study


def check_lab(lab: LabSettings, folder: Path) -> None:
    if lab.watch and lab.emulate:
        raise DecnefError("A study has a scanner or the emulator. Give only one.")
    if lab.watch and lab.watch.is_file():
        raise DecnefError(f"{lab.watch} is a file. Give the scanner's export folder.")
    if lab.watch and folder.resolve().is_relative_to(lab.watch.resolve()):
        raise DecnefError(f"{folder} is inside the export folder. Keep the study elsewhere.")


def check_localiser(study: Study, choice: LocaliserChoice) -> LocaliserChoice:
    """Returns it with paths that hold from any working folder."""
    if choice.pictures and not choice.pictures.is_dir():
        raise DecnefError(f"{choice.pictures} is not a folder. Give the localiser's pictures.")
    different = {name.casefold() for name in choice.classes}
    if choice.classes and len(different) < max(len(choice.classes), 2):
        raise DecnefError("The localiser needs two or more different classes. Correct them.")
    masks = []
    for name in choice.mni_masks:
        is_bundled = name in bundled_masks()
        if not (is_bundled or Path(name).is_file()):
            raise DecnefError(f"{name}: there is no such mask. Check the path.")
        masks.append(name if is_bundled else str(Path(name).absolute()))
    pictures = choice.pictures and study.portable(choice.pictures)
    return LocaliserChoice(pictures=pictures, classes=choice.classes, mni_masks=tuple(masks))


def check_hidden_target(protocol: Protocol) -> None:
    named = [protocol.feedback.target, *(phase.target for phase in protocol.phases)]
    listed = [trial.target for run in protocol.trials.listed for trial in run]
    if any([*named, *listed, protocol.trials.targets, protocol.screen.blend]):
        raise DecnefError(
            f"protocol {protocol.name}: the key hides each participant's target, so nothing else "
            "may name or show one. Leave out --target, 'feedback.target', the targets of trials "
            "and phases, and 'screen.blend'."
        )


def _check_known(
    targets: Iterable[str], protocol: Protocol, localiser: LocaliserChoice, folder: Path
) -> None:
    """A key cannot be corrected, so a mistyped target must be caught now."""
    pictures = (folder / localiser.pictures).resolve().glob("[!.]*/") if localiser.pictures else ()
    known = localiser.classes or protocol.training.classes or [path.name for path in pictures]
    known = known or protocol.signal.rois
    for name in sorted(set(targets)):
        if known and name.strip().casefold() not in map(str.casefold, known):
            raise DecnefError(f"The target '{name}' is not one of {', '.join(known)}. Correct it.")
