"""Accuracy must not drop on the labelled clips and detections, as TrackEval scores it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import load_file

from benchmarks.tracking.common import CLIPS, evaluate, pooled, track_to_file
from benchmarks.tracking.crossing import crossings
from tracking import mot
from tracking.boxes import CLASSES, overlap
from tracking.detection import detr, detr_graph, load_detector
from tracking.detection.runtime import Network
from tracking.errors import InputError
from tracking.video import read_recording


@pytest.fixture(scope="module")
def default(shared):
    return load_detector()


def hota(detector, shared, scratch):
    results = []
    for clip in CLIPS:
        track_to_file(shared / "data" / "video" / f"{clip}.mp4", detector, scratch)
        results.append(evaluate(scratch, shared / "data" / "video" / clip))
    return pooled(results)[0]


def test_the_default_detector(default, shared, tmp_path):
    assert hota(default, shared, tmp_path / "tracks.txt") >= 62


def test_yolox_nano(shared, tmp_path):
    detector = load_detector(str(shared / "data" / "models" / "yolox_nano.onnx"))
    assert hota(detector, shared, tmp_path / "tracks.txt") >= 58


def test_the_tracker_alone(shared, tmp_path):
    results = []
    for path in (shared / "data" / "detections").glob("*.det.txt"):
        batches = mot.track_detections(mot.read_detections(path), 10)
        mot.write_mot(batches, mot.frames_at_rate(10), tmp_path / "tracks.txt", CLASSES)
        results.append(evaluate(tmp_path / "tracks.txt", str(path).removesuffix(".det.txt")))
    assert pooled(results)[0] >= 64


def test_a_real_car_that_crosses_in_a_second_and_a_half_is_not_missed(default):
    assert [len(shares) for shares in crossings(default, tries=4)] == [1] * 4


def test_integers_find_what_the_published_weights_find(default, shared):
    published = detr_graph.build(load_file(detr.find_weights(None)), quantised=False)
    image = next(read_recording([shared / "data" / "video" / "detrac-40852.mp4"])).image
    theirs, ours = detr.Detr(Network(published, "CPU", 1), detr.PIXELS)(image), default.detect(image)
    best = [max(overlap(box, other) for other in ours.boxes) for box in theirs.boxes[theirs.scores > 0.7]]
    assert len(best) >= 5 and np.mean(best) > 0.85


def test_cameras_that_share_a_detector_each_get_their_own_results(shared):
    detector = load_detector(str(shared / "data" / "models" / "yolox_nano.onnx"))
    images = [next(read_recording([shared / "data" / "video" / f"{clip}.mp4"])).image for clip in CLIPS]
    alone = [detector.detect(image) for image in images]
    with ThreadPoolExecutor(4) as pool:
        for found, expected in zip(pool.map(detector.detect, images * 10), alone * 10, strict=True):
            np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.5)


def test_cached_weights_are_used_without_the_hub(default, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", None)
    assert detr.find_weights(None).is_file()


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match="connect once, or give --model-folder"):
        detr.find_weights(None)
