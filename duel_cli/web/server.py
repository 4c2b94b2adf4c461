"""The routes, and serving them on the loopback address."""

import json
import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from duel_cli.web.api import Api, Move, NewGame, NewLesson, NewMatch, NotHeldError, PlayOn, Search, Seen, Subject
from duel_cli.web.guard import MAX_REQUEST_BYTES, Guard
from duel_cli.web.menu import Menu
from duel_cli.web.web_game import MovedOnError
from duel_core import InputError
from duel_core.io import inputs, stored

HOST = "127.0.0.1"
USUAL_PORT = 8642
STATIC = Path(__file__).parent / "static"
_STATUSES = {NotHeldError: 404, MovedOnError: 409}

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say otherwise, and then no module loads


def _json(data: Any, status: int = 200) -> Response:
    return Response(json.dumps(data), status, media_type="application/json")


def _refuse(request: Request, error: Exception) -> Response:
    """The answer to a request whose handling raised an error."""
    if not isinstance(error, InputError):  # its text is left out, as it might hold a secret
        return _json({"error": "Something failed. The terminal that runs duel web shows what."}, 500)
    return _json({"error": str(error)}, _STATUSES.get(type(error), 400))


def _read(sent: bytes, expected: Any) -> Any:
    """A request's body as the expected dataclass, or as it is if `bytes` are expected."""
    what = "what was sent"
    return sent if expected is bytes else stored.convert(inputs.parse_json(sent, what), expected, what)


def application(api: Api) -> ASGIApp:
    """The page's files and the routes to `api`, behind the `Guard`."""
    lock = threading.Lock()  # games and agents are for one thread at a time

    def route(path: str, answer: Callable[..., Any], body: Any = None) -> Route:
        """A route to `answer`: a GET, or a POST whose content is checked against the type `body`."""

        def work(*arguments: Any, **named: str) -> Response:
            with lock:
                return _json(answer(*arguments, **named))

        async def endpoint(request: Request) -> Response:
            given = [_read(await request.body(), body)] if body else []
            return await run_in_threadpool(work, *given, **request.path_params)

        return Route(f"/api{path}", endpoint, methods=["POST" if body else "GET"])

    routes = [
        route("/menu", lambda: {**api.menu.to_dict(), "largest": MAX_REQUEST_BYTES}),
        route("/games", api.new_game, NewGame),
        route("/lessons", api.new_lesson, NewLesson),
        route("/matches", api.new_match, NewMatch),
        route("/replays/{name}", api.open_replay, bytes),
        route("/mistakes", api.mistakes, Search),
        route("/unfinished", api.unfinished),
        route("/games/{key}", api.state),
        route("/games/{key}/moves", api.move, Move),
        route("/games/{key}/hint", api.hint, Seen),
        route("/games/{key}/look-back", api.look_back),
        route("/games/{key}/replay", api.replay),
        route("/games/{key}/play-on", api.play_on, PlayOn),
        route("/games/{key}/inside", api.inside, Subject),
        Mount("/", StaticFiles(directory=STATIC, html=True)),
    ]
    return Guard(Starlette(routes=routes, exception_handlers={InputError: _refuse, Exception: _refuse}))


def listen(port: int | None) -> socket.socket:
    """A socket that listens on a loopback port: by default the usual one or, if that is taken, any."""
    try:
        listener = socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise InputError(f"port {port} cannot be used ({error.strerror}); name another with --port") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_server(api: Api) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(application(api), log_level="warning", ws="none", proxy_headers=False))


def serve(menu: Menu, listener: socket.socket, open_page: bool) -> None:
    """Serve the page until Ctrl-C."""
    address = f"http://{HOST}:{listener.getsockname()[1]}/"
    print(f"Serving on {address}  Press Ctrl-C to stop.", flush=True)
    if open_page:  # in a thread, as opening some browsers returns only when they close
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    with suppress(KeyboardInterrupt):
        web_server(Api(menu)).run([listener])
