"""How many participants and trials a study needs, from a virtual cohort on a lab's own noise."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from decnef.analysis.learning import FEEDBACK, trial_scores
from decnef.analysis.parallel import run_jobs
from decnef.analysis.regulation import LEARNT, RESPONDED, judge
from decnef.analysis.subjects import Virtual, closed_loop
from decnef.core.errors import DecnefError
from decnef.core.progress import track
from decnef.core.volume import Floats
from decnef.decoding.metrics import averaged, cross_validate
from decnef.preprocessing.normalisation.conventions import normalise_whole_run
from decnef.protocol.load import inherit, override, with_rule
from decnef.protocol.schema import Protocol
from decnef.session.setup import feedback_setup
from decnef.signals.decoder import Decoder
from decnef.simulation.participant import Participant, make_participant
from decnef.simulation.session import residuals_of, train_on
from decnef.simulation.traits import Traits

WANTED_POWER = 0.8
LEARNING, AGAINST_SHAM = "scores rise with practice", "real feedback beats sham"
SIZES = np.arange(2, 501)
_MOST_VOXELS, _MOST_VOLUMES = 400, 300
_STAGES = 6
_RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class Power:
    """All of it is simulated."""

    needed: pd.DataFrame  # participants a group for 80% power, by question and number of trials
    curves: pd.DataFrame  # the power of each size of group
    verdicts: pd.DataFrame  # the share of single learners who get each verdict
    estimates: pd.DataFrame  # of each virtual participant
    assumptions: pd.Series


@dataclass(frozen=True, eq=False)
class _Lab:
    """What the virtual participants take from a localiser."""

    protocol: Protocol
    noise: Floats  # (volumes, voxels)
    traits: dict[str, float]

    def participant(self, kind: str, seed: int) -> tuple[Participant, Decoder]:
        tr_s = self.protocol.timing.assumed_tr_s
        options: dict[str, Any] = {"tr_s": tr_s, "residuals": self.noise, **self.traits}
        person = make_participant(kind, seed, **options)
        return person, train_on(person, self.protocol)


def power(
    decoder: Decoder,
    protocol: Protocol,
    cohort: Virtual,
    days: int,
    learners: float,
    jobs: int | None = None,
) -> Power:
    """The share of people who are not `learners` gain no more from feedback than from sham."""
    if cohort.size < 4 or not 1 <= days <= 100 or not 0 < learners <= 1:
        raise DecnefError(
            "Power needs 4 or more virtual participants, 1 to 100 days, and a share of learners "
            "above 0 and up to 1."
        )
    lab = _lab_of(decoder, protocol, cohort)
    work = [partial(_both_groups, lab, cohort, number + 1, days) for number in range(cohort.size)]
    estimates = pd.concat(track(run_jobs(work, jobs), "Participants", len(work)))
    estimates = estimates.sort_values(["participant", "group", "trials"], ignore_index=True)
    if "change" not in estimates:
        raise DecnefError(f"protocol {protocol.name}: too few feedback trials. Add runs or days.")
    needed, curves = [], []
    for trials, own in estimates.dropna(subset="change").groupby("trials"):
        for question, column in {LEARNING: "change", AGAINST_SHAM: "level"}.items():
            pairs = own.pivot(index="participant", columns="group", values=column).to_numpy()
            place = {"question": question, "trials": trials}
            needed.append(place | _needed(pairs, learners, question))
            shares = _power(_effect(pairs, learners, question), question)
            curves.append(pd.DataFrame(place | {"participants": SIZES, "power": shares}))
    real = estimates[estimates.group == "real"]
    called = {LEARNT: real.verdict == LEARNT, RESPONDED: real.verdict == RESPONDED}
    assumptions = {"protocol": protocol.name, "kind": cohort.kind, "seed": cohort.seed}
    assumptions |= {"virtual_participants": cohort.size, "days": days, "learners": learners}
    assumptions |= {"localiser_auc": _auc(decoder), "virtual_auc": estimates.auc.mean()}
    return Power(
        pd.DataFrame(needed).astype(dict.fromkeys(("participants", "ci_low", "ci_high"), "Int64")),
        pd.concat(curves, ignore_index=True),
        pd.DataFrame(called).groupby(real.trials).mean().reset_index(),
        estimates,
        pd.Series(assumptions),
    )


def _lab_of(decoder: Decoder, protocol: Protocol, cohort: Virtual) -> _Lab:
    """Its noise in space and time, and a class difference that decodes about as well."""
    localiser, random = decoder.localiser, np.random.default_rng(cohort.seed)
    changes = {"training.classes": decoder.classes, "localiser.runs": max(len(localiser.runs), 2)}
    changes |= {"signal.rois": list(localiser.roi_sizes) or None}
    changes |= {"signal.kind": "decoder" if decoder.is_imported else None}
    protocol = override(inherit(protocol, decoder.protocol), changes)
    series = [normalise_whole_run(run)[run.usable] for run in localiser.runs]
    measured = _auc(decoder)
    noise = np.concatenate(series) if math.isnan(measured) else residuals_of(decoder)
    noise = random.permutation(random.permutation(noise)[:_MOST_VOLUMES], axis=1)[:, :_MOST_VOXELS]
    memory = np.mean([np.vdot(s[1:], s[:-1]) / np.vdot(s, s) for s in series])
    # In a virtual brain, only the 64% of the noise that voxels share has a memory.
    memory_s = -decoder.tr_s / math.log(np.clip(memory / 0.64, 0.01, 0.95))
    lab = _Lab(protocol, noise, {"noise_memory_s": memory_s, "separation": Traits.separation})
    for pilot in range(0 if math.isnan(measured) else 5):
        found = _auc(lab.participant(cohort.kind, cohort.seed_of(cohort.size + 1 + pilot))[1])
        wanted, reached = stats.norm.ppf(np.clip([measured, found], 0.55, 0.998))
        lab.traits["separation"] *= (wanted / reached) ** (0.8 / (1 + pilot / 2))
    return lab


def _auc(decoder: Decoder) -> float:
    if not decoder.is_labelled:
        return math.nan
    settings = decoder.protocol.classifier
    return averaged([cross_validate(settings, r.samples) for r in decoder.readouts]).auc


def _both_groups(lab: _Lab, cohort: Virtual, number: int, days: int) -> pd.DataFrame:
    """One person on the same noise, with real feedback and with sham, judged at several stages."""
    rows = []
    for group in ("real", "sham"):
        person, decoder = lab.participant(cohort.kind, cohort.seed_of(number))
        tables = []
        for day in range(1, days + 1):
            setup = feedback_setup(decoder, lab.protocol, cohort.name(number), day)
            if group == "sham":  # nothing that is learnt would be shown
                sham = {"group": "random", "seed": cohort.seed_of(number) * days + day}
                assigned = setup.assigned.model_copy(update=sham)
                setup = replace(setup, protocol=with_rule(setup.protocol, "off"), assigned=assigned)
            attempts = closed_loop(person, setup).attempts
            tables.append(trial_scores(attempts, setup.signal.chance(decoder)).assign(session=day))
        trials = pd.concat(tables, ignore_index=True).query(f"part == '{FEEDBACK}'")
        ends = trials.groupby(["session", "run"]).size().cumsum().to_numpy()
        tags = {"participant": cohort.name(number), "group": group, "auc": _auc(decoder)}
        for end in np.unique([part[-1] for part in np.array_split(ends, _STAGES) if len(part)]):
            rows.append(tags | judge(trials[:end]) | {"trials": end})
    return pd.DataFrame(rows)


def _effect(pairs: Floats, learners: float, question: str) -> float:
    """Cohen's d, from each person's estimate under real feedback and under sham."""
    real, sham = pairs.T
    gap = np.mean(real - sham)  # the same noise is in both, and cancels
    variance = learners * real.var(ddof=1) + (1 - learners) * (sham.var(ddof=1) + learners * gap**2)
    if question == AGAINST_SHAM:
        variance = (variance + sham.var(ddof=1)) / 2
    return float(learners * gap / math.sqrt(variance + 1e-12))


def _power(effect: float, question: str) -> Floats:
    """Of a two-sided t-test at 0.05, in the right direction, for each of `SIZES`."""
    groups = 2 if question == AGAINST_SHAM else 1
    df = groups * (SIZES - 1)
    centre = np.clip(effect * np.sqrt(SIZES / groups), -5, 30)
    return np.asarray(stats.nct.sf(stats.t.ppf(0.975, df), df, centre))


def _needed(pairs: Floats, learners: float, question: str) -> dict[str, float]:
    """The interval is the simulation's own error, from resampling its participants."""
    draws = np.random.default_rng(0).integers(len(pairs), size=(_RESAMPLES, len(pairs)))
    low, high = np.quantile([_effect(pairs[d], learners, question) for d in draws], [0.025, 0.975])
    effects = {"participants": _effect(pairs, learners, question), "ci_low": high, "ci_high": low}
    enough = {name: SIZES[_power(d, question) >= WANTED_POWER] for name, d in effects.items()}
    sizes = {name: found[0] if len(found) else math.nan for name, found in enough.items()}
    return {"d": effects["participants"]} | sizes
