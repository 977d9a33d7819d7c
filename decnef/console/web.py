"""The console's web server. The page is an empty shell: all data goes through one WebSocket."""

import asyncio
import mimetypes
import socket
import time
import typing
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import uvicorn
from fastapi import FastAPI, WebSocket
from fastapi.requests import HTTPConnection
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError

from decnef.console.board import Board
from decnef.console.feed import REFRESH_S, feed
from decnef.console.pictures import Pictures
from decnef.core.errors import DecnefError
from decnef.core.limits import MAX_MESSAGE_BYTES
from decnef.link.access import Access, is_this_computer
from decnef.link.operator import Command
from decnef.link.stimuli import Stimuli

PAGE = Path(__file__).parent / "page"
RELOAD_S = 3.0  # a page that is back within this time was never closed
HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-cache"),
]


class Steered(typing.Protocol):
    """A live session, as the console's thread may use it."""

    def submit(self, command: Command) -> Future[None]: ...

    def consoles_open(self, count: int, /) -> None: ...


def is_allowed(connection: HTTPConnection, access: Access) -> bool:
    """Turn away other pages in the operator's browser, also under a name that points here."""
    host, token = connection.headers.get("host", ""), connection.query_params.get("token")
    same_origin = connection.headers.get("origin", f"http://{host}") == f"http://{host}"
    local_name, peer = is_this_computer(host), connection.client
    return bool(same_origin and (local_name or token) and peer and access.admits(peer.host, token))


def static_files(folder: Path) -> StaticFiles:
    # Windows' registry may call these plain text, and a browser then refuses them.
    for suffix, kind in {".js": "javascript", ".css": "css", ".html": "html"}.items():
        mimetypes.add_type(f"text/{kind}", suffix)
    return StaticFiles(directory=folder, html=True)


def build_app(board: Board, session: Steered, access: Access, stimuli: Stimuli) -> FastAPI:
    app, pictures = FastAPI(openapi_url=None), Pictures(board, stimuli)
    pages: set[int] = set()

    def count(page: int, is_open: bool) -> None:
        (pages.add if is_open else pages.discard)(page)
        session.consoles_open(len(pages))

    @app.websocket("/live")
    async def live(websocket: WebSocket) -> None:
        if not is_allowed(websocket, access):
            await websocket.close(code=1008)
            return
        await websocket.accept()
        count(id(websocket), True)
        pushing = asyncio.create_task(feed(websocket, board, pictures))
        try:
            async for text in websocket.iter_text():
                error = await _obey(text, board, session)
                await websocket.send_json({"type": "reply", "error": error})
        finally:
            pushing.cancel()
            asyncio.get_running_loop().call_later(RELOAD_S, lambda: count(id(websocket), False))

    app.mount("/", static_files(PAGE))
    return app


@contextmanager
def serve(
    listener: socket.socket, board: Board, session: Steered, access: Access, stimuli: Stimuli
) -> Iterator[None]:
    config = uvicorn.Config(
        build_app(board, session, access, stimuli),
        log_level="critical",
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        proxy_headers=False,
        headers=HEADERS,
        timeout_graceful_shutdown=1,
    )
    config.load()
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        time.sleep(1.5 * REFRESH_S)  # open pages get the final state
        server.should_exit = True
        thread.join(2)


async def _obey(text: str, board: Board, session: Steered) -> str | None:
    if board.snapshot()["status"].phase == "finished":
        return "The session has ended."
    try:
        await asyncio.wrap_future(session.submit(Command.model_validate_json(text)))
    except ValidationError as error:
        return f"Bad command: {error.errors()[0]['msg']}"
    except DecnefError as error:
        return str(error)
    return None
