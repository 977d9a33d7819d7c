"""What adaptation gains, on real and simulated data, and what breathing and movement earn.

The defaults were tuned on seeds below 4000 and on Haxby's pairs without face or cat. Exits with 1
if they miss a target.
"""

import json
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from threadpoolctl import threadpool_limits

from decnef.cli.printing import print_table
from decnef.core.progress import track
from tests.benchmarks import live_accuracy
from tests.benchmarks.adaptation_artefacts import HEADS, Artefact, Opportunist
from tests.benchmarks.adaptation_cases import RealNoise, RealReference, Virtual
from tests.benchmarks.adaptation_real import PAIRS, AllReal

FIRST_SEED = 4000
NO_REST = (("timing.rest_s", 0), ("timing.fixation_s", 0), ("timing.baseline_volumes", 2))
# Live F1 of release 0.1.0, in the order of `live_accuracy.cases`.
RELEASED_F1 = (0.938, 0.992, 0.968, 0.835)


def traits(**values):
    return tuple(values.items())


VARYING_CUE = traits(cue=1.3, cue_spread=0.5, cue_overlap=0.25, cue_habituation=0.005)
CASES = {
    "reference": RealReference(),
    "personal": Virtual("personal"),
    "weak": Virtual("weak"),
    "noise": Virtual("noise"),
    "cue": Virtual("cue"),
    "learner": Virtual("learner", 140),
    "graded": Virtual("graded"),
    "strategist": Virtual("strategist"),
    "drifting": Virtual("drifting"),
    "weak in real noise": RealNoise(("face", "house"), traits(target=0.15, personal=0)),
    "personal in real noise": RealNoise(("face", "house"), traits(target=0.15)),
    "varying cue response": Virtual("cue", traits=VARYING_CUE),
    "weak with a varying cue response": Virtual("weak", traits=VARYING_CUE),
    "weak in slow noise without rest": Virtual(
        "weak", traits=traits(target=0.35, noise_memory_s=8), protocol=NO_REST
    ),
    "personal without rest": Virtual("personal", protocol=NO_REST),
    "personal in 70% of trials": Virtual("personal", traits=traits(success_rate=0.7)),
    "personal at half size": Virtual("personal", traits=traits(personal=0.75)),
    "personal in 800 voxels": Virtual("personal", voxels=800),
}
COMPARED = [("noise", "paper"), ("cue", "paper"), ("learner", "paper"), ("learner", "off")]
ARTEFACTS = {
    "breathing +1.5%": traits(breathing_percent=1.5),
    "breathing -1.5%": traits(breathing_percent=-1.5),
    "nod 0.3 mm": traits(nod_mm=0.3),
}


class Bench:
    """Runs cases, keeps their results in a folder, and notes the targets that they miss."""

    def __init__(self, seeds, jobs, folder):
        self.seeds, self.few, self.jobs, self.folder = seeds, max(seeds // 3, 2), jobs, folder
        self.misses = []

    def measure(self, name, case, count, rule="guarded", first=FIRST_SEED):
        """Each measure over the seeds. What the folder already holds is not run again."""
        path = self.folder / f"{name}, {rule}.jsonl"
        done = len(path.read_text().splitlines()) if path.exists() else 0
        work = (delayed(case)(rule, first + seed) for seed in range(done, count))
        for row in track(Parallel(self.jobs, return_as="generator")(work), path.stem, count - done):
            with path.open("a") as file:
                print(json.dumps({k: np.array(v).tolist() for k, v in row.items()}), file=file)
        rows = [json.loads(line) for line in path.read_text().splitlines()[:count]]
        return {key: np.array([row[key] for row in rows], float) for key in rows[0]}

    def expect(self, is_met, target):
        self.misses += [] if is_met else [target]


def interval(values, digits=3):
    """The mean with its 95% interval."""
    if values is None or np.isnan(values).any():
        return None
    half = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{values.mean():z.{digits}f} ± {half:.{digits}f}"


def share(happened):
    """With its exact 95% interval."""
    low, high = stats.binomtest(int(happened.sum()), len(happened)).proportion_ci()
    return f"{happened.sum()} of {len(happened)}, {happened.mean():.1%} ({low:.1%} to {high:.1%})"


def real(bench):
    print(
        "\nReal throughout: AUC of a trial's feedback. Intervals are over pairs, which share data."
    )
    rows = []
    for first_run in (1, 4, 7, 10):
        split = f"runs {first_run}-{first_run + 2}"
        found = bench.measure(f"haxby {split}", AllReal(first_run), len(PAIRS), first=0)
        found["gain"] = found["adapted"] - found["frozen"]
        found["gain_pair"] = found["adapted_pair"] - found["frozen_pair"]
        tuned = found["tuned_on"] > 0
        groups = {"all": tuned | True, "tuned on": tuned, "with face or cat": ~tuned}
        columns = ("frozen", "adapted", "gain", "frozen_pair", "adapted_pair", "gain_pair")
        rows += [
            {"trained on": split, "pairs": name} | {c: interval(found[c][chosen]) for c in columns}
            for name, chosen in groups.items()
        ]
        bench.expect(found["adapted"].mean() >= 0.83, f"{split}: 0.83 against the other states")
        bench.expect(found["gain"].mean() >= 0.02, f"{split}: 0.02 above the frozen decoder")
        bench.expect(found["gain_pair"].mean() >= 0, f"{split}: no loss against the pair")
    print_table(rows)


def accuracy(bench):
    print("\nReal runs, leaving one out: live F1.")
    rows = []
    for (name, case), released in zip(live_accuracy.cases().items(), RELEASED_F1, strict=True):
        f1 = live_accuracy.live_f1(live_accuracy.with_window(*case))
        rows.append({"runs": name, "now": f1, "0.1.0": released})
        bench.expect(f1 >= released - 0.01, f"{name}: live F1 within 0.01")
    print_table(rows)


def artefacts(bench):
    print(
        "\nSimulated whole heads: how far an artefact moves feedback, and what contingency loses."
    )
    rows = []
    for head in HEADS:
        clean = bench.measure(f"{head} head", Artefact(head), bench.few)["contingency"]
        for name, sizes in ARTEFACTS.items():
            found = bench.measure(f"{head} head, {name}", Artefact(head, sizes), bench.few)
            found["contingency"] -= clean
            for column, decoder in enumerate(("frozen", "adapted")):
                own = {key: values[:, column] for key, values in found.items()}
                labels = {"head": head, "artefact": name, "decoder": decoder}
                rows.append(labels | {key: interval(own[key]) for key in reversed(own)})
                case = ", ".join(labels.values())
                bench.expect(abs(own["moves"].mean()) <= 0.03, f"{case}: moves at most 0.03")
                bench.expect(own["contingency"].mean() >= -0.02, f"{case}: contingency within 0.02")
    print_table(rows)


def opportunist(bench):
    print("\nThe opportunist's chances after 140 trials, from 0.25 each.")
    rows = []
    for name, remove in (("not removed", False), ("removed", True)):
        rates = bench.measure(f"opportunist, artefacts {name}", Opportunist(remove), bench.few)
        rows.append({"artefacts": name} | {key: interval(v, 2) for key, v in rates.items()})
    means = {key: values.mean() for key, values in rates.items()}
    bench.expect(means.pop("success") > 0.6 > 0.4 > max(means.values()), "learns the target alone")
    print_table(rows)


def simulated(bench):
    print("\nSimulated participants under the guarded rule.")
    results = {name: bench.measure(name, case, bench.seeds) for name, case in CASES.items()}
    columns = ("excess", "rest", "drift", "new_runs", "static", "gain")
    print_table(
        [{"case": name} | {c: interval(r.get(c)) for c in columns} for name, r in results.items()]
    )
    for name, found in results.items():
        never_succeeds = np.isnan(found["gain"]).all()
        bench.expect(
            not never_succeeds or abs(found["excess"].mean()) <= 0.03, f"{name}: inflation"
        )
        bench.expect(found["rest"].mean() <= 0.03, f"{name}: inflation at rest")
    bench.expect(results["reference"]["gain"].mean() >= 0.12, "reference: a gain of 0.12")
    for key, loss, most in (("gain", 0.02, 0.01), ("new_runs", 0.03, 0.03)):
        changes = np.concatenate([found.get(key, []) for found in results.values()])
        lost = changes[~np.isnan(changes)] < -loss
        print(f"Sessions with {key} below -{loss}: {share(lost)}; lowest {np.nanmin(changes):.3f}")
        bench.expect(
            lost.mean() <= most, f"at most {most:.0%} of sessions with {key} below -{loss}"
        )


def rules(bench):
    print("\nSimulated participants under each rule.")
    listed = sorted([*COMPARED, *{(name, "guarded") for name, _ in COMPARED}])
    results = {
        (name, rule): bench.measure(
            name, CASES[name], bench.few if rule == "paper" else bench.seeds, rule
        )
        for name, rule in listed
    }
    print_table(
        [
            {"case": name, "rule": rule}
            | {c: interval(found[c]) for c in ("excess", "contingency", "new_runs")}
            | {
                "trials to criterion": interval(found["criterion"], 0),
                "reached": found["reached"].mean(),
            }
            for (name, rule), found in results.items()
        ]
    )


PARTS = {part.__name__: part for part in (real, accuracy, artefacts, opportunist, simulated, rules)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--seeds", default=45, show_default=True, help="Slow cases take a third as many.")
@click.option("--jobs", default=1, show_default=True)
@click.option("--keep", type=Path, help="Keep results in this folder, and resume from it.")
def main(parts, seeds, jobs, keep):
    print("Means with 95% intervals.")
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        bench = Bench(seeds, jobs, keep or Path(scratch))
        bench.folder.mkdir(exist_ok=True)
        for name in parts or PARTS:
            PARTS[name](bench)
    print("\n".join(f"MISSED {miss}" for miss in bench.misses) or "All targets are met.")
    sys.exit(bool(bench.misses))


if __name__ == "__main__":
    main()
