import re
import subprocess
import sys
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace

from detectors.traffic.events import Findings, SignalState
from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from oddlane.report import traffic
from oddlane.report.counts import draw_turns, draw_volumes
from oddlane.report.phases import draw_timeline
from oddlane.report.view import choose_view
from oddlane.report.words import clock
from streams.replay import replay
from tests.dashboard.samples import MARKUP, anomaly, demo_rules, demo_tracks, straight_track
from tracking.tracks import Tracks


@pytest.fixture
def report(tmp_path):
    def write(rules, findings=None, tracks=None, source="gate", note=None):
        tracks = demo_tracks().between(0, 60) if tracks is None else tracks
        traffic.write_report(
            tmp_path, source=source, tracks=tracks, rules=rules, findings=findings or Findings(), note=note
        )
        return (tmp_path / "report.html").read_text()

    return write


def test_shows_what_was_learned_and_every_sentence(report):
    rules, tracks = demo_rules(), demo_tracks().between(0, 400)
    found = replay("gate", tracks.batches(60), rules)
    found.anomalies = [anomaly(number) for number in range(3)]
    page = report(rules, found, tracks)
    assert page.count('class="route"') == len(rules.routes)
    assert page.count('class="lane') - page.count('class="lanes"') == len(rules.lanes)
    assert f"{round(rules.signal.cycle_seconds)} s</b>" in page
    assert all(f"{phase.seconds:.0f} s ·" in page for phase in rules.signal.phases)
    assert 'class="timeline"' in page
    assert all(f"<p>{each.explanation}</p>" in page for each in found.anomalies)
    assert page.count("way usual") == 3


def test_needs_nothing_beside_itself(report):
    page = report(demo_rules(), Findings(anomalies=[anomaly()]))
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)"', page))
    assert "<script" not in page and "url(" not in page


@pytest.mark.parametrize("tracks", [Tracks(0, 10), straight_track(0, 0.1, None), straight_track(0, 10)])
def test_without_rules_says_that_nothing_was_checked(report, tracks):
    page = report(None, tracks=tracks, note="Only 3 vehicles were seen.")
    assert "Still learning" in page and "Only 3 vehicles were seen." in page and "Not checked" in page
    assert "None found" not in page and not re.search(r"\bnan\b", page)


def test_says_when_rules_are_provisional_and_have_no_phases(report):
    rules = demo_rules()
    page = report(replace(rules, signal=None, basis=replace(rules.basis, provisional=True)))
    assert "No phases found" in page and "None found under these provisional rules" in page


def test_an_outage_is_a_notice_and_a_gap_but_no_offence(report):
    outage = anomaly(time=40, start=10, level="health", kind="camera_offline", explanation="No pictures.")
    page = report(demo_rules(), Findings(anomalies=[outage]))
    assert "Not watched from 0:10 to 0:40" in page and "No pictures." in page and "<b>0</b>anomalies" in page


def test_users_text_stays_text(report):
    rules = revise(demo_rules(), Site(names={arm.name: MARKUP for arm in demo_rules().arms}))
    found = Findings(anomalies=[anomaly(explanation=MARKUP, track_id=MARKUP)])
    page = report(rules, found, source=MARKUP, note=MARKUP)
    assert "<img" not in page and "</script>" not in page
    assert unescape(page).count(MARKUP) > 10


def test_a_flood_shows_the_highest_scores_and_says_so(report, monkeypatch):
    monkeypatch.setattr(traffic, "MOST_DRAWN", 5)
    page = report(demo_rules(), Findings(anomalies=[anomaly(n, score=n / 20) for n in range(20)]))
    assert re.findall(r"<p>Car (\d+) drove", page) == ["19", "18", "17", "16", "15"]
    assert "the 5 with the highest scores" in page and "<b>20</b>anomalies" in page


def test_y_points_down_in_a_picture_and_up_on_a_map():
    def drawn_y(picture):
        return choose_view(straight_track(0, 10, picture), None).project([(50, 10), (50, 90)])[:, 1]

    assert np.diff(drawn_y((320, 180))) > 0 > np.diff(drawn_y(None))


@pytest.mark.parametrize("y_down", [False, True])
def test_a_table_of_pixels_is_drawn_as_its_camera_saw_it(y_down):
    view = choose_view(None, replace(demo_rules(), picture=None, y_down=y_down))
    upper, lower = view.project([(600, 300), (600, 400)])[:, 1]
    assert (upper < lower) == y_down and 0 < upper < view.height


def test_one_arms_ribbons_start_in_the_order_in_which_they_part():
    rules = demo_rules()
    origin, *others = (arm.name for arm in rules.arms)
    drawing = ElementTree.fromstring(draw_turns(rules, {f"{origin}>{to}": 5 for to in others}))
    curves = [re.findall(r"(-?[\d.]+),(-?[\d.]+)", path.get("d")) for path in drawing.iter("path")]
    starts, ends = (np.array([curve[i] for curve in curves], float) @ (1, 1j) for i in (0, -1))
    ahead = -starts.mean()
    assert list(np.argsort((starts / ahead).imag)) == list(np.argsort((ends / ahead).imag))


def test_bars_are_as_high_as_their_counts():
    drawing = ElementTree.fromstring(draw_volumes({0: 10, 60: 5}, 60, (0, 179), []))
    tall, short = (float(bar.get("height")) for bar in drawing.iter("rect"))
    assert tall == 2 * short


def test_a_state_that_passes_the_end_of_a_row_goes_on_in_the_next():
    drawing = ElementTree.fromstring(draw_timeline(demo_rules(), [SignalState(108, 144, "phase 1")]))
    blocks = [(block.get("x"), block.get("width")) for block in drawing.iter("rect")]
    assert blocks == [("90.00%", "10.00%"), ("0.00%", "20.00%")]


@pytest.mark.parametrize(
    ("seconds", "words"), [(65.9, "1:05"), (3725, "1:02:05"), (-5, "-0:05"), (1e9, "2001-09-09 01:46:40 UTC")]
)
def test_clock(seconds, words):
    assert clock(seconds) == words


def test_a_report_on_trajectories_loads_no_heavy_library():
    check = (
        "import sys, oddlane.report.traffic; print({'av', 'cv2', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
