"""Each kind of screen that a protocol shows, for a browser."""

from collections.abc import Iterator

from decnef.display.layout import Layout
from decnef.display.scene import Scene, page, scene_of
from decnef.display.svg import svg
from decnef.link.steps import run_steps
from decnef.link.stimuli import Stimuli
from decnef.protocol.schema import Protocol
from decnef.protocol.timing import filled, plan_run

MAX_SCREENS = 60
SCORES = (0.3, 0.8)


def previews(protocol: Protocol, stimuli: Stimuli) -> list[tuple[str, str]]:
    """(title, SVG) in the order shown. Raises DecnefError if the protocol cannot be planned."""
    scenes: dict[str, Scene] = {}
    for title, scene in _scenes(protocol, stimuli, protocol.timing.assumed_tr_s):
        scenes.setdefault(title, scene)
    chance = 1 / max(len(protocol.training.classes), 2)
    layout = Layout(protocol.screen, chance if protocol.feedback.direction == "up" else 1 - chance)
    return [(title, svg(s, layout, stimuli)) for title, s in list(scenes.items())[:MAX_SCREENS]]


def _scenes(protocol: Protocol, stimuli: Stimuli, tr_s: float) -> Iterator[tuple[str, Scene]]:
    screen = protocol.screen
    for number, text in enumerate(screen.instructions, 1):
        yield f"Instructions, page {number}", page(text)
    yield "Waiting", page(screen.waiting_text)
    for run in sorted({protocol.schedule.index(mode) + 1 for mode in protocol.schedule}):
        trials = [filled(trial, protocol) for trial in plan_run(protocol, tr_s, run).trials]
        several = len({trial.stimulus for trial in trials}) > 1
        for step in run_steps(protocol, trials, tr_s, stimuli):
            trial = trials[step.trial - 1] if step.trial else None
            label = trial and (trial.target or (several and trial.stimulus))
            varies = step.screen == "cue" or (step.screen == "fixation" and step.text)
            title = step.screen.capitalize() + (f" ({label})" if label and varies else "")
            if step.screen != "feedback":
                yield title, scene_of(step, None, screen.keep_cue)
            if step.screen == "feedback" or (step.live and step.screen == "cue"):
                for score in SCORES:
                    yield f"{title}, score {score}", scene_of(step, score, screen.keep_cue)
    yield "End", page(screen.session_end_text)
