"""A timestamp is the day that it shows, in whatever holds it."""

import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import treegen
from treegen.data import read_inputs

pytestmark = pytest.mark.usefixtures("scratch_folder")

LATE = treegen.parse(
    "input day: date\noutput y: number\nif day is missing:\n return -1\n"
    'elif day >= "2024-03-01":\n return 1\nreturn 0\n'
)
ZONES = [None, "UTC", "Asia/Tokyo", "America/Los_Angeles"]


def as_csv(frame):
    frame.to_csv("t.csv", index=False)
    return "t.csv"


def as_parquet(frame):
    frame.to_parquet("t.parquet")
    return "t.parquet"


HOLDERS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype({"day": object}),
    "records": lambda frame: frame.to_dict("records"),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "csv": as_csv,
    "parquet": as_parquet,
}


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_date_input_takes_the_day_in_the_timestamps_own_zone(holder, zone):
    texts = ["2024-02-29 23:59:59.999999", "2024-03-01 00:00:00.000001", "1969-12-31 23:00", None]
    frame = pd.DataFrame({"day": pd.to_datetime(texts, format="ISO8601").tz_localize(zone), "n": 1})
    data = HOLDERS[holder](frame)
    assert LATE.predict(data).tolist() == [0, 1, 0, -1]
    assert read_inputs(LATE.program, data).columns["day"].to_values()[2] == datetime.date(1969, 12, 31)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("holder", HOLDERS)
def test_timestamps_are_learned_as_their_days(holder, zone):
    moments = pd.date_range("2024-02-20 00:30", periods=60, freq="7h", tz=zone)
    frame = pd.DataFrame({"day": moments, "y": ["ab"[moment.month - 2] for moment in moments]})
    expected = treegen.TreeClassifier().fit(frame.assign(day=moments.date), "y").rules_
    assert "input day: date" in expected.to_text()
    assert treegen.TreeClassifier().fit(HOLDERS[holder](frame), "y").rules_ == expected


def test_a_frames_durations_are_left_out_as_a_files_are():
    table = pd.DataFrame({"x": range(20), "wait": pd.to_timedelta(range(20), unit="D")})
    with pytest.warns(treegen.TreegenWarning, match="wait is left out"):
        assert treegen.TreeClassifier().fit(table, table.x > 9).rules_.inputs == ("x",)
