"""What every service does around its own work: logs, health, metrics and stopping."""

import asyncio
import gc
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import uvloop
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from glowplug.config.settings import DEFAULT_PORTS, Settings
from glowplug.contracts.errors import GlowplugError

Job = Coroutine[Any, Any, Any]


def listen(service: str, settings: Settings) -> socket.socket:
    """Takes the port first, so that a taken one is reported before any slow work."""
    port = settings.port or DEFAULT_PORTS[service]
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise GlowplugError(
            f"{service} cannot listen on {settings.host}:{port} ({reason}); set GLOWPLUG_PORT"
        ) from None


def health_page(path: str, is_ready: Callable[[], bool]) -> tuple[HTTPStatus, str, bytes]:
    """The status, content type and body of /healthz, /readyz or /metrics."""
    if path == "/metrics":
        return HTTPStatus.OK, CONTENT_TYPE_PLAIN_0_0_4, generate_latest()
    if path == "/healthz" or (path == "/readyz" and is_ready()):
        status = HTTPStatus.OK
    else:
        status = HTTPStatus.SERVICE_UNAVAILABLE if path == "/readyz" else HTTPStatus.NOT_FOUND
    return status, "text/plain", f"{status.phrase}\n".encode()


def serve_health(listener: socket.socket, is_ready: Callable[[], bool]) -> None:
    """Answers the health pages from a thread, so that they answer while the service is busy."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, content_type, body = health_page(self.path.partition("?")[0], is_ready)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("", 0), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, args=(5,), daemon=True).start()


class _Loop(uvloop.Loop):
    async def create_connection(self, *args: Any, **kwargs: Any) -> Any:
        """Kafka does not answer a TLS goodbye during a fetch, and closing would wait 30 s."""
        if kwargs.get("ssl"):
            kwargs["ssl_shutdown_timeout"] = 0.1
        return await super().create_connection(*args, **kwargs)


def run_jobs(*jobs: Job) -> None:
    """A service's life: it ends with the first of its jobs."""
    gc.freeze()  # Scanning all that was imported would stall calls at every full collection.
    gc.set_threshold(20_000)  # Most objects die with their call, and need no collector.
    sys.setswitchinterval(0.001)  # The loop waits this long for a thread that loads a model.
    with asyncio.Runner(loop_factory=_Loop) as runner:
        runner.run(until_first_ends(*jobs))


async def until_first_ends(*jobs: Job) -> None:
    """Runs the jobs until one returns or fails, then cancels the others."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def stop_signal() -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    await stopped.wait()
