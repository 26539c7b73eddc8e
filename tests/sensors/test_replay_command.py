import json
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.sensors.data import read_ibrl, run, select
from oddlane.cli import main
from oddlane.sensors.demo import run_demo
from tests.sensors.scenes import DAY, Scene, troubled

CHANNELS = ["--channels", "temperature,humidity"]
IBRL = ["--columns", "date,time,_,node,temperature,humidity,light,voltage"]


@pytest.fixture
def replay(tmp_path):
    def invoke(source, *options, status=0):
        if isinstance(source, str):
            (tmp_path / "readings.csv").write_text(source, newline="")
            source = tmp_path / "readings.csv"
        command = ["sensors", "replay", str(source), *CHANNELS, "--out", str(tmp_path / "out"), "--force"]
        result = CliRunner().invoke(main, [*command, *options], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output if status else lines(tmp_path / "out" / "anomalies.jsonl")

    return invoke


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_files_as_people_save_them_give_the_clean_result(replay):
    scene = troubled()
    clean = replay(scene.csv())
    header, *rows = scene.csv().splitlines()
    dated = [
        f"{datetime.fromtimestamp(time, UTC):%d.%m.%Y;%H:%M:%S};{node};" + f"{a};{b}".replace(".", ",")
        for time, node, a, b in scene.rows()
    ]
    spreadsheet = [
        "\ufeffRoadside sensors",
        "",
        "Date;Time;Sensor ID;TEMPERATURE (°C);Humidity [%]",
        *dated,
        ";;;;",
    ]
    assert len(clean) > 4
    assert replay("\r\n".join(spreadsheet)) == clean
    assert replay("\n".join([header, *rows[::-1], *rows[:500]])) == clean
    assert replay("\n".join(rows).replace(",", " "), "--columns", header) == clean


@pytest.mark.parametrize(
    ("text", "options", "reason"),
    [
        ("time,node,temp,humidity\n1,1,2,3\n", [], "no temperature column among time, node, temp"),
        ("time,temperature,humidity\n1,2,3\n", [], "no node column"),
        ("time,node,temperature,humidity\n1,1,2,3\n2,1,warm,3\n", [], "line 3: temperature 'warm' is not"),
        ("time,node,temperature,humidity\n1,1,2,\n2,1,,3\n", [], "no row with a time, a node and all of"),
        ("time,node,temperature,humidity\n1," + "n" * 65 + ",2,3\n", [], "1 to 64 characters"),
        (
            "time,node,temperature,humidity\n" + "".join(f"1,{n},2,3\n" for n in range(2001)),
            [],
            "2,000 nodes",
        ),
        ("time,node,temperature,humidity\n45822,1,2,3\n45822.5,1,2,3\n", [], "count of days"),
        ("time,site,node,temperature,humidity\n1,a,1,2,3\n1,b,1,4,5\n", [], "more than one site"),
        ("", ["--channels", ",".join("abcdefghijklmnopq")], "limit of 16"),
    ],
    ids=range(9),
)
def test_bad_input_gets_one_line_and_no_output(replay, tmp_path, text, options, reason):
    [line] = replay(text, *options, status=1).splitlines()
    assert reason in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize("option", ["--window=0d", "--window=soon", "--clusters=0", "--channels=a,A"])
def test_bad_options_are_named(replay, option):
    assert option.partition("=")[0] in replay("", option, status=2)


def test_the_report_keeps_users_text_as_text(replay, tmp_path):
    replay(troubled().csv().replace(",2,", ",<img src=x>,"))
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<img" not in page and "Node &lt;img src=x&gt;&#39;s temperature is offset" in page
    assert all(
        part in page for part in ("Ellipses by cluster", "iVAT image", "Ordered eigenvalues", "Silent from")
    )


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (["--window", "5m"], "choose a longer --window"),
        ([], "Still learning"),
        (["--channels", "humidity"], "Still"),
    ],
)
def test_finding_nothing_is_not_called_all_well(replay, tmp_path, options, note):
    assert replay(Scene(nodes=3, days=1).csv(), *options) == []
    assert note in (tmp_path / "out" / "report.html").read_text()


def test_a_single_reading_of_a_named_node(replay, tmp_path):
    assert replay("time,temperature,humidity\n5,1e20,0\n", "--node", "roof") == []
    [clusters] = lines(tmp_path / "out" / "clusters.jsonl")
    assert [(view["node"], view["state"]) for view in clusters["nodes"]] == [("roof", "sparse")]


def test_the_demo_finds_what_it_broke_and_its_file_gives_the_same(replay, tmp_path):
    assert "7 faulty nodes, 1 silence and 1 burst" in run_demo(tmp_path / "demo")
    found = lines(tmp_path / "demo" / "anomalies.jsonl")
    kinds = {3: "offset", 7: "drifting", 9: "outlier", 12: "stuck", 15: "noisy", 17: "silent"}
    assert {int(a["node"]): a["kind"] for a in found} == kinds | dict.fromkeys((20, 21, 22), "offset")
    assert replay(tmp_path / "demo" / "readings.csv") == found


@pytest.mark.parametrize(
    ("name", "file", "options", "least"),
    [("lab-faults", ".csv.gz", [], 0.95), ("ibrl", ".txt.xz", IBRL, 0.98)],
)
def test_faulty_nodes_of_the_intel_lab(replay, shared, tmp_path, name, file, options, least):
    data = shared / "data" / "sensors"
    replay(data / (name + file), *options)
    scorer = [sys.executable, shared / "tools" / "score_sensors.py", tmp_path / "out"]
    score = json.loads(subprocess.check_output([*scorer, data / f"{name}.truth.csv", "--json"]))
    assert score["found"] >= least and score["false_alarms"] <= 0.02


def test_the_plain_method_on_the_intel_lab(shared):
    ibrl = read_ibrl()

    def apart(day, seconds=DAY, **method):
        since = ibrl.time - datetime(2004, 3, day, tzinfo=UTC).timestamp()
        anomalies, _ = run(select(ibrl, (since >= 0) & (since < seconds)), seconds, plain=True, **method)
        return {anomaly.node for anomaly in anomalies if anomaly.kind == "apart"}

    night = 4 * 3600
    assert (apart(1, night, clusters=2), apart(1, night)) == ({"14"}, {"14", "37"})
    assert apart(1, night, measure="bhattacharyya") == {"37"}
    assert (apart(9), apart(18)) == ({"18"}, {"16", "17"})


def test_reading_anomalies_find_both_telosb_events(replay, shared):
    file = shared / "data" / "sensors" / "telosb.csv.gz"
    time, node, _, _, label = np.loadtxt(file, delimiter=",", skiprows=1).T
    covered = np.zeros(len(time), bool)
    for a in replay(file, "--window", "10m"):
        covered |= (
            (a["level"] == "reading") & (node == int(a["node"])) & (a["start"] <= time) & (time <= a["end"])
        )
    assert set(node[covered & (label == 1)]) == set(node[label == 1]) == {1, 4}
    assert covered[label == 0].mean() < 0.01
