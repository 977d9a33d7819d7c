"""Bringing an engine to where a journal ends, from the state stored after its last whole run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from decnef.core.errors import DecnefError
from decnef.core.indices import Indices
from decnef.core.volume import Arrays
from decnef.engine.engine import Engine, FeedbackEngine
from decnef.records import (
    ClockLocked,
    FeedbackSent,
    Output,
    ProtocolSwapped,
    Record,
    RunEnded,
    RunStarted,
)
from decnef.session.history import History
from decnef.session.sealed_sizes import rows_so_far, state_bytes
from decnef.session.session import Session, is_input
from decnef.session.setup import Setup
from decnef.store.arrays import read_arrays, write_arrays
from decnef.store.journal import JOURNAL, SEALED, parse, read_records

STATE = "state.npz"
_COUNTED = ("volume_measured", "volume_decoded", "trial_scored", "feedback_sent", "adapted")
_SEALED = ("volume_decoded", "trial_scored", "adapted")
_OF_A_VOLUME = re.compile(
    rb'\{("run":\d+,"attempt":\d+),"type":"(volume_\w+|clock_locked)",(?:"index":(\d+))?'
)


def save_state(
    session: Session,
    setup: Setup,
    engine: FeedbackEngine,
    history: History,
    written: Counter[str],
) -> None:
    """Call when the engine has settled after a run's end, and has been fed nothing since."""
    assert history.last
    ended = history.last.started
    place = [ended.run, ended.attempt, engine.signal.revision, engine.payout.shown_trials]
    marks = {"place": np.array(place), "written": np.array([written[kind] for kind in _COUNTED])}
    state = engine.state() | marks | rows_so_far(setup, history)
    with suppress(OSError):  # it only saves time
        write_arrays(session.folder / STATE, state, session.seal, state_bytes(setup, state))


def final_state(session: Session) -> Arrays:
    """What had been learnt by the end of the journal, however the session ended."""
    setup = session.setup()
    engine = setup.engine()
    past = Past(session, engine)
    past.catch_up(engine)
    return engine.state() | rows_so_far(setup, History(session.header, past.records))


@dataclass
class _Skimmer:
    """Passes over the records that each volume leaves, which are most of a journal."""

    is_on: bool = True
    counts: Counter[bytes] = field(default_factory=Counter)
    indices: defaultdict[bytes, list[int]] = field(default_factory=lambda: defaultdict(list))
    locks: dict[bytes, bytes] = field(default_factory=dict)

    def skips(self, line: bytes) -> bool:
        if not (self.is_on and (found := _OF_A_VOLUME.match(line))):
            return False
        where, kind, index = found.groups()
        self.counts[kind] += 1
        if kind == b"volume_stored":
            self.indices[where].append(int(index))
        elif index is None:
            self.locks[where] = line
        return True


class Past:
    """A journal's records. Runs that the stored state covers come without their volumes'.

    `written` counts all records by type, those too.
    """

    def __init__(self, session: Session, engine: Engine) -> None:
        self._session, self._state = session, None
        if isinstance(engine, FeedbackEngine) and not engine.signal.extractor().remembers_runs:
            with suppress(DecnefError):
                self._state = read_arrays(session.folder / STATE, session.seal)
            if self._state and self._state["place"][2] != engine.signal.revision:
                self._state = None
        if not self._read():  # after a power cut, the state may be ahead of the journal
            (session.folder / STATE).unlink(missing_ok=True)
            self._state = None
            self._read()

    def _read(self) -> bool:
        state, folder = self._state, self._session.folder
        place = tuple(state["place"][:2].tolist()) if state else None
        spared = state["written"].tolist() if state else [0] * len(_COUNTED)
        self._spared = Counter(dict(zip(_COUNTED, spared, strict=True)))
        self._skimmer, self._position = _Skimmer(is_on=state is not None), 0
        self.records: list[Record] = []
        for record in read_records(folder / JOURNAL, skips=self._skimmer.skips):
            self.records.append(record)
            if isinstance(record, RunEnded) and (record.run, record.attempt) == place:
                self._skimmer.is_on, self._position = False, len(self.records)
        self.written = Counter[str](record.type for record in self.records)
        self.written.update({kind.decode(): n for kind, n in self._skimmer.counts.items()})
        has_sealed = self._session.seal is None or self._read_sealed()
        return state is None or (self._position > 0 and has_sealed and self._spared <= self.written)

    def _read_sealed(self) -> bool:
        """The first line is the assignment, and the next are the outputs that the state counts."""
        spared = Counter({kind: self._spared[kind] for kind in _SEALED})
        numbers: Iterator[int] = count()
        total = spared.total()
        path, seal = self._session.folder / SEALED, self._session.seal
        sealed = list(read_records(path, seal, lambda _: next(numbers) < total))
        self.records += sealed
        self.written.update(spared + Counter(record.type for record in sealed))
        return next(numbers) >= total

    def fill_in(self, history: History) -> None:
        """Tell a history of these records what it needs of the volumes that were passed over."""
        for (run, number), attempt in history.attempts.items():
            where = b'"run":%d,"attempt":%d' % (run, number)
            if indices := self._skimmer.indices.get(where):
                attempt.indices = Indices([*attempt.indices, *indices])
                attempt.is_skimmed = True
                attempt.advance(max(indices) + 1)
            if line := self._skimmer.locks.get(where):
                lock = parse(line, self._session.folder / JOURNAL, 0)
                attempt.lock = lock if isinstance(lock, ClockLocked) else None

    def catch_up(self, engine: Engine) -> tuple[list[Output], Counter[str]]:
        """Returns the outputs that a crash kept from the journal, and a count of any surplus.

        Each type of output comes in a fixed order, so a count says which ones they are.
        """
        if self._state and isinstance(engine, FeedbackEngine):
            self._restore(engine, self._state)
        left, unwritten = self.written - self._spared, []
        for item in self._session.loaded(filter(is_input, self.records[self._position :])):
            for output in engine.run(item):
                left[output.type] -= 1
                unwritten += [output] * (left[output.type] < 0)
        return unwritten, +Counter({kind: left[kind] for kind in _COUNTED})

    def _restore(self, engine: FeedbackEngine, state: Arrays) -> None:
        run, attempt, _, engine.payout.shown_trials = state.pop("place").tolist()
        del state["written"]
        earlier = self.records[: self._position]
        for swap in [record for record in earlier if isinstance(record, ProtocolSwapped)][-1:]:
            engine.run(swap)
        engine.run(RunStarted(run=run, attempt=attempt, mode="static", trials=()))
        engine.restore(state, same_day=True)
        sent = [record for record in self.records if isinstance(record, FeedbackSent)]
        for record in sent[: self._spared["feedback_sent"]]:
            engine.payout.earnings.add(record.run, record.reward)
