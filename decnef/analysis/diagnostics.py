"""Everything that can be checked about a decoder from its own localiser."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from decnef.analysis import calibration
from decnef.analysis.days import day_matrix, day_samples
from decnef.analysis.permutation import permutation_p, permuted_aucs
from decnef.analysis.recording import labelled_runs
from decnef.core.errors import DecnefError
from decnef.core.trials import RoiRun
from decnef.session.session import Session
from decnef.signals.decoder import Decoder
from decnef.training.accuracy import held_out_results

PERMUTATIONS = 99


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """All from held-out samples, with the first class positive. Permutations are offline."""

    summary: pd.DataFrame  # one row
    folds: pd.DataFrame
    confusion: pd.DataFrame  # volumes of each true class, by predicted class
    trials: pd.DataFrame  # each trial's class, and its probability of the first class
    reliability: pd.DataFrame
    fit_tests: pd.DataFrame
    rescaled: pd.DataFrame
    permutations: pd.DataFrame
    days: pd.DataFrame  # empty with a single day or run
    specificity: pd.DataFrame  # what each state of the localiser would earn, with each target


def diagnose(
    decoder: Decoder, permutations: int | None = None, days: Sequence[Session] = ()
) -> Diagnostics:
    """Without `days`, runs stand in for days.

    By default only quick classifiers get the slow parts: the permutations and that stand-in.
    """
    settings, classes = decoder.protocol.classifier, decoder.classes
    if not decoder.is_labelled:
        raise DecnefError(
            "This decoder has no labelled volumes, so no accuracy can be measured. Use `decnef "
            "report` for its data quality."
        )
    is_plain = len(decoder.readouts) == 1 and not decoder.is_imported
    if (permutations or days) and not is_plain:
        raise DecnefError(
            "--permutations and --day retrain one classifier, which an imported map or several "
            "ROIs do not allow. Leave them out."
        )
    quick = is_plain and settings.kind in ("discriminant", "logistic")
    samples = decoder.readout.samples
    held_out, offline, states = held_out_results(decoder)
    # A live normaliser may skip early samples, and the rest can then not be matched to trials.
    detailed = held_out if len(held_out.probabilities) == len(samples.labels) else offline
    labels, by_trial = calibration.by_trial(samples, detailed.probabilities)
    count = PERMUTATIONS * quick if permutations is None else permutations
    permuted = permuted_aucs(settings, samples, count)
    summary = {
        "f1": held_out.f1,
        "auc": held_out.auc,
        "accuracy": held_out.accuracy,
        "measured": "offline" if held_out is offline and not decoder.is_imported else "live",
        "trials_measured": "offline" if detailed is offline and not decoder.is_imported else "live",
        "f1_offline": offline.f1,
        "auc_offline": offline.auc,
        "samples": len(samples.labels),
        "trials": len(labels),
        "permutation_p": permutation_p(offline.auc, permuted) if count else np.nan,
    }
    confusion = np.zeros((len(classes),) * 2, int)
    np.add.at(confusion, (samples.labels, detailed.probabilities.argmax(axis=1)), 1)
    fit_tests, rescaled = calibration.goodness_of_fit(labels, by_trial, classes)
    groups = _days(decoder, days) if days else _runs_as_days(decoder) if quick else {}
    return Diagnostics(
        summary=pd.DataFrame([summary]),
        folds=pd.DataFrame(enumerate(held_out.f1_by_run, 1), columns=["held_out", "f1"]),
        confusion=pd.DataFrame(confusion, list(classes), list(classes)),
        trials=pd.DataFrame({"trial_type": np.take(classes, labels), "first": by_trial[:, 0]}),
        reliability=calibration.reliability(labels == 0, by_trial[:, 0]),
        fit_tests=fit_tests,
        rescaled=rescaled,
        permutations=pd.DataFrame({"auc": permuted}),
        days=day_matrix(decoder, groups if len(groups) > 1 else {}),
        specificity=pd.DataFrame(
            [
                (name, s["state"], s["trained"], s["trials"], s["mean"][name], s["high"][name])
                for name in classes
                for s in states
            ],
            columns=["target", "state", "trained_on", "trials", "mean_score", "share_high"],
        ),
    )


def _days(decoder: Decoder, sessions: Sequence[Session]) -> dict[str, Sequence[RoiRun]]:
    later = {f"day {n}": labelled_runs(session, decoder) for n, session in enumerate(sessions, 1)}
    return {"localiser": decoder.localiser.runs, **later}


def _runs_as_days(decoder: Decoder) -> dict[str, Sequence[RoiRun]]:
    days: dict[str, Sequence[RoiRun]] = {}
    for number, run in enumerate(decoder.localiser.runs, 1):
        with suppress(DecnefError):  # a run that lacks a class cannot be trained on alone
            day_samples(decoder, [run], "z-score")
            days[f"run {number}"] = [run]
    return days
