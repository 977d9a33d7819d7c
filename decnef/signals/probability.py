"""A classifier's probability of the target, adapted between trials."""

from typing import Self

from decnef.core.volume import Arrays, Floats
from decnef.decoding.model import Model
from decnef.protocol.schema import Protocol
from decnef.records import Action, AdaptationPaused, ProtocolSwapped, Request, RolledBack
from decnef.signals.adaptation.adapter import Adapter
from decnef.signals.adaptation.evidence import evidence_of
from decnef.signals.adaptation.goal import weights_of
from decnef.signals.base import Decision, ScoredTrial
from decnef.signals.decoder import Decoder
from decnef.signals.frozen import FrozenDecoder


class Probability(FrozenDecoder):
    """A classifier's probability of the target class."""

    revision = 4

    def __init__(self, decoder: Decoder, protocol: Protocol, target: str) -> None:
        super().__init__(decoder, protocol, target)
        self._adapter = Adapter(
            protocol.adaptation,
            protocol.classifier,
            decoder.readout.samples,
            self._frozen,
            decoder.classes.index(target),
            protocol.feedback.direction,
        )

    def _model_for(self, target: str) -> Model:
        """What has been learnt is for the participant's own target."""
        return self._model if target == self.target else self._frozen

    def learn(self, scored: ScoredTrial) -> Decision | None:
        if scored.trial.target != self.target or scored.labelled:
            return None
        evidence = evidence_of(scored, self.decoder.readout.calibration, self.protocol)
        return self._adapter.learn(evidence)

    def steer(self, request: Request) -> Decision:
        match request:
            case AdaptationPaused(paused=paused):
                self._adapter.pause(paused)
                reason = "adaptation paused" if paused else "adaptation resumed"
            case RolledBack(version=version):
                self._adapter.roll_back(version)
                reason = f"rolled back to version {version}"
            case ProtocolSwapped(protocol=protocol):
                self._adapter.configure(protocol.adaptation)
                self.protocol = protocol
                reason = f"protocol swapped to {protocol.name}"
            case _:
                reason = "learnt afresh from this session by a newer decnef"
        return self._adapter.decision(Action.OPERATOR, reason)

    def adapted(self) -> Self:
        return self._with(self._adapter.current.model, self._adapter.current.number)

    def weights(self) -> Floats | None:
        return weights_of(self._model)

    def with_weights(self, weights: Floats, version: int) -> Self:
        model = self._adapter.model_of(weights.reshape(len(self.decoder.classes), -1))
        return self._with(model, version)

    def state(self) -> Arrays:
        return self._adapter.state()

    def restore(self, state: Arrays, same_day: bool) -> None:
        self._adapter.restore(state, same_day)
