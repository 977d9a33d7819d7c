"""`decnef demo`."""

import time
from pathlib import Path

import click

from decnef.cli.options import PATH
from decnef.cli.printing import print_metrics, print_runs


@click.command()
@click.option("--headless", is_flag=True, help="Without the window, even if there is a screen.")
@click.option("--out", type=PATH, metavar="DIR", help="[default: sessions/demo-DATE-TIME]")
def demo(headless: bool, out: Path | None) -> None:
    """Run a whole study on a synthetic participant, sped up."""
    from decnef.core.files import require_new
    from decnef.display.process import can_open_window
    from decnef.session.tables import trial_rows
    from decnef.study.demo import SPEED, Demo

    out = out or Path("sessions", time.strftime("demo-%Y%m%d-%H%M%S"))
    require_new(out)
    study = Demo(out)
    click.echo("Scanning a synthetic participant's localiser, and training a decoder.")
    decoder, metrics = study.train()
    print_metrics(metrics)
    if not headless and not can_open_window():
        click.echo("There is no screen, or no 'display' extra: going on without the window.")
        headless = True
    click.echo(f"\nFive feedback runs, {SPEED:g} times faster than life.")
    session = study.run(decoder, headless)
    trials = trial_rows(session.history())
    click.echo("\nSimulated data. Run by run:")
    print_runs(trials)
    click.echo("\nStatic against co-adapted runs:")
    print_runs(trials, by=["mode"])
    adapted, frozen = study.contingencies(trials)
    click.echo(
        "\nA larger disk is no gain by itself. In the co-adapted runs, feedback told successful "
        f"trials\nfrom failed ones with an AUC of {adapted:.2f}; the frozen decoder's was "
        f"{frozen:.2f}."
    )
    click.echo(f"\nIts report: decnef report {session.folder}\nA study of your own: decnef open")


COMMANDS = (demo,)
