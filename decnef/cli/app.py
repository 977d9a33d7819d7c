"""`decnef open`."""

from pathlib import Path

import click

_APP_PORT = 8760


@click.command("open")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), help=f"[default: {_APP_PORT} if free]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def open_app(folder: Path | None, port: int | None, no_browser: bool) -> None:
    """Run a study from the browser.

    FOLDER is a study, or where to make one. Without it: this folder if it is a study or is empty,
    `sessions` if that is a study, and otherwise `study`.
    """
    from decnef.app.server import serve, usual_folder
    from decnef.app.site import Site
    from decnef.link.access import Access

    site = Site(folder or usual_folder())
    with Access().listen(port, _APP_PORT) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        click.echo(f"Study: {site.folder}\nApp: {address}\nCtrl-C closes it. A scan goes on.")
        serve(site, listener, None if no_browser else address)


COMMANDS = (open_app,)
