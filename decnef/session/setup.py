"""What a session starts from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from decnef.core.errors import DecnefError
from decnef.core.volume import Arrays, Floats
from decnef.engine.engine import Engine, FeedbackEngine
from decnef.preprocessing.sampler import Sampler
from decnef.protocol.days import for_day
from decnef.protocol.load import inherit, with_rule
from decnef.protocol.schema import Protocol
from decnef.protocol.timing import RunPlan, plan_run
from decnef.records import Assigned, Confirmed, SessionKind
from decnef.signals.base import Signal
from decnef.signals.decoder import Decoder
from decnef.signals.registry import signal_named, target_named
from decnef.store.seal import Seal


@dataclass(frozen=True, eq=False, kw_only=True)
class LocaliserSetup:
    """All that a session without a signal needs."""

    protocol: Protocol
    tr_s: float
    kind: SessionKind = "localiser"
    subject: str = "anonymous"
    day: int = 1
    seal: Seal | None = None
    files: Mapping[str, str] = field(default_factory=dict)  # further files, by name
    confirmed: tuple[Confirmed, ...] = ()
    simulated: bool = False

    @property
    def chance(self) -> float:
        return 0.5

    def plan(self, run: int, protocol: Protocol | None = None) -> RunPlan:
        """`protocol` is for one that has been swapped in."""
        return plan_run(protocol or self.protocol, self.tr_s, run, f"{self.subject} {self.day}")

    def engine(self) -> Engine:
        return Engine(self.protocol)


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup(LocaliserSetup):
    """A session with scores. `feedback_setup` makes its decoder and protocol agree."""

    decoder: Decoder
    assigned: Assigned
    kind: SessionKind = "replay"
    carried: Arrays | None = None  # what was learnt on an earlier day
    replay_of: float | None = None
    earned_before: float = 0.0
    features: list[Floats | None] | None = None  # see `FeedbackEngine.skim`

    @property
    def signal(self) -> type[Signal]:
        return signal_named(self.protocol.signal.kind)

    @property
    def chance(self) -> float:
        return chance_of(self.decoder, self.protocol)

    def engine(self, realigns: bool = True) -> FeedbackEngine:
        localiser, protocol = self.decoder.localiser, self.protocol
        sampler = (
            Sampler(localiser.reference, localiser.roi, protocol.preprocessing)
            if realigns
            else None
        )
        signal = self.signal(self.decoder, protocol, self.assigned.target)
        engine = FeedbackEngine(signal, self.tr_s, self.assigned, sampler)
        engine.payout.earnings.before = self.earned_before
        if self.kind == "live":
            engine.forgive()
        if self.features is not None:
            engine.skim(self.features)
        if self.carried is not None:
            engine.restore(self.carried, same_day=False)
        return engine


def feedback_setup(
    decoder: Decoder, protocol: Protocol, subject: str = "anonymous", day: int = 1, order: int = 0
) -> Setup:
    """`order` is the participant's place in a counterbalanced study."""
    from decnef.training.fit import under  # slow to import, and not needed to read a session

    protocol = inherit(for_day(protocol, day, order), decoder.protocol)
    decoder = under(decoder, protocol)
    if not signal_named(protocol.signal.kind).learns():
        protocol = with_rule(protocol, "off")
    if "training" in protocol.schedule and protocol.signal.kind in ("decoder", "mean_of_decoders"):
        raise DecnefError(
            f"protocol {protocol.name}: this signal does not learn from a training run. Set "
            "'signal.kind' to \"retrained_decoder\"."
        )
    design = protocol.trials
    listed = {trial.target for run in design.listed for trial in run}
    for name in {*design.targets, *design.training_targets, *listed}:
        target_named(decoder, protocol, name)
    return Setup(
        protocol=protocol,
        tr_s=protocol.timing.tr_s or decoder.tr_s,
        subject=subject,
        day=day,
        decoder=decoder,
        assigned=Assigned(target=target_named(decoder, protocol, protocol.feedback.target)),
    )


def chance_of(decoder: Decoder, protocol: Protocol) -> float:
    """The score of noise."""
    share = signal_named(protocol.signal.kind).chance(decoder)
    return 1 - share if protocol.feedback.direction == "down" else share
