"""What a protocol comes to: one trial in time, the length of each scan, and the screens."""

from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

from decnef.display.preview import previews
from decnef.link.steps import run_steps
from decnef.link.stimuli import Stimuli
from decnef.protocol.design import FEEDBACK_MODES
from decnef.protocol.load import override, with_phase
from decnef.protocol.schema import Protocol
from decnef.protocol.timing import filled, plan_run


@dataclass(frozen=True)
class Span:
    """In seconds from the trial's onset."""

    name: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Day:
    title: str
    runs: list[tuple[str, int, int]]  # mode, how many in a row, volumes of each

    @property
    def volumes(self) -> int:
        return sum(count * volumes for _, count, volumes in self.runs)


@dataclass(frozen=True)
class Preview:
    tr_s: float
    is_tr_assumed: bool
    spans: list[Span]
    window: Span | None
    days: list[Day]
    screens: list[tuple[str, str]]  # title and SVG


def preview_of(protocol: Protocol, folder: Path) -> Preview:
    tr_s, stimuli = protocol.timing.assumed_tr_s, Stimuli(folder)
    timed = override(protocol, {"timing.tr_s": tr_s})
    kinds = [
        (
            f"{phase.name or 'Phase'}: {phase.days} day{'s' * (phase.days > 1)}",
            with_phase(timed, phase),
        )
        for phase in timed.phases
    ] or [("Each day", timed)]
    first = kinds[0][1]
    spans, window = _trial(first, tr_s, stimuli)
    days = [Day(title, _runs(day, tr_s)) for title, day in kinds]
    return Preview(tr_s, not protocol.timing.tr_s, spans, window, days, previews(first, stimuli))


def _runs(protocol: Protocol, tr_s: float) -> list[tuple[str, int, int]]:
    plans = (plan_run(protocol, tr_s, run + 1) for run in range(len(protocol.schedule)))
    alike = groupby((plan.mode, plan.n_volumes) for plan in plans)
    return [(mode, len(list(same)), volumes) for (mode, volumes), same in alike]


def _trial(protocol: Protocol, tr_s: float, stimuli: Stimuli) -> tuple[list[Span], Span | None]:
    """The first with feedback, or else the first of all."""
    modes = list(enumerate(protocol.schedule, 1))
    run, _ = min(modes, key=lambda pair: (pair[1] not in FEEDBACK_MODES, pair[1] == "rest"))
    plan = plan_run(protocol, tr_s, run)
    if not plan.trials:
        return [], None
    number, trial = min(enumerate(plan.trials, 1), key=lambda pair: pair[1].feedback == "none")
    steps = run_steps(protocol, plan.trials, tr_s, stimuli)
    starts = [*(step.start_s for step in steps), plan.n_volumes * tr_s]
    own = [
        (s.screen, *ends)
        for s, ends in zip(steps, pairwise(starts), strict=True)
        if s.trial == number
    ]
    spans = []
    for name, group in groupby(own, key=lambda step: step[0]):
        same = list(group)
        spans.append(Span(name, same[0][1] - trial.onset_s, same[-1][2] - trial.onset_s))
    return spans, Span("scored", *(filled(trial, protocol).window_s or (0, 0)))
