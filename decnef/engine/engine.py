"""The whole engine: volumes and control records in, output records out."""

import math

import numpy as np

from decnef.core.trials import Sample
from decnef.core.volume import Arrays, Floats, Volume
from decnef.engine.learning import Refit, RefitResult, Runner
from decnef.engine.trial_loop import TrialLoop
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.schema import Protocol
from decnef.records import (
    Assigned,
    Control,
    InRun,
    Output,
    ProtocolSwapped,
    RunStarted,
    VolumeMeasured,
)
from decnef.signals.base import Signal

Input = Control | Volume | Sample


class Engine:
    """Feed `RunStarted`, volumes in rising order, then `RunEnded`, for each run.

    This one is a localiser's: it only realigns, to the first volume after the warm-up.
    """

    def __init__(self, protocol: Protocol) -> None:
        self.pose = np.eye(4)  # of the latest volume
        self.sample: Sample | None = None
        self._protocol = protocol
        self._run = InRun(run=0, attempt=0)
        self.sampler: Sampler | None = None

    @property
    def refit(self) -> Refit | None:
        """A job to run anywhere. Hand its result to `finish_refit`."""
        return None

    @property
    def failure(self) -> str | None:
        """The latest error that the signal raised in this run, if it was forgiven."""
        return None

    def finish_refit(self, result: RefitResult) -> list[Output]:
        return []

    def feed(self, item: Input) -> list[Output]:
        if isinstance(item, Volume):
            return self._measure(item)
        if isinstance(item, ProtocolSwapped):
            self._protocol = item.protocol
        if isinstance(item, RunStarted):
            self._run = item
            if self.sampler:
                self.sampler.start_run()
        return self._score(item)

    def settle(self, runner: Runner = Refit.__call__) -> list[Output]:
        """Do the waiting refits here and now."""
        outputs = []
        while job := self.refit:
            outputs += self.finish_refit(runner(job))
        return outputs

    def run(self, item: Input, runner: Runner = Refit.__call__) -> list[Output]:
        return self.feed(item) + self.settle(runner)

    def _score(self, item: Control | Sample) -> list[Output]:
        return []

    def _measure(self, volume: Volume) -> list[Output]:
        warmup = volume.index < self._protocol.timing.warmup_volumes
        if self.sampler is None:
            if warmup:
                return []
            self.sampler = Sampler(volume, np.empty((0, 3), int), self._protocol.preprocessing)
        found = self.sampler.measure(volume)
        self.pose = np.asarray(found.pose)
        measured = VolumeMeasured(
            **self._run.where,
            index=volume.index,
            motion=found.motion.tolist(),
            framewise_displacement_mm=found.framewise_displacement_mm,
            match=found.match if math.isfinite(found.match) else None,
            rejection=found.rejection,
            warmup=warmup,
            brain_percent=next(iter(found.head.tolist()), None),
        )
        self.sample = found.sample(volume.index, warmup)
        return [measured, *self._score(self.sample)]


class FeedbackEngine(Engine):
    """Scores with the signal that it is handed. Without a sampler, it takes only samples."""

    def __init__(
        self, signal: Signal, tr_s: float, assigned: Assigned, sampler: Sampler | None
    ) -> None:
        super().__init__(signal.protocol)
        self.sampler = sampler
        self._loop = TrialLoop(signal, signal.protocol, tr_s, assigned)
        self.signal, self.payout = signal, self._loop.payout

    @property
    def refit(self) -> Refit | None:
        return self._loop.refit

    @property
    def failure(self) -> str | None:
        return self._loop.failure

    def forgive(self) -> None:
        """With a person in the scanner, an error in the signal must cost only its score."""
        self._loop.forgives = True

    def skim(self, features: list[Floats | None]) -> None:
        """For sweeps: score only trials, and share features with other passes over the volumes."""
        self._loop.skim(features)

    def finish_refit(self, result: RefitResult) -> list[Output]:
        return self._loop.finish_refit(result)

    def state(self) -> Arrays:
        """What has been learnt. Take it once settled."""
        elapsed = {"elapsed_s": np.array(self._loop.elapsed_s)}
        return self.signal.state() | self._loop.extractor.state() | elapsed

    def restore(self, state: Arrays, same_day: bool) -> None:
        self.signal.restore({k: v for k, v in state.items() if k != "elapsed_s"}, same_day)
        if same_day:
            self._loop.extractor.restore(state)
        self._loop.go_on(float(state["elapsed_s"]))

    def _score(self, item: Control | Sample) -> list[Output]:
        return self._loop.feed(item)
