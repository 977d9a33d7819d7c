"""Sessions on disk, as pandas tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import pandas as pd

from decnef.errors import DecnefError
from decnef.records import Adapted, Record, SessionEnded
from decnef.store.session import Session, is_session
from decnef.store.tables import TRIAL_COLUMNS, VOLUME_COLUMNS, Row, Tables

R = TypeVar("R", bound=Record)
_TEXT = {"trial_type", "run_outcome", "mode", "adaptation", "status", "action", "reason"}
_COUNTS = {"run", "attempt", "volume"}
_DECISION_COLUMNS = (
    *("run", "attempt", "trial", "action", "version", "n_selected", "drift_f1", "inflation"),
    "reason",
)


@dataclass(frozen=True, eq=False)
class SessionTables:
    """A session's journal, read once. While it is blinded, hidden columns are all NaN."""

    session: Session

    @cached_property
    def records(self) -> list[Record]:
        return list(self.session.records())

    def of_type(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def is_finished(self) -> bool:
        return bool(self.of_type(SessionEnded))

    @cached_property
    def trials(self) -> pd.DataFrame:
        """The columns of `trials.tsv`."""
        return _frame(self._tables.trials, TRIAL_COLUMNS).astype({"trial": int})

    @cached_property
    def volumes(self) -> pd.DataFrame:
        """The columns of `volumes.tsv`."""
        return _frame(self._tables.volumes, VOLUME_COLUMNS)

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """Every decision about the adapted decoder, with its reason."""
        rows = [dict(r) | {"n_selected": len(r.selected)} for r in self.of_type(Adapted)]
        return _frame(rows, _DECISION_COLUMNS).astype(
            dict.fromkeys(("trial", "version", "n_selected"), "Int64")
        )

    @cached_property
    def _tables(self) -> Tables:
        decoded = self.session.header.decoder_id is not None and not self.session.is_sealed
        return Tables(decoded, self.records)


def _frame(rows: list[Row], columns: tuple[str, ...]) -> pd.DataFrame:
    types = {c: object if c in _TEXT else int if c in _COUNTS else float for c in columns}
    return pd.DataFrame(rows, columns=list(columns)).astype(types)


def find_sessions(paths: Iterable[Path]) -> list[Session]:
    """Each path is a session, or a study folder with sessions up to three levels down."""
    folders: dict[Path, Path] = {}
    for path in paths:
        below = [found for depth in ("*", "*/*", "*/*/*") for found in sorted(path.glob(depth))]
        visible = [p for p in below if not any(n[0] == "." for n in p.relative_to(path).parts)]
        found = [path] if is_session(path) else list(filter(is_session, visible))
        if not found:
            raise DecnefError(
                f"{path}: holds no session. Give a folder that `decnef run` or `replay` wrote, "
                "or the folder above several."
            )
        folders |= {folder.resolve(): folder for folder in found}
    sessions = map(Session, folders.values())
    return sorted(sessions, key=lambda s: (participant_of(s), s.header.day, s.header.started_at))


def feedback_sessions(paths: Iterable[Path]) -> list[Session]:
    """For analyses, which need real scores."""
    paths = list(paths)
    sessions = [session for session in find_sessions(paths) if session.header.decoder_id]
    if not sessions:
        raise DecnefError(
            f"{', '.join(map(str, paths))}: a localiser has no scores. Give feedback sessions, "
            "or the decoder that was trained on it."
        )
    for session in sessions:
        if session.is_sealed:
            raise DecnefError(
                f"{session.folder}: this analysis needs the real scores, and the session is "
                "blinded. Run `decnef unblind` when the study is over."
            )
    return sessions


def participant_of(session: Session) -> str:
    """Sessions without an ID belong to one person only if they share a decoder."""
    header = session.header
    if header.subject == "anonymous" and header.decoder_id:
        return f"anonymous-{header.decoder_id[:6]}"
    return header.subject


def is_decoder(folder: Path) -> bool:
    return (folder / "decoder.json").is_file()
