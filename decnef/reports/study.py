"""The report of a participant across days, or of a cohort."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from decnef.analysis.cohort import Cohort
from decnef.analysis.learning import FEEDBACK
from decnef.analysis.sessions import SessionTables
from decnef.core.progress import track
from decnef.reports import study_figures as figures
from decnef.reports import verdicts
from decnef.reports.log import log_of
from decnef.reports.methods import study_facts, write_methods
from decnef.reports.page import Page
from decnef.reports.session import (
    BLINDED,
    FROZEN_MEASURES_LEARNING,
    decisions_in_words,
    protocols_named,
    score_cards,
    targets_named,
    warn_of_paper_rule,
)
from decnef.reports.signal_facts import Fact
from decnef.reports.words import capital, counted, listed, number
from decnef.session.association import associations
from decnef.session.folders import participant_of
from decnef.session.session import Session

TEST_COLUMNS = "Two-sided t-tests of after − before, uncorrected, with 95% intervals and Cohen's d."
_MODEL = (
    "The feedback runs' mean unadapted scores were fitted by a linear mixed model (REML, "
    "statsmodels). Each group had a mean and, where days and runs varied, a slope over each; these "
    "also varied at random between participants, and the mean between sessions."
)
_BLINDED_COHORT = (
    "Blinded: scores are left out until unblinding, since equal ones would show who is yoked. A "
    "participant's own report has those that were shown."
)
_ROWS_A_FIGURE = 40


def study_page(found: Sequence[Session]) -> Page:
    """`found` are feedback sessions, in order of participant and day."""
    sessions = [SessionTables(session) for session in found]
    overview = [pd.DataFrame([_overview(tables)]) for tables in track(sessions, "Reading")]
    cohort, people = Cohort(sessions), sorted(set(map(participant_of, found)))
    page = (
        Page("Participant report", people[0])
        if len(people) == 1
        else Page("Cohort report", f"{len(people)} participants")
    )
    page.simulated = any(session.header.simulated for session in found)
    page.subtitle = capital(protocols_named(sessions))
    table = cohort.stacked(overview)
    _header(page, table, BLINDED if len(people) == 1 else _BLINDED_COHORT)
    if len(cohort.feedback):
        score_cards(page, cohort.feedback, "feedback_shown")
    warn_of_paper_rule(page, sessions)
    facts = _participant(page, cohort) if len(people) == 1 else _cohort(page, cohort)
    page.table("days", cohort.days, "Mean scores of each day.", folded=len(people) > 1)
    by_session = cohort.stacked([tables.regulation for tables in sessions])
    page.table("session_regulation", by_session, "Each session's own verdict.", folded=True)
    runs = cohort.stacked([tables.runs for tables in sessions])
    page.table("runs", runs, "Mean scores of each attempt at a run.", folded=True)
    page.save("trials", cohort.trials)

    page.section("Sessions and data quality")
    with page.figure("sessions", "A dot is a session, and a line a participant.", 2.4) as figure:
        figures.by_session(figure, table)
    caption = (
        "Drift F1 is the adapted decoder's at the session's end. Each r is the correlation of the "
        "scores shown with breathing or movement; a session's report has its interval."
    )
    page.table("sessions", table, caption)
    page.save("decisions", cohort.stacked([decisions_in_words(s.decisions) for s in sessions]))
    page.save("responses", cohort.stacked([tables.responses for tables in sessions]))
    log = cohort.stacked([log_of(tables.history) for tables in sessions])
    page.table("log", log, "Runs, operators' actions and notes, and alarms.", folded=True)
    write_methods(page, study_facts(sessions) + facts)
    return page


def _participant(page: Page, cohort: Cohort) -> list[Fact]:
    facts = verdicts.write_verdicts(page, cohort.regulation.drop(columns="participant"))
    page.section("Learning")
    if len(cohort.counted):
        with page.figure(
            "learning", _caption(cohort, "Mean of each run, with its standard error."), 3.4
        ) as figure:
            figures.across_days(figure, cohort.counted)
    return facts


def _cohort(page: Page, cohort: Cohort) -> list[Fact]:
    facts, trials, model = _who_learnt(page, cohort.regulation), cohort.feedback, cohort.model
    if cohort.counted.empty:
        return facts
    page.section("Learning")
    caption = _caption(cohort, "Feedback runs. Thin lines are participants, thick ones groups.")
    for over, name in {"training_day": "between_days", "run": "within_days"}.items():
        if len(trials) and (over == "run" or trials[over].nunique() > 1):
            with page.figure(name, caption, 0.6 + 2.8 * trials.direction.nunique()) as figure:
                figures.cohort(figure, trials, over)
    if len(model):
        caption = "Groups are compared at the middle day and run. The intervals are of 95%."
        page.table("mixed_model", model, f"{_MODEL} {caption}")
        facts += [("Regulation success", text) for text in (_MODEL, *_effects(model))]
    page.table("tests", cohort.tests, TEST_COLUMNS, folded=bool(len(model)))
    return facts


def _caption(cohort: Cohort, text: str) -> str:
    return f"{text} {FROZEN_MEASURES_LEARNING * bool(cohort.counted.decoder_version.any())}"


def _who_learnt(page: Page, table: pd.DataFrame) -> list[Fact]:
    fed, facts = table[table.part == FEEDBACK], []
    if table.empty:
        return []
    page.section("Who learnt")
    for (group, direction), own in fed.groupby(["group", "direction"]):
        whose = f" of the {group} group" * (fed.group.nunique() > 1)
        whose += f" when training {direction}" * (fed.direction.nunique() > 1)
        counts = [f"“{verdict}” for {n}" for verdict, n in own.verdict.value_counts().items()]
        text = f"Among {counted(len(own), 'participant')}{whose}, the verdict was {listed(counts)}."
        facts.append(("Regulation success", text))
    page.text(" ".join(text for _, text in facts))
    page.text(" ".join(f"{capital(v)}: {verdicts.MEANINGS[v]}." for v in fed.verdict.unique()))
    for place, start in enumerate(range(0, len(fed), _ROWS_A_FIGURE), 1):
        part = fed.sort_values(["direction", "group"])[start : start + _ROWS_A_FIGURE]
        name = f"regulation{f'_{place}' * (place > 1)}"
        with page.figure(
            name, "Feedback trials of all days, with 95% intervals.", 1.2 + 0.22 * len(part)
        ) as figure:
            verdicts.draw(figure, part)
    verdicts.write_table(page, table)
    return facts


def _effects(model: pd.DataFrame) -> list[str]:
    """The slopes over days, or runs for a single day, and the differences between groups."""
    slope = "change a day" if (model.term == "change a day").any() else "change a run"
    told = []
    for row in model[model.p.notna() & model.term.isin(["mean score", slope])].itertuples():
        first, _, second = row.group.partition(" − ")
        whose = f"of the {first} group" + f" less that of the {second} group" * bool(second)
        way = f" when training {row.direction}" * (model.direction.nunique() > 1)
        value, low, high = (number(v, "+.3f") for v in (row.estimate, row.ci_low, row.ci_high))
        p = "p < 0.001" if row.p < 0.001 else f"p = {row.p:.3f}"
        told.append(
            f"The {row.term} {whose}{way} was {value} (95% CI {low} to {high}, "
            f"t({row.df}) = {number(row.t, '.2f')}, {p})."
        )
    return told


def _overview(tables: SessionTables) -> dict[str, object]:
    header, trials = tables.session.header, tables.scores
    volumes = tables.volumes[tables.volumes.status != "warmup"]
    state = "simulated" if header.simulated else header.kind
    rules = dict.fromkeys(attempt.protocol.adaptation.rule for attempt in tables.attempts)
    target, found = targets_named(tables), {a.source: a.r for a in associations(tables.history)}
    return {
        "kind": state + ", unfinished" * (not tables.is_finished),
        "target": target and f"{target}, {header.protocol.feedback.direction}",
        "rule": ", ".join(rules) or None,
        "trials": len(trials),
        "cut": int(tables.runs.cut.sum()),
        "unscored": int(trials.feedback_shown[trials.part == FEEDBACK].isna().sum()),
        "volumes_not_used": int((volumes.status != "ok").sum()),
        "displacement_mm": volumes.framewise_displacement.mean(),
        "drift_f1": next(iter(tables.decisions.drift_f1.dropna()[::-1]), np.nan),
        "breathing_r": found.get("breathing", np.nan),
        "movement_r": found.get("movement", np.nan),
    }


def _header(page: Page, overview: pd.DataFrame, blinded: str) -> None:
    total = counted(len(overview), "session")
    if sealed := (overview.group == "blinded").sum():
        page.banners.append((f"{blinded} This holds for {sealed} of {total}.", "plain"))
    if unfinished := overview.kind.str.endswith("unfinished").sum():
        page.banners.append((f"Unfinished: {unfinished} of {total}.", "warn"))
    if sham := overview.group.isin(["yoked", "random"]).sum():
        page.banners.append((f"The scores shown were sham in {sham} of {total}.", "warn"))
    page.card("sessions", len(overview))
