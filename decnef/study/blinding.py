"""Opening a blinded session."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from decnef.core.errors import DecnefError
from decnef.records import Unblinded
from decnef.session.session import Session
from decnef.store.journal import Journal
from decnef.store.study_key import StudyKey
from decnef.study.locks import occupied
from decnef.study.study import Study


def unblind(folder: Path, key: StudyKey) -> Session:
    """Journal the session's secret, so that it opens without the key from now on."""
    sealed = Session(folder)
    if not sealed.header.blinded:
        raise DecnefError(f"{folder} is not blinded: its real scores are already in trials.tsv.")
    if sealed.is_sealed:
        seal = key.seal_for(sealed.header.subject)
        Session(folder, seal).setup()  # a wrong key fails here, before anything is written
        with closing(Journal(folder)) as journal:
            journal.append(Unblinded(at=time.time(), secret=seal.secret))
    session = Session(folder)
    session.write_tables()
    return session


def unblind_study(study: Study) -> Iterator[str]:
    """A line for each session. One that fails does not keep the others sealed."""
    if (key := study.key()) is None:
        raise DecnefError(f"{study.folder} has no key. Use `decnef unblind` with its --key.")
    failures = []
    with occupied(study.folder):
        for entry in filter(lambda entry: entry.is_blinded, study.catalogue.entries()):
            try:
                yield told(unblind(study.folder / entry.name, key))
            except DecnefError as error:
                failures.append(str(error))
    if failures:
        raise DecnefError("\n".join(failures))


def told(session: Session) -> str:
    assert session.assigned
    return f"{session.folder}: group {session.assigned.group}, target {session.assigned.target}"
