"""The JSON API behind the page. docs/api.md describes it."""

import asyncio
import math
import sqlite3
from collections.abc import Callable
from datetime import UTC, tzinfo
from time import time_ns
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Meta, Struct

from detectors.anomaly import Anomaly
from detectors.traffic.rules import Rules, encode_rules
from detectors.traffic.site import Site
from oddlane.dashboard import counts, history, review, views
from oddlane.dashboard.board import Board
from oddlane.dashboard.live import Learning, LiveCamera
from oddlane.dashboard.review import Time, Verdict
from oddlane.report.counts import Span
from streams.redis import RedisUnavailable
from tracking.errors import InputError

BOARD = web.AppKey("board", Board)
BODY_SECONDS = 10
LONGEST_SPAN = 400 * 86400

Shape = TypeVar("Shape")
routes = web.RouteTableDef()


class Moments(Struct):
    after: Time = -math.inf
    limit: Annotated[int, Meta(ge=1, le=40)] = 1


class Period(Struct):
    since: Time | None = None
    until: Time | None = None
    seconds: Annotated[float, Meta(ge=1, le=LONGEST_SPAN)] = 3600
    zone: Annotated[str, Meta(max_length=64)] | None = None


class Window(Struct):
    network: str = ""
    at: Time = review.FAR


class Judgement(Struct, forbid_unknown_fields=True):
    verdict: Verdict
    accept_route: bool = False


class Version(Struct, forbid_unknown_fields=True):
    version: str


class Correction(Version):
    site: Site


@routes.get("/api/status")
async def get_status(request: web.Request) -> web.Response:
    return _json(views.status(request.app[BOARD]))


@routes.get("/api/live")
async def get_live(request: web.Request) -> web.Response:
    wanted = _query(request, Moments)
    moments = _camera(request).moments_after(wanted.after)[-wanted.limit :]
    return _json({"moments": [moment.json for moment in moments]})


@routes.get("/api/scene")
async def get_scene(request: web.Request) -> web.Response:
    camera = _camera(request)
    return await _answer(lambda: {"drawing": views.draw_camera(camera, camera.rules, with_picture=False)})


@routes.post("/api/view")
async def post_view(request: web.Request) -> web.Response:
    camera = _camera(request)
    if not camera.learning:
        raise InputError("this dashboard does not run the camera; restart its `oddlane ingest`")
    camera.view_accepted.set()
    return _json({}, status=202)


@routes.get("/api/anomalies")
async def get_anomalies(request: web.Request) -> web.Response:
    board, search = request.app[BOARD], _query(request, review.Search)

    def page() -> views.Json:
        found = review.find_anomalies(board.database, search)
        return {
            "anomalies": [views.anomaly(board, *row, search.drawings) for row in found],
            "next": found[-1][0].id if len(found) == search.limit else None,
        }

    return await _answer(page)


@routes.get("/api/activity")
async def get_activity(request: web.Request) -> web.Response:
    wanted = _query(request, review.Filter)
    return await _answer(lambda: {"hours": review.activity(request.app[BOARD].database, wanted)})


@routes.get("/api/filters")
async def get_filters(request: web.Request) -> web.Response:
    return await _answer(lambda: review.filter_choices(request.app[BOARD].database))


@routes.get("/api/anomalies/{id}")
async def get_anomaly(request: web.Request) -> web.Response:
    return await _answer(lambda: views.anomaly(request.app[BOARD], *_anomaly(request), with_drawing=True))


@routes.put("/api/anomalies/{id}/verdict")
async def put_verdict(request: web.Request) -> web.Response:
    board, judgement = request.app[BOARD], await _body(request, Judgement)

    def judge() -> views.Json:
        anomaly, _ = _anomaly(request)
        if judgement.accept_route:
            if judgement.verdict != "fine":
                raise InputError('only the verdict "fine" can accept a route')
            board.accept_route(anomaly)
        review.set_verdict(board.database, anomaly.id, judgement.verdict)
        board.changed = time_ns()
        return views.anomaly(board, anomaly, judgement.verdict, with_drawing=True)

    return await _answer(judge)


@routes.get("/api/evidence/{name}")
async def get_evidence(request: web.Request) -> web.FileResponse:
    if path := request.app[BOARD].evidence.find(request.match_info["name"]):
        return web.FileResponse(path)
    raise web.HTTPNotFound(text="there is no such snapshot or clip")


@routes.get("/api/rules")
async def get_rules(request: web.Request) -> web.Response:
    return await _describe_rules(request)


@routes.get("/api/rules.json")
async def get_rules_file(request: web.Request) -> web.Response:
    return _download("rules.json", "application/json", encode_rules(_rules(_camera(request))))


@routes.put("/api/rules/site")
async def put_site(request: web.Request) -> web.Response:
    board, camera, correction = request.app[BOARD], _camera(request), await _body(request, Correction)

    def corrected(rules: Rules) -> Site:
        if rules.version != correction.version:
            raise web.HTTPConflict(text="the rules changed meanwhile; look at them again and repeat this")
        return correction.site

    await asyncio.to_thread(board.correct, camera, corrected)
    return await _describe_rules(request)


@routes.put("/api/rules/version")
async def put_version(request: web.Request) -> web.Response:
    board, camera, wanted = request.app[BOARD], _camera(request), await _body(request, Version)
    proposal = camera.learning and camera.learning.proposal
    if proposal and proposal.version == wanted.version:
        await asyncio.to_thread(board.use_learned, camera, proposal)
    elif rules := await asyncio.to_thread(history.stored_rules, board.database, camera.name, wanted.version):
        await asyncio.to_thread(board.use_rules, camera, rules)
    else:
        raise web.HTTPNotFound(text="this camera has no rules of that version")
    return await _describe_rules(request)


@routes.post("/api/rules/proposal")
async def post_proposal(request: web.Request) -> web.Response:
    _learning(request).requested.set()
    return _json({}, status=202)


@routes.delete("/api/rules/proposal")
async def delete_proposal(request: web.Request) -> web.Response:
    _learning(request)
    await asyncio.to_thread(request.app[BOARD].propose, _camera(request), None)
    return await _describe_rules(request)


@routes.get("/api/counts")
async def get_counts(request: web.Request) -> web.Response:
    return await _answer(
        lambda: views.traffic(request.app[BOARD].database, _camera(request), _span(request), _zone(request))
    )


@routes.get("/api/counts.csv")
async def get_counts_file(request: web.Request) -> web.Response:
    database, camera = request.app[BOARD].database, _camera(request)
    table = await asyncio.to_thread(
        lambda: counts.export(database, camera.name, camera.rules, _span(request), _zone(request))
    )
    return _download("counts.csv", "text/csv", table)


@routes.get("/api/sensors")
async def get_sensors(request: web.Request) -> web.Response:
    board, wanted = request.app[BOARD], _query(request, Window)
    if wanted.network not in board.networks:
        raise web.HTTPNotFound(text="there is no such sensor network; /api/status lists them")
    return await _answer(lambda: views.sensors(board.database, wanted.network, wanted.at))


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        response = _json({"error": error.text}, error.status)
        response.headers.update({key: value for key, value in error.headers.items() if key != "Content-Type"})
        return response
    except (InputError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
        return _json({"error": str(error)}, 400)
    except RedisUnavailable as error:
        return _json({"error": str(error)}, 503)
    except sqlite3.OperationalError as error:
        return _json({"error": f"the history cannot be used: {error}"}, 503)


def _json(content: object, status: int = 200) -> web.Response:
    # Markup is the only type here that msgspec does not know.
    body = msgspec.json.encode(content, enc_hook=str)
    return web.Response(body=body, status=status, content_type="application/json")


async def _answer(work: Callable[[], Any]) -> web.Response:
    """Off the event loop, so that the live pictures keep flowing."""
    return _json(await asyncio.to_thread(work))


async def _describe_rules(request: web.Request) -> web.Response:
    return await _answer(lambda: views.rules(request.app[BOARD], _camera(request)))


def _download(name: str, media_type: str, content: bytes) -> web.Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return web.Response(body=content, content_type=media_type, charset="utf-8", headers=headers)


def _query(request: web.Request, shape: type[Shape]) -> Shape:
    return msgspec.convert(dict(request.query), shape, strict=False)


async def _body(request: web.Request, shape: type[Shape]) -> Shape:
    try:
        return msgspec.json.decode(await asyncio.wait_for(request.read(), BODY_SECONDS), type=shape)
    except TimeoutError:
        raise web.HTTPRequestTimeout(text=f"the body did not arrive in {BODY_SECONDS} s") from None


def _camera(request: web.Request) -> LiveCamera:
    if camera := request.app[BOARD].cameras.get(request.query.get("camera", "")):
        return camera
    raise web.HTTPNotFound(text="there is no such camera; /api/status lists them")


def _rules(camera: LiveCamera) -> Rules:
    if camera.rules:
        return camera.rules
    raise web.HTTPNotFound(text="this camera has no rules yet")


def _learning(request: web.Request) -> Learning:
    if learning := _camera(request).learning:
        return learning
    raise InputError("this dashboard does not mine rules; use `oddlane mine` and `oddlane rules publish`")


def _anomaly(request: web.Request) -> tuple[Anomaly, Verdict]:
    if found := review.find_anomaly(request.app[BOARD].database, request.match_info["id"]):
        return found
    raise web.HTTPNotFound(text="there is no such anomaly")


def _zone(request: web.Request) -> tzinfo:
    name = _query(request, Period).zone
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"there is no time zone called {name}") from None


def _span(request: web.Request) -> Span:
    period, until = (
        _query(request, Period),
        counts.present(request.app[BOARD].database, _camera(request).name),
    )
    until = until if period.until is None else period.until
    # A recording without dates starts at zero.
    earliest = max(until - period.seconds, 0 if until > 0 else -math.inf)
    since = earliest if period.since is None else period.since
    if not 0 < until - since <= LONGEST_SPAN:
        raise InputError("`until` must be after `since`, by 400 days at most")
    return since, until
