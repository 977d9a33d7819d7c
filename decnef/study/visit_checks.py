"""Preflight for a feedback visit, and for a localiser."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from decnef.core.errors import DecnefError
from decnef.link.stimuli import Stimuli
from decnef.preprocessing.artefacts import what_stays_in
from decnef.protocol.load import load_protocol
from decnef.session.setup import LocaliserSetup, Setup
from decnef.signals.decoder import Decoder
from decnef.study.catalogue import Catalogue
from decnef.study.fitness import no_go, weakest
from decnef.study.localiser_plan import LocaliserPlan, LocaliserRequest, plan_localiser
from decnef.study.localiser_training import MaskChoice
from decnef.study.planning import Plan, plan_visit
from decnef.study.preflight import Checks, Preflight, Skipped
from decnef.study.request import Request, require_confirmed
from decnef.study.running import planned, protocol_file
from decnef.study.study import Study
from decnef.study.visit import check_feedback_screens
from decnef.training.saved import load_decoder


class _Unsound(DecnefError):
    """The decoder, as against the protocol or the request."""


@dataclass
class FeedbackChecks(Preflight):
    """A request without a subject is for the room and the decoder alone."""

    request: Request
    home: Path | None  # the study
    out: Path

    def _own_checks(self) -> Checks:
        return {
            "decoder": self._decoder,
            "mask": self._mask,
            "artefacts": self._artefacts,
            "protocol": self._protocol,
            "visit": self._visit,
            "disk": self._disk,
        }

    def _checked_stimuli(self) -> Stimuli:
        lab = self.lab.showing(protocol_file(self._plan, self.home))
        check_feedback_screens(lab, self._setup)
        return lab.stimuli

    @cached_property
    def _planned(self) -> Plan | DecnefError:
        request = self.request
        try:
            if self.home:
                return planned(request, Study.open(self.home), self._load)
            if request.subject:
                return plan_visit(request, Catalogue(self.out), self._load)
            nobody = replace(request, subject="anonymous", new_session=True)
            return plan_visit(nobody, Catalogue(self.out, depth=0), self._load)
        except DecnefError as error:
            return error

    @property
    def _plan(self) -> Plan:
        if isinstance(self._planned, DecnefError):
            raise Skipped("mend the decoder or the protocol first")
        return self._planned

    @property
    def _setup(self) -> Setup:
        return self._plan.setup

    def _load(self, folder: Path) -> Decoder:
        try:
            return load_decoder(folder)
        except DecnefError as error:
            raise _Unsound(error) from error

    def _decoder(self) -> str:
        """As it will run: trained to the protocol's settings, and for its target."""
        if isinstance(self._planned, _Unsound):
            raise self._planned
        decoder, judged = self._setup.decoder, self._plan.weakest
        if self._plan.is_vouched_for:
            judged = weakest(self._setup, self._plan.targets, {})
        for slip in no_go(self._setup, judged):
            raise DecnefError(f"{slip.text} {slip.remedy}.")
        names = " / ".join(decoder.classes or decoder.localiser.rois)
        found = (
            f"held-out AUC {judged[1]:.2f} for '{judged[0]}'" if judged else "no accuracy measured"
        )
        return f"{names}, {found}, TR {decoder.tr_s:g} s"

    def _mask(self) -> str:
        decoder = self._setup.decoder
        if not decoder.localiser.runs:
            raise Skipped("this decoder holds no recorded run")
        live = float(np.mean(decoder.localiser.runs[0].values.std(axis=0) > 0))
        if live < 0.5:
            raise DecnefError(
                f"only {live:.0%} of the ROI has signal. Make the mask again, and retrain."
            )
        return f"{len(decoder.localiser.roi)} voxels, {live:.0%} with signal"

    def _artefacts(self) -> str:
        if said := what_stays_in(self._setup.decoder.localiser.runs, self._setup.protocol):
            raise Skipped(said)
        return "breathing and movement are removed"

    def _protocol(self) -> str:
        if isinstance(self._planned, _Unsound) and isinstance(self.request.protocol, str):
            load_protocol(self.request.protocol)
        elif type(self._planned) is DecnefError:
            raise self._planned
        setup = self._setup
        setup.engine()
        lengths = " or ".join(
            f"{volumes} volumes a run ({volumes * setup.tr_s / 60:.1f} min)"
            for volumes in dict.fromkeys(self._lengths)
        )
        return f"{setup.protocol.name}: {len(self._lengths)} runs; set the scanner to {lengths}"

    @cached_property
    def _lengths(self) -> list[int]:
        runs = range(1, len(self._setup.protocol.schedule) + 1)
        return [self._setup.plan(run).n_volumes for run in runs]

    def _visit(self) -> str:
        if not self.request.subject:
            raise Skipped("to compare it with earlier visits, add --subject")
        plan = self._plan
        require_confirmed(plan.slips, ["no-go"])
        return (
            f"{self.request.subject}, day {plan.slot.day}" + ", to be resumed" * plan.slot.resumes
        )

    def _disk(self) -> str:
        setup = self._setup
        folder = next(path for path in (self.out, *self.out.resolve().parents) if path.is_dir())
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise DecnefError(f"cannot write in {folder}. Choose another --out.") from error
        volume = setup.decoder.localiser.reference.data.nbytes
        needed_gb = 2 * sum(self._lengths) * volume / 1e9  # with repeats
        free_gb = shutil.disk_usage(folder).free / 1e9
        if free_gb < needed_gb:
            raise DecnefError(f"{free_gb:.1f} GB are free in {folder}. Make it {needed_gb:.1f}.")
        return f"{free_gb:.0f} GB free, about {needed_gb:.1f} GB needed"


@dataclass
class LocaliserChecks(Preflight):
    subject: str
    study: Study

    def _own_checks(self) -> Checks:
        return {"localiser": self._localiser}

    def _checked_stimuli(self) -> Stimuli:
        self._plan.check_screens()
        return self._plan.lab.stimuli

    @cached_property
    def _plan(self) -> LocaliserPlan:
        request = LocaliserRequest(Request(self.subject, resume=True), MaskChoice())
        return plan_localiser(request, self.study, self.lab)

    @property
    def _setup(self) -> LocaliserSetup:
        try:
            return self._plan.setup
        except DecnefError as error:
            raise Skipped("mend the localiser first") from error

    def _localiser(self) -> str:
        setup, task = self._plan.setup, self._plan.task
        volumes = task.script(setup.protocol, setup.tr_s, 1).n_volumes
        return (
            f"{' / '.join(task.pictures) or 'rest'}: {task.n_runs(setup.protocol)} runs; set the "
            f"scanner to {volumes} volumes a run"
        )
