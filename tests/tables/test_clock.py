from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracking.errors import InputError
from tracking.tables import read_table, read_times
from tracking.tables.table import parse_table

MOMENT = datetime(2025, 3, 31, 14, 5, 9, tzinfo=UTC).timestamp()
SPELLINGS = [
    "%Y-%m-%dT%H:%M:%S.%fZ",
    "%Y/%m/%d %H:%M:%S,%f",
    "%d.%m.%Y %H:%M:%S.%f",
    "%d %b %Y %I:%M:%S.%f %p",
]


def times(header, *cells, fps=None):
    text = f"{header};value\n" + "".join(f"{cell};1\n" for cell in cells)
    return read_times(parse_table("table.csv", text.encode(), None), fps)


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("time", "2025-03-31 14:05:09"),
        ("Timestamp", "2025-03-31T16:05:09+02:00"),
        ("time", "2025-03-31 09:35:09.000 -0430"),
        ("time", "2025-03-31 14:05:09 UTC"),
        ("Date/Time", "31/03/2025 14:05:09"),
        ("date", "3/31/25 2:05:09 PM"),
        ("time", "March 31, 2025 14:05:09"),
        ("date;time", "31.03.2025;14:05:09"),
        ("date;time", "20250331;14:05:09"),
        ("date;time", "2025-03-31;2025-03-31 14:05:09"),
        ("time", int(MOMENT)),
        ("ts", int(MOMENT * 1e3)),
        ("timestamp", int(MOMENT * 1e9)),
        ("Time (ms)", int(MOMENT * 1e3)),
        ("time [µs]", int(MOMENT * 1e6)),
    ],
)
def test_one_moment_in_many_spellings(header, cell):
    assert times(header, cell) == pytest.approx([MOMENT], abs=1e-3)


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2099, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(SPELLINGS),
)
def test_dates_agree_with_the_standard_library(moments, spelling):
    moments = sorted(moments)
    expected = [moment.replace(tzinfo=UTC).timestamp() for moment in moments]
    assert times("time", *(moment.strftime(spelling) for moment in moments)) == pytest.approx(
        expected, abs=1e-5, rel=0
    )


def test_units_frames_and_gaps():
    assert times("timestamp_ms", 0, 100).tolist() == [0, 0.1]
    assert times("Frame", 0, 5, fps=25).tolist() == [0, 0.2]
    np.testing.assert_equal(times("time", "2025-03-31 14:05:09", ""), [MOMENT, np.nan])


def test_one_date_settles_the_order_of_day_and_month():
    assert np.diff(times("time", "12/03/2025 10:00", "13/03/2025 10:00")) == 86400
    assert np.diff(times("time", "03/12/2025 10:00", "03/13/2025 10:00")) == 86400


def test_midnight_is_passed_with_or_without_a_date():
    assert times("time", "23:59:59.5", "00:00:00.5").tolist() == [86399.5, 86400.5]
    assert np.diff(times("time", "30.03.2025 23:59", "31.03.2025")) == 60


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"])
@pytest.mark.parametrize("nodes", [1, 3])
def test_both_hours_are_kept_when_clocks_go_back(spelling, nodes):
    moments = [datetime(2025, 10, 25, 23, tzinfo=UTC) + timedelta(minutes=5 * i) for i in range(60)]
    cells = [moment.astimezone(ZoneInfo("Europe/Berlin")).strftime(spelling) for moment in moments]
    seconds = times("time", *cells * nodes).reshape(nodes, -1)
    assert (seconds - seconds[0, 0] == np.arange(60) * 300).all()


def test_a_step_back_on_another_night_is_left_alone():
    cells = [f"2025-10-22 02:{minute:02}:00" for minute in [40, 45, 50, 55, 0, 5, 10, 15]]
    assert np.diff(times("time", *cells))[3] == -3300


def test_parquet_dates_keep_their_zone(tmp_path):
    stamps = pl.Series([datetime.fromtimestamp(MOMENT, UTC)]).dt.convert_time_zone("Asia/Tokyo")
    pl.DataFrame({"time": stamps, "value": 1}).write_parquet(tmp_path / "table.parquet")
    assert read_times(read_table(tmp_path / "table.parquet")) == [MOMENT]


@pytest.mark.parametrize(
    ("header", "cell", "message"),
    [
        ("time", "01/02/2025 10:00", "day or the month first"),
        ("time", "2025-02-30 10:00:00", "has no date"),
        ("time", "March 31 10:00", "has no date"),
        ("time", "2025-03-31 10:00:00 CEST", "is not a time"),
        ("time", "05:09.5", "is not a time"),
        ("time (frames)", "7", "unit"),
        ("time", "20250331140509", "not seconds"),
        ("date", "45747.5", "not seconds"),
        ("frame", "7", "--fps"),
    ],
)
def test_doubtful_times_are_refused(header, cell, message):
    with pytest.raises(InputError, match=message):
        times(header, cell)
