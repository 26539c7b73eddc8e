"""Recordings: video files, folders of them and folders of images, as frames on one rising clock."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import av
from av.container import InputContainer

from tracking.errors import InputError
from tracking.frames import DECODER_OPTIONS, Frame, check_size

VIDEO_SUFFIXES = {
    *(".3gp", ".asf", ".avi", ".dav", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg"),
    *(".mts", ".ogv", ".ts", ".webm", ".wmv", ".264", ".265", ".h264", ".h265", ".hevc", ".mjpeg", ".mjpg"),
}
IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
MOST_SWAPPED_FRAMES = 4
JOIN_SECONDS = 2.0
"""A file that starts this near to the previous one's end continues it, since names hold whole seconds."""

_DATE_IN_NAME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)[-_.:h]?(\d\d)[-_.:m]?(\d\d)"
    r"(?:[.,_-]?(\d{3}))?(?!\d)(\+\d\d:?\d\d|(?<=:\d\d)-\d\d:?\d\d)?"
)
log = logging.getLogger(__name__)


def is_video(path: Path) -> bool:
    """Whether the name is that of a video file, or the path is a folder of videos or images."""
    return bool(_files_in(path)) if path.is_dir() else path.suffix.lower() in VIDEO_SUFFIXES


def read_recording(paths: Sequence[Path], fps: float | None = None) -> Iterator[Frame]:
    """The frames of consecutive files. `fps` replaces the files' own timestamps.

    Time is Unix time where a file's name or metadata holds its start, and otherwise counts from zero.
    """
    files = recording_files(paths)
    if files[0].suffix.lower() in IMAGE_SUFFIXES:
        yield from _read_images(files, fps)
        return
    end, shift = None, 0.0
    for path in files:
        with _open(path) as container:
            stated = _start_time(path, container)
            if end is None:
                start = stated or 0.0
            elif stated is not None and stated + shift > end + JOIN_SECONDS:
                start = stated + shift
            else:
                start = end
                if stated is not None and stated + shift < end - JOIN_SECONDS:
                    log.warning("%s is dated before the previous file's end; it is taken to follow it", path)
                    shift = end - stated
            clock = StreamClock(container, fps)
            for decoded in _decode_to_the_end(path, container, clock):
                yield Frame(start + clock.read(decoded), decoded)
            end = start + clock.end


def recording_files(paths: Sequence[Path]) -> list[Path]:
    """The files that `paths` stand for. A folder's are in order of name, with 9 before 10."""
    files = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist")
        inside = _files_in(path) if path.is_dir() else [path]
        if not inside:
            raise InputError(f"{path} holds no videos or images")
        files += inside
    return files


def recording_seconds(paths: Sequence[Path]) -> float | None:
    """The length that the files state, for a progress bar. It also refuses a bad file before work starts."""
    seconds = 0.0
    for path in recording_files(paths):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            return None
        with _open(path) as container:
            seconds += (container.duration or 0) / av.time_base
    return seconds or None


class StreamClock:
    """Seconds since a stream's first frame. They always rise, whatever the timestamps do."""

    def __init__(self, container: InputContainer, fps: float | None = None) -> None:
        self._fixed_rate = fps is not None
        self._period = 1 / float(fps or container.streams.video[0].guessed_rate or 25)
        self._origin, self._late_stamps = 0.0, 0
        self._time: float | None = None

    @property
    def end(self) -> float:
        """When the next frame is due."""
        return 0.0 if self._time is None else self._time + self._period

    def read(self, decoded: av.VideoFrame) -> float:
        stamp = None if self._fixed_rate else decoded.time
        if stamp is None:
            self._time = self.end
        elif self._time is None or self._was_set_back(self._time - (stamp - self._origin)):
            self._time = self.end
            self._origin = stamp - self._time
        else:
            # A repeated or swapped stamp costs a millisecond, and the frames after it keep their true times.
            self._time = max(stamp - self._origin, self._time + 0.001)
        return self._time

    def _was_set_back(self, lateness: float) -> bool:
        self._late_stamps = self._late_stamps + 1 if lateness > 0 else 0
        return lateness > 1 or self._late_stamps > MOST_SWAPPED_FRAMES


def decode(container: InputContainer) -> Iterator[av.VideoFrame | None]:
    """The first video stream's pictures, with None for each packet that is too damaged to decode."""
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise av.DecoderNotFoundError(0, "its codec is unknown")
    stream.codec_context.options = dict(DECODER_OPTIONS)
    stream.codec_context.thread_count = 1  # more threads cost more CPU in all, and add delay
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except (av.InvalidDataError, av.ArgumentError):
            yield None


def _decode_to_the_end(path: Path, container: InputContainer, clock: StreamClock) -> Iterator[av.VideoFrame]:
    """What a file holds, with a warning if that is less than it should."""
    frames, damaged, last = 0, 0, 0.0
    with suppress(av.FFmpegError):
        damaged += 1  # stands if reading breaks off
        for decoded in decode(container):
            if decoded is None:
                damaged += 1
                continue
            check_size(decoded.width, decoded.height, path)
            frames, last = frames + 1, decoded.time or 0.0
            damaged += decoded.is_corrupt
            yield decoded
        damaged -= 1
    if not frames:
        raise InputError(f"{path} holds no picture that can be decoded; it may be cut short or damaged")
    stated = _stated_seconds(container)
    # Some containers state the length, and others the last timestamp.
    if last - (container.start_time or 0) / av.time_base < stated - 1 and abs(last - stated) > 1:
        log.warning("%s is cut short: it stops at %.1f s of %.1f s", path, clock.end, stated)
    elif damaged:
        log.warning("%s is damaged or cut short; it was read up to %.1f s", path, clock.end)


def _stated_seconds(container: InputContainer) -> float:
    stream = container.streams.video[0]
    if stream.frames and stream.average_rate:
        return float((stream.frames - 1) / stream.average_rate)
    return (container.duration or 0) / av.time_base


def _open(path: Path) -> InputContainer:
    if not path.stat().st_size:
        raise InputError(f"{path} is empty")
    try:
        # A playlist under a video's name must not make FFmpeg reach for the network.
        options = {"protocol_whitelist": "file", **DECODER_OPTIONS}
        container = av.open(f"file:{path}", options=options)
    except av.FFmpegError as error:
        raise InputError(f"{path} is not a video, or was cut short before its index was written") from error
    # FFmpeg would show any text file as a film of a terminal.
    if not container.streams.video or container.format.name == "tty":
        raise InputError(f"{path} holds no video")
    if codec := container.streams.video[0].codec_context:
        check_size(codec.width, codec.height, path)
    return container


def _read_images(files: Sequence[Path], fps: float | None) -> Iterator[Frame]:
    dates = [_time_in_name(path) for path in files]
    if fps:
        times = [(dates[0] or 0.0) + number / fps for number in range(len(files))]
    else:
        times = sorted({date for date in dates if date is not None})
        if times != dates:
            raise InputError(f"{files[0]} is an image with no time of its own in its name; give --fps")
    for time, path in zip(times, files, strict=True):
        with _open(path) as container:
            yield Frame(time, next(_decode_to_the_end(path, container, StreamClock(container))))


def _files_in(folder: Path) -> list[Path]:
    visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
    videos = [path for path in visible if path.suffix.lower() in VIDEO_SUFFIXES]
    files = videos or [path for path in visible if path.suffix.lower() in IMAGE_SUFFIXES]
    # With a zone in every name, the hour that comes twice in autumn can be put in its place.
    if all((found := _DATE_IN_NAME.search(path.stem)) and found[8] for path in files):
        return sorted(files, key=lambda path: _time_in_name(path) or 0)
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path.stem.lower()))


def _start_time(path: Path, container: InputContainer) -> float | None:
    if (named := _time_in_name(path)) is not None:
        return named
    metadata = {key.lower(): value for key, value in container.metadata.items()}
    return _unix_time(metadata.get("creation_time", ""))


def _time_in_name(path: Path) -> float | None:
    found = _DATE_IN_NAME.search(path.stem)
    if not found:
        return None
    return _unix_time("{}-{}-{}T{}:{}:{}.{}0{}".format(*found.groups(default="")))


def _unix_time(text: str) -> float | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    # Recorders whose clock was never set write 1904 or 1970.
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment.year > 1970 else None
