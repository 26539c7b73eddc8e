"""Who may look, who may change things, and how often."""

import asyncio
import base64
import hmac
import ipaddress
import time
from collections import Counter
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

FAILURES_PER_MINUTE = 10
CHANGES_PER_MINUTE = 240
MOST_AT_ONCE = 100
"""Requests being answered. Each may hold a body, or wait for a thread."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline';"
    " base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"


class Allowance:
    """So many uses for each address in each minute."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute, self._minute = per_minute, 0.0
        self._used: Counter[str | None] = Counter()

    def check(self, address: str | None) -> None:
        if (now := time.monotonic()) - self._minute >= 60:
            self._minute, self._used = now, Counter()
        if self._used[address] >= self._per_minute:
            raise web.HTTPTooManyRequests(
                text="too many requests; wait a minute", headers={"Retry-After": "60"}
            )

    def use(self, address: str | None) -> None:
        self._used[address] += 1


def guard(password: str | None) -> Middleware:
    failures, changes = Allowance(FAILURES_PER_MINUTE), Allowance(CHANGES_PER_MINUTE)

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/healthz":
            return await handler(request)
        if password:
            failures.check(request.remote)
            offered = _offered_password(request)
            if not hmac.compare_digest(offered.encode(errors="replace"), password.encode()):
                if offered:  # a browser's first request has none, and is no guess
                    failures.use(request.remote)
                challenge = {"WWW-Authenticate": 'Basic realm="Oddlane", charset="UTF-8"'}
                raise web.HTTPUnauthorized(text="the dashboard's password is needed", headers=challenge)
        elif not is_loopback(request.host.rpartition(":")[0]) and not is_loopback(request.host):
            # Another site can point its own name at 127.0.0.1, and would then pass for this one.
            raise web.HTTPForbidden(text="without a password the dashboard answers only as localhost")
        if request.method not in ("GET", "HEAD"):
            _refuse_other_sites(request)
            changes.check(request.remote)
            changes.use(request.remote)
        return await handler(request)

    return middleware


def turnstile() -> Middleware:
    places = asyncio.Semaphore(MOST_AT_ONCE)

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if places.locked():
            raise web.HTTPServiceUnavailable(text="too many requests at once", headers={"Retry-After": "1"})
        async with places:
            return await handler(request)

    return middleware


async def add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)


def _offered_password(request: web.Request) -> str:
    header = request.headers.get("Authorization", "")
    if header.startswith("Bearer "):
        return header.removeprefix("Bearer ")
    with suppress(ValueError):
        return base64.b64decode(header.removeprefix("Basic ")).decode().partition(":")[2]
    return ""


def _refuse_other_sites(request: web.Request) -> None:
    # Browsers say where a request comes from in one of these ways. Scripts say nothing.
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site != "same-origin" if site else origin and origin.partition("://")[2] != request.host:
        raise web.HTTPForbidden(text="requests from other sites cannot change anything")
    # No form can send this type, and another site's script cannot without a consent that is never given.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="send Content-Type: application/json")
