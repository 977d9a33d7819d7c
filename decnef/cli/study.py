"""`decnef study`."""

from pathlib import Path
from typing import Any

import click

from decnef.cli import options
from decnef.cli import visit_options as visit
from decnef.cli.blinding import say_key_is_saved
from decnef.cli.live import say_how_it_ended
from decnef.cli.options import EXISTING, PATH, ListCommand
from decnef.cli.printing import print_table

_SPEED = click.FloatRange(1, 100)
_folder = click.argument("folder", type=EXISTING)
_subject = click.argument("subject", metavar="ID")


@click.group(cls=options.Commands)
def study() -> None:
    """Make a study, which remembers what each visit needs, and see who is where."""


@study.command(cls=ListCommand)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.protocol_option
@visit.room
@click.option("--emulate", type=_SPEED, metavar="SPEED", help="For practice, with no scanner.")
@visit.localiser
@click.option(
    "--groups",
    multiple=True,
    type=visit.GROUP,
    metavar="real yoked ...",
    help="Draw and hide these groups.",
)
@click.option("--targets", multiple=True, metavar="A B ...", help="Draw and hide the target too.")
@click.option("--size", default=20, show_default=True, help="Groups are balanced over this many.")
@click.option("--pilots", default=0, help="Real participants who come before the randomised ones.")
@click.option("--key", type=EXISTING, help="A key from `decnef assign`, in place of --groups.")
def new(
    folder: Path,
    protocol: str | None,
    pictures: Path | None,
    classes: tuple[str, ...],
    tr: float | None,
    mni_mask: tuple[str, ...],
    groups: Any,
    targets: tuple[str, ...],
    size: int,
    pilots: int,
    key: Path | None,
    **flags: Any,
) -> None:
    """Make a study in FOLDER, which may hold sessions already."""
    from decnef.study.creating import Blinding, new_study
    from decnef.study.lab import stated
    from decnef.study.settings import LabSettings, LocaliserChoice

    lab = LabSettings(**stated(flags | {"watch": flags["watch"] and flags["watch"].absolute()}))
    localiser = LocaliserChoice(pictures=pictures, classes=classes, mni_masks=mni_mask)
    blinding = Blinding(groups or ["real"], targets, size, pilots) if groups or targets else None
    made = new_study(folder, protocol, lab, localiser, blinding, key, tr)
    click.echo(f"Made the study in {folder}. Next: decnef study add, or decnef open.")
    if blinding:
        say_key_is_saved(made.key_file, groups, bool(pilots))


@study.command()
@_folder
@_subject
@click.option("--decoder", type=EXISTING, help="[default: from their localiser]")
@options.target_option
@visit.group
@click.option("--donor", metavar="ID", help="Whose scores --group yoked shows, day by day.")
@visit.confirm
def add(folder: Path, subject: str, confirm: tuple[str, ...], **given: Any) -> None:
    """Add a participant. In a blinded study, add them in the order of scanning."""
    from decnef.study.enrolment import add_participant
    from decnef.study.study import Study

    add_participant(Study.open(folder), subject, **given, confirmed=confirm)
    click.echo(f"Added {subject}.")


@study.command()
@_folder
@_subject
def approve(folder: Path, subject: str) -> None:
    """Accept the mask and decoder of a participant's latest localiser."""
    from decnef.study import enrolment
    from decnef.study.study import Study

    enrolment.approve(Study.open(folder), subject)
    click.echo(f"{subject}'s visits will use the decoder of their latest localiser.")


@study.command()
@_folder
def status(folder: Path) -> None:
    """Show who is where."""
    from decnef.study.standing import Standing
    from decnef.study.study import Study

    found = Study.open(folder)
    click.echo(
        f"{folder}: {len(found.participants)} participant{'s' * (len(found.participants) != 1)}"
    )
    print_table([Standing.of(found, name).row() for name in found.participants])


@study.command()
@_folder
@click.option("--speed", type=_SPEED, default=10.0, show_default=True, help="Times real time.")
@click.option("--out", required=True, type=PATH, metavar="DIR", help="For the practice data.")
def rehearse(folder: Path, speed: float, out: Path) -> None:
    """Run one of the study's feedback days on a virtual participant."""
    from decnef.study.rehearsal import rehearse
    from decnef.study.study import Study

    say_how_it_ended(*rehearse(Study.open(folder), out, speed))


@study.command()
@_folder
def unblind(folder: Path) -> None:
    """Open all of a study's blinded sessions for good."""
    from decnef.study.blinding import unblind_study
    from decnef.study.study import Study

    for line in unblind_study(Study.open(folder)):
        click.echo(line)


COMMANDS = (study,)
