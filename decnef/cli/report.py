"""`decnef report`."""

from pathlib import Path

import click

from decnef.cli.options import EXISTING, PATH


@click.command()
@click.argument("folders", nargs=-1, required=True, type=EXISTING)
@click.option("--out", type=PATH, help="A folder for the report.  [default: the one given]")
@click.option(
    "--permutations",
    type=click.IntRange(0, 100_000),
    help="For a decoder.  [default: 99 for the discriminant and logistic, otherwise 0]",
)
@click.option(
    "--day",
    "days",
    multiple=True,
    type=EXISTING,
    metavar="SESSION",
    help="For a decoder: labelled runs from another day. Repeat for each day.",
)
def report(
    folders: tuple[Path, ...], out: Path | None, permutations: int | None, days: tuple[Path, ...]
) -> None:
    """Write report.html for a decoder, a session, several sessions or a study folder."""
    from decnef.reports.folders import write_report

    click.echo(f"Saved {write_report(folders, out, permutations, days)}")


COMMANDS = (report,)
