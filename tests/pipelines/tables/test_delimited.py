import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from doselab.models.errors import InputError
from doselab.pipelines.tables import delimited, read_table


@pytest.fixture(params=["row by row", "in bulk"], autouse=True)
def both_readers(request, monkeypatch):
    if request.param == "in bulk":
        monkeypatch.setattr(delimited, "BULK_LINES", 0)


@pytest.fixture
def write(tmp_path):
    def to_file(text, encoding="utf-8"):
        (tmp_path / "table [1].csv").write_bytes(text.encode(encoding))
        return tmp_path / "table [1].csv"

    return to_file


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
@given(
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(
        ["", "Dose, gain and city, 2020\n\n", "Study,,,,\n,,,,\n", "sep=;\n", '"Two\nlines"\n']
    ),
    footer=st.sampled_from(["", "\n\n", "Provisional.\n"]),
    rename=st.sampled_from([str, str.upper, " {} ".format]),
    order=st.permutations(range(5)),
    gaps=st.sets(st.integers(0, 40), max_size=2),
)
def test_any_dialect_gives_the_clean_sample(
    frame,
    write,
    assert_reads_as_frame,
    separator,
    decimal,
    encoding,
    line_end,
    quoting,
    title,
    footer,
    rename,
    order,
    gaps,
):
    cells = frame.iloc[:, order].rename(columns=rename).map(lambda cell: str(cell).replace(".", decimal))
    lines = cells.to_csv(sep=separator, index=False, quoting=quoting, lineterminator="\n").splitlines()
    text = title + "".join(line + "\n" * (1 + (at in gaps)) for at, line in enumerate(lines)) + footer
    assert_reads_as_frame(write(text.replace("\n", line_end), encoding))


def test_a_large_regular_file_is_not_read_row_by_row(frame, write, monkeypatch, assert_reads_as_frame):
    monkeypatch.setattr(delimited, "BULK_LINES", 40)
    monkeypatch.delattr(delimited, "read_rows")
    assert_reads_as_frame(
        write("Title\n\n" + frame.to_csv(index=False, sep=";", decimal=",") + "\n", "cp1252")
    )


def test_a_heading_of_two_lines(frame, write, assert_reads_as_frame):
    assert_reads_as_frame(write(frame.rename(columns={"id": "patient\nnumber"}).to_csv(index=False)))


def test_text_becomes_numbers_only_where_nothing_is_lost(write):
    text = "n;x;zip;id;code\n1;1,5;01234;90071992547409931;1.1\n2;n/a;98765;90071992547409932;1.10\n"
    table = read_table(write(text))
    assert list(table.dtypes.astype(str)) == ["int64", "float64", "str", "str", "str"]
    assert table.x.iloc[0] == 1.5


@pytest.mark.parametrize("separator", ",;\t")
def test_without_names_every_column_is_read(frame, write, separator):
    table = read_table(write("A title\n" + frame.to_csv(sep=separator, decimal=",", index=False)))
    assert list(table) == list(frame) and table.to_numpy().tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("доза", "cp1251"), ("年齢", "cp932"), ("年龄", "gbk"), ("Łódź", "cp1250"), ("año", "cp1252")],
)
def test_a_code_page_with_little_to_show_for_it_is_read_or_asked_for(frame, write, load, name, encoding):
    path = write(
        frame[["dose", "gain", "größe"]].to_csv(header=["dose", "gain", name], index=False), encoding
    )
    assert load(path, covariates=[name], encoding=encoding).roles.covariates == (name,)
    try:
        assert load(path, covariates=[name]).roles.covariates == (name,)
    except InputError as error:
        assert "--encoding" in str(error)


def test_one_accent_in_a_short_file_is_not_taken_for_utf_16(write):
    table = read_table(write("t,y,city\n10,0.5,Zürich\n20,0.6,Paris\n30,0.7,Rome\n", "cp1252"))
    assert table.to_dict("list") == {
        "t": [10, 20, 30],
        "y": [0.5, 0.6, 0.7],
        "city": ["Zürich", "Paris", "Rome"],
    }


@pytest.mark.parametrize(("encoding", "message"), [("klingon", "Unknown encoding"), ("utf-8", "--encoding")])
def test_a_wrong_encoding_is_named(frame, write, refusal, encoding, message):
    assert message in refusal(write(frame.to_csv(), "cp1252"), encoding=encoding)


def test_an_accent_far_down_is_decoded(write):
    path = write("a,b\n" + "12345678,abcdefgh\n" * 5000 + "1,Köln\n", "cp1252")
    assert read_table(path, columns=["b"]).b.iloc[-1] == "Köln"


def test_spaces_before_quotes(frame, write, assert_reads_as_frame):
    frame["city"] = ["Köln", "Bonn"] * 20
    rows = [frame.columns, *frame.to_numpy()]
    assert_reads_as_frame(write("".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in rows)))


def test_joined_files_repeat_their_header(frame, write, assert_reads_as_frame):
    assert_reads_as_frame(write(frame[:9].to_csv(index=False) + frame[9:].to_csv(index=False)))


def test_messages_number_rows_as_a_spreadsheet_does(frame, write, refusal):
    frame = frame.astype({"gain": object})
    frame.loc[3, "gain"] = "$5"
    text = "Title\n\n" + frame.to_csv(index=False).replace("\n2,", "\n\n2,")
    assert "'gain' holds '$5' in row 8" in refusal(write(text))


def test_a_row_with_only_its_id_is_counted(frame, write, load):
    assert load(write(frame.to_csv(index=False) + "40,,,,\n,,,,\n")).dropped_rows == 1


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("9,1,234,0.5,1.5,Bonn", "Row 5 has 6 fields"),
        ("9,1,234,0.5,1.5,", "Row 5 has 6 fields"),
        ("9,0.5,1.5,Bonn", "Row 5 has 4 fields"),
        ("Second wave", "Row 5 has 1 field"),
        ('9,0.5,1.5,2.5,"Bonn', "Row 5 opens a quote"),
    ],
)
def test_a_broken_row_is_refused(frame, write, refusal, line, expected):
    lines = frame.assign(city="Bonn").to_csv(index=False).splitlines()
    lines[4] = line
    assert expected in refusal(write("\n".join(lines)))


def test_row_names_without_a_heading_shift_nothing(frame, write, assert_reads_as_frame):
    assert_reads_as_frame(write(frame.to_csv(sep="\t").removeprefix("\t")))


@pytest.mark.parametrize(
    "text",
    [
        '"t" "y" "a"\n"1" 10 0.5 7\n"2" 20 0.6 8\n"3" 30 0.7 9\n',
        '"t","y"\n"Audi",10,0.5\n"Fiat",20,0.6\n"Saab",30,0.7\n',
        "t\ty\tremark\n1\t10\t0.5\t\n2\t20\t0.6\t\n3\t30\t0.7\t\n",
        "id,t,y\n1,10,0.5,\n2,20,0.6,\n3,30,0.7,\n",
        "t,y\n10,0.5,\n20,0.6,\n30,0.7,\n",
        "t,y,site\n10,0.5,a\n20,0.6,b\n30,0.7,c\n,,\nSource:,Census of 2020,\n1,Excludes Alaska,\n",
    ],
)
def test_row_names_spare_separators_and_footnotes_are_told_apart(write, text):
    assert read_table(write(text))[["t", "y"]].to_numpy().tolist() == [[10, 0.5], [20, 0.6], [30, 0.7]]


@pytest.mark.parametrize(
    "text", ["t\ty\tz\n2\t10\t1\t\n3\t20\t1\t\n4\t30\t1\t\n", "id,t\n1,1,5\n2,2,5\n3,3,5\n"]
)
def test_a_field_too_many_that_could_be_either_is_refused(write, text):
    with pytest.raises(InputError, match="field"):
        read_table(write(text))


def test_line_breaks_inside_quotes_are_kept(write):
    table = read_table(write('a,b\n1,"Main St, 5\nBonn, NRW, DE"\n2,x\n'))
    assert list(table.b) == ["Main St, 5\nBonn, NRW, DE", "x"]


def test_thousands_points_in_a_file_of_whole_numbers_need_the_decimal_mark(write, load, refusal):
    values = np.random.default_rng(1).integers(500, 5000, (30, 3))
    path = write(pd.DataFrame(values, columns=["dose", "gain", "x"]).map("{:,}".format).to_csv(sep=";"))
    path.write_text(path.read_text().replace(",", "."))
    assert "--decimal" in refusal(path, covariates=["x"])
    assert "--decimal" in refusal(read_table(path).query("dose != ''"), covariates=["x"])
    table = read_table(path)
    assert not table.attrs
    assert "--decimal" in refusal(table.join(pd.DataFrame({"more": 1}, table.index)), covariates=["x"])
    assert (load(path, covariates=["x"], decimal=",").dose == values[:, 0]).all()
    assert (read_table(path, decimal=",").dose == values[:, 0]).all()


def test_cluster_codes_are_not_rounded_together(frame, write, load):
    path = write(frame.assign(ward=[f"1.{n}" for n in range(1, 21)] * 2).to_csv(index=False))
    assert load(path, cluster="ward").cluster_count == 20


def test_duplicate_names_are_not_renamed(frame, write, refusal):
    text = frame.to_csv(index=False).replace("id,", "dose ,", 1)
    assert "Duplicate column name 'dose', in columns 1 and 2" in refusal(write(text))


@pytest.mark.parametrize(("text", "expected"), [("", "empty"), ("dose,gain,größe,city\n", "rows")])
def test_a_file_without_rows(write, refusal, text, expected):
    assert expected in refusal(write(text))
