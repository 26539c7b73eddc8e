import io
import os
import time

import av
import numpy as np
import pytest

from detectors.anomaly import anomaly_id
from detectors.traffic.events import Findings
from oddlane.evidence import store as store_module
from oddlane.evidence.cut import Evidence
from oddlane.evidence.overlay import OFFENDER, USUAL
from oddlane.evidence.pictures import Picture, from_jpeg, write_video
from oddlane.evidence.recorder import Recorder
from oddlane.evidence.recording import cut_recording
from oddlane.evidence.store import EvidenceStore
from oddlane.report.traffic import write_report
from tests.dashboard.samples import anomaly, demo_rules, straight_track
from tests.servers import wait_for
from tracking.frames import Frame


def frames(start, end, size=(320, 180)):
    """25 a second, each with a bar along its lower edge that grows by 8 pixels a second."""
    for moment in np.arange(start, end, 0.04).tolist():
        image = np.zeros((size[1], size[0], 3), np.uint8)
        image[-16:, : round(8 * moment)] = 255
        yield Frame.from_image(moment, image)


def decode(clip):
    with av.open(io.BytesIO(clip)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        return [(frame.time, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)]


def play(recorder, start, end):
    for second in range(start, end):
        for frame in frames(second, second + 1):
            recorder.add_frame(frame)
        recorder.add_tracks(straight_track(second, second + 1))


@pytest.fixture
def store(tmp_path):
    return EvidenceStore(tmp_path, keep_seconds=3600, most_bytes=10**7)


def test_clips_show_their_own_seconds_at_their_own_pace_even_when_they_overlap():
    anomalies = [anomaly(number, time) for number, time in enumerate((30, 10, 12))]
    evidence = cut_recording(frames(0, 40), straight_track(0, 40), anomalies)
    for each in anomalies:
        clip = decode(evidence[each.id].clip)
        shown = np.array([(image[-4, :, 0] > 128).sum() / 8 for _, image in clip])
        assert shown == pytest.approx([each.start - 3 + time for time, _ in clip], abs=0.25)
        assert clip[-1][0] == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize("factor", [1, 8])
def test_the_snapshot_has_the_path_beside_the_usual_one_at_any_resolution(factor):
    size = (320 * factor, 180 * factor)
    paths = {name: (factor * np.array(getattr(anomaly(), name))).tolist() for name in ("path", "usual_path")}
    (evidence,) = cut_recording(
        frames(9, 9.3, size), straight_track(9, 10, size), [anomaly(0, 10, **paths)]
    ).values()
    image = from_jpeg(evidence.snapshot).astype(int)
    scale = image.shape[1] // 320
    assert image[60 * scale, 250 * scale] == pytest.approx(OFFENDER, abs=60)
    assert image[140 * scale, 250 * scale] == pytest.approx(USUAL, abs=60)


def test_paths_from_rules_of_another_resolution_are_scaled_to_the_picture():
    doubled = anomaly(0, 10, picture=(640, 360), path=[(40, 120), (600, 120)])
    (evidence,) = cut_recording(frames(9, 9.3), straight_track(9, 10), [doubled]).values()
    assert from_jpeg(evidence.snapshot).astype(int)[60, 250] == pytest.approx(OFFENDER, abs=60)


def test_a_cameras_fault_gets_a_clip_of_what_led_to_it(store):
    with Recorder("gate", store) as recorder:
        play(recorder, 0, 14)
        recorder.add_anomaly(anomaly(0, 10, start=10, level="health", kind="camera_moved", track_id=None))
    assert decode(store.find(f"{anomaly_id(0)}.mp4").read_bytes())[-1][0] == pytest.approx(12, abs=0.2)


def test_odd_and_changing_picture_sizes_make_one_clip():
    clip = io.BytesIO()
    write_video(clip, [(0, np.zeros((101, 201, 3), np.uint8)), (0, np.zeros((50, 80, 3), np.uint8))])
    assert [image.shape for _, image in decode(clip.getvalue())] == [(100, 200, 3)] * 2


def test_replay_embeds_evidence_and_annotates_every_frame(tmp_path):
    with (tmp_path / "in.mp4").open("wb") as file:
        write_video(file, ((frame.time, frame.image) for frame in frames(0, 8)))
    write_report(
        tmp_path,
        source="gate",
        tracks=straight_track(0, 8),
        rules=demo_rules(),
        findings=Findings(anomalies=[anomaly(0, 4)]),
        note=None,
        videos=[tmp_path / "in.mp4"],
        annotate=True,
    )
    page = (tmp_path / "report.html").read_text()
    assert (page.count("data:image/jpeg"), page.count("data:video/mp4")) == (2, 1)
    annotated = decode((tmp_path / "annotated.mp4").read_bytes())
    assert len(annotated) == 200
    redness = [int(image[60, 250, 2]) - int(image[60, 250, 1]) for _, image in (annotated[10], annotated[90])]
    assert redness[0] < 15 < redness[1]


def test_the_recorder_waits_for_the_end_of_the_clip_and_ignores_other_cameras(store):
    with Recorder("gate", store) as recorder:
        play(recorder, 0, 10)
        recorder.add_anomaly(anomaly(0, 10))
        recorder.add_anomaly(anomaly(1, 10, source="bridge"))
        recorder.add_anomaly(anomaly(2, 10, level="health", kind="learning", track_id=None))
        play(recorder, 10, 14)
        clip = wait_for(lambda: store.find(f"{anomaly_id(0)}.mp4"))
    assert decode(clip.read_bytes())[-1][0] == pytest.approx(8, abs=0.2)
    assert {path.stem for path in store.folder.iterdir()} == {anomaly_id(0)}


def test_stopping_cuts_what_there_is(store):
    with Recorder("gate", store) as recorder:
        play(recorder, 5, 10)
        recorder.add_anomaly(anomaly(0, 10))
    assert store.find(f"{anomaly_id(0)}.jpg")


def test_a_full_disk_stops_evidence_until_there_is_room(store, monkeypatch, caplog):
    with Recorder("gate", store) as recorder:
        play(recorder, 5, 14)
        with monkeypatch.context() as patch:
            patch.setattr(store_module, "RESERVE_BYTES", 10**18)
            recorder.add_anomaly(anomaly(0, 10))
            wait_for(lambda: "nearly full" in caplog.text)
        recorder.add_anomaly(anomaly(1, 10))
    assert {path.stem for path in store.folder.iterdir()} == {anomaly_id(1)}


def test_pruning_goes_by_age_then_size_and_spares_other_files(tmp_path):
    store = EvidenceStore(tmp_path, keep_seconds=3600, most_bytes=450)
    (tmp_path / "holiday.mp4").write_bytes(bytes(1000))
    os.utime(tmp_path / "holiday.mp4", (0, 0))

    def kept_after(*ages):
        for age in ages:
            store.save(anomaly_id(age), Evidence(bytes(100), bytes(100)))
            for path in tmp_path.glob(f"{anomaly_id(age)}.*"):
                os.utime(path, (time.time() - age,) * 2)
        store.prune()
        return {path.stem for path in tmp_path.iterdir()}

    assert kept_after(30, 4000) == {"holiday", anomaly_id(30)}
    assert kept_after(10, 20) == {"holiday", anomaly_id(10), anomaly_id(20)}


def test_names_never_leave_the_folder(tmp_path):
    (tmp_path / "inner").mkdir()
    store = EvidenceStore(tmp_path / "inner", 3600, 10**6)
    store.save("../escaped", Evidence(b"1", b"2"))
    store.share_picture("../escaped", Picture(1e9 + 0.25, b"3"))
    assert [path.name for path in tmp_path.iterdir()] == ["inner"]
    assert store.shared_picture("../escaped") == (1e9 + 0.25, b"3")
