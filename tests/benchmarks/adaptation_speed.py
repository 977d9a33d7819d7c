"""900 accepted volumes with drift checks, against cold scikit-learn refits on one thread.

The volumes are the reference participant's, on the real localiser. The peer fits the decoder and
one shadow for each held-out run after every trial, at its default tolerance and at one that
converges. Times are CPU times.
"""

import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from decnef.cli.printing import print_table
from tests.adaptation.reference import Loop, Reference
from tests.benchmarks.adaptation_cases import real_samples

ACCEPTED = 900


def ours(samples):
    """The seconds taken, and each update's selected volumes, next window and its scores."""
    participant, steps = Reference(samples, 7), []
    loop, seconds, accepted = Loop(samples, rule="paper"), 0.0, 0
    trial = participant.trials(1)[0]
    while accepted < ACCEPTED:
        started = time.process_time()
        played = loop.play([trial])
        seconds += time.process_time() - started
        selected = trial[1][list(played.updates[0].selected)]
        trial = participant.trials(1)[0]
        if len(selected):
            accepted += len(selected)
            # Resting volumes score far from 0 and 1, where an error shows most.
            probe, version = np.vstack(trial[1:]), played.versions[0]
            steps.append((selected, probe, loop.scores(version.model, probe), version.drift_f1))
    return seconds, steps


def cold(samples, steps, **options):
    """The seconds taken, and the largest differences from ours in probability and in F1."""
    added, worst, worst_f1 = samples.patterns[:0], 0.0, 0.0
    started = time.process_time()

    def refit(kept):
        labels = np.r_[samples.labels[kept], np.zeros(len(added), int)]
        return LogisticRegression(**options).fit(np.vstack([samples.patterns[kept], added]), labels)

    for selected, probe, scores, drift_f1 in steps:
        added = np.vstack([added, selected])
        worst = max(worst, np.abs(refit(slice(None)).predict_proba(probe)[:, 0] - scores).max())
        f1s = [
            f1_score(
                samples.labels[held], refit(~held).predict(samples.patterns[held]), pos_label=0
            )
            for held in (samples.runs == run for run in np.unique(samples.runs))
        ]
        worst_f1 = max(worst_f1, abs(np.mean(f1s) - drift_f1))
    return time.process_time() - started, worst, worst_f1


def main():
    samples = real_samples()
    with threadpool_limits(1):
        seconds, steps = ours(samples)
        print(f"Ours: {seconds:.1f} s for {len(steps)} updates.")
        rows = []
        for name, options in {"default": {}, "converged": {"tol": 1e-8, "max_iter": 5000}}.items():
            theirs, worst, worst_f1 = cold(samples, steps, **options)
            rows.append(
                {
                    "scikit-learn": name,
                    "seconds": theirs,
                    "times ours": theirs / seconds,
                    "largest difference in probability": f"{worst:.1e}",
                    "in drift F1": worst_f1,
                }
            )
    print_table(rows)


if __name__ == "__main__":
    main()
