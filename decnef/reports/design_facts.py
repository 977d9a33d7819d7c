"""Sentences on a session's design. Each is made for each attempt, under the protocol of its time.

A maker returns "" where its subject did not occur, and None where it could not have. A sentence
that does not hold throughout names its runs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

from decnef.analysis.regulation import is_down
from decnef.analysis.sessions import SessionTables
from decnef.core.trials import Trial
from decnef.preprocessing.artefacts import removes_artefacts
from decnef.protocol.adaptation import Adaptation
from decnef.protocol.design import FEEDBACK_MODES
from decnef.protocol.timing import feedback_at_s
from decnef.records import Action
from decnef.reports import signal_facts
from decnef.reports.signal_facts import Fact
from decnef.reports.words import capital, counted, listed, named, runs_named, span
from decnef.session.history import Attempt

UPDATES = (Action.ACCEPTED, Action.SHRUNK)
GROUPS = {
    "real": "Feedback came from the participant's own scores.",
    "yoked": "This was a yoked control: the scores shown were another participant's.",
    "random": "This was a sham control: the scores shown were random.",
    "opposite": "This was an opposite control: it trained another target than the study's, or "
    "the same one the other way.",
}
_RUNS = {
    "static": "feedback",
    "adaptive": "feedback",
    "transfer": "transfer, without feedback",
    "baseline": "a baseline, without feedback",
    "rest": "rest",
    "training": "training the decoder, without feedback",
}
_SCREENS = {
    "disk": "the size of a disk",
    "thermometer": "a thermometer",
    "number": "a number",
    "blend": "a blend of two pictures",
}
_LOCKS = {
    "triggers": "the scanner's triggers",
    "emulator": "an emulated scanner",
    "volumes": "the arrival of the volumes, without triggers",
}
Maker = Callable[[Attempt], str | None]


def design_facts(tables: SessionTables) -> Iterator[Fact]:
    session, header = tables.session, tables.session.header
    scanned = [attempt for attempt in tables.attempts if attempt.indices]
    makers: list[tuple[str, Maker]] = [("Schedule", _trials)]
    if header.kind != "replay":
        makers += [("Schedule", _lock)]
    if header.kind == "live":
        makers += [("Schedule", _reward), ("Feedback as shown", _as_shown)]
    if not session.is_localiser:
        decoder = session.decoder
        updated = {(d.run, d.attempt) for d in tables.history.decisions if d.action in UPDATES}
        yield from signal_facts.training_facts(decoder)
        yield from (("Schedule", text) for text in _order(scanned))
        makers += [
            ("Online processing", lambda a: signal_facts.preprocessing(decoder, a.protocol)),
            ("Online processing", lambda a: signal_facts.normalisation(decoder, a.protocol)),
            ("Online processing", _artefacts),
            ("Schedule", _silent),
            ("Feedback signal", partial(_score, tables)),
            ("Adaptation", partial(_adaptation, updated)),
            ("Adaptation", _in_use),
        ]
        yield from _control(tables)
    for topic, make in makers:
        yield from ((topic, text) for text in _scoped(scanned, make))
    versions = ", ".join(f"{name} {number}" for name, number in header.software.items())
    yield "Software", f"The software was {versions}."


def attempts_named(chosen: Sequence[Attempt], among: Sequence[Attempt]) -> str:
    """By their runs alone, where those have no other attempt `among` these."""
    split = {attempt.started.run for attempt in among if attempt not in chosen}
    whole = [a.started.run for a in chosen if a.started.run not in split]
    singles = [a.started for a in chosen if a.started.run in split]
    names = [f"attempt {started.attempt} at run {started.run}" for started in singles]
    return listed([runs_named(whole), *names] if whole else names)


def _scoped(attempts: Sequence[Attempt], make: Maker) -> Iterator[str]:
    by_text = defaultdict(list)
    for attempt in attempts:
        if (text := make(attempt)) is not None:
            by_text[text].append(attempt)
    among = [attempt for own in by_text.values() for attempt in own]
    for text, own in by_text.items():
        if text and len(by_text) > 1:
            yield f"In {attempts_named(own, among)}, {text[0].lower()}{text[1:]}"
        elif text:
            yield text


def _order(attempts: Sequence[Attempt]) -> Iterator[str]:
    by_kind = defaultdict(list)
    for attempt in attempts:
        by_kind[_RUNS[attempt.started.mode]].append(attempt)
    parts = []
    for kind, own in by_kind.items():
        name = attempts_named(own, attempts)
        parts.append(f"{name} {'were' if ' and ' in name or '–' in name else 'was'} for {kind}")
    if parts:
        yield f"{capital('; '.join(parts))}."


def _reached(attempt: Attempt) -> list[Trial]:
    return [trial for _, trial, _ in attempt.reached()]


def _trials(attempt: Attempt) -> str | None:
    if not (planned := attempt.started.trials):
        durations = [trial.duration_s for trial in attempt.trials]
        return f"The lab's own task timed trials of {span(durations)} s." if durations else None
    gaps = [round(second.onset_s - first.onset_s, 1) for first, second in pairwise(planned)]
    durations_s = [trial.duration_s for trial in planned]
    length = f", lasting {span(durations_s)} s" * any(durations_s)
    apart = f", with onsets {span(gaps)} s apart" if gaps else ""
    return f"The design had {counted(len(planned), 'trial')} per run{length}{apart}."


def _silent(attempt: Attempt) -> str | None:
    if attempt.started.mode not in FEEDBACK_MODES:
        return None
    count = sum(trial.feedback == "none" for trial in attempt.trials)
    return f"Feedback was left out in {counted(count, 'trial')} of a feedback run." * bool(count)


def _lock(attempt: Attempt) -> str | None:
    if (lock := attempt.lock) is None:
        return None
    doubt = ", but the volumes did not bear that timing out" * (not lock.is_sure)
    return f"The task was timed by {_LOCKS[lock.source]}{doubt}."


def _paid(attempt: Attempt) -> list[Trial]:
    return [t for _, t, facts in attempt.reached() if facts.sent and facts.sent.score is not None]


def _reward(attempt: Attempt) -> str | None:
    reward = attempt.protocol.reward
    if not (_paid(attempt) and reward.per_trial):
        return "" if _paid(attempt) else None
    caps = {"run": reward.max_per_run, "day": reward.max_per_day}
    limits = [f"{cap:g} {reward.currency} a {per}" for per, cap in caps.items() if cap is not None]
    most = f", up to {listed(limits)}" if limits else ""
    full = f"{reward.per_trial:g} {reward.currency}"
    return f"A full score earned {full} and a lower one its share{most}."


def _as_shown(attempt: Attempt) -> str | None:
    if not (trials := _paid(attempt)):
        return None
    protocol, kinds = attempt.protocol, {trial.feedback for trial in trials}
    if protocol.timing.onsets == "task":
        return "The scores were sent to the lab's own task to show."
    if not any(f.score is not None for facts in attempt.facts.values() for f in facts.flips):
        return "No display reported showing a score."
    times = ["at each volume of a trial's window"] * ("during" in kinds)
    if protocol.timing.feedback_s:
        planned = attempt.started.trials or trials
        after_s = [feedback_at_s(t, protocol, attempt.tr_s) - t.onset_s for t in planned]
        times.append(f"for {protocol.timing.feedback_s:g} s from {span(after_s)} s after its onset")
    when = f", {listed(times)}" if times else ""
    return f"A trial's score was shown as {_SCREENS[protocol.screen.feedback]}{when}."


def _artefacts(attempt: Attempt) -> str | None:
    if not (removes_artefacts(attempt.protocol) and signal_facts.is_bundled(attempt.protocol)):
        return ""
    if not attempt.outside:
        return None
    if not (sources := measured_sources([attempt])):
        return ""
    what = listed(sources, "or").replace("breathing", "breathing (the whole brain's mean)")
    return f"Where the ROI followed {what} over earlier trials, that share was regressed out."


def measured_sources(attempts: Sequence[Attempt]) -> list[str]:
    """Which of breathing and movement the images let us measure."""
    rows = [row for attempt in attempts for row in attempt.outside.values()]
    found = {"breathing": any(r[0] for r in rows), "movement": any(r[1:].any() for r in rows)}
    return [name for name, is_measured in found.items() if is_measured]


def _score(tables: SessionTables, attempt: Attempt) -> str | None:
    if not (trials := _reached(attempt)):
        return None
    assigned = tables.session.assigned
    scored = [facts.scored for facts in attempt.facts.values() if facts.scored]
    if any(trial.target for trial in trials):
        target = "the trial's own target"
    else:
        target = named(assigned.target) if assigned else "the concealed target"
    windows = sorted({trial.window_s for trial in trials if trial.window_s})
    window = f"{listed(map(span, windows), 'or')} s after its onset"
    down = is_down(attempt, scored[0]) if scored else attempt.protocol.feedback.direction == "down"
    return signal_facts.score(attempt.protocol, target, window, down)


def _adaptation(updated: set[tuple[int, int]], attempt: Attempt) -> str | None:
    settings, kind = attempt.protocol.adaptation, attempt.protocol.signal.kind.casefold()
    if (attempt.started.run, attempt.started.attempt) not in updated:
        return "" if settings.rule == "off" and attempt.closed else None
    if kind == "retrained_decoder":
        blocks = counted(attempt.protocol.signal.latest_blocks, "labelled trial")
        return f"After a run, the decoder was trained again on the latest {blocks} of each class."
    if kind != "decoder":
        return "The signal learnt by its own rule."
    confident = f"window volumes that scored above {settings.threshold:g}"
    source = confident if settings.selection == "confidence" else "all window volumes"
    how = f"refitted on the localiser plus {source}, with no guard (the published rule)"
    if settings.rule == "guarded":
        how = (
            "updated by the guarded rule, which corrected it for the day's noise, looked for a "
            f"personal pattern in {source}, kept the mean score as it was, and had a budget of "
            f"{settings.drift_budget:g} for the fall in held-out localiser F1"
        )
    return f"Between trials, a copy of the decoder was {'; '.join([how, *_options(settings)])}."


def _in_use(attempt: Attempt) -> str | None:
    scored = [f.scored for f in attempt.facts.values() if f.scored and f.scored.volumes]
    if not scored:
        return None
    return "Scores came from the decoder as adapted so far." * any(s.version for s in scored)


def _options(settings: Adaptation) -> Iterator[str]:
    if settings.update == "smoothbatch":
        yield (
            f"it was blended in every {settings.batch_s:g} s, with a half-life of "
            f"{settings.half_life_s:g} s"
        )
    if settings.update == "forgetting":
        yield f"each trial's weight faded by a factor of {settings.forgetting:g} a trial"
    if settings.schedule != "constant":
        later = "slow down" if settings.schedule == "fast_then_slow" else "stop"
        yield f"updates were set to {later} after {counted(settings.fast_trials, 'trial')}"
    if settings.stop_at_score is not None:
        yield f"it was set to pause at a mean frozen score of {settings.stop_at_score:g}"


def _control(tables: SessionTables) -> Iterator[Fact]:
    session, topic = tables.session, "Control and blinding"
    is_replay = session.header.kind == "replay"
    if is_replay:
        yield "Feedback as shown", "The scores were computed offline, and no person saw them."
    if session.assigned is None:
        yield topic, "The group and the real scores are still concealed, for blinding."
    elif not is_replay:
        blinding = "was blind to the group" if session.header.blinded else "was not blinded"
        yield topic, f"{GROUPS[session.assigned.group][:-1]}, and the operator {blinding}."
    elif session.assigned.group != "real":
        yield topic, GROUPS[session.assigned.group]
