"""The `decnef` command."""

import os
import sys
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

import click

from decnef import cli
from decnef.cli.options import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="decnef")
def main() -> None:
    """Real-time fMRI decoded neurofeedback with a co-adaptive decoder.

    Start with `decnef open`, which runs a whole study from the browser, or see `decnef demo`.
    """
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Windows pipes lack some characters
    # Our matrices are small: BLAS threads only fight the display and each other for cores.
    for library in ("OMP", "OPENBLAS", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


for module in iter_modules(cli.__path__):
    if module.name != "main":
        for command in getattr(import_module(f"decnef.cli.{module.name}"), "COMMANDS", ()):
            main.add_command(command)
