"""`decnef protocols` and `from-pydecnef`."""

from pathlib import Path
from typing import BinaryIO

import click

from decnef.cli.options import EXISTING, PATH
from decnef.cli.printing import print_table


@click.command()
@click.argument("protocol", required=False)
@click.option("--keys", is_flag=True, help="Print the reference of all keys.")
@click.option("--out", type=click.File("xb", lazy=True), default="-", help="A new file for it.")
def protocols(protocol: str | None, keys: bool, out: BinaryIO) -> None:
    """List the bundled protocols, or validate PROTOCOL and print it to copy and edit."""
    from decnef.core.files import read_text
    from decnef.core.limits import MAX_PROTOCOL_BYTES
    from decnef.protocol.load import bundled_names, load_protocol, protocol_path
    from decnef.protocol.reference import reference

    if keys:
        out.write(reference().encode())
    elif protocol:
        load_protocol(protocol)
        # As bytes, since Windows would give a pipe its local encoding, and TOML is UTF-8.
        out.write(read_text(protocol_path(protocol), MAX_PROTOCOL_BYTES).encode())
    else:
        print_table(
            [
                {
                    "protocol": found.name,
                    "signal": found.signal.kind,
                    "rule": found.adaptation.rule,
                    "threshold": found.adaptation.threshold,
                    "schedule": " ".join(found.schedule),
                }
                for found in map(load_protocol, bundled_names())
            ]
        )


@click.command("from-pydecnef")
@click.argument("config", type=EXISTING)
@click.option("--out", required=True, type=PATH, metavar="PROTOCOL.toml", help="A new file.")
def from_pydecnef(config: Path, out: Path) -> None:
    """Convert pyDecNef's config.ini to a protocol."""
    from decnef.core.files import require_new
    from decnef.protocol.pydecnef import convert

    require_new(out)
    text, notes = convert(config)
    out.write_text(text, encoding="utf-8")
    click.echo("\n".join(["What does not carry over:", *(f"- {note}" for note in notes)]))
    click.echo(f"Saved {out}")


COMMANDS = (protocols, from_pydecnef)
