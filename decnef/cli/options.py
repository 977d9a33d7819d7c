"""Options and ways of parsing that several commands share."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from decnef.core.errors import DecnefError

if TYPE_CHECKING:
    from decnef.training.runs import RunFiles

F = TypeVar("F", bound=Callable[..., Any])
Decorator = Callable[[Callable[..., None]], Callable[..., None]]
PATH = click.Path(path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


protocol_option = click.option(
    "--protocol", metavar="P", help="A bundled protocol's name, or a TOML file."
)
target_option = click.option("--target", help="The class to train.  [default: the first]")
adapt_option = click.option(
    "--adapt",
    type=click.Choice(["off", "paper", "guarded"], case_sensitive=False),
    help="Apply one adaptation rule to all runs.",
)
run_options: Decorator = together(
    click.option(
        "--bold",
        multiple=True,
        type=EXISTING,
        metavar="SOURCE",
        help="A run: a folder of scanner files or a 4D NIfTI. Repeat for each run.",
    ),
    click.option(
        "--events",
        multiple=True,
        type=EXISTING,
        metavar="FILE",
        help="That run's trials: BIDS events, or an OpenSesame or PsychoPy log.",
    ),
    click.option("--onset-column", default="onset", show_default=True),
    click.option("--class-column", default="trial_type", show_default=True),
    click.option("--duration-column", default="duration", show_default=True),
    click.option("--zero-column", help="The column with the time of the first trigger."),
    click.option("--time-unit", type=click.Choice(["s", "ms"]), default="s", show_default=True),
    click.option(
        "--tr", type=click.FloatRange(0.05, 30), help="Seconds, in place of the images' own TR."
    ),
)


def run_files(
    bold: Sequence[Path], events: Sequence[Path], labelled: bool = True, **table: Any
) -> list["RunFiles"]:
    """The values of `run_options`, paired up. Unless `labelled`, the events may be left out."""
    from decnef.store.events import Columns
    from decnef.training.runs import RunFiles

    if not bold or (len(bold) != len(events) and (events or labelled)):
        raise click.UsageError(
            f"Give one --events for each --bold (got {len(bold)} --bold, {len(events)} --events)."
        )
    columns = Columns(
        table["onset_column"],
        table["class_column"],
        table["duration_column"],
        table["zero_column"],
        table["time_unit"],
    )
    return [RunFiles(*pair, columns, table["tr"]) for pair in zip_longest(bold, events)]


class ListCommand(click.Command):
    """Lets options whose metavar ends in `...` take a list, as in `--classes A B C`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {p.opts[0] for p in self.params if p.multiple and (p.metavar or "").endswith("...")}
        spread: list[str] = []
        option = None
        for word in args:
            if word.startswith("--"):
                option = word if word in lists else None
            elif option and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


class Commands(click.Group):
    """Ends on bad input with one message instead of a traceback."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (DecnefError, OSError) as error:
            raise click.ClickException(str(error)) from error

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click would silently keep the last of a repeated option."""
        name, command, rest = super().resolve_command(ctx, args)
        given = Counter(word.partition("=")[0] for word in rest)
        for option in command.params if command else ():
            if given[option.opts[0]] > 1 and option.opts[0][0] == "-" and not option.multiple:
                raise click.UsageError(f"{option.opts[0]} is given twice. Give it once.")
        return name, command, rest
