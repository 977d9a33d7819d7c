"""`decnef run`, `localise`, `check` and `display`."""

import gc
from pathlib import Path
from typing import Any

import click

from decnef.cli import options
from decnef.cli import visit_options as visit
from decnef.cli.options import EXISTING, PATH, ListCommand
from decnef.cli.printing import print_metrics, print_runs
from decnef.core.memory import share_one_heap
from decnef.link.access import LINK_PORT
from decnef.study.request import Request

_REQUESTED = ("protocol", "out", "reason", "new_session", "resume")


@click.command()
@visit.study
@visit.subject
@click.option("--decoder", type=EXISTING, help="The participant's, from a localiser or `train`.")
@options.protocol_option
@options.target_option
@options.adapt_option
@visit.room
@visit.token
@visit.key
@visit.group
@click.option("--yoke", type=EXISTING, help="The session whose scores a yoked participant sees.")
@click.option("--out", type=PATH, metavar="SESSION", help="[default: sessions/sub-ID_day-N]")
@click.option("--new-day", is_flag=True, help="Start the next day, although the last was today.")
@visit.going_on
def run(study: Path | None, key: Path | None, **flags: Any) -> None:
    """Run a feedback session, or resume one."""
    from decnef.study.lab import lab_for, study_of

    asked = _request(flags, "decoder", "target", "adapt", "group", "yoke", "new_day")
    home = study_of(study, asked["out"])
    lab = lab_for(home, flags)  # before the slow imports: a scan may be starting
    share_one_heap()
    gc.disable()  # until the session runs: nearly all that starting builds is there to stay

    from decnef.store.study_key import load_key
    from decnef.study.running import run_visit

    request = Request(**asked, key=load_key(key) if key else None)
    say_how_it_ended(*run_visit(request, home, lab, key))


def say_how_it_ended(out: Path, is_finished: bool) -> None:
    from decnef.session.session import Session
    from decnef.session.tables import trial_rows
    from decnef.study.lab import INTERRUPTED

    print_runs(trial_rows(Session(out).history()))
    click.echo(f"Saved the session in {out}" if is_finished else INTERRUPTED)


def _request(flags: dict[str, Any], *more: str) -> dict[str, Any]:
    """Takes a request's values out of `flags`, which leaves the room's."""
    asked = {name: flags.pop(name) for name in ("subject", *_REQUESTED, *more)}
    return asked | {
        "confirmed": flags.pop("confirm"),
        "is_protocol_chosen": bool(asked["protocol"]),
    }


@click.command(cls=ListCommand)
@visit.study
@visit.subject
@visit.localiser
@click.option("--imagery", is_flag=True, help="Cue each of --classes with text, not pictures.")
@click.option(
    "--mask",
    multiple=True,
    type=EXISTING,
    help="In today's space, for each ROI.  [default: fit --mni-mask]",
)
@click.option("--anat", type=EXISTING, help="A T1 to help that fit.")
@options.protocol_option
@visit.room
@visit.token
@click.option("--out", type=PATH, metavar="SESSION", help="Needed without --study.")
@visit.going_on
def localise(
    study: Path | None,
    imagery: bool,
    classes: tuple[str, ...],
    tr: float | None,
    mask: tuple[Path, ...],
    mni_mask: tuple[str, ...],
    anat: Path | None,
    **flags: Any,
) -> None:
    """Run the localiser, and train SESSION/decoder as soon as it ends."""
    from decnef.study.lab import INTERRUPTED, lab_for, study_of

    request = Request(**_request(flags))
    home = study_of(study, request.out) if study or request.out else None
    lab = lab_for(home, flags)

    from decnef.study.localiser_day import localiser_day
    from decnef.study.localiser_plan import LocaliserRequest
    from decnef.study.localiser_training import MaskChoice

    masks = MaskChoice(mask, mni_mask, anat)
    out, metrics = localiser_day(LocaliserRequest(request, masks, classes, imagery, tr), home, lab)
    if metrics is None:
        click.echo(INTERRUPTED)
        return
    print_metrics(metrics)
    click.echo(f"Saved the decoder in {out / 'decoder'}")

    from decnef.reports.folders import write_report

    click.echo(f"Weight map and diagnostics: {write_report([out / 'decoder'], permutations=0)}")


@click.command()
@visit.study
@click.option("--subject", metavar="ID", help="Also check this participant's next visit.")
@click.option("--decoder", type=PATH, help="Needed without --study.")
@visit.watch
@options.protocol_option
@options.target_option
@visit.key
@visit.group
@visit.headless
@visit.window
@click.option(
    "--wait-trigger",
    type=click.FloatRange(0, 3600),
    default=0.0,
    metavar="SECONDS",
    help="Wait for a short scan, to find the trigger's key and the export's delay.",
)
@click.option("--out", type=PATH, default="sessions", help="Where the session will be saved.")
def check(
    study: Path | None, key: Path | None, wait_trigger: float, out: Path, **flags: Any
) -> None:
    """Test the set-up before the participant goes in."""
    from decnef.store.study_key import load_key
    from decnef.study.lab import lab_for
    from decnef.study.standing import Standing
    from decnef.study.study import Study
    from decnef.study.visit_checks import FeedbackChecks, LocaliserChecks

    asked = {
        name: flags.pop(name) for name in ("subject", "decoder", "protocol", "target", "group")
    }
    if not (asked["subject"] if study else asked["decoder"]) or (key and not asked["subject"]):
        raise click.UsageError("Give --decoder, or --study; and --subject with --study or --key.")
    asked |= {"subject": asked["subject"] or "", "is_protocol_chosen": bool(asked["protocol"])}
    request = Request(**asked, key=load_key(key) if key else None)
    room: Any = {"lab": lab_for(study, flags), "trigger_wait_s": wait_trigger, "say": click.echo}
    checks = FeedbackChecks(request, study, study or out, **room).run()
    if study and not request.decoder:
        found = Study.open(study)
        if not Standing.of(found, found.participant(request.subject).id).decoder:
            checks = LocaliserChecks(request.subject, found, **room).run()
    failed = []
    for name, outcome, detail in checks:
        click.echo(f"{outcome:8}{name:10}{detail}")
        failed += [name] if outcome == "FAILED" else []
    if failed:
        raise click.ClickException(f"Not ready. Mend: {', '.join(failed)}.")


@click.command()
@click.option("--host", default="127.0.0.1", help="The computer that runs the session.")
@click.option("--port", default=LINK_PORT, show_default=True)
@visit.window
@visit.token
@click.option("--pictures", type=EXISTING, help="Pictures here are not fetched from the session.")
@click.option("--lock", type=PATH, hidden=True)
def display(
    host: str,
    port: int,
    windowed: bool,
    monitor: int | None,
    token: str | None,
    pictures: Path | None,
    lock: Path | None,
) -> None:
    """Show the participant's window for a session. Escape closes it."""
    from contextlib import nullcontext

    from filelock import FileLock

    from decnef.display.process import require_window

    require_window(monitor or 0)
    with FileLock(lock, timeout=1) if lock else nullcontext():
        from decnef.display.loop import run_display

        run_display(host, port, token, windowed, monitor or 0, pictures)


COMMANDS = (run, localise, check, display)
