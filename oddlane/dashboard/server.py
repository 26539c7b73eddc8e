"""Serves the page and the API while something feeds the board, and keeps the history within its limits."""

import asyncio
import logging
import signal
import sqlite3
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from aiohttp import web
from aiohttp.typedefs import Handler

from oddlane.dashboard import access, api, monitoring
from oddlane.dashboard.board import Board
from oddlane.dashboard.database import open_database
from oddlane.evidence.store import EvidenceStore
from oddlane.settings import DashboardSettings, Settings
from tracking.errors import InputError

MOST_BODY_BYTES = 2**20
PRUNE_SECONDS = 300
STATIC = Path(__file__).with_name("static")
STYLE_SHEET = Path(__file__).parents[1] / "report" / "templates" / "style.css"

Feed = Callable[[asyncio.Event], Awaitable[None]]
"""Fills the board until the event is set."""


@contextmanager
def open_board(settings: Settings) -> Iterator[Board]:
    dashboard = settings.dashboard
    if not dashboard.password and not access.is_loopback(dashboard.host):
        raise InputError(f"listening on '{dashboard.host}' needs a password; set ODDLANE_DASHBOARD__PASSWORD")
    with open_database(settings.storage.folder) as database:
        yield Board(database, EvidenceStore.from_settings(settings))


def make_runner(board: Board, password: str | None) -> web.AppRunner:
    app = web.Application(
        middlewares=[api.errors_as_json, access.guard(password), access.turnstile()],
        client_max_size=MOST_BODY_BYTES,
    )
    app[api.BOARD] = board
    app.on_response_prepare.append(access.add_headers)
    app.add_routes([*api.routes, *monitoring.routes])
    app.router.add_get("/", _file(STATIC / "index.html"))
    app.router.add_get("/style.css", _file(STYLE_SHEET))
    app.router.add_static("/static", STATIC)
    return web.AppRunner(
        app, access_log=None, auto_decompress=False, keepalive_timeout=75, shutdown_timeout=1
    )


def run(board: Board, settings: Settings, feed: Feed) -> None:
    """Until SIGINT or SIGTERM, or until the feed fails."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S", force=True)
    logging.getLogger("oddlane").setLevel(logging.INFO)
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # the feed says in one line what is wrong
    asyncio.run(_run(board, settings, feed))


async def _run(board: Board, settings: Settings, feed: Feed) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    runner = await _listen(board, settings.dashboard)
    pruning = asyncio.create_task(_keep_pruning(board, settings))
    try:
        await feed(stop)
    finally:
        pruning.cancel()
        await runner.cleanup()


async def _listen(board: Board, dashboard: DashboardSettings) -> web.AppRunner:
    runner = make_runner(board, dashboard.password.reveal() if dashboard.password else None)
    await runner.setup()
    try:
        await web.TCPSite(runner, dashboard.host, dashboard.port).start()
    except OSError as error:
        await runner.cleanup()
        raise InputError(
            f"cannot listen on {dashboard.host}: {error.strerror}; try another --port"
        ) from error
    host = f"[{dashboard.host}]" if ":" in dashboard.host else dashboard.host
    click.echo(f"Dashboard: http://{host}:{runner.addresses[0][1]}/")
    return runner


async def _keep_pruning(board: Board, settings: Settings) -> None:
    storage = settings.storage
    while True:
        try:
            await asyncio.to_thread(board.evidence.prune)
            await asyncio.to_thread(
                board.database.prune, storage.keep_days * 86400, storage.history_gigabytes * 1e9
            )
            board.report("pruning", None)
        except (OSError, sqlite3.Error) as error:
            board.report("pruning", f"Old history cannot be deleted: {error}.")
        await asyncio.sleep(PRUNE_SECONDS)


def _file(path: Path) -> Handler:
    async def handler(_request: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return handler
