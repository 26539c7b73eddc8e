"""Nodes and the network as processors: batching, order, repeats, checkpoints and refusals."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from detectors.sensors import network as network_module
from detectors.sensors.clustering import Method
from detectors.sensors.messages import MOST_NODES, Clusters, Summary, Watermark
from detectors.sensors.network import Network
from detectors.sensors.node import Gateway, Readings
from streams.messages import decode
from tests.sensors.scenes import DAY, START, Scene, troubled
from tracking.errors import InputError

SCENE = troubled()
SUMMARIES = SCENE.summaries()


def watermark(day, **options):
    return Watermark(version=1, network="lab", time=START + day * DAY, **options)


def run(messages, network=None):
    network = network or Network("lab", Method())
    return [found for message in messages for found in network.process(message)]


def feed(gateway, rows, readings=SCENE.readings):
    return gateway.add(
        Readings(readings.names, readings.node[rows], readings.time[rows], readings.values[rows])
    )


@settings(max_examples=10)
@given(st.lists(st.integers(0, len(SCENE.day)), max_size=30), st.sampled_from([3600, 2 * DAY]))
def test_batching_changes_nothing_at_a_node(cuts, window):
    def sent(batches):
        gateway = Gateway("lab", SCENE.channels, window)
        messages = [message for rows in batches for message in feed(gateway, rows)] + gateway.close(np.inf)
        return sorted(map(msgspec.json.encode, messages))

    rows = np.arange(len(SCENE.day))
    assert sent(np.split(rows, sorted(cuts))) == sent([rows])


def test_a_summary_is_small_and_equals_its_readings():
    scene, gateway = Scene(nodes=1, days=7), Gateway("lab", ["a", "b"], 3600 * 24 * 365)
    [summary] = gateway.add(scene.readings) + gateway.close(np.inf)
    assert summary.count == len(scene.day) and len(msgspec.json.encode(summary)) < 1000
    assert np.allclose(summary.mean, scene.readings.values.mean(axis=0))
    assert np.allclose(summary.covariance, np.cov(scene.readings.values.T, bias=True))
    assert summary.jitter == pytest.approx([0.05, 0.2], rel=0.1)


def test_unusable_readings_are_counted():
    gateway = Gateway("lab", ["a"], 60)
    values = np.array([[1], [np.nan], [np.inf], [3.4e38], [2], [2], [3], [4]])
    gateway.add(Readings(["n"], np.array([0] * 7 + [-1]), np.array([5, 6, 7, 8, 9, 9, np.nan, 10]), values))
    gateway.add(Readings(["n"], np.array([0]), np.array([4.0]), values[:1]))
    assert gateway.account() == "2 readings of 1 node (left out: 5 incomplete, 1 out of order, 1 repeated)"


@settings(max_examples=10)
@given(st.randoms(use_true_random=True))
def test_order_repeats_and_checkpoints_change_nothing_at_the_worker(random):
    messages = [*SUMMARIES, *random.sample(SUMMARIES, 10)]
    random.shuffle(messages)
    network, found = Network("lab", Method()), []
    for message in [*messages, *map(watermark, range(7))]:
        found += network.process(decode(msgspec.json.encode(message), Summary | Watermark))
        network = Network("lab", Method(), network.save())
    assert found == run([*SUMMARIES, watermark(6)])


def test_the_pieces_of_a_node_that_restarts_are_merged():
    scene, pieces = Scene(nodes=1, days=1), []
    for rows in (slice(100), slice(100, None)):
        gateway = Gateway("lab", scene.channels, DAY)
        pieces += feed(gateway, rows, scene.readings) + gateway.close(np.inf)
    [clusters] = run([*pieces, pieces[0], watermark(1)])
    assert np.allclose(clusters.nodes[0].mean, scene.readings.values.mean(axis=0))
    assert np.allclose(clusters.nodes[0].deviation, scene.readings.values.std(axis=0))


def test_an_idle_network_falls_silent_and_its_held_up_windows_are_still_judged():
    network = Network("lab", Method())
    run([*SUMMARIES[:8], watermark(1)], network)
    assert [found.kind for found in network.process(watermark(3, idle=True))] == ["silent"] * 8
    *closed, clusters = run([*SUMMARIES[8:16], watermark(3, idle=True), watermark(2)], network)
    assert [found.open for found in closed] == [False] * 8
    assert (len(clusters.nodes), clusters.silent) == (8, [])


def test_nodes_that_are_long_gone_are_forgotten():
    def later(summary, days):
        times = {name: getattr(summary, name) + days * DAY for name in ("start", "end", "first", "last")}
        return replace(summary, **times)

    network = Network("lab", Method())
    *_, clusters = run([*SUMMARIES[:8], later(SUMMARIES[7], 100), watermark(101)], network)
    assert clusters.silent == [] and list(network.state.heard) == ["8"] and not network.state.incidents.open
    assert network.state.baseline.windows.tolist() == [2]


def test_open_windows_are_bounded(monkeypatch):
    monkeypatch.setattr(network_module, "MOST_WAITING", 20)
    closed = [found.end for found in run(SUMMARIES) if isinstance(found, Clusters)]
    assert closed == [START + day * DAY for day in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"mean": [1.0]}, "another dimension"),
        ({"covariance": [[1.0, 0], [0, 1], [0, 0]]}, "another dimension"),
        ({"profile": [[1.0, 2, 3]] * 12}, "another dimension"),
        ({"profile": [None] * 12}, "profile of 12 parts"),
        ({"covariance": [[1.0, 2], [2, 1]]}, "impossible covariance"),
        ({"covariance": [[1e12, 2], [2, 1e-12]]}, "impossible covariance"),
        ({"covariance": [[0.0, 1], [1, 0]]}, "impossible covariance"),
        ({"covariance": [[1.0, 0.5], [0, 1]]}, "impossible covariance"),
        ({"covariance": [[-1e-300, 0], [0, 1]]}, "impossible covariance"),
        ({"covariance": [[1e300, 0], [0, 1]]}, "out of range"),
        ({"mean": [np.nan, 1]}, "out of range"),
        ({"jitter": [-1.0, 1]}, "out of range"),
        ({"first": 0.0}, "outside its window"),
        ({"start": START + DAY + 1.0}, "multiple of its length"),
        ({"channels": ["humidity", "temperature"]}, "but its network has temperature,humidity"),
        ({"start": START + DAY, "end": START + DAY + 60, "last": START + DAY}, "every 60 s"),
        ({"network": "other"}, "has the key 'lab'"),
        ({"start": START, "end": START + DAY, "first": START, "last": START}, "is late"),
    ],
)
def test_a_bad_summary_is_refused_and_changes_nothing(change, reason):
    network = Network("lab", Method())
    run([*SUMMARIES[:8], watermark(1)], network)
    before = network.save()
    with pytest.raises(InputError, match=reason):
        network.process(replace(SUMMARIES[8], **change))
    assert network.save() == before


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(st.data(), st.sampled_from(["focal", "compound", "energy", "bhattacharyya"]))
def test_any_possible_summaries_give_finite_output(data, measure):
    numbers = st.sampled_from([0.0, 1e-300, 1e-20, 1.0, 20.0, 1e30])
    pairs = st.lists(numbers, min_size=2, max_size=2)
    messages = []
    for summary in SUMMARIES[:24]:
        if data.draw(st.booleans()):
            a, b = data.draw(pairs)
            profile = [data.draw(pairs), *[None] * 11][:: data.draw(st.sampled_from([1, -1]))]
            covariance = [[a * a, a * b * (a * a * b * b > 0)], [a * b * (a * a * b * b > 0), b * b]]
            summary = replace(
                summary, mean=data.draw(pairs), jitter=[b, a], covariance=covariance, profile=profile
            )
        messages.append(summary)
    for found in run([*messages, watermark(3)], Network("lab", Method(measure))):
        assert decode(msgspec.json.encode(found), type(found)) == found


def test_the_limits_on_nodes_and_channels():
    network = Network("lab", Method())
    run((replace(SUMMARIES[0], node=str(node)) for node in range(MOST_NODES)), network)
    with pytest.raises(InputError, match="limit of 2,000 nodes"):
        network.process(replace(SUMMARIES[0], node="one more"))
    assert len(network.process(watermark(1))[0].nodes) == MOST_NODES
    with pytest.raises(InputError, match="length <= 16"):
        decode(msgspec.json.encode(replace(SUMMARIES[0], channels=list("abcdefghijklmnopq"))), Summary)


def test_a_later_checkpoint_is_refused():
    with pytest.raises(InputError, match="version 2"):
        Network("lab", Method(), msgspec.msgpack.encode([2, {}]))
