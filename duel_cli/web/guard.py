"""The door of the server: only this machine's own page gets in, with a small request."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 64 * 1024

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?", re.IGNORECASE)  # any port, as a tunnel has its own
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _refusal(path: str, headers: Headers) -> tuple[int, str] | None:
    """The status and the message with which to refuse a request, or None if it may pass."""
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):  # another site's name, which has been pointed at this machine
        return 403, "This server answers only as 127.0.0.1 or localhost."
    foreign = path != "/" and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if foreign or headers.get("origin", f"http://{host}") != f"http://{host}":
        return 403, "This server answers only its own page."
    if "transfer-encoding" in headers:
        return 411, "A request must state its length."
    if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return 413, f"That is larger than the limit of {MAX_REQUEST_BYTES:,} bytes."
    return None


class Guard:
    """Middleware that refuses foreign and large requests, and adds security headers to every answer."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self.app
        refusal = None if scope["type"] == "lifespan" else _refusal(scope["path"], Headers(scope=scope))
        if refusal:
            status, message = refusal
            app = JSONResponse({"error": message}, status)
        await app(scope, receive, send_guarded)
