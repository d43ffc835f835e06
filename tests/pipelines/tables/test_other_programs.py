"""Every format, as a program other than its reader wrote it. `written_elsewhere/write.sh` made the files."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from doselab import DoseResponse, InputError, diagnose, read_table
from doselab.pipelines.tables import delimited, text_size
from tests.samples import sample_of

FOLDER = Path(__file__).parent / "written_elsewhere"
FILES = sorted(path.name for path in FOLDER.iterdir() if path.suffix not in (".sh", ".csv"))
ROLES = {"dose": "dose", "outcome": "cured", "covariates": ["age", "city", "seen"]}
CODED = {"missing_codes": {"age": [77]}}


def assert_is_the_trial(path, **more):
    sample, expected = (
        sample_of(path, **ROLES, **more),
        sample_of(FOLDER / "trial.csv", **ROLES, prepare=CODED),
    )
    assert sample.columns == expected.columns
    for name in ("dose", "outcome", "covariates"):
        np.testing.assert_array_equal(getattr(sample, name), getattr(expected, name))


@pytest.mark.parametrize("name", FILES)
def test_it_gives_the_clean_files_sample(name):
    declares_missing = not name.endswith(("txt", "ods", "xls", "xlsx", "xlsb", "xlsm"))
    assert_is_the_trial(FOLDER / name, prepare={} if declares_missing else CODED)
    assert len(read_table(FOLDER / name, columns=["dose"])) == 30


@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith("txt")])
@pytest.mark.parametrize("share", [0, 0.61])
def test_cut_off_it_is_refused(name, share, tmp_path):
    content = (FOLDER / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * share)])
    with pytest.raises(InputError, match=name):
        sample_of(tmp_path / name, **ROLES)


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.arrow"])
def test_polars_files(name, tmp_path):
    table = pl.read_csv(FOLDER / "trial.csv", try_parse_dates=True).cast({"city": pl.Categorical})
    (table.write_parquet if name.endswith("parquet") else table.write_ipc)(tmp_path / name)
    assert_is_the_trial(tmp_path / name, prepare=CODED)


def test_a_workspace_of_several_frames_needs_a_name():
    with pytest.raises(InputError, match=r"'plain', 'codebook'\. Choose one"):
        read_table(FOLDER / "trial.rda")
    assert read_table(FOLDER / "trial.rda", sheet="codebook").name.tolist()[:2] == ["dose", "cured"]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_tables_go_wherever_a_frame_does(confounded, convert):
    roles, table = {"dose": "dose", "covariates": ["age", "region"]}, convert(confounded)

    def answers(rows, by):
        model = DoseResponse(density="normal").fit(rows, outcome="outcome", **roles)
        found = model.predict(rows, [0]), model.recommend(rows), model.for_population(rows).curve([0])
        balance = diagnose(rows, density="normal", **roles).tables["balance"]
        return [*found, model.curve([0], by=by), balance]

    pairs = zip(answers(table, table["region"]), answers(confounded, "region"), strict=True)
    assert all(first.equals(second) for first, second in pairs)
    with pytest.raises(InputError, match="not a LazyFrame"):
        diagnose(pl.from_pandas(confounded).lazy(), **roles)


def test_parts_that_differ_in_columns_and_types_are_joined(tmp_path):
    ids = pa.array([2**63 + 1, None], pa.uint64())
    parquet.write_table(pa.table({"t": [1, 2], "y": [5, 6], "id": ids}), tmp_path / "a.parquet")
    later = {"t": [2.5], "y": ["7"], "id": pa.array([2**63 + 2], pa.uint64()), "late": [9.5]}
    parquet.write_table(pa.table(later), tmp_path / "b.parquet")
    table = read_table(tmp_path)
    np.testing.assert_array_equal(table[["t", "y", "late"]], [[1, 5, np.nan], [2, 6, np.nan], [2.5, 7, 9.5]])
    assert table["id"].dropna().tolist() == [2**63 + 1, 2**63 + 2]


@pytest.mark.parametrize("inner", [".", "part=0"])
def test_a_delta_table_is_refused(frame, tmp_path, refusal, inner):
    frame.assign(part=frame.id // 20).to_parquet(tmp_path, partition_cols=["part"])
    (tmp_path / "_delta_log").mkdir()
    assert "Delta table" in refusal(tmp_path / inner)


def test_a_formula_that_was_never_calculated_is_refused_where_it_is_used(tmp_path):
    book = openpyxl.Workbook()
    for row in (["t", "y"], [10, 0.5], [20, "=B2+0.1"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", columns=["t"]).t.tolist() == [10, 20]
    with pytest.raises(InputError, match=r"'y' holds a formula in row 3 .* and save it"):
        read_table(tmp_path / "a.xlsx")


def test_footnotes_of_several_cells_are_no_data(frame, tmp_path, assert_reads_as_frame):
    notes = [
        [None] * 5,
        ["*", "provisional", None, None, None],
        ["Source:", 2020, None, None, None],
        [1, None, None, None, "Excludes Bonn"],
    ]
    pd.concat([frame, pd.DataFrame(notes, columns=frame.columns)]).to_excel(tmp_path / "a.xlsx", index=False)
    assert_reads_as_frame(tmp_path / "a.xlsx")


def test_cells_merged_down_an_ods_file_are_not_taken_for_gaps(tmp_path):
    cell = b'<table:table-cell office:value-type="float" office:value="77" '
    cell += b'calcext:value-type="float"><text:p>77</text:p></table:table-cell>'
    with zipfile.ZipFile(FOLDER / "trial.ods") as plain, zipfile.ZipFile(tmp_path / "a.ods", "w") as merged:
        for name in plain.namelist():
            merged.writestr(
                name, plain.read(name).replace(cell, b'<table:table-cell table:number-rows-spanned="2"/>')
            )
    with pytest.raises(InputError, match="merged down"):
        read_table(tmp_path / "a.ods")


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"," * 3_000_000, "bytes long"), (b"t,y" + b"," * 2000 + b"\n1,2\n", "2,002 fields")],
    ids=["line", "fields"],
)
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_oversized_text_is_refused_by_its_cause(tmp_path, monkeypatch, content, words, name):
    monkeypatch.setattr(text_size, "LONGEST_LINE", 1_000_000)
    monkeypatch.setattr(delimited, "MOST_FIELDS", 1000)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    with pytest.raises(InputError, match=words):
        read_table(tmp_path / name)


def test_a_pattern_ignores_case_only_when_it_must_and_says_what_it_took(confounded):
    table = confounded.rename(columns={"age": "x1", "noise": "X_post", "region": "Zone"})
    sample = sample_of(table, dose="dose", outcome="outcome", covariates="x*,z*")
    assert sample.roles.covariates == ("x1", "Zone")
    assert sample.notes[:2] == ("'x*' selected 'x1'.", "'z*' selected 'Zone'.")
