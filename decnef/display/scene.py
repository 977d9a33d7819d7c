"""What should be on the participant's screen now."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

from decnef.display.client import Link


@dataclass(frozen=True)
class Scene:
    screen: str
    trial: int | None = None
    text: str | None = None
    picture: str | None = None
    score: float | None = None
    next_picture: str | None = None  # to load ahead


def current_scene(link: Link) -> Scene:
    plan, time_s = link.plan, link.time_s()
    if plan is None or time_s is None:
        return Scene("waiting", text=plan["message"] if plan else "")
    steps: list[dict[str, Any]] = plan["steps"]
    position = max(bisect_right(steps, time_s, key=lambda step: step["start_s"]) - 1, 0)
    step = steps[position]
    screen, trial = step["screen"], step["trial"]
    if screen == "feedback":
        score = link.score(trial)
        return Scene("neutral" if score is None else "feedback", trial, score=score)
    sent = link.feedback(trial) if plan["continuous"] and screen in ("cue", "delay") else None
    if sent and sent["score"] is not None:
        return Scene("continuous", trial, score=sent["score"])
    following = steps[min(position + 1, len(steps) - 1)]
    return Scene(screen, trial, step["text"], step["picture"], next_picture=following["picture"])
