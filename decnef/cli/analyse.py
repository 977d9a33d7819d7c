"""`decnef analyse`, `decnef sweep` and `decnef power`."""

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from decnef.cli.options import EXISTING, PATH, Decorator, ListCommand, protocol_option, together
from decnef.cli.printing import print_table
from decnef.simulation.traits import KINDS

if TYPE_CHECKING:
    import pandas as pd

    from decnef.analysis.subjects import Virtual

_jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 1024), help="Processes.  [default: all cores]"
)
_cohort_options: Decorator = together(
    click.argument("folders", nargs=-1, type=EXISTING),
    click.option("--virtual", type=click.IntRange(1, 1000), metavar="N", help="Simulate N people."),
    click.option(
        "--kind", type=click.Choice(list(KINDS)), help="Of --virtual.  [default: personal]"
    ),
    click.option("--seed", type=click.IntRange(min=0), help="Of --virtual.  [default: 0]"),
    _jobs_option,
)


@click.command()
@_cohort_options
@click.option(
    "--transfer",
    multiple=True,
    type=EXISTING,
    metavar="SESSION",
    help="Other labelled runs, such as imagery, matched by participant ID. Repeat for each.",
)
@click.option(
    "--hold-out",
    nargs=2,
    type=click.IntRange(min=0),
    metavar="FEEDBACK TRANSFER",
    help="How many of a decoder's last runs stand in for each.  [default: a third each]",
)
@click.option(
    "--protocol", metavar="P", help="For --virtual and decoders.  [default: replication-65]"
)
@click.option(
    "--points", type=click.IntRange(min=1), default=30, help="Along a curve.  [default: 30]"
)
@click.option(
    "--classifiers/--no-classifiers", default=True, help="Compare all kinds, the slow part."
)
@click.option("--out", required=True, type=PATH, help="A new folder.")
def analyse(
    transfer: tuple[Path, ...],
    hold_out: tuple[int, int] | None,
    protocol: str | None,
    points: int,
    classifiers: bool,
    jobs: int | None,
    out: Path,
    **cohort: Any,
) -> None:
    """Run the paper's analyses on sessions, study folders, decoders or a virtual cohort."""
    data = _data(**cohort)
    if cohort["virtual"] and (transfer or hold_out):
        raise click.UsageError("--transfer and --hold-out do not go with --virtual.")
    from decnef import api
    from decnef.reports.paper import about

    found = api.analyse(
        data,
        out,
        transfer=transfer,
        settings=protocol,
        hold_out=hold_out,
        points=points,
        classifiers=classifiers,
        jobs=jobs,
    )
    if (found.participants.origin == "simulated").any():
        click.echo("Simulated data.")
    _print(found.tests.drop(columns=["before", "after", "ci_low", "ci_high", "df"]))
    click.echo(about(found))
    click.echo(f"Saved {out / 'report.html'}")


@click.command(cls=ListCommand)
@_cohort_options
@click.option("--protocols", multiple=True, metavar="P ...", help="Names or TOML files.")
@click.option(
    "--set",
    "grid",
    multiple=True,
    metavar="KEY=A,B",
    help="Try each value, as in adaptation.threshold=0.65,0.8. Repeat for a grid.",
)
@click.option("--dask", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option("--out", required=True, type=PATH, help="A new folder, or a sweep to resume.")
def sweep(
    protocols: tuple[str, ...],
    grid: tuple[str, ...],
    dask: str | None,
    jobs: int | None,
    out: Path,
    **cohort: Any,
) -> None:
    """Rank protocols on sessions or a virtual cohort by contingency, inflation and drift."""
    data, values = _data(**cohort), dict(map(_values, grid))
    if not (protocols or grid) or len(values) < len(grid):
        raise click.UsageError("Give --protocols, or --set once for each key, or both.")
    from decnef import api

    found = api.sweep(data, protocols or [None], out, values, jobs=jobs, dask=dask)
    _print(found.ranking.drop(columns=["contingency_frozen", "feedback_frozen"]))
    click.echo(found.verdict)
    if found.cells.simulated.any():
        click.echo("Simulated data.")
    click.echo(f"Ground truth: {', '.join(found.cells.truth.unique())}. {found.caveat}")
    click.echo(f"Saved {out / 'report.html'}")


@click.command()
@click.argument("decoder", type=EXISTING)
@protocol_option
@click.option("--days", type=click.IntRange(1, 100), default=3, show_default=True)
@click.option(
    "--learners",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.7,
    show_default=True,
    help="The share of people who learn from feedback.",
)
@click.option(
    "--virtual",
    type=click.IntRange(4, 1000),
    default=16,
    show_default=True,
    help="People to simulate.",
)
@click.option("--kind", type=click.Choice(list(KINDS)), default="learner", show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@_jobs_option
@click.option("--out", required=True, type=PATH, help="A new folder.")
def power(
    decoder: Path, protocol: str | None, virtual: int, kind: str, seed: int, out: Path, **rest: Any
) -> None:
    """Estimate how many participants and trials a study needs, on the noise of DECODER."""
    from decnef import api
    from decnef.reports.power import CAVEAT

    cohort = api.Virtual(virtual, kind, seed)
    found = api.power(decoder, out, settings=protocol, cohort=cohort, **rest)
    click.echo("Simulated data. Participants a group for 80% power; n/a is more than 500.")
    _print(found.needed)
    click.echo(f"{CAVEAT}\nSaved {out / 'report.html'}")


def _data(
    folders: tuple[Path, ...], virtual: int | None, kind: str | None, seed: int | None
) -> "tuple[Path, ...] | Virtual":
    if bool(folders) == bool(virtual) or (folders and (kind or seed is not None)):
        raise click.UsageError("Give either folders, or --virtual N with its --kind and --seed.")
    from decnef.analysis.subjects import Virtual

    return Virtual(virtual, kind or Virtual.kind, seed or 0) if virtual else folders


def _values(setting: str) -> tuple[str, list[Any]]:
    """TOML values, such as `[5, 11],[4, 8]`; otherwise bare words."""
    key, equals, text = setting.partition("=")
    if not (equals and text.strip()):
        raise click.UsageError(f"--set {setting}: write KEY=VALUE,VALUE.")
    try:
        return key.strip(), tomllib.loads(f"values = [{text}]")["values"]
    except tomllib.TOMLDecodeError:
        return key.strip(), [word.strip() for word in text.split(",")]


def _print(table: "pd.DataFrame") -> None:
    table = table.dropna(axis=1, how="all")
    print_table(table.astype(object).where(table.notna(), None).to_dict("records"))


COMMANDS = (analyse, sweep, power)
