"""`volumes.tsv`, `trials.tsv` and `responses.tsv`: views of the journal."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from decnef.core.files import replace_text
from decnef.core.progress import tell
from decnef.session.history import Attempt, History
from decnef.session.responses import RESPONSE_COLUMNS, response_rows
from decnef.store.tsv import tsv

Row = dict[str, Any]
MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_FILTERED = ("filtered", "filtered_low", "filtered_high")
VOLUME_COLUMNS = (
    *("run", "volume", *MOTION, "framewise_displacement", "probability", "compute_ms"),
    *("attempt", "status", "match", "probability_frozen", "decoder_version"),
    *_FILTERED,
    "raw",
)
TRIAL_COLUMNS = (
    *("run", "trial", "onset", "trial_type", "feedback", "feedback_frozen", "feedback_shown"),
    *("decoder_version", "drift_f1", "attempt", "run_outcome", "mode", "duration", "n_volumes"),
    *("n_selected", "adaptation", "inflation", "rest_score", "rest_score_frozen"),
    *("displayed", "displayed_at", "reward", "target", "raw"),
)


def trial_rows(history: History) -> list[Row]:
    return [trial_row(a, number) for a in history.attempts.values() for number, *_ in a.reached()]


def trial_row(attempt: Attempt, number: int) -> Row:
    trial, facts, started = attempt.trials[number - 1], attempt.of(number), attempt.started
    row: Row = started.where | {
        "trial": number,
        "mode": started.mode,
        "run_outcome": attempt.outcome,
    }
    row |= {"onset": trial.onset_s, "duration": trial.duration_s, "trial_type": trial.trial_type}
    if sent := facts.sent:
        row |= {"feedback_shown": sent.score, "reward": sent.reward}
    if scored := facts.scored:
        row |= {"feedback": scored.feedback, "feedback_frozen": scored.feedback_frozen}
        row |= {"decoder_version": scored.version, "n_volumes": len(scored.volumes)}
        row |= {"target": scored.target, "raw": scored.raw}
    if adapted := facts.adapted:
        row |= adapted.model_dump(
            include={"drift_f1", "inflation", "rest_score", "rest_score_frozen"}
        )
        row |= {"adaptation": adapted.action.value, "n_selected": len(adapted.selected)}
    if facts.flips:
        screen = "feedback" if attempt.protocol.timing.feedback_s else "continuous"
        disks = [f.time_s for f in facts.flips if f.screen == screen and f.score is not None]
        row |= {"displayed": bool(disks), "displayed_at": disks[-1] if disks else None}
    return row


def volume_rows(history: History) -> list[Row]:
    return [row for attempt in history.attempts.values() for row in rows_of(attempt, history)]


def rows_of(attempt: Attempt, history: History, start: int = 0) -> Iterator[Row]:
    """From volume `start` on, as far as the engine has come. Lost volumes get a row too."""
    where = attempt.started.where
    for index, facts in sorted(attempt.volumes.items()):
        measured, decoded = facts.measured, facts.decoded
        if measured is None or index < start or (history.is_decoded and decoded is None):
            continue
        lost = range(start, index) if start or history.header.kind != "localiser" else ()
        yield from (where | {"volume": gap, "status": "missing"} for gap in lost)
        start = index + 1
        row: Row = where | dict(zip(MOTION, measured.motion, strict=True))
        row |= {"volume": index, "framewise_displacement": measured.framewise_displacement_mm}
        row |= {
            "match": measured.match,
            "status": "warmup" if measured.warmup else measured.rejection or "ok",
        }
        if decoded:
            row |= zip(_FILTERED, decoded.filtered or (), strict=False)
            row |= decoded.model_dump(
                include={"probability", "probability_frozen", "compute_ms", "raw"}
            )
            row["decoder_version"] = decoded.version
        yield row


def trial_lines(history: History, attempt: Attempt) -> str:
    rows = (trial_row(attempt, number) for number, *_ in attempt.reached())
    return _text(TRIAL_COLUMNS, history, rows).partition("\n")[2]


def write_trials(folder: Path, history: History, lines: Iterable[str]) -> None:
    replace_text(folder / "trials.tsv", _text(TRIAL_COLUMNS, history, ()) + "".join(lines))


def write_tables(folder: Path, history: History) -> None:
    """A table that another program holds open is saved beside it."""
    texts = {
        "trials": _text(TRIAL_COLUMNS, history, trial_rows(history)),
        "volumes": _text(VOLUME_COLUMNS, history, volume_rows(history)),
    }
    if responses := response_rows(history):
        texts["responses"] = _text(RESPONSE_COLUMNS, history, responses)
    for name, text in texts.items():
        path, spare = folder / f"{name}.tsv", folder / f"{name}.new.tsv"
        try:
            replace_text(path, text)
        except PermissionError:
            replace_text(spare, text)
            tell(f"{path} is open in another program, so it is out of date. Use {spare.name}.")
        else:
            with suppress(OSError):
                spare.unlink()


def keep_skimmed_volumes(folder: Path, history: History) -> None:
    """Of `volumes.tsv`, keep only the rows that the history cannot make again."""
    path, at = folder / "volumes.tsv", VOLUME_COLUMNS.index("attempt")
    skimmed = {tuple(map(str, key)) for key, each in history.attempts.items() if each.is_skimmed}
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    rows = ((line, line.split("\t", at + 1)) for line in text.split("\n")[:-1])
    kept = (f"{line}\n" for line, cells in rows if (cells[0], *cells[at : at + 1]) in skimmed)
    replace_text(path, _text(VOLUME_COLUMNS, history, ()) + "".join(kept))


def append_volumes(folder: Path, history: History, rows: Iterable[Row]) -> None:
    with (folder / "volumes.tsv").open("a", encoding="utf-8", newline="") as file:
        file.write(_text(VOLUME_COLUMNS, history, rows).partition("\n")[2])


def _text(columns: Iterable[str], history: History, rows: Iterable[Row]) -> str:
    """A format-1 session keeps the columns that it had."""
    names = [c for c in columns if history.header.format > 1 or c not in ("target", "raw")]
    return tsv([names, *([row.get(name) for name in names] for row in rows)])
