"""`decnef export`, and the options with which `decnef train` reads BIDS."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decnef.cli.options import EXISTING, PATH, Decorator, run_files, together

if TYPE_CHECKING:
    from decnef.training.runs import RunFiles

bids_options: Decorator = together(
    click.option("--bids", type=EXISTING, help="Take the runs from BIDS or fMRIPrep's output."),
    click.option("--subject", help="With --bids, whose runs to take. With --bold, whose they are."),
    click.option("--session", help="With --bids, if there are several."),
    click.option("--task", help="With --bids, if there are several."),
    click.option("--space", help="With --bids.  [default: the scanner's, then T1w]"),
    click.option("--entity", multiple=True, metavar="KEY-VALUE", help="With --bids, as in echo-2."),
    click.option("--bids-events", type=EXISTING, help="The raw data set, if it lies elsewhere."),
)


def chosen_runs(
    bids: Path | None,
    subject: str | None,
    session: str | None,
    task: str | None,
    space: str | None,
    entity: tuple[str, ...],
    bids_events: Path | None,
    labelled: bool = True,
    **runs: Any,
) -> tuple[list["RunFiles"], float | None]:
    """The values of `bids_options` and `run_options` as runs, with the TR that BIDS states."""
    from decnef.bids.dataset import find_runs

    named = {"sub": bids and subject, "ses": session, "task": task, "space": space}
    wanted = {key: value for key, value in named.items() if value}
    wanted |= {key: value for key, _, value in (text.partition("-") for text in entity)}
    if bids is None and not (wanted or bids_events):
        return run_files(labelled=labelled, **runs), None
    if bids is None or runs["bold"] or runs["events"]:
        raise click.UsageError("Give either --bids with its options, or --bold and --events.")
    found = find_runs(bids, wanted, bids_events)
    for run in found:
        click.echo(f"{run.bold.name} with {run.events.name}")
    paths = {"bold": [run.bold for run in found], "events": [run.events for run in found]}
    return run_files(labelled=True, **runs | paths), found[0].tr_s


@click.command()
@click.argument("sessions", nargs=-1, required=True, type=EXISTING)
@click.option("--subject", metavar="LABEL", help="Replaces the participant's ID.")
@click.option("--out", required=True, type=PATH, metavar="BIDS_DIR", help="A new folder.")
def export(sessions: tuple[Path, ...], subject: str | None, out: Path) -> None:
    """Write sessions, or a study folder, as a BIDS data set."""
    from decnef.bids.export import export_bids
    from decnef.session.folders import distinct, find_sessions

    found = distinct(find_sessions(sessions))
    export_bids(found, out, subject)
    if any(session.is_sealed for session in found):
        click.echo("Blinded: only the scores that were shown are in it.")
    click.echo(f"Saved the data set in {out}")


COMMANDS = (export,)
