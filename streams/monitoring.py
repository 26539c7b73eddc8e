"""What every long-running command gives its operator: a log, /metrics, /health, and a clean stop."""

import asyncio
import logging
import signal
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

import msgspec
import uvloop
from prometheus_client import disable_created_metrics, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from tracking.errors import InputError

log = logging.getLogger("oddlane")


class Health:
    """What is wrong at the moment, by part. A trouble is logged when it begins and when it ends."""

    def __init__(self) -> None:
        self.troubles: dict[str, str] = {}

    def fail(self, part: str, trouble: str) -> None:
        if part not in self.troubles:
            log.warning("%s: %s", part, trouble)
        self.troubles[part] = trouble

    def recover(self, part: str) -> None:
        if self.troubles.pop(part, None):
            log.info("%s: working", part)


class _QuietHandler(WSGIRequestHandler):
    timeout = 10

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes are not news."""


@contextmanager
def monitored(host: str, port: int) -> Iterator[Health]:
    """Log to standard error, and serve /metrics and /health on `port`; 0 takes a free one."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    # It logs every retry, several times a second. Health tells of an outage once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    disable_created_metrics()
    health, metrics = Health(), make_wsgi_app()

    def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return metrics(request, respond)
        if request["PATH_INFO"] != "/health":
            respond("404 Not Found", [("Content-Type", "text/plain")])
            return [b"There are /metrics and /health.\n"]
        troubles = dict(health.troubles)
        respond("503 Service Unavailable" if troubles else "200 OK", [("Content-Type", "application/json")])
        return [msgspec.json.encode({"healthy": not troubles, "troubles": troubles})]

    try:
        server = make_server(host, port, answer, ThreadingWSGIServer, _QuietHandler)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {host}:{port} ({error}); see --metrics-port") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    log.info("metrics at http://%s:%d/metrics, health at /health", host, server.server_port)
    try:
        yield health
    finally:
        server.shutdown()
        server.server_close()


def run_until_signalled(main: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `main`. SIGTERM or Ctrl-C cancels it, so that its `finally` blocks stop things in order."""

    async def run() -> None:
        task, loop = asyncio.create_task(main()), asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(run())


async def until_one_ends(*duties: Awaitable[object]) -> None:
    """Run them side by side. When one returns or raises, cancel the others, and do as it did."""
    tasks = [asyncio.ensure_future(duty) for duty in duties]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
