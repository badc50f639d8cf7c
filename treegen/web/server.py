"""The HTTP server: the page's files, and a route that hands each request to the session."""

import errno
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from importlib import resources
from pathlib import PurePath

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from treegen.errors import TreegenError, option
from treegen.web.api import Api, Reply
from treegen.web.guards import Guards

MAX_REQUEST_BYTES = 32 << 20
_ADDRESS = "127.0.0.1"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_SECONDS_TO_STOP = 3


def application(api: Api, token: str) -> ASGIApp:
    """Build the application. It reads the page's files now, so no request ever names a file."""
    files = {
        file.name: (file.read_bytes(), media_type)
        for file in (resources.files("treegen_templates") / "web").iterdir()
        if (media_type := _MEDIA_TYPES.get(PurePath(file.name).suffix))
    }

    async def page_file(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in files:
            return PlainTextResponse("Not Found", 404)
        content, media_type = files[name]
        return Response(content, media_type=media_type)

    async def call(request: Request) -> Response:
        status, fields = await _answer(api, request)
        return Response(json.dumps(fields, allow_nan=False), status, media_type="application/json")

    routes = [
        Route(f"/{token}/", page_file),
        Route(f"/{token}/{{name}}", page_file),
        Route(f"/{token}/api/{{name}}", call, methods=["POST"]),
    ]
    return Guards(Starlette(routes=routes), token)


async def _answer(api: Api, request: Request) -> Reply:
    too_large = Reply(413, {"error": f"The editor takes up to {MAX_REQUEST_BYTES >> 20} MB of text."})
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return too_large
        fields = json.loads(body)
    except (ClientDisconnect, ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return Reply(400, {"error": "The request is not a JSON object."})
    return await run_in_threadpool(api.answer, request.path_params["name"], fields)


@contextmanager
def listening(port: int) -> Iterator[socket.socket]:
    """Listen on this port of the loopback address, or for 0 on any free one."""
    try:
        listener = socket.create_server((_ADDRESS, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not allowed"
        raise TreegenError(f"port {port} {cause}; choose another, or leave out {option('port')}") from None
    with listener:
        yield listener


@contextmanager
def serving(api: Api, listener: socket.socket) -> Iterator[str]:
    """Serve in the background during the block, and yield the page's address.

    Signals stay with the main thread, which decides what Ctrl-C means.
    """
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        application(api, token),
        http="h11",
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_STOP - 1,
    )
    server = uvicorn.Server(config)
    # A reply's head and body are written apart, and the body would wait for the head's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{_ADDRESS}:{listener.getsockname()[1]}/{token}/"
    # The context makes messages name flags, as those in the terminal do.
    thread = threading.Thread(target=copy_context().run, args=(server.run, [listener]), daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        api.close()
        thread.join(_SECONDS_TO_STOP)
