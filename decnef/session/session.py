"""A session's folder."""

import os
import platform
import time
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO, TypeGuard, TypeVar

from decnef.core.errors import DecnefError
from decnef.core.files import new_folder
from decnef.core.volume import Volume
from decnef.records import (
    Assigned,
    Control,
    Record,
    SessionEnded,
    SessionStarted,
    Unblinded,
    VolumeStored,
)
from decnef.session.history import History
from decnef.session.sealed_sizes import state_bytes
from decnef.session.setup import LocaliserSetup, Setup
from decnef.session.tables import write_tables
from decnef.signals.decoder import Decoder
from decnef.store.arrays import read_arrays, write_arrays
from decnef.store.format_1 import carried_state
from decnef.store.journal import (
    JOURNAL,
    SEALED,
    VOLUMES,
    Journal,
    LostVolume,
    read_records,
    read_volume,
)
from decnef.store.seal import Seal

R = TypeVar("R", bound=Record)
CARRIED = "carried.npz"


class Session:
    """Read access. A blinded session shows only its public records, until it is unblinded."""

    def __init__(self, folder: Path, seal: Seal | None = None) -> None:
        self.folder = folder
        header = next(read_records(folder / JOURNAL), None) if is_session(folder) else None
        if not isinstance(header, SessionStarted):
            raise DecnefError(
                f"{folder}: not a session. Give a folder that `decnef run` or `replay` wrote."
            )
        self.header = header
        self.lost_volumes: set[int] = set()  # of the last run, found missing while reading
        self._given_seal = seal

    @cached_property
    def seal(self) -> Seal | None:
        if not self.header.blinded:
            return None
        return self._given_seal or next((Seal(r.secret) for r in self.of_type(Unblinded)), None)

    @property
    def is_sealed(self) -> bool:
        return self.header.blinded and self.seal is None

    @property
    def is_finished(self) -> bool:
        may_be = b'"session_ended"' in (self.folder / JOURNAL).read_bytes()
        return may_be and any(self.of_type(SessionEnded))

    @property
    def is_localiser(self) -> bool:
        return self.header.kind == "localiser"

    @cached_property
    def decoder(self) -> Decoder:
        if self.is_localiser:
            raise DecnefError(f"{self.folder}: a localiser has no scores. Train on it instead.")
        # Training brings scikit-learn, which takes a second that reading a journal can spare.
        from decnef.training.fit import under
        from decnef.training.saved import load_decoder

        return under(load_decoder(self.folder / "decoder"), self.header.protocol)

    @cached_property
    def assigned(self) -> Assigned | None:
        return next(self.of_type(Assigned), None)

    def records(self) -> Iterator[Record]:
        """In the order written, except that sealed records come after all public ones."""
        yield from read_records(self.folder / JOURNAL)
        if self.seal:
            yield from read_records(self.folder / SEALED, self.seal)

    def of_type(self, kind: type[R]) -> Iterator[R]:
        name = f'"{kind.model_fields["type"].default}"'.encode()
        if kind.public or not self.header.blinded:
            records = read_records(self.folder / JOURNAL, skips=lambda line: name not in line)
        else:
            records = read_records(self.folder / SEALED, self.seal) if self.seal else iter(())
        return (record for record in records if isinstance(record, kind))

    def inputs(self) -> Iterator[Control | Volume]:
        """What the engine was fed, in order."""
        return self.loaded(filter(is_input, read_records(self.folder / JOURNAL)))

    def arrays(self, stored: Iterable[VolumeStored]) -> Iterator[Volume]:
        with (self.folder / VOLUMES).open("rb") as file:
            yield from filter(None, (self._read(file, record) for record in stored))

    def loaded(self, inputs: Iterable[Control | VolumeStored]) -> Iterator[Control | Volume]:
        """They end early if a power cut lost the last volumes."""
        with (self.folder / VOLUMES).open("rb") as file:
            for record in inputs:
                item = self._read(file, record) if isinstance(record, VolumeStored) else record
                if item is None:
                    return
                yield item

    def _read(self, file: BinaryIO, stored: VolumeStored) -> Volume | None:
        try:
            return read_volume(file, stored)
        except LostVolume:
            if stored.where != deque(self.of_type(VolumeStored), maxlen=1)[0].where:
                raise
            self.lost_volumes.add(stored.index)
            return None

    def volumes(self, run: int, attempt: int) -> Iterator[Volume]:
        """All that was recorded of a run, late volumes too, by rising index."""
        stored = [r for r in self.of_type(VolumeStored) if (r.run, r.attempt) == (run, attempt)]
        return self.arrays(sorted(stored, key=lambda record: record.index))

    def history(self) -> History:
        """Reads the whole journal, as it is now."""
        return History(self.header, self.records(), sealed=self.is_sealed)

    def write_tables(self) -> None:
        """Write the tables that the operator may see."""
        write_tables(self.folder, Session(self.folder).history())

    def setup(self) -> Setup:
        header, decoder = self.header, self.decoder
        if self.assigned is None:
            raise DecnefError(
                f"{self.folder}: this session is blinded. Run `decnef unblind` first."
            )
        carried = read_arrays(self.folder / CARRIED, self.seal)
        return Setup(
            **self._common(),
            decoder=decoder,
            assigned=self.assigned,
            carried=carried_state(carried) if carried and header.format == 1 else carried,
            replay_of=header.replay_of,
            earned_before=header.earned_before,
        )

    def any_setup(self) -> LocaliserSetup:
        return LocaliserSetup(**self._common()) if self.is_localiser else self.setup()

    def _common(self) -> dict[str, Any]:
        names = ("kind", "protocol", "tr_s", "subject", "day", "simulated")
        return {name: getattr(self.header, name) for name in names} | {"seal": self.seal}


def is_input(record: Record) -> TypeGuard[Control | VolumeStored]:
    return isinstance(record, Control) or (isinstance(record, VolumeStored) and record.used)


def is_session(folder: Path) -> bool:
    return (folder / JOURNAL).is_file()


def create_session(folder: Path, setup: LocaliserSetup) -> None:
    """The folder appears whole or not at all."""
    header = SessionStarted(
        software={"python": platform.python_version()}
        | {name: version(name) for name in ("decnef", "numpy", "numba", "scikit-learn")},
        kind=setup.kind,
        simulated=setup.simulated,
        subject=setup.subject,
        day=setup.day,
        started_at=time.time(),
        protocol=setup.protocol,
        tr_s=setup.tr_s,
        decoder_id=None,
        blinded=setup.seal is not None,
    )
    with new_folder(folder) as scratch:
        records = _store_signal(scratch, setup, header) if isinstance(setup, Setup) else [header]
        for name, text in setup.files.items():
            (scratch / name).write_text(text, encoding="utf-8")
        journal = Journal(scratch, setup.seal)
        for record in (*records, *setup.confirmed):
            journal.append(record)
        journal.close()
        if journal.error:
            raise journal.error
        if setup.kind != "replay":  # or a power cut could leave the folder without its contents
            for path in filter(Path.is_file, scratch.rglob("*")):
                with path.open("ab") as file:
                    os.fsync(file.fileno())


def _store_signal(folder: Path, setup: Setup, header: SessionStarted) -> list[Record]:
    from decnef.training.saved import write_decoder

    (folder / "decoder").mkdir()
    write_decoder(setup.decoder, folder / "decoder")
    if setup.carried is not None:
        write_arrays(folder / CARRIED, setup.carried, setup.seal, state_bytes(setup, setup.carried))
    facts = {
        "simulated": setup.decoder.localiser.simulated,
        "decoder_id": setup.decoder.id,
        "revision": setup.signal.revision,
        "replay_of": setup.replay_of,
        "earned_before": setup.earned_before,
    }
    return [header.model_copy(update=facts), setup.assigned]
