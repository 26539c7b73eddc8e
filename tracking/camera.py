"""A live source that never blocks its reader, never falls behind and never gives up."""

import logging
import re
import sys
import threading
import time
from collections import deque
from pathlib import Path

import av
from av.container import InputContainer

from tracking.errors import InputError
from tracking.frames import DECODER_OPTIONS, Frame, check_size
from tracking.video import StreamClock, decode, read_recording, recording_seconds

TIMEOUT_SECONDS = 10.0
"""For connecting, for each read, and for a stream that sends data but no pictures."""
FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 15.0
BACKLOG_SECONDS = 1.0
"""Frames that have waited longer than this are dropped."""
MOST_WAITING_FRAMES = 64
CLOCK_TOLERANCE = 2.0
"""Seconds by which a camera's timestamps may stray from this machine's clock before they are set right."""
SLEW = 0.002
"""The share by which a camera's clock is slowed while it is ahead, since time must not step back."""

log = logging.getLogger(__name__)


def public_address(url: str) -> str:
    """The address without its user, password and parameters, any of which may be a secret."""
    if "://" not in url:
        return url
    scheme, rest = url.split("://", 1)
    # Some cameras take the password in the path or the query, and there too it may hold an @.
    if up_to_first_value := re.match(r"([^/?#]*@)?(\[[^]]*]|[\w.-]+)(:\d+)?[/?][^@=]*=", rest):
        rest = up_to_first_value[0]
    return f"{scheme}://" + re.split(r"[?#;&]|[^/?]*=", rest.rpartition("@")[2])[0]


class Camera:
    """Decodes in its own thread. `url` is a stream's address, a device, or a file to play in real time."""

    def __init__(self, url: str, timeout: float = TIMEOUT_SECONDS) -> None:
        self.address = public_address(url)
        self.frames = 0
        self.drops = 0
        """Frames that were damaged, or that the reader was too slow for."""
        self.reconnections = 0
        self.last_frame_time: float | None = None
        self.problem: str | None = None
        """Why there is no picture now."""
        self._url, self.timeout = url, timeout
        self._is_recording = "://" not in url and not url.isdecimal() and not url.startswith("/dev/")
        if self._is_recording:
            recording_seconds([Path(url)])
        self._waiting: deque[Frame] = deque()
        self._arrival = threading.Condition()
        self._closed = threading.Event()
        self._clock_offset = time.time() - time.monotonic()

    def open(self) -> None:
        # A daemon, so that a read which is still timing out cannot hold up the exit.
        threading.Thread(target=self._run, name=f"camera {self.address}", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    @property
    def ended(self) -> bool:
        """Whether a recording has been read to its end."""
        return self._closed.is_set() and not self._waiting

    def now(self) -> float:
        """Unix time that follows the system's clock forwards, but never back."""
        self._clock_offset = max(self._clock_offset, time.time() - time.monotonic())
        return self._clock_offset + time.monotonic()

    def read(self, timeout: float) -> Frame | None:
        with self._arrival:
            if not self._arrival.wait_for(lambda: self._waiting, timeout):
                return None
            self._arrival.notify_all()
            return self._waiting.popleft()

    def _run(self) -> None:
        pause = FIRST_RETRY_SECONDS
        while not self._closed.is_set():
            began = self.now()
            try:
                if self._is_recording:
                    self._play()
                else:
                    self._receive()
            except InputError as error:
                self._report(str(error))
            except (av.FFmpegError, OSError) as error:
                # FFmpeg's full message repeats the address, password and all.
                silence = self.now() - max(began, self.last_frame_time or 0)
                timed_out = isinstance(error, av.ExitError) or silence >= self.timeout  # RTSP hides its cause
                self._report("no answer in time" if timed_out else str(error.strerror))
            if self._is_recording:
                self.close()
            if (self.last_frame_time or 0) > began:
                pause = FIRST_RETRY_SECONDS
            if not self._closed.wait(pause):
                self.reconnections += 1
            pause = min(2 * pause, LONGEST_RETRY_SECONDS)

    def _play(self) -> None:
        shift = None
        for frame in read_recording([Path(self._url)]):
            shift = self.now() - frame.time if shift is None else shift
            frame.time += shift
            if self._closed.wait(frame.time - self.now()):
                return
            self._offer(frame)

    def _receive(self) -> None:
        with self._connect() as container:
            if not container.streams.video:
                raise InputError("it sends no video")
            clock, previous, last_picture = StreamClock(container), None, time.monotonic()
            for decoded in decode(container):
                if self._closed.is_set():
                    return
                if time.monotonic() - last_picture > self.timeout:
                    raise InputError("it sends no picture that can be decoded")
                if decoded is None or decoded.is_corrupt:
                    self.drops += 1
                    continue
                check_size(decoded.width, decoded.height, "it")
                stream_time = clock.read(decoded)
                stamp = self.now() if previous is None else self._after(stream_time - previous)
                previous = stream_time
                self._offer(Frame(stamp, decoded))
                last_picture = time.monotonic()
        raise InputError("the stream ended")

    def _after(self, seconds: float) -> float:
        """The Unix time of a frame that, by the camera's clock, follows the last one by `seconds`."""
        stamp = (self.last_frame_time or 0) + seconds
        ahead = stamp - self.now()
        if abs(ahead) <= CLOCK_TOLERANCE:
            return stamp
        return self.now() if ahead < 0 or seconds > CLOCK_TOLERANCE else stamp - SLEW * seconds

    def _connect(self) -> InputContainer:
        options = {"rtsp_transport": "tcp", "analyzeduration": "500000", **DECODER_OPTIONS}
        url, device_format = self._url, None
        if "://" not in url:
            device_format = "avfoundation" if sys.platform == "darwin" else "v4l2"
            url = f"/dev/video{url}" if url.isdecimal() and device_format == "v4l2" else url
        return av.open(url, format=device_format, options=options, timeout=self.timeout)

    def _offer(self, frame: Frame) -> None:
        if self.problem:
            log.warning("%s is back", self.address)
        self.problem = None
        frame.time = max(frame.time, (self.last_frame_time or 0) + 0.001)
        with self._arrival:
            # HLS comes in bursts. Frames that are early wait for room, where late ones push out the oldest.
            self._arrival.wait_for(lambda: self._has_room(frame), frame.time - self.now())
            while not self._has_room(frame):
                self._waiting.popleft()
                self.drops += 1
            self._waiting.append(frame)
            self.frames, self.last_frame_time = self.frames + 1, frame.time
            self._arrival.notify_all()

    def _has_room(self, frame: Frame) -> bool:
        oldest = self._waiting[0] if self._waiting else frame
        return frame.time - oldest.time <= BACKLOG_SECONDS and len(self._waiting) < MOST_WAITING_FRAMES

    def _report(self, problem: str) -> None:
        if self._closed.is_set():
            return
        if problem != self.problem:
            log.warning("%s: %s", self.address, problem)
        self.problem = problem
