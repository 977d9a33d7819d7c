"""A session's scores and data quality, run by run."""

import pandas as pd

SCORES = ["feedback_shown", "feedback", "feedback_frozen"]


def run_scores(trials: pd.DataFrame) -> pd.DataFrame:
    trials = trials.assign(outcome=trials.run_outcome.fillna("unfinished"))
    runs = trials.groupby(["run", "attempt", "mode", "outcome"], sort=False)
    counts = runs.agg(trials=("trial", "size"), scored=("feedback_shown", "count"))
    counts["displayed"] = runs.displayed.sum(min_count=1).astype("Int64")
    return counts.join(runs[SCORES].mean()).reset_index()


def run_quality(volumes: pd.DataFrame) -> pd.DataFrame:
    volumes = volumes[volumes.status != "warmup"]
    missing = volumes.status == "missing"
    flagged = volumes.assign(missing=missing, rejected=(volumes.status != "ok") & ~missing)
    return flagged.groupby(["run", "attempt"], sort=False, as_index=False).agg(
        volumes=("volume", "size"),
        rejected=("rejected", "sum"),
        missing=("missing", "sum"),
        mean_displacement_mm=("framewise_displacement", "mean"),
        max_displacement_mm=("framewise_displacement", "max"),
        min_match=("match", "min"),
        median_compute_ms=("compute_ms", "median"),
    )
