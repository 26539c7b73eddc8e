import base64
import gzip
import re
import socket
import tracemalloc
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from detectors.traffic.events import Findings
from detectors.traffic.junction import Junction
from detectors.traffic.rules import decode_rules, encode_rules
from oddlane.dashboard import access, api
from oddlane.dashboard.history import Entry, stored_rules
from oddlane.dashboard.server import open_board
from oddlane.evidence.cut import Evidence
from oddlane.evidence.pictures import Picture
from oddlane.settings import DashboardSettings, Settings, StorageSettings
from tests.dashboard.rig import serving
from tests.dashboard.samples import NOON, anomaly, demo_tracks, journey, straight_track
from tests.servers import wait_for
from tracking.errors import InputError
from tracking.tracks import Tracks

VERDICT = f"/api/anomalies/{anomaly().id}/verdict"
SITE = "/api/rules/site?camera=gate"


def store(board, **found):
    assert board.record([Entry("gate", Findings(**found))])


def correct(client, camera, **site):
    return client.send("PUT", SITE, {"version": camera.rules.version, "site": site})


def test_live_gives_each_picture_once_with_the_tracks_of_its_moment(client, camera):
    camera.show(straight_track(0, 1), [Picture(0.21, b"first"), Picture(0.59, b"second")])
    first, second = client.get("/api/live", camera="gate", limit=10)["moments"]
    assert base64.b64decode(first["picture"]) == b"first"
    assert second["road_users"] == [{"id": "0", "class": "car", "position": [26, 60], "extent": [20, 20]}]
    assert client.get("/api/live", camera="gate", after=0.21, limit=10)["moments"] == [second]


def test_health_follows_the_tracks_and_their_silence(client, camera):
    def health():
        return client.get("/api/status")["cameras"][0]["health"]

    assert health() == "connecting"
    camera.show(Tracks(0, 1, fault="covered"), [])
    assert health() == "covered"
    camera.show(Tracks(1, 2), [])
    assert health() == "live"
    camera.heard_at -= 60
    assert health() == "offline"


def test_an_operator_gets_health_and_metrics(client, board, camera):
    camera.feed = SimpleNamespace(frames=7, drops=2, reconnections=0)
    assert client.get("/health") == {"healthy": True, "troubles": {}}
    camera.show(Tracks(0, 1, fault="covered"), [])
    board.report("history", "Full.")
    answer = client.send("GET", "/health")
    assert (answer.status, answer.body["troubles"]) == (503, {"history": "Full.", "camera gate": "covered"})
    metrics = client.get("/metrics").decode()
    assert 'oddlane_dropped_frames_total{source="gate"} 2' in metrics
    assert 'oddlane_camera{health="covered",source="gate"} 1' in metrics


def test_evidence_is_found_by_id_and_served_in_ranges(client, board):
    store(board, anomalies=[anomaly()])
    assert client.get(f"/api/anomalies/{anomaly().id}")["clip"] is None
    board.evidence.save(anomaly().id, Evidence(b"snapshot", b"0123456789"))
    clip = client.get("/api/anomalies")["anomalies"][0]["clip"]
    answer = client.send("GET", f"/{clip}", headers={"Range": "bytes=2-4"})
    assert (answer.status, answer.body, answer.headers["Content-Type"]) == (206, b"234", "video/mp4")
    assert client.send("GET", "/api/evidence/..%2Fhistory.sqlite").status == 404


def test_fine_can_accept_a_route_but_not_a_red_light(client, board, camera):
    route = camera.rules.routes[0].name
    correct(client, camera, forbid=[route])
    store(board, anomalies=[anomaly(level="cooccurrence", route=route)])
    accept = {"verdict": "fine", "accept_route": True}
    assert client.send("PUT", VERDICT, accept).status == 400
    assert client.get("/api/anomalies")["anomalies"][0]["verdict"] == "unreviewed"

    store(board, anomalies=[anomaly(level="sequence", route=route, revision=1)])
    assert client.send("PUT", VERDICT, accept).body["verdict"] == "fine"
    site = stored_rules(board.database, "gate").site
    assert (site.accept, site.forbid) == ([route], [])


def test_accepting_a_route_lifts_a_ban_written_in_the_engineers_words(client, board, camera):
    route = camera.rules.routes[0].name
    origin = route.partition(" ")[0]
    banned = correct(
        client, camera, names={origin: "Mill Road"}, forbid=[route.replace(origin, "mill road", 1)]
    )
    assert banned.body["site"]["forbid"] == [route]
    store(board, anomalies=[anomaly(level="sequence", route=route)])
    client.send("PUT", VERDICT, {"verdict": "fine", "accept_route": True})
    assert (camera.rules.site.accept, camera.rules.site.forbid) == ([route], [])


def test_a_correction_is_a_new_version_and_can_be_undone(client, camera):
    first = camera.rules
    assert correct(client, camera, sensitivity=0.9).body["version"] == camera.rules.version != first.version
    assert client.send("PUT", SITE, {"version": first.version, "site": {}}).status == 409
    assert client.get("/api/rules.json", camera="gate")["site"]["sensitivity"] == 0.9
    client.send("PUT", "/api/rules/version", {"version": first.version}, camera="gate")
    assert camera.rules == decode_rules(encode_rules(first))


def test_calibration_points_on_one_line_are_refused(client, camera):
    line, square = [(0, 0), (1, 1), (2, 2), (0, 5)], [(0, 0), (1, 0), (1, 1), (0, 1)]
    answer = correct(client, camera, calibration={"source": line, "metres": square})
    assert answer.status == 400 and "one line" in answer.body["error"]
    assert camera.rules.site.calibration is None


NUMBERS = st.floats(-2000, 2000) | st.sampled_from([0, 1e-300, 1e18, -1e308, 1e308])
FOUR_POINTS = st.lists(st.tuples(NUMBERS, NUMBERS), min_size=4, max_size=4)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(FOUR_POINTS, FOUR_POINTS, st.booleans(), st.sampled_from(["", ">", "a>b", "left 9>left 9"]))
def test_a_correction_is_refused_or_leaves_rules_that_score(
    client, board, camera, points, metres, calibrate, name
):
    drawn = {"masks": [points], "zones": [{"name": "box", "outline": metres}]}
    marks = {"calibration": {"source": points, "metres": metres}} if calibrate else drawn
    assert correct(client, camera, forbid=[name], accept=[name], **marks).status in (200, 400)
    Junction("gate", stored_rules(board.database, "gate")).process(demo_tracks().between(0, 30))


def test_counts_use_the_engineers_names_and_stay_text_in_a_spreadsheet(client, board, camera):
    movement = camera.rules.routes[0].movement
    store(board, journeys=[journey(n, NOON + n, movement) for n in range(3)])
    correct(client, camera, names={movement.partition(">")[0]: "=1+1"})
    counts = client.get("/api/counts", camera="gate", zone="Asia/Tokyo")
    assert counts["movements"] == {movement: 3} and "07:15:00 JST" in counts["drawings"]["volumes"]
    assert b",'=1+1>" in client.get("/api/counts.csv", camera="gate")


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/api/anomalies?limit=100000", None, 400),
        ("GET", "/api/anomalies?since=nan", None, 400),
        ("GET", "/api/anomalies?levle=point", None, 400),
        ("GET", "/api/anomalies/%ED%A0%80", None, 404),
        ("GET", "/api/counts?camera=gate&since=0&until=1e11", None, 400),
        ("GET", "/api/counts?camera=gate&zone=../../etc", None, 400),
        ("GET", "/api/counts?camera=gate&until=-1e12", None, 200),
        ("GET", "/api/counts?camera=gate&until=1e12", None, 200),
        ("GET", "/api/live?camera=nobody", None, 404),
        ("GET", "/api/sensors?network=nobody", None, 404),
        ("PUT", VERDICT, b'{"verdict": "fine"}', 404),
        ("PUT", VERDICT, b'{"verdict": "\xff"}', 400),
        ("PUT", VERDICT, b"", 400),
        ("PUT", SITE, b'{"site": {"masks": ' + b"[" * 500_000, 400),
        ("PUT", SITE, b'{"version": "", "site": {"sensitivity": 7}}', 400),
        ("PUT", SITE, b" " * (2**20 + 1), 413),
    ],
    ids=lambda value: str(value)[:50],
)
def test_bad_and_oversized_requests_get_one_line(client, camera, method, path, body, status):
    answer = client.send(method, path, body)
    assert answer.status == status
    assert status == 200 or re.fullmatch(".{10,200}", answer.body["error"])


def test_a_compressed_body_is_never_unpacked(client, board):
    store(board, anomalies=[anomaly()])
    packed = gzip.compress(b'{"verdict": "fine"}')
    assert client.send("PUT", VERDICT, packed, {"Content-Encoding": "gzip"}).status == 400


def test_a_body_that_never_arrives_is_given_up(client, monkeypatch):
    monkeypatch.setattr(api, "BODY_SECONDS", 0.1)
    assert client.send("PUT", VERDICT, b"{", {"Content-Length": "50"}).status == 408


def begin_upload(client, framing):
    connection = socket.create_connection(("127.0.0.1", urlsplit(client.url).port), timeout=60)
    head = f"PUT {VERDICT} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{framing}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


@pytest.mark.parametrize("framing", ["Content-Length: 100000000000", "Transfer-Encoding: chunked"])
def test_an_endless_body_is_refused_at_its_start_and_never_held(client, framing):
    chunk = b"10000\r\n" + bytes(0x10000) + b"\r\n"
    tracemalloc.start()
    try:
        with begin_upload(client, framing) as connection:
            connection.sendall(chunk * 17)
            assert connection.recv(12) == b"HTTP/1.1 413"
            with suppress(ConnectionError):
                for _ in range(1600):
                    connection.sendall(chunk)
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()


def test_an_overlong_address_or_header_is_refused(client):
    assert client.send("GET", "/api/anomalies", kind="x" * 9000).status == 400
    assert client.send("GET", "/api/status", headers={"Cookie": "x" * 9000}).status == 400


def test_too_many_requests_at_once_are_refused_until_some_end(client, monkeypatch):
    monkeypatch.setattr(api, "BODY_SECONDS", 120)
    with ExitStack() as uploads:
        for _ in range(access.MOST_AT_ONCE):
            uploads.enter_context(begin_upload(client, "Content-Length: 50"))
        wait_for(lambda: client.send("GET", "/api/status").status == 503)
    wait_for(lambda: client.send("GET", "/api/status").status == 200)


def test_a_flood_of_changes_is_refused(client, board):
    store(board, anomalies=[anomaly()])
    statuses = [client.send("PUT", VERDICT, b"{}").status for _ in range(access.CHANGES_PER_MINUTE + 1)]
    assert statuses[-2:] == [400, 429]
    assert client.get("/api/anomalies")["anomalies"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "rebound.test", "Origin": "http://rebound.test", "Sec-Fetch-Site": "same-origin"}, 403),
    ],
)
def test_other_sites_change_nothing(client, board, headers, status):
    store(board, anomalies=[anomaly()])
    assert client.send("PUT", VERDICT, {"verdict": "fine"}, headers).status == status
    assert client.get("/api/anomalies")["anomalies"][0]["verdict"] == "unreviewed"


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("[::1]:1", 200), ("[::1]", 200), ("localhost.rebound.test:1", 403)],
)
def test_without_a_password_only_loopback_names_are_answered(client, host, status):
    assert client.send("GET", "/api/status", headers={"Host": host}).status == status


def test_any_other_address_needs_a_password(tmp_path):
    settings = Settings(storage=StorageSettings(folder=tmp_path), dashboard=DashboardSettings(host="0.0.0.0"))
    with pytest.raises(InputError, match="needs a password"), open_board(settings):
        pass


def test_the_password_guards_everything_and_guessing_is_slowed(board):
    with serving(board, "pässword:1") as client:

        def status(authorization, path="/api/status"):
            return client.send("GET", path, headers={"Authorization": authorization}).status

        assert {status("", path) for path in ("/", "/static/app.js", "/api/evidence/x", "/api/status")} == {
            401
        }
        assert status("", "/healthz") == 200
        assert status("Bearer pässword:1".encode()) == 200
        assert status(b"Basic " + base64.b64encode("anyone:pässword:1".encode())) == 200
        assert [status("Bearer guess") for _ in range(11)] == [401] * 10 + [429]
        assert status("Bearer pässword:1".encode()) == 429


def test_every_route_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    documented = set(re.findall(r"`(GET|PUT|POST|DELETE) (/api/[^`?]+)", manual))
    assert documented == {(route.method, route.path) for route in api.routes}
