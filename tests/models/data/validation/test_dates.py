import numpy as np
import pandas as pd
import pytest

from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.dates import Calendar, read_dates
from doselab.models.errors import CellError

DATES = pd.Series(pd.to_datetime(["2021-01-31", None, "2021-09-02", "1999-05-13", "2021-01-31"]))
TIMES = DATES + pd.to_timedelta(["13:45:10", "0s", "00:00:00", "23:59:59", "08:05:00"])


def read(values, order=None):
    return read_dates(Cells.of("when", pd.Series(values)), order)


def days_of(stamps):
    return np.asarray((pd.DatetimeIndex(stamps) - pd.Timestamp("1970")) / pd.Timedelta(days=1))


def assert_reads(values, stamps, order=None):
    np.testing.assert_array_equal(read(values, order), days_of(stamps))


STORED = {
    "seconds": lambda s: s.astype("datetime64[s]"),
    "nanoseconds": lambda s: s.astype("datetime64[ns]"),
    "zoned": lambda s: s.dt.tz_localize("Asia/Tokyo"),
    "arrow": lambda s: s.astype("timestamp[ms][pyarrow]"),
    "arrow zoned": lambda s: s.astype("timestamp[us][pyarrow]").dt.tz_localize("America/Lima"),
    "objects": lambda s: s.dt.to_pydatetime(),
    "zoned objects": lambda s: s.dt.tz_localize("Europe/Rome").astype(object),
    "periods": lambda s: s.dt.to_period("s"),
}
WHOLE_DAYS = {
    "date32": lambda s: s.astype("date32[pyarrow]"),
    "date64": lambda s: s.astype("date64[pyarrow]"),
    "dates": lambda s: s.dt.date,
    "floats": lambda s: s.dt.strftime("%Y%m%d").astype(float),
    "integers": lambda s: s.dt.strftime("%Y%m%d").astype("Int64"),
}


@pytest.mark.parametrize("form", [*STORED, *WHOLE_DAYS])
def test_stored_dates_give_the_same_days(form):
    stamps = TIMES if form in STORED else DATES
    column = (STORED | WHOLE_DAYS)[form](stamps)
    assert_reads(column, stamps)
    assert_reads(column.astype("category"), stamps)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y%m%d.0", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y"),
        *("%-m/%-d/%y", "%m-%d-%Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y", "%b %-d, %Y", "%B %d %Y", "%-d %B %Y"),
    ],
)
def test_typed_dates_give_the_same_days(spelling):
    assert_reads(DATES.dt.strftime(spelling), DATES)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%F %T", "%FT%TZ", "%FT%T.000+09:00", "%F %T-05", "%F %T UTC", "%d.%m.%Y, %T"),
        *("%m/%d/%Y %-I:%M:%S %p", "%d%b%Y %T", "%d%b%Y:%T"),
    ],
)
def test_times_are_by_the_local_clock(spelling):
    assert_reads(TIMES.dt.strftime(spelling), TIMES)


@pytest.mark.parametrize(
    "values",
    [
        ["2021-01", "2021-10"],
        ["Jan 2021", "October 2021"],
        ["2021m1", "2021m10"],
        ["1/2021", "10/2021"],
        ["2021Q1", "2021-Q4"],
        ["Q1 2021", "Q4 2021"],
        pd.PeriodIndex(["2021Q1", "2021Q4"], freq="Q"),
    ],
)
def test_a_month_or_a_quarter_is_its_first_day(values):
    assert_reads(values, ["2021-01-01", "2021-10-01"])


@pytest.mark.parametrize(
    "values",
    [
        [2019, 2020],
        ["2019", "2020"],
        ["2019", "2020", "earlier"],
        pd.period_range("2019", periods=3, freq="Y"),
        ["18-24", "25-34"],
        ["2019-20", "2020-21"],
        ["2009-10", "2010-11", "2011-12"],
        ["2001-05", "2006-10", "2011-15"],
        ["1.2.3", "1.2.10", "2.0.1"],
        ["Jan", "May"],
        ["Monday", "Friday"],
        ["marketing 2021", "marketing 2022"],
        ["12:30", "08:15:00"],
        ["12-34-56", "40-47-84"],
        ["1001-01", "1002-07"],
        [20210131, 20210132],
        ["20210131", "20210132"],
        [20210131.5, 20210130],
        [True, False],
        [np.nan, np.nan],
        pd.to_timedelta([1, 2], unit="D"),
        ["north", "south", "2021-01-31"],
    ],
)
def test_other_columns_are_not_dates(values):
    assert read(values) is None


def test_the_order_comes_from_the_column_then_from_the_user():
    assert_reads(["01/02/2021", "13/02/2021"], ["2021-02-01", "2021-02-13"], "mdy")
    assert_reads(["01/02/2021", "03/02/2021"], ["2021-01-02", "2021-03-02"], "mdy")
    assert_reads(["01/02/2021", "03/02/2021"], ["2021-02-01", "2021-02-03"], "dmy")
    assert_reads(["01.02.2021", "03.02.2021"], ["2021-02-01", "2021-02-03"], "mdy")
    assert_reads(["01/01/2021", "02/02/2021"], ["2021-01-01", "2021-02-02"])


def test_spellings_may_be_mixed():
    values = ["2021-03-20", "01/02/2021", "13/02/2021", "5 Sept 2021", "NaT"]
    assert_reads(values, ["2021-03-20", "2021-02-01", "2021-02-13", "2021-09-05", None])


@pytest.mark.parametrize(
    ("values", "row", "advice"),
    [
        (["01/01/2021", "01/02/2021"], 1, "give --prepare date_order=dmy .or mdy., or write the dates as"),
        (["2021-01-31", "01/02/2021"], 1, "date_order"),
        (["30/01/2021", "31/02/2021", "13/02/2021"], 1, "not a date"),
        (["2021-01-31", "2021-02-01", "soon"], 2, "not a date"),
        (["2021-01-31", "2021-02-01", "2021"], 2, "not a date"),
        (["2021-01-31", "2021-02-01", 44227], 2, "not a date"),
        (["2021-01-31 10:00", "2021-02-01 25:00"], 1, "not a date"),
        (["01.02.2021", "01.31.2021"], 1, "not a date"),
        (["13/01/2021", "01/14/2021", "15/01/2021"], 1, "other way round"),
        (["13/01/2021", "2021-12-01", "2021-11-01"], 1, "swapped"),
        (["2021-01-31", "9999-12-31"], 1, "stands for no date"),
        (["1/31/70", "1/31/65"], 1, "century"),
    ],
)
def test_a_doubtful_cell_is_named(values, row, advice):
    with pytest.raises(CellError, match=advice) as caught:
        read(values)
    assert caught.value.cell.row == row


YEAR = ("year sin", "year cos", "year sin 2", "year cos 2")
WEEK = ("week sin", "week cos", "week sin 2", "week cos 2", "week sin 3", "week cos 3")


@pytest.mark.parametrize(
    ("step", "count", "seasons"),
    [
        ("D", 800, YEAR + WEEK),
        ("D", 60, WEEK),
        ("B", 60, WEEK[:4]),
        ("D", 5, ()),
        ("W", 120, YEAR),
        ("MS", 36, YEAR),
        ("QS", 40, (*YEAR[:2], YEAR[3])),
        ("YS", 30, ()),
        ("h", 100, ("day sin", "day cos", "day sin 2", "day cos 2")),
    ],
)
def test_a_calendar_has_the_seasons_that_the_dates_can_show(step, count, seasons):
    days = days_of(pd.date_range("2020-01-01 09:20", periods=count, freq=step))
    assert Calendar.of(days).names == ("trend", *seasons)


def test_a_calendar_applies_to_other_rows():
    calendar = Calendar.of(np.append(np.arange(60.0), np.nan))
    columns = calendar.columns(np.array([900, np.nan, 907.5]))
    assert columns[[0, 2], 0].tolist() == [900, 907.5]
    assert np.isnan(columns[1]).all()
    assert columns[0, 1:].tolist() == columns[2, 1:].tolist()
    assert Calendar.of(np.array([3.0, 3.0, np.nan])).columns(np.zeros(4)).shape == (4, 1)
