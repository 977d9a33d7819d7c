"""A methods paragraph from what really ran, by the topics of the CRED-nf checklist."""

from collections import Counter

import pandas as pd

from decnef.analysis.sessions import SessionTables
from decnef.decoder import Decoder
from decnef.preprocessing.sampler import can_realign
from decnef.protocol.adaptation import Adaptation
from decnef.protocol.schema import Protocol
from decnef.records import (
    AdaptationFrozen,
    Flipped,
    ProtocolSwapped,
    RolledBack,
    RunEnded,
    RunStarted,
)
from decnef.reports.page import Page, counted, listed

Facts = dict[str, str]

GROUPS = {
    "real": "The participant saw their own scores.",
    "yoked": "This was a yoked control: the scores shown were another participant's.",
    "random": "This was a sham control: the scores shown were random.",
    "opposite": "This was an opposite-target control: another class than the study's was trained.",
}
_NORMALISERS = {
    "tracking": "expressed against a resting baseline that was tracked through drift and motion, "
    "scaled by their noise and spatially filtered",
    "baseline": "z-scored against the run's baseline volumes",
    "run_so_far": "z-scored against the run so far",
    "run_so_far_detrended": "detrended and z-scored against the run so far",
    "localiser": "z-scored against the localiser",
    "r_norm": "z-scored against the day so far and smoothed in time",
}
_SCORINGS = {
    "mean_probability": "averaged over the volumes",
    "mean_pattern": "for the mean pattern of the volumes",
    "continuous": "smoothed by a state filter and averaged over the volumes",
}


def write_methods(page: Page, facts: Facts) -> None:
    page.section("Methods")
    page.text(" ".join(facts.values()))
    table = pd.DataFrame(facts.items(), columns=["CRED-nf topic", "fact"])
    page.table("cred_nf", table, "The same facts by topic of the CRED-nf checklist.", folded=True)
    page.text(
        "Only you can add: pre-registration, sample size, the scanner and sequence, instructions, "
        "participants' strategies, and behavioural outcomes."
    )


def decoder_facts(decoder: Decoder, protocol: Protocol) -> Facts:
    checks, normalisation = protocol.preprocessing, protocol.normalisation
    start_s, end_s = protocol.training.window_s
    realigned = checks.realignment != "off" and can_realign(decoder.reference)
    tool = "AFNI's 3dvolreg" if checks.realignment == "afni" else "rigid-body registration"
    alignment = (
        f"were realigned to the localiser's reference by {tool}, and rejected above "
        f"{checks.max_displacement_mm:g} mm of framewise displacement,"
        if realigned
        else "were not realigned. They were rejected"
    )
    smoothed = normalisation.method == "tracking" and protocol.feedback.scoring != "continuous"
    smoothing = f", with {normalisation.smoothing_s:g} s of smoothing within trials"
    simulated = {"Data": "All data were simulated."} if decoder.simulated else {}
    return simulated | {
        "Feature extraction": (
            f"A decoder ({protocol.classifier.kind.replace('_', ' ')}) was trained to tell "
            f"{listed(decoder.classes)} apart from {len(decoder.roi)} voxels, on the volumes "
            f"{start_s:g}–{end_s:g} s after each onset in "
            f"{counted(len(decoder.runs), 'localiser run')} (TR {decoder.tr_s:g} s)."
        ),
        "Online processing": (
            f"The first {protocol.timing.warmup_volumes} volumes of each run were not used. "
            f"Volumes {alignment} at a sudden signal change above {checks.max_signal_change:.0%} "
            f"or when they correlated below {checks.min_match:g} with the reference. For "
            f"feedback, voxels were {_NORMALISERS[normalisation.method]}"
            f"{smoothing if smoothed and normalisation.smoothing_s else ''}."
        ),
    }


def session_facts(tables: SessionTables) -> Facts:
    session, header = tables.session, tables.session.header
    versions = ", ".join(f"{name} {number}" for name, number in header.software.items())
    closing = {"Artefacts": _artefacts(tables), "Software": f"The software was {versions}."}
    if session.decoder is None:
        return {"Task": _localiser(tables)} | closing
    facts = decoder_facts(session.decoder, header.protocol) | {
        "Reinforcement schedule": _schedule(tables),
        "Feedback signal": _signal(tables),
        "Feedback as shown": _as_shown(tables),
        "Adaptation": _adaptation(tables),
        "Changes during the session": _changes(tables),
        "Control and blinding": _control(tables),
        "Regulation success": _success(tables),
    }
    return {topic: text for topic, text in (facts | closing).items() if text}


def protocol_changes(old: Protocol, new: Protocol) -> str:
    before, after = (pd.json_normalize(p.model_dump(exclude={"name"})).iloc[0] for p in (old, new))
    changed = [f"{key} = {value}" for key, value in after.items() if value != before.get(key)]
    return "; ".join(changed) or "no setting changed"


def _runs(tables: SessionTables) -> str:
    ended = Counter(record.outcome for record in tables.of_type(RunEnded))
    unfinished = len(tables.of_type(RunStarted)) - ended.total()
    text = counted(ended["complete"], "complete run")
    others = {"aborted attempt": ended["aborted"], "unfinished run": unfinished}
    return listed([text, *(counted(count, noun) for noun, count in others.items() if count)])


def _localiser(tables: SessionTables) -> str:
    header = tables.session.header
    names = sorted({t.trial_type for run in tables.of_type(RunStarted) for t in run.trials})
    return (
        f"The localiser had {_runs(tables)} (TR {header.tr_s:g} s), with "
        f"{header.protocol.localiser.trial_s:g} s trials of {listed(names or ['no class'])}."
    )


def _schedule(tables: SessionTables) -> str:
    header, trials = tables.session.header, tables.trials
    timing, reward = header.protocol.timing, header.protocol.reward
    modes = ", ".join(run.mode for run in tables.of_type(RunStarted))
    text = f"The session had {_runs(tables)}{f' ({modes})' if modes else ''}"
    text += f" and {counted(len(trials), 'trial')}."
    if header.kind == "live" and timing.onsets == "task":
        text += " The lab's own task timed the trials."
    elif header.kind == "live":
        text += (
            f" A trial had {timing.induction_s:g} s of induction, a delay, {timing.feedback_s:g} s "
            f"of feedback and at least {timing.rest_s:g} s of rest."
        )
    if trials.reward.sum():
        text += f" Scores earned money in proportion: {trials.reward.sum():.2f} {reward.currency}."
    return text


def _signal(tables: SessionTables) -> str:
    session, feedback = tables.session, tables.session.header.protocol.feedback
    target = session.assigned.target if session.assigned else "the concealed target"
    value = f"{'one minus ' * (feedback.direction == 'down')}the probability of {target}"
    return (
        f"A trial's score was {value}, {_SCORINGS[feedback.scoring]} "
        f"{feedback.window_s[0]:g}–{feedback.window_s[1]:g} s after its onset."
        + " This trains the pattern down."
        * (feedback.direction == "down")
    )


def _as_shown(tables: SessionTables) -> str:
    header, trials = tables.session.header, tables.trials
    scored = int(trials.feedback_shown.notna().sum())
    unscored = len(trials) - scored
    lost = f" {counted(unscored, 'trial')} had no usable volume, and so no score." * bool(unscored)
    if header.kind == "replay":
        return f"The scores were computed offline and were not shown to a person.{lost}"
    if not tables.of_type(Flipped):
        return f"No display confirmed that any of the {scored} scores was shown.{lost}"
    moving = header.protocol.feedback.scoring == "continuous"
    return (
        f"Scores were sent to the display as the size of a disk, "
        f"{'updated at each volume' if moving else 'once a trial'}; it confirmed showing "
        f"{int(trials.displayed.sum())} of {scored}.{lost}"
    )


def _rule(settings: Adaptation) -> str:
    confident = f"window volumes that scored above {settings.threshold:g}"
    source = confident if settings.selection == "confidence" else "all window volumes"
    how = {
        "paper": f"refitted on the localiser plus {source}, with no guard (the published rule)",
        "guarded": f"adapted from {source} under the guarded rule, which lets held-out "
        f"localiser F1 fall by at most {settings.drift_budget:g}",
    }[settings.rule]
    parts = settings.model_dump(include={"update", "schedule", "stop_at_score", "carry_over"})
    default = Adaptation()
    unusual = [f"{key} = {value}" for key, value in parts.items() if value != getattr(default, key)]
    return how + (f" ({', '.join(unusual)})" if unusual else "")


def _adaptation(tables: SessionTables) -> str:
    settings = tables.session.header.protocol.adaptation
    text = (
        "Adaptation was off."
        if settings.rule == "off"
        else f"Between trials the decoder was {_rule(settings)}; static runs used the frozen one."
    )
    updates = tables.decisions[tables.decisions.action.isin(["accepted", "shrunk"])]
    if len(drift := updates.drift_f1.dropna()):
        text += (
            f" There were {counted(len(updates), 'update')}; held-out localiser F1 was "
            f"{drift.iloc[0]:.3f} after the first and {drift.iloc[-1]:.3f} after the last."
        )
    return text


def _changes(tables: SessionTables) -> str:
    protocol, run, changes = tables.session.header.protocol, 0, []
    for record in tables.records:
        when = f"in or after run {run}" if run else "before the first run"
        match record:
            case RunStarted():
                run = record.run
            case ProtocolSwapped(protocol=new):
                changes.append(f"swapped the protocol {when} ({protocol_changes(protocol, new)})")
                protocol = new
            case AdaptationFrozen(frozen=frozen):
                changes.append(f"{'froze' if frozen else 'resumed'} adaptation {when}")
            case RolledBack(version=version):
                changes.append(f"asked for a roll-back to version {version} {when}")
    return f"The operator {listed(changes)}." if changes else ""


def _control(tables: SessionTables) -> str:
    session = tables.session
    if session.assigned is None:
        return "The session is blinded: its group and real scores are still concealed."
    if session.header.kind == "replay" and session.assigned.group == "real":
        return ""
    blinding = "was blind to the group" if session.header.blinded else "was not blinded"
    return f"{GROUPS[session.assigned.group]} The operator {blinding}."


def _success(tables: SessionTables) -> str:
    trials = tables.trials.dropna(subset="feedback")
    if trials.empty:
        return ""
    frozen = trials.groupby("run").feedback_frozen.mean()
    trend = f" ({frozen.iloc[0]:.3f} in the first run and {frozen.iloc[-1]:.3f} in the last)"
    return (
        f"The mean real score was {trials.feedback.mean():.3f}, and "
        f"{trials.feedback_frozen.mean():.3f} under the frozen decoder{trend * (len(frozen) > 1)}."
    )


def _artefacts(tables: SessionTables) -> str:
    volumes = tables.volumes[tables.volumes.status != "warmup"]
    lost = volumes.status[volumes.status != "ok"].value_counts()
    causes = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in lost.items())
    text = f"Of {len(volumes)} volumes, {lost.sum()} were not used{f' ({causes})' * bool(causes)}."
    if volumes.framewise_displacement.notna().any():
        text += f" Mean framewise displacement was {volumes.framewise_displacement.mean():.3f} mm."
    return text
