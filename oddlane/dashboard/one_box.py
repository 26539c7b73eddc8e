"""Feeds the board from cameras in this process: a thread to watch each, and one to learn its rules."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from detectors.traffic.rules import Rules
from detectors.traffic.site import Site
from oddlane.dashboard.board import Board
from oddlane.dashboard.learner import Learner
from oddlane.dashboard.live import LiveCamera
from oddlane.dashboard.watcher import Watcher, resume_camera
from oddlane.evidence.recorder import Recorder
from tracking.camera import public_address
from tracking.detection import Detector
from tracking.errors import InputError
from tracking.pipeline import track_camera


def name_cameras(urls: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """URLs by name. A camera's history goes by its name, so the name holds no secret and stays the same."""
    if names and len(names) != len(urls):
        raise InputError(f"give one --name for each URL: there are {len(names)} for {len(urls)}")
    names = names or [
        public_address(url).partition("://")[2].rstrip("/") or Path(url).stem or url for url in urls
    ]
    if not all(name.strip() and name.isprintable() and len(name) <= 200 for name in names):
        raise InputError("a camera's name needs 1 to 200 printable characters; give it a --name")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two cameras would be called {repeated[0]}; give each its own --name")
    return dict(zip(names, urls, strict=True))


@dataclass(frozen=True)
class OneBox:
    board: Board
    urls: Mapping[str, str]
    """By camera name."""
    detector: Detector
    rules: Rules | None
    site: Site | None
    remine_seconds: float

    async def __call__(self, stop: asyncio.Event) -> None:
        halt, loop = threading.Event(), asyncio.get_running_loop()
        with ExitStack() as recorders, ThreadPoolExecutor(2 * len(self.urls)) as threads:
            jobs: list[asyncio.Future] = [asyncio.ensure_future(stop.wait())]
            try:
                for name, url in self.urls.items():
                    recorder = recorders.enter_context(Recorder(name, self.board.evidence))
                    camera = resume_camera(self.board, name, self.rules, self.site)
                    learner = Learner(self.board, camera, self.site, self.remine_seconds)
                    jobs.append(loop.run_in_executor(threads, self._watch, camera, url, recorder, halt))
                    jobs.append(loop.run_in_executor(threads, learner.run, halt))
                await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            finally:
                halt.set()
                stop.set()
            await asyncio.gather(*jobs)

    def _watch(self, camera: LiveCamera, url: str, recorder: Recorder, halt: threading.Event) -> None:
        watcher = Watcher(self.board, camera, recorder)
        while True:
            # A new tracker takes whatever it first sees for the usual view.
            camera.view_accepted.clear()
            live = track_camera(url, self.detector, halt, recorder.add_frame)
            camera.feed = live.camera
            for tracks in live:
                watcher.process(tracks)
                if camera.view_accepted.is_set():
                    break
            else:
                break
        if not halt.is_set():
            watcher.finish()
        watcher.store()
        halt.wait()  # after a recording's end, its results stay on show
