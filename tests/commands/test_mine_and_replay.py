import csv
import gzip
import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.servers import wait_for
from tests.traffic.crossing import OFFENCES, eventful
from tracking.tables import write_tracks

REPLAY = "replay in/check.csv --rules in/rules.json --out out"


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def anomalies():
    return [json.loads(line) for line in Path("out/anomalies.jsonl").read_text().splitlines()]


def written():
    return sorted(path.name for path in Path().iterdir() if path.name != "in")


def test_replay_writes_its_folder_and_sums_it_up(oddlane):
    result = oddlane(REPLAY)
    assert "4 signal phases in a cycle of 80 s" in result.output
    assert "1 co-occurrence (1 against signal)" in result.output
    assert {anomaly["track_id"]: anomaly["kind"] for anomaly in anomalies()} == {k: k for k in OFFENCES}
    assert len(rows("out/journeys.csv")) == 72 + len(OFFENCES)
    counts = {row["movement"]: row["count"] for row in rows("out/counts.csv")}
    assert (counts["south>north"], counts["south>west"]) == ("9", "7")
    assert len({row["state"] for row in rows("out/phases.csv")}) == 4
    assert anomalies()[0]["explanation"].split(",")[0] in Path("out/report.html").read_text()


def test_without_rules_replay_mines_provisional_ones_and_says_so(oddlane):
    assert "provisional: they rest on 80 vehicles" in oddlane("replay in/check.csv --out out").output
    assert json.loads(Path("out/rules.json").read_text())["basis"]["provisional"]


def test_with_too_little_traffic_replay_says_so_and_mine_fails(oddlane):
    replayed = oddlane("replay in/short.csv --out out")
    assert replayed.exit_code == 0 and "about 50 are needed" in replayed.output
    assert "about 50 are needed" in Path("out/report.html").read_text()
    assert [anomaly["kind"] for anomaly in anomalies()] == ["learning"]
    assert oddlane("mine in/short.csv --out rules.json").exit_code == 1
    assert written() == ["out"]


def test_names_stay_text_in_tables_and_pages(oddlane):
    Path("site.toml").write_text('[names]\nsouth = "=1+1"\nwest = "<script>x</script>"')
    oddlane(f"{REPLAY} --site site.toml")
    assert "'=1+1>north" in {row["movement"] for row in rows("out/counts.csv")}
    assert "<script>x" not in Path("out/report.html").read_text()


def test_mining_again_keeps_corrections_and_says_what_changed(oddlane):
    Path("site.toml").write_text('accept = ["north>north", "nroth>east"]')
    first = oddlane("mine in/learn.parquet --site site.toml --out rules.json")
    assert "have no effect: nroth>east" in first.output
    second = oddlane("mine in/learn.parquet --out rules.json --force")
    assert "Nothing has changed" in second.output and "corrections were kept" in second.output
    oddlane("replay in/check.csv --rules rules.json --out out")
    assert {anomaly["kind"] for anomaly in anomalies()} == set(OFFENCES) - {"u_turn"}


@pytest.mark.parametrize("command", ["mine", "replay"])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("missing.csv", None),
        ("missing.mp4", None),
        ("empty.csv", b""),
        ("empty.mp4", b""),
        ("words.csv", b"hello,world\n1,2\n"),
        ("words.mp4", b"this is no video\n"),
        ("noise.parquet", bytes(range(256))),
        (
            "cut.csv.gz",
            gzip.compress(b"time,id,x,y\n" + b"".join(b"%d,1,2,3\n" % i for i in range(999)))[:500],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_input_gets_one_line_and_leaves_nothing(oddlane, command, name, content):
    if content is not None:
        Path(name).write_bytes(content)
    result = oddlane(f"{command} {name} --out out --detector motion")
    assert result.exit_code == 1
    assert len(result.output.splitlines()) == 1 and name in result.output
    assert set(written()) <= {name}


def test_a_file_that_is_not_rules_is_named(oddlane):
    result = oddlane("replay in/check.csv --rules in/check.csv --out out")
    assert result.exit_code == 1 and "in/check.csv: not a rules file" in result.output


def test_rules_of_another_view_give_no_false_all_clear(oddlane):
    tracks = eventful()
    write_tracks([replace(tracks, xy=tracks.xy * 10 + 900)], Path("other.csv"))
    assert "another camera" in oddlane("replay other.csv --rules in/rules.json --out out").output
    assert "another camera" in Path("out/report.html").read_text()
    assert "another camera" not in oddlane(f"{REPLAY} --force").output


def test_a_site_can_say_that_y_points_down(oddlane):
    Path("site.toml").write_text("y_down = true")
    oddlane("replay in/check.csv --site site.toml --out out")
    assert "top>bottom" in {row["movement"] for row in rows("out/counts.csv")}


def test_a_misplaced_calibration_is_not_blamed_on_the_traffic(oddlane):
    corners = [[0, 0], [10, 0], [10, 10], [0, 10]]
    Path("site.toml").write_text(
        f"calibration = {{source={[[x + 900, y] for x, y in corners]}, metres={corners}}}"
    )
    assert (
        "calibration or masks leave only 0"
        in oddlane("mine in/learn.parquet --site site.toml --out r").output
    )


@pytest.mark.parametrize("command", ["mine", "track", "track --fps 10 --detections"])
def test_an_input_is_never_replaced(oddlane, command):
    Path("given.txt").write_text("mine")
    assert "would replace the input" in oddlane(f"{command} given.txt --out ./given.txt --force").output
    assert Path("given.txt").read_text() == "mine"


def test_earlier_results_go_only_with_force_and_only_for_new_ones(oddlane):
    Path("out").mkdir()
    for path in ("out/report.html", "out/notes.txt", "rules.json"):
        Path(path).write_text("mine")
    assert "--force" in oddlane(REPLAY).output
    assert "--force" in oddlane("mine in/learn.parquet --out rules.json").output
    assert oddlane("replay missing.csv --out out --force").exit_code == 1
    assert Path("out/report.html").read_text() == Path("rules.json").read_text() == "mine"

    assert oddlane(f"{REPLAY} --force").exit_code == 0
    assert oddlane("mine in/learn.parquet --out rules.json --force").exit_code == 0
    assert Path("out/notes.txt").read_text() == "mine" != Path("out/report.html").read_text()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_nothing(oddlane, how):
    command = [sys.executable, "-m", "oddlane", "replay", "in/learn.parquet", "--out", "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(written)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0 and written() == []
