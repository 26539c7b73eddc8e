import gzip
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from detectors.traffic.junction import Junction
from detectors.traffic.rules import MAXIMUM_RULES_BYTES, decode_rules, encode_rules, revise
from detectors.traffic.site import Calibration, Site
from tests.traffic.crossing import eventful
from tracking.errors import InputError

STORED = Path(__file__).with_name("stored")


def leaves(value, *path):
    if not isinstance(value, dict | list):
        return [(*path, value)]
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for key, part in parts for leaf in leaves(part, *path, key)]


def test_rules_come_back_whole_and_their_version_follows_their_content(rules):
    assert decode_rules(encode_rules(rules)) == rules
    assert revise(rules, Site()).version == rules.version != revise(rules, Site(sensitivity=0.6)).version


def test_rules_and_state_of_format_1_still_open():
    text = gzip.decompress((STORED / "rules-1.json.gz").read_bytes())
    rules = decode_rules(text)
    assert set(leaves(json.loads(encode_rules(rules)))) >= set(leaves(json.loads(text)))

    # Saved at 120.2 s, with the red runner just over its line.
    junction, tracks = Junction("camera", rules, (STORED / "state-1.msgpack").read_bytes()), eventful()
    found = junction.process(tracks.between(120.2, tracks.end))
    assert "against_signal" in {anomaly.kind for anomaly in found.anomalies}
    assert min(journey.start for journey in found.journeys) < 120


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda rules: rules.update(format=2, lanes=7), "format 2 need a later Oddlane"),
        (lambda rules: rules.pop("lanes"), "missing required field `lanes`"),
        (lambda rules: rules["lanes"].pop(0), "does not lead from an inbound lane"),
        (lambda rules: rules.update(ground=[[0, 0, 0]] * 3), "not a homography"),
        (lambda rules: rules["routes"][0]["centre"].pop(), "each with a speed"),
        (lambda rules: rules["lanes"][0]["centre"][0].__setitem__(0, 1e12), "over the limit of 5000 m"),
        (lambda rules: rules.update(routes=rules["routes"] * 50), "length <= 200"),
        (lambda rules: rules["signal"]["phases"][0]["followed_by"].clear(), "needs a phase to follow it"),
        (lambda rules: rules["site"].update(sensitivity=7), "sensitivity"),
    ],
)
def test_damaged_rules_are_refused_with_the_cause(rules, damage, message):
    content = json.loads(encode_rules(rules))
    damage(content)
    with pytest.raises(InputError, match=message):
        decode_rules(json.dumps(content).encode())


@pytest.mark.parametrize("text", [b"", b"[]", b"\xff\xfe{", b'{"a":' + b"[" * 100_000])
def test_other_files_are_not_rules(text):
    with pytest.raises(InputError, match="not a rules file"):
        decode_rules(text)


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(InputError, match="larger than 8 MB"):
        decode_rules(b" " * (MAXIMUM_RULES_BYTES + 1))


def test_corrections_that_match_nothing_are_named(rules):
    site = Site(names={"nroth": "A", "east": "B"}, accept=["b>north", "east>nowhere"])
    assert revise(rules, site).unmatched() == ["east>nowhere", "nroth"]


def test_an_area_drawn_with_y_upside_down_is_named(rules):
    in_view, mirrored = ([(0, way), (90, 50 * way), (0, 90 * way)] for way in (1, -1))
    pictured = revise(replace(rules, picture=(640, 360)), Site(masks=[in_view, mirrored]))
    assert pictured.unmatched() == ["mask 2, which lies out of view"]


def test_a_calibration_must_enclose_an_area():
    with pytest.raises(InputError, match="on one line"):
        Calibration([(0, 0), (1, 1), (2, 2), (0, 5)], [(0, 0), (1, 0), (1, 1), (0, 1)])
