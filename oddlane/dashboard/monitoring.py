"""/healthz, /health and /metrics, for whoever runs the dashboard. The last two read as the workers' do."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from oddlane.dashboard.api import BOARD
from oddlane.dashboard.board import Board

FEED_COUNTERS = {
    "frames": ("oddlane_frames", "Frames decoded"),
    "drops": ("oddlane_dropped_frames", "Frames that were damaged, or that came too fast"),
    "reconnections": ("oddlane_reconnections", "Attempts to reach the camera again"),
}
routes = web.RouteTableDef()


@routes.get("/healthz")
async def get_alive(_request: web.Request) -> web.Response:
    return web.Response(text="ok")


@routes.get("/health")
async def get_health(request: web.Request) -> web.Response:
    board = request.app[BOARD]
    troubles = board.troubles()
    for name, camera in board.cameras.copy().items():
        # The cameras of a Kafka deployment are in the health of their own `ingest`.
        if camera.feed and camera.health not in ("live", "connecting", "ended"):
            troubles[f"camera {name}"] = camera.health
    return web.json_response({"healthy": not troubles, "troubles": troubles}, status=503 if troubles else 200)


@routes.get("/metrics")
async def get_metrics(request: web.Request) -> web.Response:
    own = await asyncio.to_thread(generate_latest, _Metrics(request.app[BOARD]))
    return web.Response(body=generate_latest(REGISTRY) + own, headers={"Content-Type": CONTENT_TYPE_LATEST})


@dataclass
class _Metrics(Collector):
    board: Board

    def collect(self) -> Iterator[Metric]:
        cameras = self.board.cameras.copy()
        yield GaugeMetricFamily(
            "oddlane_history_bytes", "Size of the history", self.board.database.used_bytes()
        )
        health = GaugeMetricFamily("oddlane_camera", "1 for its present health", labels=["source", "health"])
        for name, camera in cameras.items():
            health.add_metric([name, camera.health], 1)
        yield health
        for attribute, description in FEED_COUNTERS.items():
            counter = CounterMetricFamily(*description, labels=["source"])
            for name, camera in cameras.items():
                if camera.feed:
                    counter.add_metric([name], getattr(camera.feed, attribute))
            yield counter
