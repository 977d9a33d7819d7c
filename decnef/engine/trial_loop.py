"""From samples to trial scores and refits.

After each trial the loop sets `refit`, and its driver runs that job wherever it likes. The new
version takes over at the next trial's window, and inputs from there on queue until the result is
back. So the output never depends on how long a refit took.
"""

from collections import deque

from decnef.core.trials import Sample
from decnef.core.volume import Floats
from decnef.engine.features import Remembered
from decnef.engine.learning import Refit, RefitResult
from decnef.engine.payout import Payout
from decnef.engine.scorer import RunScorer
from decnef.engine.timeline import Timeline
from decnef.protocol.schema import Protocol
from decnef.records import (
    Assigned,
    Control,
    DeadlinePassed,
    FeedbackSent,
    Output,
    ProtocolSwapped,
    RunEnded,
    RunStarted,
    TrialAdded,
    TrialShown,
)
from decnef.signals.base import Extractor, Signal


class TrialLoop:
    def __init__(self, signal: Signal, protocol: Protocol, tr_s: float, assigned: Assigned) -> None:
        self.signal, self.protocol = signal, protocol
        self.payout = Payout(assigned)
        self.elapsed_s = 0.0  # scanner time of the runs before this one
        self.refit: Refit | None = None
        self.forgives = False  # errors in the signal's scoring
        self._skims = False
        self.latest = self._adapted = signal.adapted()
        self._tr_s, self._assigned = tr_s, assigned
        self._queue: deque[Control | Sample] = deque()
        self._start(RunStarted(run=0, attempt=0, mode="static", trials=()), signal.extractor())

    @property
    def extractor(self) -> Extractor:
        return self._scorer.features.extractor

    @property
    def failure(self) -> str | None:
        return self._scorer.failure

    def feed(self, item: Control | Sample) -> list[Output]:
        self._queue.append(item)
        return self._drain()

    def finish_refit(self, result: RefitResult) -> list[Output]:
        self.refit, self.latest = None, result.adapted
        return [*filter(None, [result.record]), *self._drain()]

    def go_on(self, elapsed_s: float) -> None:
        """The signal has been restored."""
        self.elapsed_s = elapsed_s
        self.latest = self._adapted = self.signal.adapted()

    def skim(self, features: list[Floats | None]) -> None:
        self._skims = True
        self._start(self.timeline.started, Remembered(self.extractor, features))

    def _start(self, started: RunStarted, extractor: Extractor) -> None:
        self.timeline = Timeline(started, self.protocol, self._tr_s)
        self._scorer = RunScorer(self.signal, self._assigned, extractor, self.timeline)
        self._scorer.forgives = self.forgives
        self._scored = 0

    def _drain(self) -> list[Output]:
        outputs: list[Output] = []
        while (step := self._step()) is not None:
            outputs += step
        return outputs

    def _step(self) -> list[Output] | None:
        """Do the next thing, or return None if there is none or it has to wait."""
        timeline = self.timeline
        if self._scored < timeline.closed:
            return self._score_trial() if self._adopt_refit() else None
        if not self._queue:
            return None
        item = self._queue[0]
        if not isinstance(item, Sample):
            if not self._adopt_refit():
                return None
            self._queue.popleft()
            self._control(item)
            return []
        if item.index > timeline.horizon:  # a gap may complete a window
            timeline.advance(item.index)
            return []
        window = self._next_window()
        if window is not None and item.index >= window.start and not self._adopt_refit():
            return None
        self._queue.popleft()
        timeline.advance(item.index + 1)
        return self._decode(item, window)

    def _next_window(self) -> range | None:
        more = self._scored < len(self.timeline.trials)
        return self.timeline.window(self._scored + 1) if more else None

    def _adopt_refit(self) -> bool:
        if self.refit is None:
            self._adapted = self.latest
        return self.refit is None

    def _control(self, item: Control) -> None:
        timeline = self.timeline
        if isinstance(item, RunStarted):
            self._start(item, self._scorer.features.extractor)
        elif isinstance(item, TrialAdded | TrialShown | DeadlinePassed):
            if changed := timeline.apply(item):
                self._scorer.tried(self._scorer.features.rework, changed.onset_s)
        else:
            if isinstance(item, ProtocolSwapped):
                self.protocol = item.protocol
            if isinstance(item, RunEnded):
                self.elapsed_s += timeline.horizon * self._tr_s
            self.refit = Refit(self.signal, item, timeline.started)

    def _in_use(self) -> Signal:
        is_adaptive = self.timeline.started.mode == "adaptive" and self._adapted.version
        return self._adapted if is_adaptive else self.signal

    def _decode(self, sample: Sample, window: range | None) -> list[Output]:
        timeline, number = self.timeline, self._scored + 1
        if self._skims and timeline.protocol.feedback.scoring != "continuous":
            self._scorer.extract(sample, number)
            return []
        decoded, score = self._scorer.volume(sample, number, self._in_use())
        in_trial = window and sample.index in window and timeline.counts(number)
        if score is None or not in_trial or timeline.trials[number - 1].feedback != "during":
            return [decoded]
        score = self.payout.interim(score, sample.index - timeline.window(number).start)
        return [decoded, FeedbackSent(**decoded.where, trial=number, score=score, final=False)]

    def _score_trial(self) -> list[Output]:
        timeline, started = self.timeline, self.timeline.started
        self._scored = number = self._scored + 1
        time_s = self.elapsed_s + timeline.horizon * self._tr_s
        scored, to_learn = self._scorer.trial(number, self._in_use(), time_s)
        # Runs that only measure must leave the signal as it is.
        if to_learn and started.mode not in ("baseline", "transfer"):
            self.refit = Refit(self.signal, to_learn, started, number)
        is_silent = timeline.trials[number - 1].feedback == "none"
        score = self.payout.final(None if is_silent else scored.feedback)
        reward = self.payout.pay(started.run, score, self.protocol.reward)
        return [scored, FeedbackSent(**started.where, trial=number, score=score, reward=reward)]
