"""The commands themselves, with real servers and a real browser."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from playwright.sync_api import expect

from detectors.traffic.rules import encode_rules
from oddlane.demo.video import render_video
from streams.rules_store import RulesStore
from streams.topics import Topic
from tests.dashboard.rig import client_of, watching
from tests.dashboard.samples import demo_rules, demo_tracks
from tests.servers import rtsp_camera, wait_for
from tracking.tables import write_tracks


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The first minute of the demo's video, which has a wrong-way driver, and its rules."""
    folder = tmp_path_factory.mktemp("demo")
    render_video(folder / "demo.mp4", 60)
    (folder / "rules.json").write_bytes(encode_rules(demo_rules()))
    return folder


def see_live_picture(page):
    picture = page.get_by_alt_text("Live picture")
    expect(picture).to_have_js_property("naturalWidth", 1280)
    expect(page.locator(".road-users rect").first).to_be_visible()
    expect(picture).not_to_have_attribute("src", picture.get_attribute("src"))
    expect(page.locator(".stage .lane")).to_have_count(len(demo_rules().lanes))


def play_and_confirm_wrong_way(page):
    card = page.locator("article", has_text="Wrong way").last
    expect(card.locator("img")).to_have_js_property("naturalWidth", 1280)
    card.click()
    page.wait_for_function("() => document.querySelector('dialog video')?.currentTime > 0.5")
    expect(page.locator("dialog video")).to_have_js_property("videoWidth", 1280)
    page.get_by_role("button", name="Confirm", exact=True).click()
    expect(page.locator("dialog")).to_contain_text("Confirmed")
    page.keyboard.press("Escape")


def see_one_confirmed(page, client):
    page.goto(f"{client.url}#review?verdict=confirmed")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator("article")).to_contain_text("Wrong way")
    expect(page.locator("article img")).to_have_js_property("naturalWidth", 1280)


def test_watch_over_rtsp_shows_an_anomaly_and_keeps_its_verdict_through_a_kill(
    page, mediamtx, demo, tmp_path
):
    with rtsp_camera(mediamtx, demo / "demo.mp4", "junction") as url:
        url = url.replace("//", "//admin:hunter2@")
        with watching(tmp_path, url, "--rules", demo / "rules.json") as (command, client):
            page.goto(client.url)
            see_live_picture(page)
            play_and_confirm_wrong_way(page)
            assert "hunter2" not in command.log + page.content()
            command.stop(signal.SIGKILL)
        with watching(tmp_path, url) as (command, client):
            see_one_confirmed(page, client)
            assert client.get("/api/status")["cameras"][0]["rules"]["version"] == demo_rules().version
            assert command.stop(signal.SIGINT) == 0
            assert "Traceback" not in command.log
    assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "oddlane-data").glob("history*"))


def in_a_thread(function, *arguments):
    """For what runs an event loop: Playwright keeps one running in this thread."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def test_serve_shows_cameras_and_sensors_from_kafka(page, deployment, demo, tmp_path):
    for camera in "gate", "tape":
        deployment.run("rules", "publish", demo / "rules.json", "--camera", camera)
    deployment.start("worker")
    write_tracks([demo_tracks().between(0, 200)], tmp_path / "tape.csv")
    deployment.run("ingest", "tape.csv", "--camera", "tape")
    in_a_thread(deployment.send, Topic.ANOMALIES, [(b"gate", b"{not json"), (b"gate", None)])
    in_a_thread(deployment.wait_until_processed, Topic.TRACKS, "traffic")
    vehicles = sum(len(message["events"]) for message in in_a_thread(deployment.read, Topic.JOURNEYS))

    server = deployment.start("serve", "--port", 0)
    page.goto(f"{client_of(server).url}#live?camera=gate")
    deployment.start("ingest", demo / "demo.mp4", "--camera", "gate", "--detector", "motion", "--real-time")
    see_live_picture(page)
    play_and_confirm_wrong_way(page)

    server.stop(signal.SIGKILL)
    server = deployment.start("serve", "--port", 0)
    client = client_of(server)
    see_one_confirmed(page, client)
    page.goto(f"{client.url}#counts?camera=tape")
    expect(page.locator(".figures b").first).to_have_text(str(vehicles))
    assert vehicles > 50

    page.goto(f"{client.url}#rules?camera=gate")
    page.locator("form input").first.fill("Mill Road")
    page.get_by_text("Save names").click()
    wait_for(lambda: "Mill Road" in RulesStore(deployment.settings).current("gate").site.names.values())

    noise = np.random.default_rng(0).normal(size=(6, 600, 2))
    rows = [f"{t},{node},{20 + a},{50 + b}" for t in range(600) for node, (a, b) in enumerate(noise[:, t])]
    (tmp_path / "lab.csv").write_text("\n".join(["time,node,temperature,humidity", *rows]))
    deployment.environment["ODDLANE_SENSORS__GRACE_SECONDS"] = "1"
    deployment.start("sensors", "worker")
    deployment.run("sensors", "node", "lab.csv", "--channels", "temperature,humidity", "--window", "1m")
    page.goto(f"{client.url}#sensors")
    expect(page.get_by_text("6 nodes reported")).to_be_visible()
    expect(page.locator("ellipse")).to_have_count(6)
    first = client.get("/api/sensors", network="sensors", at=30)["window"]
    assert (first["start"], first["end"]) == (0, 60)
    assert server.stop() == 0 and "Traceback" not in server.log
