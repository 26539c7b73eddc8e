import bz2
import gzip
import io
import lzma
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tracking.errors import InputError
from tracking.tables import contents, read_table

CLEAN = "time,node,value\n0.5,a,1200.25\n1,b,-3.5\n1.5,a,7\n2,b,8\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": CLEAN.replace(",", "    ").replace("\n", "\n  "),
    "padded": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands spaces": EUROPEAN.replace("1200", "1\u202f200"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "names": CLEAN.replace("time,node,value", "TIME, Node ,Value (°C)"),
    "titles": 'Survey "A", March\nExported,2025\n\n' + CLEAN,
    "padded titles": "Survey,,\nSite,4,\n,,\n" + CLEAN,
    "units row": CLEAN.replace("value\n", "value\n[s],-,[°C]\n"),
    "totals row": CLEAN + "Total,,1211.75\n",
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("1.5,", "time,node,value\n1.5,"),
    "index column": ",time,node,value\n" + "".join(f"{i},{row}\n" for i, row in enumerate(CLEAN.split()[1:])),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "saved", [*SAVED.values(), parquet(pl.read_csv(CLEAN.encode()))], ids=[*SAVED, "parquet"]
)
def test_a_table_reads_the_same_however_it_was_saved(file, saved):
    table = read_table(file(saved))
    labels, rows = table.labels(table.need("node"))
    assert table.numbers(table.need("time")).tolist() == [0.5, 1, 1.5, 2]
    assert table.numbers(table.need("value")).tolist() == [1200.25, -3.5, 7, 8]
    assert [labels[i] for i in rows] == list("abab")


def test_single_spaces_enclose_empty_cells(file):
    table = read_table(file("1 7  2.5\n2 7 20 2.6\n3  21 \n"), ["time", "node", "heat", "volts"])
    np.testing.assert_equal(table.numbers("heat"), [np.nan, 20, 21])
    np.testing.assert_equal(table.numbers("volts"), [2.5, 2.6, np.nan])
    assert table.labels("node")[1].tolist() == [0, 0, -1]


def test_named_columns_replace_a_header(file):
    assert read_table(file(CLEAN), ["_", "_", "heat"]).numbers("heat").tolist() == [1200.25, -3.5, 7, 8]


def test_ids_written_as_floats_are_whole_and_leading_zeros_count(file):
    assert read_table(file("id,x\n7.0,1\n7,2\n007,3\n")).labels("id")[0] == ["7", "007"]
    assert read_table(file("id,x\n7.0,1\n7.1,2\n7.10,3\n")).labels("id")[0] == ["7.0", "7.1", "7.10"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x;y\n1.200;0,5\n", 1200),
        ("x;y\n1,200;1.661,400\n", 1.2),
        ("x;y\n1,200;0,5\n", 1.2),
        ("x;y\n1,200;0.5\n", 1200),
    ],
)
def test_other_columns_settle_the_decimal_mark(file, text, value):
    assert read_table(file(text)).numbers("x").tolist() == [value]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "is empty"),
        ("time,node,value\n", "no rows"),
        ("Dear reader,\nthis is a letter.\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a table"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("b", "é").encode("latin-1"), "line 3: not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (lzma.compress(CLEAN.encode())[:-12], "cut short"),
        (bz2.compress(CLEAN.encode())[:-12], "cut short"),
        (parquet(pl.read_csv(CLEAN.encode()))[:-20], "cut short"),
        (CLEAN.replace("-3.5", "3 5"), "is not a number"),
        (CLEAN + "2.5,a", "cut short"),
        (CLEAN.replace("-3.5", "-3,5"), "line 3: more cells"),
        (CLEAN.replace("-3.5", '"-3.5'), "line 3: a quotation mark"),
        ("Title\n\n" + CLEAN.replace("-3.5", "#DIV/0!"), "line 5: value '#DIV/0!' is not a number"),
        ("time;node;value\n1;a;1,200\n", "decimal or a thousands mark"),
        ("time;node;value\n1;a;996\n2;a;1.004\n", "line 3.*decimal or a thousands mark"),
        (CLEAN.replace("node", "Value"), "2 columns called"),
        (CLEAN.replace("value", "heat"), "no value column among time, node, heat"),
        (CLEAN.partition("\n")[2], "--columns"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_bad_table_gets_one_line_with_the_cause(file, saved, message):
    with pytest.raises(InputError, match=message) as refusal:
        table = read_table(file(saved))
        table.numbers(table.need("value"))
    assert "\n" not in str(refusal.value)


def test_labels_cannot_steer_a_terminal(file):
    with pytest.raises(InputError, match=r"line 2.*control character"):
        read_table(file("id,x\n\x1b[2Ja,1\n")).labels("id")


def test_missing_files_and_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_files_past_the_limits_are_refused(file):
    with pytest.raises(InputError, match="unpacks to over the limit"):
        read_table(file(gzip.compress(b"1,2\n" * (1 << 22)) * 200))  # 3 GiB
    with pytest.raises(InputError, match="1,000 columns"):
        read_table(file(",".join("1" * 1001) + "\n"))
    with pytest.raises(InputError, match="cells"):
        read_table(file(",".join("1" * 1000) + "\n" * 300_000))
    with (huge := file("1,2\n")).open("ab") as sparse:
        sparse.truncate(contents.MOST_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 1024 MiB"):
        read_table(huge)


def test_a_long_packed_file_is_read_whole(file, monkeypatch):
    monkeypatch.setattr(contents, "PIECE", 16)
    monkeypatch.setattr(contents, "MOST_ON_TRUST", 20)
    assert contents.read_contents(file(gzip.compress(CLEAN.encode()))) == CLEAN.encode()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "bomb",
    [
        lambda: gzip.compress(b"1,2\n" * (1 << 22)) * 500,
        lambda: parquet(pl.select(time=pl.repeat(1, 20_000_000, dtype=pl.Int8), x=pl.lit(1, pl.Int8))),
        lambda: b"1  2\n" + b"\n" * 30_000_000,
    ],
    ids=["8 GiB in gzip", "parquet", "rows"],
)
def test_a_bomb_is_refused_in_little_memory_and_time(file, bomb):
    code = (
        "import pathlib, resource, sys; from tracking.tables import read_table\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (30, 30))\n"
        "try: read_table(pathlib.Path(sys.argv[1]))\n"
        "finally: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    run = subprocess.run([sys.executable, "-c", code, file(bomb())], capture_output=True, text=True)
    assert "over the limit" in run.stderr.splitlines()[-1] and int(run.stdout) < 500_000


def test_the_layout_is_found_without_polars():
    code = "import sys, tracking.tables.layout; sys.exit('polars' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
