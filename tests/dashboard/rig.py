"""A dashboard in this process, a client for any dashboard, and a browser."""

import asyncio
import json
import os
import shutil
import sys
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import pytest
from aiohttp import web
from playwright.sync_api import sync_playwright

from oddlane.dashboard.server import make_runner
from tests.servers import Command


class Answer(NamedTuple):
    status: int
    body: object
    headers: dict


class Client(NamedTuple):
    url: str

    def send(self, method, path, body=None, headers=None, **query):
        content = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
            target = f"{path}?{urlencode(query)}" if query else path
            connection.request(
                method, target, content, {"Content-Type": "application/json"} | (headers or {})
            )
            response = connection.getresponse()
            is_json = response.headers.get_content_type() == "application/json"
            return Answer(
                response.status, json.load(response) if is_json else response.read(), response.headers
            )

    def get(self, path, **query):
        answer = self.send("GET", path, **query)
        assert answer.status == 200, answer.body
        return answer.body


@contextmanager
def serving(board, password=None, port=0):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def start():
        runner = make_runner(board, password)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        return runner

    try:
        runner = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield Client(f"http://127.0.0.1:{runner.addresses[0][1]}/")
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextmanager
def watching(folder, *arguments):
    """`oddlane watch` in `folder`, and a client for it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ODDLANE_")}
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    words = [
        sys.executable,
        "-m",
        "oddlane",
        "watch",
        "--detector",
        "motion",
        "--port",
        "0",
        *map(str, arguments),
    ]
    with Command(words, environment, folder / "watch.log") as command:
        try:
            yield command, client_of(command)
        finally:
            command.kill()


def client_of(command):
    return Client(command.wait_for_log(r"Dashboard: (\S+)\n")[1])


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path)) as browser,
    ):
        yield browser
