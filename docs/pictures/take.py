"""Takes the manual's pictures from `oddlane watch` on the demo's video.

Run `python -m docs.pictures.take`. It takes about three minutes, and looks best with the font Inter.
"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from detectors.traffic.rules import encode_rules, revise
from detectors.traffic.site import Site
from oddlane.demo.video import render_video
from tests.dashboard.rig import chromium, watching
from tests.dashboard.samples import demo_rules

HERE = Path(__file__).parent
STREETS = ("High Street", "Park Lane", "Station Road", "Mill Road")


def take_pictures(page, url):
    page.goto(url)
    page.locator(".offender", has_text="Against the signal").wait_for()
    live = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    live.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(HERE / "dashboard.png", optimize=True)

    page.goto(f"{url}#rules")
    page.locator(".splits").wait_for()
    page.set_viewport_size({"width": 1280, "height": 940})
    page.screenshot(path=HERE / "rules.jpg", quality=75)

    page.goto(f"{url}#review")
    page.locator("article:has(img)", has_text="Against the signal").click()
    page.wait_for_function("() => document.querySelector('dialog video')?.currentTime > 3.5")
    page.locator("dialog").screenshot(path=HERE / "review.jpg", quality=75)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder, rules = Path(name), demo_rules()
        site = Site(names={arm.name: street for arm, street in zip(rules.arms, STREETS, strict=True)})
        (folder / "rules.json").write_bytes(encode_rules(revise(rules, site)))
        render_video(folder / "demo.mp4")
        page = browser.new_page(viewport={"width": 1280, "height": 656}, locale="en-GB")
        page.set_default_timeout(180_000)
        with watching(folder, "demo.mp4", "--name", "Demo junction", "--rules", "rules.json") as (_, client):
            take_pictures(page, client.url)
