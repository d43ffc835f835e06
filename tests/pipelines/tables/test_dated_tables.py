import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.dates import read_dates
from doselab.models.errors import CellError
from doselab.pipelines.tables import delimited, read_table


@pytest.fixture(params=["17D", "24611min"], ids=["dates", "times"])
def dated(request, frame):
    when = pd.Series(pd.date_range("2020-12-31", periods=len(frame), freq=request.param))
    return frame.assign(when=when.mask(when.index == 3))


def assert_days(source, stamps):
    days = read_dates(Cells.of("when", read_table(source)["when"]))
    np.testing.assert_array_equal(days, (stamps - pd.Timestamp("1970")) / pd.Timedelta(days=1))


@pytest.mark.parametrize("bulk_lines", [1, 10_000], ids=["bulk", "rows"])
@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d%b%Y", "%b %d, %Y", "%Y%m%d"])
def test_text(dated, tmp_path, monkeypatch, spelling, bulk_lines):
    monkeypatch.setattr(delimited, "BULK_LINES", bulk_lines)
    spelling += " %H:%M" * bool(dated.when.dt.hour.any())
    for separator, decimal in (",.", ";,"):
        dated.to_csv(tmp_path / "t.csv", sep=separator, decimal=decimal, date_format=spelling, index=False)
        assert_days(tmp_path / "t.csv", dated.when)


def test_parquet(dated, tmp_path):
    dated.assign(when=dated.when.dt.tz_localize("Asia/Tokyo")).to_parquet(tmp_path / "t.parquet")
    assert_days(tmp_path / "t.parquet", dated.when)
    dated.assign(when=dated.when.dt.date).to_parquet(tmp_path / "t.parquet")
    assert_days(tmp_path / "t.parquet", dated.when.dt.normalize())


def test_workbook(dated, tmp_path):
    dated.to_excel(tmp_path / "t.xlsx", index=False)
    assert_days(tmp_path / "t.xlsx", dated.when)


def test_sqlite(dated, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        dated.to_sql("visits", connection, index=False)
    monkeypatch.setenv("DOSELAB_DATABASE_URL", f"sqlite:///{tmp_path / 't.db'}")
    assert_days("sql:SELECT * FROM visits", dated.when)


@pytest.mark.parametrize("years_back", [0, 62])
@pytest.mark.parametrize("unit", ["tc", "td", "tw", "tm", "tq", "th"])
def test_stata(dated, tmp_path, unit, years_back):
    dated["when"] -= pd.DateOffset(years=years_back)
    dated.to_stata(tmp_path / "t.dta", version=118, convert_dates={"when": unit})
    assert_days(tmp_path / "t.dta", pd.read_stata(tmp_path / "t.dta").when)


def test_a_stata_year_or_dose_stays_a_number(dated, tmp_path, load):
    path = tmp_path / "t.dta"
    dated.assign(year=dated.when).to_stata(path, version=118, convert_dates={"when": "td", "year": "ty"})
    assert read_table(path)["year"].iloc[0] == 2020
    assert load(path, dose="when").dose[0] == (pd.Timestamp("2020-12-31") - pd.Timestamp("1960")).days


def test_milliseconds_under_a_stata_format_for_days_are_refused(dated, tmp_path):
    path = tmp_path / "t.dta"
    dated.to_stata(path, version=118, convert_dates={"when": "tc"})
    path.write_bytes(path.read_bytes().replace(b"%tc", b"%td"))
    with pytest.raises(CellError, match=r"row 1 .*%td"):
        read_table(path)
