"""Options of the commands that set up or start a visit."""

import click

from decnef.cli.options import EXISTING, PATH, Decorator, together
from decnef.link.access import CONSOLE_PORT, LINK_PORT
from decnef.study.request import CONFIRMABLE, GROUPS

GROUP = click.Choice(GROUPS)
_PORT = click.IntRange(0, 65535)

study = click.option("--study", type=EXISTING, help="It remembers all that is not given here.")
subject = click.option("--subject", required=True, metavar="ID", help="A code, never a name.")
watch = click.option("--watch", type=PATH, help="The scanner's export folder.")
headless = click.option("--headless", is_flag=True, help="Run without the participant's window.")
token = click.option("--token", envvar="DECNEF_TOKEN", help="Also read from DECNEF_TOKEN.")
key = click.option("--key", type=EXISTING, help="A study key: it assigns the group, and blinds.")
group = click.option("--group", type=GROUP, help="Without blinding.  [default: real]")
window: Decorator = together(
    click.option("--windowed", is_flag=True, help="Do not fill the screen."),
    click.option(
        "--monitor", type=click.IntRange(0, 100), help="The participant's screen, from 0."
    ),
)
room: Decorator = together(
    watch,
    headless,
    click.option("--external-display", is_flag=True, help="The display runs elsewhere."),
    window,
    click.option(
        "--host", help="Listen here; other computers need the token.  [default: 127.0.0.1]"
    ),
    click.option("--link-port", type=_PORT, help=f"[default: {LINK_PORT} if free]"),
    click.option("--console-port", type=_PORT, help=f"[default: {CONSOLE_PORT} if free]"),
    click.option("--manual-arm", is_flag=True, help="Start a run only after Arm is pressed."),
)
confirm = click.option(
    "--confirm",
    multiple=True,
    type=click.Choice(CONFIRMABLE),
    help="State that what was refused as a likely slip is meant. May be repeated.",
)
going_on: Decorator = together(
    confirm,
    click.option("--reason", default="", help="Why; it is journalled with --confirm."),
    click.option("--new-session", is_flag=True, help="Leave an unfinished session as it is."),
    click.option("--resume", is_flag=True, help="Resume with the protocol that it began with."),
)
localiser: Decorator = together(
    click.option("--pictures", type=EXISTING, help="A folder with a subfolder for each class."),
    click.option("--classes", multiple=True, metavar="A B ...", help="[default: all subfolders]"),
    click.option("--tr", type=float, help="Seconds, unless the protocol sets 'timing.tr_s'."),
    click.option(
        "--mni-mask",
        multiple=True,
        help="A name or file, for each ROI.  [default: lingual_fusiform]",
    ),
)
