import json

import pytest

from detectors.traffic.site import Calibration, DrawnZone, Site
from oddlane.site_files import read_site
from tracking.errors import InputError

TRIANGLE = [(0, 0), (10, 0), (10, 10)]
SQUARE = "[[0, 0], [10, 0], [10, 10], [0, 10]]"


def drawing(kind="Polygon", coordinates=([*TRIANGLE, (0, 0)],), **properties):
    feature = {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": kind, "coordinates": coordinates},
    }
    return json.dumps({"type": "FeatureCollection", "features": [feature]})


def test_a_whole_site_as_windows_saves_it(file):
    file("\ufeff" + drawing(Name="box"), "zones.geojson")
    file(
        json.dumps({"type": "MultiPolygon", "coordinates": [[[(x, y, 0) for x, y in TRIANGLE]]] * 2}),
        "masks.json",
    )
    settings = f"""\ufeffSensitivity = 1
        zones = "zones.geojson"
        masks = "masks.json"
        forbid = ["north>east"]
        [Names]
        North = "High Street"
        [calibration]
        source = {SQUARE}
        Metres = {SQUARE}"""
    square = [tuple(point) for point in json.loads(SQUARE)]
    assert read_site(file(settings.replace("\n", "\r\n"), "site.toml")) == Site(
        names={"north": "High Street"},
        calibration=Calibration(square, square),
        masks=[TRIANGLE] * 2,
        zones=[DrawnZone("box", TRIANGLE)],
        forbid=["north>east"],
        sensitivity=1,
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "is empty"),
        ("sensitivity = 0,5", "not TOML.*line 1"),
        ("sensitivty = 0.5", "try sensitivity"),
        ("sensitivity = 2", "sensitivity"),
        ("accept = []\nAccept = []", "twice"),
        ('[names]\nnorth = "A"\nsensitivity = 0.9', "above"),
        ('accept = ["a>b"]\nforbid = ["a>b"]', "both accepted and forbidden"),
        ("masks = [[[0, 0], [1, nan], [1, 1]]]", "finite"),
        ("masks = " + "[" * 50_000, "not TOML"),
        ("# padding\n" * 110_000, "over the limit"),
        ('zones = "absent.geojson"', "absent.geojson: no such file"),
        (f"calibration = {{source = {SQUARE}, metres = [[0, 0], [1, 1], [2, 2], [0, 5]]}}", "one line"),
        (
            f"calibration = {{source = {SQUARE}, metres = [[0, 0], [5, 0], [0, 5], [5, 5]]}}",
            "different orders",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_bad_settings_are_refused(file, settings, message):
    with pytest.raises(InputError, match=message):
        read_site(file(settings, "site.toml"))


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        (drawing(), "needs a property called name"),
        (drawing("LineString", TRIANGLE, name="a"), "draw polygons"),
        (drawing(coordinates=[TRIANGLE, TRIANGLE], name="a"), "hole"),
        (drawing(coordinates=[[(8.4, 49), (8.4002, 49), (8.4, 49.0002)]], name="a"), "degrees"),
        (drawing(coordinates=[TRIANGLE[:2]], name="a"), "length >= 3"),
        (drawing(name="a")[:-9], "not GeoJSON"),
        ('{"features": []}', "no polygons"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_drawings_are_refused(file, zones, message):
    file(zones, "zones.geojson")
    with pytest.raises(InputError, match=message):
        read_site(file('zones = "zones.geojson"', "site.toml"))


def test_names_are_tidied_and_the_box_is_known_in_any_case(file):
    zone = 'zones = [{{ name = "{}", outline = [[0, 0], [9, 0], [9, 9]] }}]\n'
    site = read_site(file(zone.format("Box ") + '[names]\nnorth = "Rue\u00a0Le\u0301on"', "site.toml"))
    assert site.drawn_box and site.names == {"north": "Rue L\u00e9on"}
    with pytest.raises(InputError, match="printable"):
        read_site(file(zone.format("\\u001b[2J"), "site.toml"))
