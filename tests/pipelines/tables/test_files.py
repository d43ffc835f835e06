import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from doselab.models.data.validation import limits
from doselab.pipelines.tables import read_table, unpacking

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.set_index("dose").to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "dta": lambda frame, path: frame.to_stata(path, version=118),
}


@pytest.mark.parametrize(
    "name",
    ["a.csv", "a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.csv.zip", "a.parquet", "a.xlsx", "a.dta", "a.dta.gz"],
)
def test_every_format_gives_the_same_sample(frame, tmp_path, assert_reads_as_frame, name):
    WRITERS[name.split(".")[1]](frame, tmp_path / name)
    assert_reads_as_frame(str((tmp_path / name).rename(tmp_path / name.upper())))


def test_zstandard(frame, tmp_path, assert_reads_as_frame):
    with pa.output_stream(str(tmp_path / "a.tsv.zst")) as file:
        file.write(frame.to_csv(sep="\t").encode())
    assert_reads_as_frame(tmp_path / "a.tsv.zst")


def test_a_folder_of_parquet_parts(frame, tmp_path, assert_reads_as_frame):
    frame.assign(part=frame.id // 20).to_parquet(tmp_path, partition_cols=["part"])
    assert_reads_as_frame(tmp_path)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.xz", "a.csv.zip", "a.parquet", "a.xlsx", "a.dta"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_cut_off_file_is_refused(frame, tmp_path, refusal, name, share):
    path = tmp_path / name
    WRITERS[name.split(".")[1]](frame, path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert refusal(path).startswith(name)


@pytest.mark.parametrize("kind", WRITERS)
def test_each_reader_keeps_to_the_limits(frame, tmp_path, refusal, monkeypatch, kind):
    WRITERS[kind](frame, tmp_path / f"a.{kind}")
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    assert refusal(tmp_path / f"a.{kind}").startswith(f"a.{kind}: The table has over 30 rows")


def test_unpacking_stops_at_its_limit(frame, tmp_path, refusal, monkeypatch):
    frame.to_csv(tmp_path / "a.csv.gz")
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 100)
    assert "over 100 bytes" in refusal(tmp_path / "a.csv.gz")


def test_sources_that_are_not_tables(tmp_path, refusal):
    (tmp_path / "trial.por").touch()
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", "")
        archive.writestr("b.csv", "")
    assert "Export it as CSV" in refusal(tmp_path / "trial.por")
    assert "Did you mean 'trial.por'?" in refusal(tmp_path / "trail.por")
    assert "holds 2 files" in refusal(tmp_path / "two.zip")


def test_the_sheet_is_the_one_with_the_named_columns(frame, tmp_path, assert_reads_as_frame, refusal):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"variable": frame.columns}).to_excel(book, sheet_name="Codebook")
        frame.to_excel(book, sheet_name="2020")
    assert_reads_as_frame(path)
    with pd.ExcelWriter(path, mode="a") as book:
        frame[::-1].to_excel(book, sheet_name="2021")
    assert "'2020', '2021'" in refusal(path)
    assert "Did you mean '2020'?" in refusal(path, sheet="2020 ")
    assert_reads_as_frame(path, sheet="2020")


def test_a_sheet_as_people_keep_it(frame, tmp_path, assert_reads_as_frame, refusal):
    frame["city"] = "Köln"
    book = openpyxl.Workbook()
    for row in [["Trial"], [], list(frame), *frame.to_numpy().tolist(), [], ["Source: registry"]]:
        book.active.append(row)
    book.active.merge_cells("E4:E43")
    book.active["B5"] = str(frame.dose[1]).replace(".", ",")
    book.save(tmp_path / "a.xlsx")
    assert_reads_as_frame(tmp_path / "a.xlsx")
    book.active["C9"] = "#DIV/0!"
    book.save(tmp_path / "a.xlsx")
    assert "'gain' holds '#DIV/0!' in row 9" in refusal(tmp_path / "a.xlsx")


@pytest.mark.parametrize("kind", WRITERS)
def test_only_the_named_columns_are_loaded(frame, tmp_path, kind):
    WRITERS[kind](frame, tmp_path / f"a.{kind}")
    assert list(read_table(tmp_path / f"a.{kind}", columns=["G*"])) == ["gain", "größe"]
