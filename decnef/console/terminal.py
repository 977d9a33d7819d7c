"""The session in the terminal: a line for each event, above a status line that updates in place."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from decnef.console.board import Board

REFRESH_S = 0.5


@contextmanager
def follow(board: Board) -> Iterator[None]:
    done = Event()

    def work() -> None:
        printed, last = 0, False
        with Live(console=Console(soft_wrap=True), auto_refresh=False, transient=True) as live:
            while not last:
                last = done.wait(REFRESH_S)
                state = board.snapshot()
                for number, line in state["log"]:
                    if number > printed:
                        printed = number
                        style = "bold red" if line.startswith("ALARM") else ""
                        live.console.print(Text(line, style=style))
                live.update(Text(status_line(state), style="bold"), refresh=True)

    thread = Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def status_line(state: dict[str, Any]) -> str:
    status = state["status"]
    parts = [f"Run {status['run']}/{status['n_runs']} {status['phase']}"]
    if status["phase"] == "running":
        parts += [
            f"trial {status['trial']}/{status['n_trials']}",
            f"{status['volumes']} volumes, {status['triggers']} triggers",
            f"lag {status['lag_s'] or 0:.2f} s",
            f"{state['rejected']} rejected",
        ]
    elif status["n_volumes"]:
        parts.append(f"scan {status['n_volumes']} volumes")
    if state["trials"] and (score := state["trials"][-1]["feedback_shown"]) is not None:
        parts.append(f"last score {score:.2f}")
    if state["alarms"]:
        parts.append("ALARM")
    return " | ".join(parts)
