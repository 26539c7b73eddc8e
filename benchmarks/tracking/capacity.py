"""What a camera costs: cameras per core, a scene at rest, memory, a second core, and start-up."""

import multiprocessing
import os
import resource
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice

import av

from benchmarks.tracking.common import VIDEO, YOLOX, ffmpeg, networks, print_table, timed
from tracking.detection import load_detector
from tracking.pipeline import track_camera, track_recording
from tracking.video import recording_seconds

BUSY = VIDEO / "detrac-40852.mp4"
AS_A_CAMERA = ("-pix_fmt", "yuv420p", "-preset", "veryfast", "-g", 50, "-bf", 0)


def busy_video(folder, height, megabits):
    """The busiest clip forwards and then backwards, so that it can repeat without a cut."""
    if not (path := folder / f"busy-{height}.mp4").exists():
        there_and_back = f"split[a][b];[b]reverse[c];[a][c]concat,scale=-2:{height}"
        ffmpeg("-r", 25, "-i", BUSY, "-vf", there_and_back, *AS_A_CAMERA, "-b:v", f"{megabits}M", path)
    return path


def repeated(path, times):
    ffmpeg("-stream_loop", times - 1, "-i", path, "-c", "copy", longer := path.with_stem(f"{path.stem}-long"))
    return longer


def decode_only(path):
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def track(path, detector):
    return sum(map(len, track_recording([path], detector)))


def cameras(folder):
    detectors = networks() | {"Oddlane, `motion`": load_detector("motion")}
    videos = {
        "352x288": VIDEO / "london-elephant.mp4",
        "720p, 2 Mbit/s": busy_video(folder, 720, 2),
        "1080p, 4 Mbit/s": busy_video(folder, 1080, 4),
    }
    rows = []
    for name, path in videos.items():
        frames, decoding = timed(decode_only, path)
        costs = [timed(track, path, detector)[1] for detector in detectors.values()]
        rows.append([name, *(frames / 25 / cpu for cpu in (*costs, decoding))])
    print_table("Busy 25 fps cameras on one core", ["Picture", *detectors, "Decoding alone"], rows)


def rest(folder):
    """One picture of standing traffic, with a sensor's noise and a running clock."""
    clock = (
        r"drawtext=text='%{pts\:gmtime\:0\:%X}':fontsize=28:fontcolor=white:box=1:boxcolor=black:x=20:y=20"
    )
    still = f"scale=-2:720,format=yuv420p,noise=c0s=6:c0f=t,{clock}"
    ffmpeg("-i", BUSY, "-frames:v", 1, picture := folder / "still.png")
    ffmpeg(
        "-loop", 1, "-i", picture, "-vf", still, "-t", 20, *AS_A_CAMERA, "-b:v", "2M", folder / "still.mp4"
    )
    path, detector = repeated(folder / "still.mp4", 15), load_detector(threads=1)
    track(VIDEO / "london-cromwell.mp4", detector)
    decoding, tracking = timed(decode_only, path)[1], timed(track, path, detector)[1]
    header = ["CPU seconds, decoding alone", "With tracking", "Ratio"]
    print_table(
        "Five minutes of a standing 720p scene", header, [[decoding, tracking, f"{tracking / decoding:.2f}"]]
    )


def in_a_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _watch_eight(path):
    detector = load_detector()
    live = [track_camera(str(path), detector, threading.Event()) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda batches: sum(map(len, batches)), live))
    dropped = sum(each.camera.drops for each in live) / sum(each.camera.frames for each in live)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, 100 * dropped


def memory(folder):
    videos = {"720p": busy_video(folder, 720, 2), "1080p": busy_video(folder, 1080, 4)}
    rows = [[name, *in_a_new_process(_watch_eight, path)] for name, path in videos.items()]
    print_table("Eight live cameras in one process", ["Picture", "Peak MB", "% of frames dropped"], rows)


def _throughput(cores, paths):
    detector = load_detector(threads=cores)
    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(lambda path: list(islice(track_recording([path], detector), 4)), paths))  # start-up
        began = time.perf_counter()
        list(pool.map(lambda path: track(path, detector), paths))
    return len(paths) * recording_seconds(paths[:1]) / (time.perf_counter() - began)


def _on_cores(count, paths):
    """The new process inherits the limit. One that set its own would leave its libraries' threads free."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        return in_a_new_process(_throughput, count, paths)
    finally:
        os.sched_setaffinity(0, allowed)


def cores(folder):
    rows = []
    for count in (1, 4):
        one, two = (_on_cores(n, [busy_video(folder, 720, 2)] * count) for n in (1, 2))
        rows.append([count, one, two, f"{two / one:.2f}"])
    header = ["720p sources", "One core", "Two cores", "Ratio"]
    print_table("Seconds of video a second, by the wall clock", header, rows)


def start_up(folder):
    ffmpeg("-i", BUSY, "-frames:v", 5, short := folder / "short.mp4")
    program, rows = [sys.executable, "-m", "oddlane", "track", short], []
    for name, detector in {"Default": "detr", "YOLOX-nano": YOLOX, "`motion`": "motion"}.items():
        runs = []
        for _ in range(3):
            before = os.times()
            options = ["--detector", detector, "--threads", "1", "--out", folder / "tracks.csv", "--force"]
            subprocess.run([*program, *options], check=True, stdout=subprocess.DEVNULL)
            after = os.times()
            runs.append((after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])))
        rows.append([name, *min(runs)])
    print_table("`oddlane track` on five frames, best of three", ["Detector", "Seconds", "CPU seconds"], rows)
