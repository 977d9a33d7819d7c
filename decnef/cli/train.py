"""`decnef train` and `import-decoder`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from decnef.cli.bids import bids_options, chosen_runs
from decnef.cli.options import EXISTING, PATH, ListCommand, protocol_option, run_files, run_options
from decnef.cli.printing import print_metrics, print_table


@click.command(cls=ListCommand)
@run_options
@bids_options
@click.option(
    "--mask",
    required=True,
    multiple=True,
    type=EXISTING,
    help="An ROI, in the participant's space. Repeat it for a signal of several.",
)
@click.option("--signal", help="Such as amplitude or connectivity.  [default: decoder]")
@click.option(
    "--classes",
    multiple=True,
    metavar="A B ...",
    help="Trial types. `rest`, and `others` for all else, need no events.",
)
@click.option("--window", nargs=2, type=float, metavar="START END", help="Seconds after onset.")
@click.option("--classifier", help="Such as svm or sparse_logistic.  [default: discriminant]")
@click.option("--compare", is_flag=True, help="Also print a table of all classifiers.")
@click.option("--realignment", type=click.Choice(["builtin", "afni", "off"]))
@click.option("--reference", type=EXISTING, help="Realign to this image, not the first volume.")
@protocol_option
@click.option("--out", required=True, type=PATH, metavar="DECODER", help="A new folder.")
def train(
    mask: tuple[Path, ...],
    signal: str | None,
    classes: tuple[str, ...],
    window: tuple[float, float] | None,
    classifier: str | None,
    compare: bool,
    realignment: str | None,
    reference: Path | None,
    protocol: str | None,
    out: Path,
    **runs: Any,
) -> None:
    """Train a decoder on localiser runs."""
    from decnef.core.files import require_new
    from decnef.protocol.load import load_protocol, override
    from decnef.training import fit
    from decnef.training.accuracy import assess, compare_classifiers
    from decnef.training.localiser import read_localiser
    from decnef.training.saved import save_decoder

    require_new(out)
    files, stated_tr = chosen_runs(labelled=False, **runs)
    flags = {
        "signal.kind": signal,
        "training.window_s": window,
        "classifier.kind": classifier,
        "preprocessing.realignment": realignment,
        "timing.tr_s": runs["tr"] or stated_tr,
    }
    settings = override(load_protocol(protocol), flags)
    localiser = read_localiser(files, mask, classes, settings, reference)
    decoder = fit.train(replace(localiser, subject=None if runs["bids"] else runs["subject"]))
    metrics = assess(decoder)
    if compare and len(decoder.readouts) == 1:
        metrics["comparison"] = compare_classifiers(decoder)
        print_table(metrics["comparison"])
    save_decoder(decoder, metrics, out)
    print_metrics(metrics)
    click.echo(f"Saved the decoder in {out}")


@click.command("import-decoder", cls=ListCommand)
@click.argument("weights", type=EXISTING)
@run_options
@click.option("--intercept", default=0.0, show_default=True, help="Added to the log odds.")
@click.option(
    "--normalisation",
    type=click.Choice(
        [
            "run_so_far_detrended",
            "run_so_far",
            "baseline",
            "baseline_detrended",
            "localiser",
            "r_norm",
        ]
    ),
    help="The z-score that the map expects.  [default: run_so_far_detrended]",
)
@click.option(
    "--space",
    type=click.Choice(["native", "mni"], case_sensitive=False),
    help="[default: as the map's grid suggests]",
)
@click.option(
    "--classes",
    multiple=True,
    metavar="A B ...",
    help="Positive weights favour A.  [default: target other]",
)
@click.option("--window", nargs=2, type=float, metavar="START END", help="For --events.")
@protocol_option
@click.option("--out", required=True, type=PATH, metavar="DECODER", help="A new folder.")
def import_decoder(
    weights: Path,
    intercept: float,
    normalisation: str | None,
    space: Any,
    classes: tuple[str, ...],
    window: tuple[float, float] | None,
    protocol: str | None,
    out: Path,
    **runs: Any,
) -> None:
    """Make a decoder from a weight map, for the participant in --bold.

    With --events, the map is tested on those runs. Without, no accuracy is claimed.
    """
    from decnef.core.files import require_new
    from decnef.protocol.load import load_protocol, override
    from decnef.training import imported
    from decnef.training.accuracy import assess
    from decnef.training.saved import save_decoder

    require_new(out)
    flags = {
        "normalisation.method": normalisation,
        "training.window_s": window,
        "timing.tr_s": runs["tr"],
    }
    settings = override(load_protocol(protocol), flags)
    classes = classes or settings.training.classes or imported.WeightMap.classes
    found = imported.WeightMap(weights, intercept, classes, space)
    decoder = imported.import_decoder(found, run_files(labelled=False, **runs), settings)
    save_decoder(decoder, metrics := assess(decoder), out)
    print_metrics(metrics)
    click.echo(f"Normalisation: {decoder.protocol.normalisation.method}; intercept: {intercept:g}.")
    click.echo(f"Saved the decoder in {out}. Look at weights.nii.gz on reference.nii.gz there.")


COMMANDS = (train, import_decoder)
