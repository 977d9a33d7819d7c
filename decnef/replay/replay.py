"""Recorded volumes through the engine again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from decnef.core.progress import track
from decnef.core.trials import RoiRun, Trial
from decnef.core.volume import Volume
from decnef.engine.learning import Refit, Runner
from decnef.protocol.design import FEEDBACK_MODES, RunMode
from decnef.protocol.load import override
from decnef.protocol.schema import Protocol
from decnef.protocol.timing import mode_of
from decnef.records import (
    Assigned,
    Control,
    DeadlinePassed,
    Group,
    Output,
    Request,
    RunEnded,
    RunStarted,
)
from decnef.session.recorder import record_session
from decnef.session.session import Session
from decnef.session.setup import Setup, feedback_setup
from decnef.training.runs import RunFiles, open_runs


def mode_under(protocol: Protocol, started: RunStarted) -> RunMode:
    """Another protocol decides which decoder scores a run, but not whether it had feedback."""
    mode = mode_of(protocol, started.run)
    if started.mode not in FEEDBACK_MODES:
        return started.mode
    return mode if mode in FEEDBACK_MODES else "static"


def what_if(old: Setup, protocol: Protocol) -> Setup:
    """A session under another protocol. It trains what it did, unless that protocol says."""
    if "direction" not in protocol.feedback.model_fields_set:
        protocol = override(protocol, {"feedback.direction": old.protocol.feedback.direction})
    new = replace(feedback_setup(old.decoder, protocol, old.subject, old.day), tr_s=old.tr_s)
    if new.protocol.feedback.target is not None:
        return new
    group: Group = "opposite" if old.assigned.group == "opposite" else "real"
    return replace(new, assigned=Assigned(group=group, target=old.assigned.target))


def bracket(protocol: Protocol, run: int, trials: Sequence[Trial]) -> tuple[Control, list[Control]]:
    """The records before and after a run's volumes, such that every trial gets its row."""
    started = RunStarted(run=run, attempt=1, mode=mode_of(protocol, run), trials=tuple(trials))
    return started, [DeadlinePassed(**started.where, trial=len(trials)), RunEnded(**started.where)]


def replay_runs(setup: Setup, files: Sequence[RunFiles], out: Path) -> Session:
    """Score each row of each run's events as a feedback trial."""
    protocol = setup.protocol
    runs = open_runs(files, setup.decoder.classes, protocol, protocol.timing.induction_s)

    def inputs() -> Iterator[Control | Volume]:
        for number, run in enumerate(runs, 1):
            started, ending = bracket(protocol, number, run.trials)
            yield started
            yield from track(run.volumes(), f"Run {number}", run.n_volumes)
            yield from ending

    return record_session(out, setup, inputs())


def replay_session(session: Session, protocol: Protocol, out: Path) -> Session:
    """What the same volumes and onsets would have scored under another protocol.

    Decisions that belonged to the old protocol are dropped: deadlines, swaps, pauses, roll-backs
    and sham scores.
    """
    old = session.setup()
    setup = replace(what_if(old, protocol), replay_of=session.header.started_at)
    if setup.protocol.adaptation.carry_over:
        setup = replace(setup, carried=old.carried)

    def inputs() -> Iterator[Control | Volume]:
        dropped = DeadlinePassed | Request
        reached = {key: attempt.closed for key, attempt in session.history().attempts.items()}
        for item in track(session.inputs(), "Replaying"):
            if isinstance(item, RunStarted):
                yield item.model_copy(update={"mode": mode_under(setup.protocol, item)})
                continue
            if isinstance(item, RunEnded):
                yield DeadlinePassed(**item.where, trial=reached.get((item.run, item.attempt), 0))
            if not isinstance(item, dropped):
                yield item

    return record_session(out, setup, inputs())


def replay_series(
    setup: Setup, runs: Iterable[RoiRun], runner: Runner = Refit.__call__
) -> Iterator[Output]:
    """Score runs that are already realigned, in memory."""
    engine = setup.engine(realigns=False)
    for number, run in enumerate(runs, 1):
        started, ending = bracket(setup.protocol, number, run.trials)
        for item in (started, *run.samples(), *ending):
            yield from engine.run(item, runner)
