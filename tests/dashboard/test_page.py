"""The page in Chromium, on a board that the test fills."""

from datetime import date
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from detectors.traffic.events import Findings
from detectors.traffic.rules import revise
from detectors.traffic.site import Site
from oddlane.dashboard.history import Entry
from oddlane.dashboard.live import Learning, LiveCamera
from oddlane.evidence.pictures import Picture, to_jpeg
from tests.dashboard.rig import serving
from tests.dashboard.samples import MARKUP, NOON, anomaly, demo_rules, journey, straight_track
from tests.servers import wait_for
from tracking.tracks import Tracks


def open_view(page, name):
    page.get_by_role("navigation").get_by_text(name).click()


def test_empty_learning_faulty_and_disconnected_states(page, board):
    with serving(board) as client:
        page.goto(client.url)
        expect(page.get_by_text("No cameras yet")).to_be_visible()
        camera = board.cameras["gate"] = LiveCamera("gate", learning=Learning(seen=12, needed=50))
        camera.show(straight_track(0, 1, picture=None), None)
        expect(page.get_by_text("Nothing is checked yet. 12 of the 50 vehicles")).to_be_visible()
        camera.show(Tracks(1, 2, fault="frozen"), None)
        expect(page.get_by_text("Scoring is suspended")).to_be_visible()
        camera.show(Tracks(2, 3, fault="moved"), None)
        page.get_by_text("Go on with this view").click()
        wait_for(camera.view_accepted.is_set)
        for view, words in {
            "Review": "No anomalies so far",
            "Rules": "No rules yet",
            "Counts": "Still learning",
            "Sensors": "No sensor networks",
        }.items():
            open_view(page, view)
            expect(page.get_by_text(words)).to_be_visible()
    expect(page.get_by_text("Disconnected")).to_be_visible()
    with serving(board, port=urlsplit(client.url).port):
        expect(page.get_by_text("Disconnected")).to_be_hidden()


def test_clicks_on_the_picture_correct_the_rules_in_the_rules_own_pixels(page, client, camera):
    half_size = Tracks(0, 1, picture=(640, 360))
    camera.show(half_size, [Picture(0, to_jpeg(np.zeros((360, 640, 3), np.uint8)))])
    page.goto(f"{client.url}#rules")
    corners = [(320, 180), (960, 180), (960, 540), (320, 540)]

    def click_corners():
        frame = page.locator("image.frame").bounding_box()
        for x, y in corners:
            page.mouse.click(frame["x"] + frame["width"] * x / 1280, frame["y"] + frame["height"] * y / 720)

    page.get_by_text("Mask an area").click()
    click_corners()
    page.get_by_text("Save mask").click()
    expect(page.get_by_text("Remove mask 1")).to_be_visible()
    assert np.array(camera.rules.site.masks) == pytest.approx(np.array([corners]), abs=3)

    page.get_by_text("Set four points").click()
    click_corners()
    for field, metres in zip(page.get_by_role("spinbutton").all(), (0, 0, 40, 0, 40, 25, 0, 25), strict=True):
        field.fill(str(metres))
    page.get_by_text("Save calibration").click()
    expect(page.get_by_text("Calibrated")).to_be_visible()
    assert np.array(camera.rules.site.calibration.source) == pytest.approx(np.array(corners), abs=3)
    assert camera.rules.site.calibration.metres[2] == (40, 25)

    page.locator("text[data-arm]").nth(1).click()
    page.keyboard.type("Mill Road\n")
    expect(page.locator("text[data-arm]").nth(1)).to_have_text("Mill Road")
    page.get_by_role("table").get_by_role("combobox").first.select_option("Forbidden")
    assert wait_for(lambda: camera.rules.site.forbid) == [
        max(camera.rules.routes, key=lambda r: r.vehicles).name
    ]
    assert camera.rules.site.names == {camera.rules.arms[1].name: "Mill Road"} and camera.rules.site.masks


def test_review_filters_pages_and_judges_by_keyboard(page, client, board, camera):
    turn = anomaly(99, NOON - 1, level="sequence", kind="u_turn", route="a 1>a 2")
    board.record([Entry("gate", Findings(anomalies=[turn, *(anomaly(n, NOON + n) for n in range(30))]))])
    page.goto(f"{client.url}#review")
    cards = page.locator("article")
    expect(cards).to_have_count(24)
    page.get_by_text("Show older").click()
    expect(cards).to_have_count(31)
    board.record([Entry("gate", Findings(anomalies=[anomaly(50, NOON + 50)]))])
    expect(cards).to_have_count(32)

    cards.first.click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("c")
    expect(cards.nth(1)).to_contain_text("Confirmed")
    page.keyboard.press("Escape")
    assert [
        found["track_id"] for found in client.get("/api/anomalies", verdict="confirmed")["anomalies"]
    ] == ["29"]

    page.get_by_label("kind").select_option("U-turn")
    expect(cards).to_have_count(1)
    cards.click()
    page.get_by_text("Fine, and accept a 1 → a 2").click()
    expect(cards).to_contain_text("Fine")
    assert camera.rules.site.accept == ["a 1>a 2"]


def test_bars_narrow_the_review_to_a_day_and_then_an_hour_in_the_browsers_zone(browser, client, board):
    hours_later = (0, 0, 2, 120, 121)
    board.record(
        [Entry("gate", Findings(anomalies=[anomaly(n, NOON + 3600 * h) for n, h in enumerate(hours_later)]))]
    )
    with browser.new_page(timezone_id="Asia/Tokyo", locale="en-GB") as page:
        page.goto(f"{client.url}#review")
        expect(page.get_by_text("5 unreviewed")).to_be_visible()
        page.get_by_label("15 Nov 2023: 3 anomalies").click()
        expect(page.locator("article")).to_have_count(3)
        page.get_by_label("15 Nov 2023, 07:00: 2 anomalies").click()
        expect(page.locator("article")).to_have_count(2)
        expect(page.get_by_label("From")).to_have_value("2023-11-15T07:00")
        page.get_by_label("To", exact=True).fill("2023-11-20T08:00")
        expect(page.locator("article")).to_have_count(4)


def test_counts_show_a_chosen_day(page, client, board, camera):
    days_later = (0, 0, 0, 3)
    board.record(
        [Entry("gate", Findings(journeys=[journey(n, NOON + 86400 * d) for n, d in enumerate(days_later)]))]
    )
    page.goto(f"{client.url}#counts")
    expect(page.locator(".figures b").first).to_have_text("1")
    page.get_by_label("Day").fill(f"{date.fromtimestamp(NOON)}")
    expect(page.locator(".figures b").first).to_have_text("3")


def test_live_marks_the_offender(page, client, board, camera):
    board.record([Entry("gate", Findings(anomalies=[anomaly()]))])
    camera.show(straight_track(0, 1), None)
    page.goto(client.url)
    expect(page.locator(".offender text")).to_have_text("Wrong way")


def test_on_a_phone_every_view_fits_keeps_text_as_text_and_asks_no_other_host(page, board):
    rules = revise(demo_rules(), Site(names={arm.name: MARKUP for arm in demo_rules().arms}))
    camera = board.cameras[MARKUP] = LiveCamera(MARKUP, rules, Learning(proposal=revise(rules, Site())))
    camera.show(straight_track(0, 1), None)
    found = Findings(
        anomalies=[anomaly(source=MARKUP, explanation=MARKUP, kind=MARKUP)], journeys=[journey(1, NOON)]
    )
    board.record([Entry(MARKUP, found)])
    page.set_viewport_size({"width": 360, "height": 740})
    hosts = set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    with serving(board, "long-password") as client:
        page.goto(client.url.replace("//", "//me:long-password@"))
        for view, last_part in {
            "Live": ".stage [data-arm]",
            "Review": "article",
            "Rules": ".splits",
            "Counts": ".turns",
        }.items():
            open_view(page, view)
            expect(page.locator(last_part).first).to_be_visible()
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("img[src=x]").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 360, view
    assert hosts == {"127.0.0.1"}
