"""`decnef assign` and `unblind`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from decnef.cli.options import EXISTING, PATH, ListCommand
from decnef.cli.printing import print_runs
from decnef.cli.visit_options import GROUP


@click.command(cls=ListCommand)
@click.option("--subjects", multiple=True, required=True, metavar="ID ...", help="In scan order.")
@click.option(
    "--groups", multiple=True, required=True, metavar="real yoked random opposite ...", type=GROUP
)
@click.option("--targets", multiple=True, metavar="A B ...", help="Draw and hide the target too.")
@click.option(
    "--pilots", multiple=True, metavar="ID ...", help="Real, and scanned before the rest."
)
@click.option("--out", required=True, type=PATH, metavar="KEY")
def assign(
    subjects: tuple[str, ...],
    groups: Any,
    targets: tuple[str, ...],
    pilots: tuple[str, ...],
    out: Path,
) -> None:
    """Randomise participants to groups, and write the key for a blinded study."""
    from decnef.store.study_key import randomise, save_key
    from decnef.study.names import check_id, similar_id

    names = (*pilots, *subjects)
    for number, name in enumerate(names):
        check_id(name)
        for slip in similar_id(name, names[:number]):
            raise click.UsageError(f"{slip.text} Give IDs that cannot be confused.")
    save_key(randomise(subjects, groups, targets, pilots), out)
    say_key_is_saved(out, groups, bool(pilots))


def say_key_is_saved(key: Path | None, groups: Sequence[str], has_pilots: bool) -> None:
    click.echo(f"Saved {key}. Keep a copy: without it the real scores cannot be opened.")
    if set(groups) == {"real", "yoked"} and not has_pilots:
        click.echo("A yoked participant needs a donor, so the first is real. --pilots avoids that.")


@click.command()
@click.argument("sessions", nargs=-1, required=True, type=EXISTING)
@click.option("--key", required=True, type=EXISTING)
def unblind(sessions: tuple[Path, ...], key: Path) -> None:
    """Open blinded sessions for good. Each one's journal records when."""
    from decnef.session.tables import trial_rows
    from decnef.store.study_key import load_key
    from decnef.study import blinding

    for folder in sessions:
        session = blinding.unblind(folder, load_key(key))
        click.echo(blinding.told(session))
        print_runs(trial_rows(session.history()))


COMMANDS = (assign, unblind)
