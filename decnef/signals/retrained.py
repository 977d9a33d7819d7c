"""A classifier that is trained again after each run, on the latest labelled blocks."""

from typing import Self

import numpy as np

from decnef.core.errors import DecnefError
from decnef.core.volume import Arrays, Floats, Ints
from decnef.decoding.classifiers import fit
from decnef.decoding.model import LinearModel, Model
from decnef.protocol.schema import Protocol
from decnef.records import Action, AdaptationPaused, Request, RolledBack
from decnef.signals.base import Decision, ScoredTrial
from decnef.signals.decoder import Decoder
from decnef.signals.frozen import FrozenDecoder


class RetrainedDecoder(FrozenDecoder):
    """A classifier that is trained again after each run, on the latest labelled blocks."""

    def __init__(self, decoder: Decoder, protocol: Protocol, target: str) -> None:
        super().__init__(decoder, protocol, target)
        if not isinstance(self._frozen, LinearModel):
            raise DecnefError(
                "A retrained decoder is stored by its weights. Choose a linear classifier."
            )
        self._latest: Model = self._frozen
        self._number, self._is_paused, self._has_news = 0, False, False
        self._forget()

    def learn(self, scored: ScoredTrial) -> None:
        if scored.labelled and not self._is_paused and self.protocol.adaptation.rule != "off":
            patterns = np.array([volume.features for volume in scored.window])
            self._add(self.decoder.classes.index(str(scored.trial.target)), patterns)
            self._has_news = True

    def end_run(self) -> Decision | None:
        if not self._has_news:
            return None
        self._has_news = False
        patterns, labels, _ = self._stacked()
        self._latest = fit(self.protocol.classifier, patterns, labels)
        self._number += 1
        blocks = sum(map(len, self._blocks))
        return Decision(Action.ACCEPTED, f"trained on the latest {blocks} labelled blocks")

    def steer(self, request: Request) -> Decision:
        reason = "settings noted"
        if isinstance(request, AdaptationPaused):
            self._is_paused = request.paused
            reason = "retraining paused" if request.paused else "retraining resumed"
        if isinstance(request, RolledBack):
            if request.version:
                raise DecnefError("A retrained decoder can be rolled back only to version 0.")
            self._forget()
            self._latest, reason = self._frozen, "rolled back to version 0"
            self._number += 1
        return Decision(Action.OPERATOR, reason, paused=self._is_paused)

    def adapted(self) -> Self:
        return self._with(self._latest, self._number)

    def weights(self) -> Floats | None:
        return self._model.stacked if isinstance(self._model, LinearModel) else None

    def with_weights(self, weights: Floats, version: int) -> Self:
        return self._with(LinearModel.unstacked(weights.reshape(len(self._blocks), -1)), version)

    def state(self) -> Arrays:
        assert isinstance(self._latest, LinearModel)
        arrays = dict(zip(("patterns", "labels", "blocks"), self._stacked(), strict=True))
        counts = np.array([self._number, self._is_paused, self._has_news])
        return arrays | {"weights": self._latest.stacked, "counts": counts}

    def restore(self, state: Arrays, same_day: bool) -> None:
        self._fill(state["patterns"], state["labels"], state["blocks"])
        self._latest = LinearModel.unstacked(state["weights"])
        self._number, paused, news = state["counts"].tolist()
        self._is_paused, self._has_news = same_day and bool(paused), bool(news)

    def _forget(self) -> None:
        """The localiser's trials are the first blocks."""
        samples = self.decoder.readout.samples
        self._fill(samples.patterns, samples.labels, samples.trials)
        self._has_news = False

    def _fill(self, patterns: Floats, labels: Ints, blocks: Ints) -> None:
        self._blocks: list[list[Floats]] = [[] for _ in self.decoder.classes]
        for block in np.unique(blocks):
            self._add(labels[blocks == block][0], patterns[blocks == block])

    def _add(self, label: int, patterns: Floats) -> None:
        kept = self.protocol.signal.latest_blocks
        self._blocks[label] = [*self._blocks[label], patterns][-kept:]

    def _stacked(self) -> tuple[Floats, Ints, Ints]:
        blocks = [(label, block) for label, own in enumerate(self._blocks) for block in own]
        sizes = [len(block) for _, block in blocks]
        labels = np.repeat([label for label, _ in blocks], sizes)
        return np.concatenate([b for _, b in blocks]), labels, np.repeat(range(len(blocks)), sizes)
