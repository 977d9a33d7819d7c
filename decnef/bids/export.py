"""Sessions as a BIDS data set. No date, note or series name goes into it."""

import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decnef.bids import texts
from decnef.core.errors import DecnefError
from decnef.core.files import new_folder
from decnef.core.progress import track
from decnef.records import VolumeStored
from decnef.scanner.convert import nifti_header, write_nifti
from decnef.session.folders import participant_of
from decnef.session.history import Attempt
from decnef.session.responses import responses_of
from decnef.session.session import Session
from decnef.session.tables import Row, rows_of, trial_row
from decnef.store.tsv import tsv

_LONGEST_LABEL = 40
_SETTINGS = {"timing", "signal", "feedback", "adaptation"}
_SETTINGS |= {"preprocessing", "normalisation", "classifier"}


def export_bids(sessions: Sequence[Session], out: Path, subject: str | None = None) -> None:
    """`subject` replaces the one participant's ID. A session without a volume is left out."""
    first, sessions = sessions[0], [s for s in sessions if any(s.of_type(VolumeStored))]
    if not sessions:
        raise DecnefError(f"{first.folder}: no volume was recorded. Give another session.")
    labels = _labels(sessions, subject)
    visits: Counter[tuple[str, int]] = Counter()
    with new_folder(out) as root:
        for session in sessions:
            label, day = labels[participant_of(session)], session.header.day
            visits[label, day] += 1
            again = f"visit{visits[label, day]}" * (visits[label, day] > 1)
            _write_session(root, session, f"sub-{label}", f"ses-{day:02}{again}")
        groups = {labels[participant_of(s)]: s.assigned.group for s in sessions if s.assigned}
        rows = [(f"sub-{label}", groups.get(label)) for label in sorted(labels.values())]
        _write(root / "participants.tsv", tsv([("participant_id", "group"), *rows]))
        _write(root / "participants.json", texts.PARTICIPANTS)
        simulated = any(session.header.simulated for session in sessions)
        blinded = any(session.is_sealed for session in sessions)
        _write(
            root / "README", texts.README + texts.SIMULATED * simulated + texts.BLINDED * blinded
        )
        for folder, kind in ((root, "raw"), (root / texts.DERIVATIVES, "derivative")):
            description = {
                "Name": f"{'Simulated decoded' if simulated else 'Decoded'} neurofeedback",
                "BIDSVersion": "1.10.0",
                "DatasetType": kind,
                "GeneratedBy": [{"Name": "decnef", "Version": version("decnef")}],
            }
            _write(folder / "dataset_description.json", description)


def _labels(sessions: Sequence[Session], subject: str | None) -> dict[str, str]:
    """BIDS allows only letters and digits. An ID with none gets a number."""
    names = sorted(set(map(participant_of, sessions)))
    if subject and len(names) > 1:
        raise DecnefError("--subject renames one participant. Export theirs alone, or drop it.")
    labels = {}
    for number, name in enumerate(names, 1):
        plain = unicodedata.normalize("NFKD", (subject or name).removeprefix("sub-"))
        labels[name] = re.sub("[^A-Za-z0-9]", "", plain)[:_LONGEST_LABEL] or f"{number:02}"
    if len({label.lower() for label in labels.values()}) < len(names):
        raise DecnefError(
            f"Two of the IDs {', '.join(names)} become the same BIDS label. Export each "
            "participant alone, with --subject."
        )
    return labels


def _write_session(root: Path, session: Session, subject: str, visit: str) -> None:
    history = session.history()
    runs = [attempt for attempt in history.attempts.values() if attempt.volumes]
    latest = {run.started.run: run for run in runs if run.outcome != "aborted"}
    task = "localiser" if session.is_localiser else "neurofeedback"
    for run in track(runs, "Exporting"):
        fate = "aborted" if run.outcome == "aborted" else "replaced"
        attempt = f"_acq-{fate}{run.started.attempt}" * (run is not latest.get(run.started.run))
        name = f"{subject}_{visit}_task-{task}{attempt}_run-{run.started.run:02}"
        stem = f"{subject}/{visit}/func/{name}"
        (root / stem).parent.mkdir(parents=True, exist_ok=True)
        stored = [facts.stored for facts in run.volumes.values()]
        count, missing = _write_image(root / f"{stem}_bold.nii.gz", session, stored)
        _write(root / f"{stem}_bold.json", _sidecar(session, run, task, missing))
        _write_table(root / f"{stem}_events", _events(session, run, count), texts.EVENTS)
        lost: dict[int, Row] = {index: {"status": "missing"} for index in missing}
        late, known = {"status": "unused"}, {row["volume"]: row for row in rows_of(run, history)}
        rows = [lost.get(index) or known.get(index, late) for index in range(count)]
        confounds = root / texts.DERIVATIVES / f"{stem}_desc-confounds_timeseries"
        _write_table(confounds, rows, texts.CONFOUNDS)


def _write_image(path: Path, session: Session, stored: list[VolumeStored]) -> tuple[int, list[int]]:
    """A volume at a time, each in its own place. Returns their count, and those left blank."""
    by_shape: dict[tuple[int, int, int], dict[int, VolumeStored]] = defaultdict(dict)
    for record in stored:
        by_shape[record.shape][record.index] = record
    shape, kept = max(by_shape.items(), key=lambda item: len(item[1]))
    count = max(kept) + 1
    dtype = np.result_type(*{record.dtype for record in kept.values()})
    affine = np.reshape(kept[min(kept)].affine, (4, 4))
    header = nifti_header((*shape, count), dtype, affine, session.header.tr_s)
    missing: list[int] = []

    def volumes() -> Iterator[NDArray[Any] | None]:
        for index in range(count):
            # A power cut may have lost a volume that the journal has.
            volume = next(session.arrays([kept[index]] if index in kept else []), None)
            missing.extend([] if volume else [index])
            yield volume.data if volume else None

    write_nifti(path, header, volumes())
    return count, missing


def _sidecar(session: Session, run: Attempt, task: str, missing: list[int]) -> dict[str, Any]:
    header = session.header
    facts: dict[str, Any] = {
        "TaskName": task,
        "RepetitionTime": header.tr_s,
        "NumberOfVolumesDiscardedByUser": 0,
        "WarmupVolumes": run.protocol.timing.warmup_volumes,
        "MissingVolumes": missing,
        "RunOutcome": run.outcome or "unfinished",
        "SessionKind": header.kind,
        "Simulated": header.simulated,
        "Blinded": session.is_sealed,
    }
    described = [one.stored.acquisition for one in run.volumes.values() if one.stored.acquisition]
    facts |= described[-1].as_bids() if described else {}
    if max(facts.get("SliceTiming", [0])) >= header.tr_s:  # the user overruled the header's TR
        del facts["SliceTiming"]
    if not session.is_localiser:
        facts["DecoderMode"] = run.started.mode
        facts["FeedbackProtocol"] = run.protocol.model_dump(include=_SETTINGS)
    return facts | ({"Target": session.assigned.target} if session.assigned else {})


def _events(session: Session, run: Attempt, n_volumes: int) -> list[Row]:
    """Trials that the scan reached. A localiser trial that its display missed has no type."""
    rows, flipped = [], any(facts.cue_at_s is not None for facts in run.facts.values())
    for number, trial in enumerate(run.trials, 1):
        facts, planned = run.of(number), run.started.trials[number - 1 : number] or [trial]
        onset_s = round(trial.onset_s if facts.cue_at_s is None else facts.cue_at_s, 4)
        unseen = session.is_localiser and flipped and facts.cue_at_s is None
        timing = {
            "onset": onset_s,
            "duration": trial.duration_s,
            "scheduled_onset": planned[0].onset_s,
        }
        if onset_s < n_volumes * session.header.tr_s:
            name = {"trial_type": None if unseen else trial.trial_type}
            rows.append((trial_row(run, number) if facts.is_closed else {}) | timing | name)
    rows += [row | {"duration": 0.0} for row in responses_of(run)]
    return sorted(rows, key=lambda row: row["onset"])


def _write_table(stem: Path, rows: list[Row], columns: dict[str, str]) -> None:
    """Only the columns that have a value, so a blinded session shows no trace of the others."""
    if not rows:
        return
    known = [c for c in columns if c == "trial_type" or any(r.get(c) is not None for r in rows)]
    _write(stem.with_suffix(".tsv"), tsv([known, *([row.get(c) for c in known] for row in rows)]))
    described = {name: {"Description": columns[name]} for name in known if columns[name]}
    _write(stem.with_suffix(".json"), described)


def _write(path: Path, content: str | dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=1) + "\n"
    path.write_text(text, encoding="utf-8", newline="")
