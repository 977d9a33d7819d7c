"""Learning over days, and over a cohort. Only like is pooled with like."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import pandas as pd

from decnef.analysis.learning import FEEDBACK, SCORES, verdicts
from decnef.analysis.mixed import COLUMNS, mixed_model
from decnef.analysis.sessions import SessionTables
from decnef.analysis.statistics import group_test, paired_test
from decnef.session.folders import participant_of

Test = tuple[str, str, dict[str, float]]  # the group, the contrast and its result
_TELLING = ("feedback_shown", "reward")


class Cohort:
    """Feedback sessions of one or more people, in order of participant and day.

    Blinded people's scores are never put side by side: a yoked one's would equal their donor's.
    """

    def __init__(self, sessions: Sequence[SessionTables]) -> None:
        self.sessions = sessions
        self._is_one_person = len({participant_of(tables.session) for tables in sessions}) == 1
        self.trials = self.stacked([tables.scores for tables in sessions])
        is_told = (self.trials.group != "blinded") | self._is_one_person
        counted = self.trials[self.trials.counted & is_told]
        self.counted = counted.assign(training_day=_training_days(counted))
        self.feedback = self.counted[self.counted.part == FEEDBACK]

    def stacked(self, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
        """One table a session, joined, with columns that say whose each row is."""
        parts = []
        for number, (own, table) in enumerate(zip(self.sessions, tables, strict=True), 1):
            session = own.session
            tags = {
                "participant": participant_of(session),
                "group": session.assigned.group if session.assigned else "blinded",
                "day": session.header.day,
                "session": number,
            }
            if session.is_sealed and not self._is_one_person:
                table = table.assign(**{c: math.nan for c in _TELLING if c in table})
            parts.append(table.assign(**tags)[[*tags, *table.columns]])
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    @property
    def days(self) -> pd.DataFrame:
        """Mean scores of each day's trials of each kind."""
        keys = ["participant", "group", "day", "direction", "part"]
        return self.counted.groupby(keys, as_index=False, sort=False)[SCORES].mean()

    @property
    def regulation(self) -> pd.DataFrame:
        """Each participant's estimates and verdict, over all their days."""
        return verdicts(self.counted, ["participant", "group"])

    @property
    def model(self) -> pd.DataFrame:
        """The mixed model of the frozen scores of feedback runs, for each direction."""
        tables = []
        for direction, own in self.feedback.dropna(subset="feedback_frozen").groupby("direction"):
            keys = ["participant", "group", "session", "training_day", "run"]
            runs = own.groupby(keys, as_index=False).agg(score=("feedback_frozen", "mean"))
            if len(table := mixed_model(runs.rename(columns={"training_day": "day"}))):
                tables.append(table.assign(direction=direction))
        columns = ["direction", *COLUMNS]
        return pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]

    @property
    def tests(self) -> pd.DataFrame:
        """Each participant counts once, and blinded sessions not at all."""
        real = self.counted.dropna(subset="feedback_frozen")
        tests = [
            (direction, *test)
            for direction, own in real.groupby("direction")
            for test in _within_direction(own)
        ]
        for group, own in real[real.part == FEEDBACK].groupby("group"):
            means = _means(own, "direction", ["down", "up"])
            test = paired_test(1 - means.down, means.up)
            tests.append(("both", group, "signal on up days − down days (frozen)", test))
        return pd.DataFrame(
            {"direction": direction, "group": group, "contrast": contrast} | test
            for direction, group, contrast, test in tests
            if test["n"]
        )


def _training_days(trials: pd.DataFrame) -> pd.Series:
    """In someone who trains both ways, each direction's days count from 1."""
    both = trials.groupby("participant").direction.transform("nunique") > 1
    first = trials.groupby(["participant", "direction"]).day.transform("min")
    return trials.day - (first - 1) * both


def _within_direction(trials: pd.DataFrame) -> Iterator[Test]:
    changes = {}
    for group, everything in trials.groupby("group"):
        own = everything[everything.part == FEEDBACK]
        days = _first_and_last(own, ["participant", "day"], "day")
        runs = _first_and_last(own, ["participant", "session", "run"], "run")
        runs = runs.groupby("participant").mean()
        adapted = own[own.decoder_version > 0].groupby("participant")[SCORES].mean()
        parts = _means(everything, "part", ["baseline", "transfer"])
        pairs = {
            "last − first run of a day (frozen)": (runs["first"], runs["last"]),
            "last − first day (frozen)": (days["first"], days["last"]),
            "adapted − frozen, same trials": (adapted.feedback_frozen, adapted.feedback),
            "transfer − baseline runs (frozen)": (parts.baseline, parts.transfer),
        }
        yield from ((group, name, paired_test(*pair)) for name, pair in pairs.items())
        changes[group] = {
            "change over days (frozen)": days["last"] - days["first"],
            "mean score (frozen)": own.groupby("participant").feedback_frozen.mean(),
        }
    for first, second in combinations(changes, 2):
        for name, values in changes[first].items():
            yield f"{second} − {first}", name, group_test(values, changes[second][name])


def _means(trials: pd.DataFrame, column: str, values: list[str]) -> pd.DataFrame:
    """Each participant's mean frozen score for each of a column's `values`."""
    means = trials.groupby(["participant", column]).feedback_frozen.mean()
    return means.unstack().reindex(columns=values)


def _first_and_last(trials: pd.DataFrame, keys: list[str], over: str) -> pd.DataFrame:
    means = trials.groupby(keys).feedback_frozen.mean()
    ends = means.groupby([key for key in keys if key != over]).agg(["first", "last", "size"])
    return ends[ends["size"] > 1]
