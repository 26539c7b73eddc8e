"""What the defaults report, and what they leave alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detectors.anomaly import Anomaly
from tests.sensors.scenes import DAY, START, Scene, troubled

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(("nodes", "window"), [(1, DAY), (2, DAY), (4, DAY), (30, DAY), (12, 3600)])
def test_a_healthy_network_raises_nothing(nodes, window):
    assert Scene(nodes, days=6, seed=nodes).anomalies(window=window) == []


def test_each_fault_is_named_with_its_channel_and_days():
    scene = Scene(nodes=16)
    scene.temperature[scene.at(1, since=3, until=6)] -= 4
    scene.humidity[scene.at(2, since=4)] = 60
    scene.humidity += scene.at(3, since=5) * np.random.default_rng(0).normal(0, 3, len(scene.day))
    scene.temperature += scene.at(4, since=4) * 4 * (scene.day - 4)
    assert scene.faults() == [
        (1, "offset", "temperature", 3, 6),
        (2, "stuck", "humidity", 4, 8),
        (3, "noisy", "humidity", 5, 8),
        (4, "drifting", "temperature", 4, 8),
    ]
    for anomaly in scene.anomalies("node"):
        assert f"{anomaly.channel} is {anomaly.kind}" in anomaly.explanation


@settings(max_examples=8)
@given(
    st.lists(st.sampled_from([1e-9, -0.01, 1.8, 1e12]), min_size=2, max_size=2), st.sampled_from([0, 1000])
)
def test_units_do_not_matter(scales, origin):
    scene, converted = troubled(), troubled()
    converted.with_values((scene.readings.values + origin) * scales)
    expected, found = (
        [(a.id, a.level, a.kind, a.channel, a.end) for a in s.anomalies()] for s in (scene, converted)
    )
    assert found == expected
    assert {level for _, level, *_ in found} == {"reading", "node", "group", "health"}


@pytest.mark.parametrize("window", [DAY, 3600])
@pytest.mark.parametrize("change", [-6, 15, 60])
def test_weather_that_moves_every_node_raises_nothing(change, window):
    scene = Scene(days=6)
    scene.temperature += change * ((scene.day - 3.4) * 4).clip(0, 1)
    assert scene.anomalies(window=window) == []


@pytest.mark.parametrize("window", [DAY, DAY // 4])
def test_a_heatwave_that_passes_one_node_by_does_not_condemn_the_rest(window):
    scene = Scene(nodes=20)
    warming = np.r_[0, 0, np.linspace(14, 26, 19)]
    scene.temperature += warming[scene.node] * (scene.day >= 4)
    assert [node for node, *_ in scene.faults(window=window)] == [1]


def test_frequent_spikes_are_noise():
    scene = Scene()
    scene.temperature += 8 * scene.at(3, since=5) * (np.random.default_rng(0).random(len(scene.day)) < 0.05)
    assert scene.faults() == [(3, "noisy", "temperature", 5, 8)]


def test_short_windows_bear_with_a_still_hour_and_remember_an_offset_that_comes_and_goes():
    scene = Scene(days=6)
    scene.humidity[scene.at(1, since=3, until=3.1)] = scene.humidity[scene.at(1, since=3)][0]
    scene.temperature += 4 * scene.at(2, since=3) * (scene.day * 3 % 1 < 0.75)
    assert {node for node, *_ in scene.faults(window=3600)} == {2}


def test_a_fault_is_still_found_in_the_weather():
    scene = Scene()
    scene.temperature += 25 * (scene.day >= 4) - 5 * scene.at(7, since=4)
    assert scene.faults() == [(7, "offset", "temperature", 4, 8)]


def test_a_fault_never_becomes_normal():
    scene = Scene(nodes=8, days=120)
    scene.temperature[scene.at(5, since=4)] += 4
    assert [(node, start, end) for node, _, _, start, end in scene.faults()] == [(5, 4, 120)]


def test_a_slow_drift_is_not_learned():
    scene = Scene(days=60)
    scene.temperature += scene.at(5, since=10) * (scene.day - 10) / 10
    [(node, _, _, start, end)] = scene.faults()
    assert node == 5 and start < 40 and end == 60


@pytest.mark.parametrize("offsets", [[20] * 8, [9, -9, 14, 20, -25, 31, 40, -50, 70, 90]])
def test_the_baseline_holds_when_most_nodes_fail_at_once(offsets):
    scene = Scene()
    for node, offset in enumerate(offsets, 1):
        scene.temperature[scene.at(node, since=4)] += offset
    assert scene.faults() == [(node, "offset", "temperature", 4, 8) for node in range(1, len(offsets) + 1)]


def test_every_node_may_fail_and_be_mended():
    scene = Scene(days=10)
    for node in range(1, 13):
        scene.temperature[scene.at(node, since=3 + node // 4, until=8)] += 100
    assert [(n, start, end) for n, _, _, start, end in scene.faults()] == [
        (n, 3 + n // 4, 8) for n in range(1, 13)
    ]


def test_a_gateway_that_freezes_every_node_is_no_weather():
    scene = Scene()
    scene.readings.values[scene.day >= 5] = 17, 60
    assert [(kind, start) for _, kind, _, start, _ in scene.faults()] == [("stuck", 5)] * 12


def test_nodes_that_fail_together_are_a_group_and_others_are_not():
    scene = Scene()
    scene.humidity[scene.at(1, 2, 3, since=5) | scene.at(4, since=2)] -= 30
    levels = {anomaly.node: anomaly.level for anomaly in scene.anomalies("node", "group")}
    assert levels == {"1": "group", "2": "group", "3": "group", "4": "node"}


def test_a_node_may_differ_from_its_peers_but_not_grossly_from_the_start():
    scene = Scene()
    scene.temperature += 5 * scene.at(1) + 80 * scene.at(2)
    assert scene.faults() == [(2, "offset", "temperature", 0, 8)]


def test_a_node_that_hears_only_the_afternoons_is_not_blamed():
    scene = Scene()
    scene.temperature[scene.at(3, since=3) & (abs(scene.day % 1 - 0.6) > 0.1)] = np.nan
    assert scene.anomalies() == []


def test_short_windows_report_a_gross_fault_at_once_and_a_mild_one_in_half_a_day():
    scene = Scene(days=5)
    scene.temperature += 40 * scene.at(1, since=3) + 4 * scene.at(2, since=3)
    assert [(node, round(start * 24)) for node, _, _, start, _ in scene.faults(window=3600)] == [
        (1, 72),
        (2, 84),
    ]


def test_a_corrupt_packet_is_a_reading_anomaly_and_nothing_more():
    scene = Scene()
    scene.humidity[scene.at(8) & (scene.day == 3.25)] = -8983
    [anomaly] = scene.anomalies()
    assert (anomaly.level, anomaly.node, anomaly.channel) == ("reading", "8", "humidity")
    assert anomaly.start == anomaly.end == anomaly.detected_at == START + 3.25 * DAY


def test_silence_is_a_health_anomaly_until_the_node_returns():
    scene = Scene()
    scene.temperature[scene.at(4, since=2, until=5) | scene.at(9, since=6)] = np.nan
    found = [
        (a.node, a.level, a.open, (a.start - START) / DAY, (a.end - START) / DAY) for a in scene.anomalies()
    ]
    assert found == [("4", "health", False, 2, 5), ("9", "health", True, 6, 7)]


def test_an_incident_keeps_its_id_and_time_of_detection():
    life = [each for each in troubled().published() if isinstance(each, Anomaly) and each.node == "2"]
    life = [each for each in life if each.level == "node"]
    assert [(each.revision, each.open) for each in life] == [(0, True), (1, True), (2, False)]
    assert len({(each.id, each.detected_at, each.start) for each in life}) == 1
    assert START + 2.9 * DAY < life[0].detected_at < START + 3 * DAY


@pytest.mark.parametrize("channels", [1, 3, 16])
def test_any_number_of_channels(channels):
    scene = Scene(days=6)
    random = np.random.default_rng(0)
    values = scene.readings.values @ random.normal(size=(2, channels))
    values += random.normal(0, 0.05, values.shape)
    values[scene.at(6, since=4), -1] += 3 * values[:, -1].std()
    assert scene.with_values(values).faults() == [(6, "offset", scene.channels[-1], 4, 6)]


@pytest.mark.parametrize("measure", ["focal", "compound", "energy", "bhattacharyya"])
@pytest.mark.parametrize("constant", [0, 3.3])
def test_identical_nodes_and_constant_channels_are_healthy(measure, constant):
    scene = Scene(days=3)
    scene.temperature[:], scene.humidity[:] = scene.temperature[scene.at(1)].repeat(12), constant
    assert scene.anomalies(measure=measure) == scene.anomalies(measure=measure, plain=True) == []
    scene.temperature[:] = constant
    assert scene.anomalies(measure=measure) == []


def test_light_sensors_are_not_stuck_at_night():
    scene = Scene(days=5)
    brightness = np.random.default_rng(0).uniform(300, 600, 13)[scene.node]
    scene.humidity[:] = (-np.cos(2 * np.pi * scene.day)).clip(0) * brightness
    assert scene.anomalies("node", "group", window=3600) == []


def test_humidity_that_fog_saturates_is_not_stuck():
    scene = Scene(days=6)
    scene.humidity[:] = (scene.humidity + 27 * ((scene.day - 3) * 2).clip(0, 1)).clip(max=94)
    assert (scene.humidity[scene.at(*range(1, 13), since=4, until=4.17)] == 94).mean() > 0.5
    assert scene.anomalies("node", "group", window=4 * 3600) == []


def test_a_lone_node_is_judged_by_its_own_history():
    scene = Scene(nodes=1)
    scene.humidity[scene.day >= 5] = 60
    assert scene.faults() == [(1, "stuck", "humidity", 5, 8)]


def test_the_plain_method_reports_what_is_outside_the_largest_cluster():
    scene = Scene(days=1)
    scene.temperature += 30 * scene.at(1, 2) - 30 * scene.at(3)
    found = {(anomaly.node, anomaly.level, anomaly.channel) for anomaly in scene.anomalies(plain=True)}
    assert found == {
        ("1", "group", "temperature"),
        ("2", "group", "temperature"),
        ("3", "node", "temperature"),
    }
