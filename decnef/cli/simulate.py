"""`decnef simulate`."""

from pathlib import Path

import click

from decnef.cli import options
from decnef.cli.options import EXISTING, PATH
from decnef.cli.printing import print_metrics, print_runs, print_table
from decnef.simulation.traits import KINDS


@click.command()
@click.option("--kind", type=click.Choice(list(KINDS)), default="personal", show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--voxels", type=click.IntRange(10, 30_000), default=400, show_default=True)
@click.option(
    "--noise-from",
    type=EXISTING,
    metavar="DECODER",
    help="Take the noise and the voxel count from this decoder's localiser.",
)
@click.option("--day", type=click.IntRange(min=1), default=1, help="Of a protocol with phases.")
@click.option("--scanner-files", is_flag=True, help="Scan a moving head, and write DICOM too.")
@options.target_option
@options.adapt_option
@options.protocol_option
@click.option("--out", required=True, type=PATH, help="A new folder.")
def simulate(
    kind: str,
    seed: int,
    voxels: int,
    noise_from: Path | None,
    day: int,
    scanner_files: bool,
    target: str | None,
    adapt: str | None,
    protocol: str | None,
    out: Path,
) -> None:
    """Run a virtual participant through a localiser and a feedback session."""
    from decnef.core.files import new_folder
    from decnef.protocol.load import load_protocol, override, with_rule
    from decnef.session.session import Session
    from decnef.session.tables import trial_rows
    from decnef.simulation.participant import make_participant
    from decnef.simulation.saved import save_scanner_files, save_study
    from decnef.simulation.session import by_success, contingency, residuals_of
    from decnef.training.saved import load_decoder

    settings = with_rule(override(load_protocol(protocol), {"feedback.target": target}), adapt)
    with new_folder(out) as folder:
        participant = make_participant(
            kind,
            seed,
            "image" if scanner_files else "pattern",
            voxels=voxels,
            tr_s=settings.timing.assumed_tr_s,
            residuals=residuals_of(load_decoder(noise_from)) if noise_from else None,
        )
        metrics, result = save_study(participant, settings, folder, day)
        session = Session(folder / "session")
        if scanner_files:
            save_scanner_files(participant, session, folder / "scanner")
        scored = trial_rows(session.history())
    click.echo(f"Simulated participant '{kind}', seed {seed}.")
    print_metrics(metrics)
    print_runs(scored)
    if any(done.success for done in result.truth):
        print_table(by_success(scored, result.truth))
        adapted = [trial for trial in result.trials() if trial["version"]] or result.trials()
        click.echo("Contingency: the AUC with which scores tell successful trials from others.")
        print_table(
            [
                {"trials": len(adapted)}
                | {name: contingency(adapted, name) for name in ("feedback", "feedback_frozen")}
            ]
        )
    click.echo(f"Saved the decoder, the session and its ground_truth.tsv in {out}")


COMMANDS = (simulate,)
