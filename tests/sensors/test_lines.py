import gzip
import io
import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streams.sensors.lines import MOST_BYTES, Parser, read_lines
from tracking.errors import InputError

READING = ("7", 1_740_000_000.5, [21.5, 40.0])


def read(contents, columns=None, node=None):
    parser = Parser(["temperature", "humidity"], columns, node)
    pieces = read_lines(io.BufferedReader(io.BytesIO(contents)))
    return [parser.parse(row) for lines in pieces for row in parser.rows(lines)]


@pytest.mark.parametrize(
    "text",
    [
        "time,node,temperature,humidity\n1740000000.5,7,21.5,40",
        "\ufeffHumidity (%);Mote ID;Temperature;Timestamp\r\n\r\n40;7;21,5;1740000000500\r\n;;;\r\n",
        "Roof sensors\ndate\ttime\tnode\ttemperature\thumidity\n2025-02-19\t21:20:00.5\t7.0\t21.5\t40\n",
        'time,node,temperature,humidity\r2025-02-19T22:20:00.5+01:00,"7",21.5,4e1\r',
        '\ufeff{"ts": 1740000000.5, "device_id": "7", "temperature": "21.5", "humidity": 40}',
        '{"time": "2025-02-19T21:20:00.5Z", "node": 7, "temperature": 21.5, "humidity": 40, "rssi": -3}\n',
    ],
)
def test_usual_spellings_give_one_reading(text):
    assert read(text.encode()) == read(gzip.compress(text.encode())) == [READING]


def test_named_columns_a_named_node_and_missing_values():
    [(node, _, values)] = read(b"5 x 21.5 NaN\n", ["time", "_", "temperature", "humidity"], "roof")
    assert node == "roof" and values[0] == 21.5 and math.isnan(values[1])


def test_a_stream_joined_in_the_middle_of_an_object_loses_only_that_one():
    parser, torn, whole = Parser(["a"], None, "roof"), b'me": 1}', b'{"time": 5, "a": 2}'
    rows = [*parser.rows([torn]), *parser.rows([whole])]
    assert rows == [torn, whole] and parser.parse(whole) == ("roof", 5, [2])


def test_seconds_that_say_so_are_not_taken_for_days():
    assert read(b"time_s,node,temperature,humidity\n45822,1,2,3\n") == [("1", 45822, [2, 3])]


def test_a_message_without_a_time_or_node_is_of_now_and_its_sender():
    before = time.time()
    node, moment, _ = Parser(["a"], None, None).parse(b'{"a": 1}', "lab/7")
    assert node == "lab/7" and before <= moment <= time.time()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("time,node,temp,humidity\n1,1,2,3\n", "no temperature among time, node, temp"),
        ("when,node,temperature,humidity\n1,1,2,3\n", "no time column"),
        ("time (ms),node,temperature,humidity\n1,1,2,3\n", "no time column"),
        ("time,temperature,humidity\n1,2,3\n", "--node"),
        ("1,1,2,3\n", "--columns"),
        ("time,node,temperature,humidity\n01/02/2025 10:00,1,2,3\n", "neither Unix time nor like 2025"),
        ("time;node;temperature;humidity\n1;1;1,234;3\n", "decimal or a thousands mark"),
        ("time,node,temperature,humidity\n1,1,2,3\n2,1,2,3\n3,1,2,5,3\n", "more than 4 cells"),
        ('{"node": 1, "temperature": [], "humidity": 1}', "cannot read"),
        ("time,node,temperature,humidity\n45822.25,1,2,3\n", "spreadsheet's count of days"),
        ('time,node,temperature,humidity\n1,1,"2,063.4",3\n', "not a plain number"),
        ("BZh", "cut short"),
        ("words\n" * 300, "neither a table"),
        ("x" * (MOST_BYTES + 1), "over the limit"),
    ],
    ids=range(14),
)
def test_what_cannot_be_read_is_named(text, reason):
    with pytest.raises(InputError, match=reason):
        read(text.encode())


@given(st.binary() | st.text('time,node;\n"{}[]:0123.e- \0').map(str.encode), st.booleans())
def test_any_bytes_give_readings_or_a_refusal(contents, has_header):
    try:
        readings = read(b"time,node,temperature,humidity\n" * has_header + contents)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert all(len(values) == 2 for _, _, values in readings)
