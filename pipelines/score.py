"""A stored model's answers for every row of a table, written a batch at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from doselab.models.arrays import Floats
from doselab.models.data.validation.cells import counted
from doselab.models.data.validation.coding import read_like
from doselab.models.data.validation.columns import TableColumns
from doselab.models.data.validation.names import Header
from doselab.models.data.validation.numerals import NumberReader
from doselab.models.errors import InputError, as_input_errors
from doselab.models.estimands.curve import Columns, horizon_among
from doselab.models.estimands.questions import Goal
from doselab.models.rows.model import RowModel
from doselab.models.rows.recommending import recommend
from doselab.models.runtime.progress import stage
from doselab.pipelines.fit.config import input_files
from doselab.pipelines.report.exports import prepare_folder, write_csv, writing_in
from doselab.pipelines.report.terminal import show_progress, tell
from doselab.pipelines.saving import load
from doselab.pipelines.tables import read_source
from doselab.pipelines.tables.datasets import resolve_source
from doselab.pipelines.tables.request import ReadRequest

BATCH_LINES = 200_000


def score_table(
    model: str,
    source: str,
    out: Path,
    *,
    doses: Sequence[float] | None = None,
    goal: Mapping[str, Any] | None = None,
    horizon: float | None = None,
    keep: Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
) -> int:
    """Returns the number of lines. With a `goal`, whose keys override the model's payoff, it recommends."""
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out must end in .csv or .parquet, not {out.name!r}.")
    if doses is not None and (goal is not None or not np.isfinite(doses).all()):
        raise InputError("--doses takes finite numbers to predict at, and does not go with recommending.")
    prepare_folder(out.parent, [out.name], input_files(source))
    stored, reading = load(model), dict(reading or {})
    if horizon is not None:
        with as_input_errors():
            stored = stored.by_horizon[horizon_among([each.curve for each in stored.by_horizon], horizon)]
    rows, decimal = stored.row_model(), reading.pop("decimal", None)
    aim = None if goal is None else Goal(**asdict(stored.payoff) | dict(goal))
    own_dose = [rows.curve.dose_name] * (doses is None and aim is None)
    with show_progress():
        with stage("Reading the table"):
            wanted = (*keep, *rows.covariates, *rows.units, *own_dose) if keep else ()
            read = read_source(resolve_source(source), ReadRequest(columns=wanted, **reading))
            table, marks = TableColumns(read.frame), read.marks(decimal)
            covariates = read_like(table, rows.codings, marks, unseen_as_gaps=True)
        kept = _kept(read.frame, keep, used=[*rows.covariates, *own_dose])
        batches: Iterable[tuple[slice, Columns]]
        if aim:  # a budget ties all the rows together
            with stage("Recommending"):
                batches = [(slice(None), recommend(rows, covariates, aim.payoff, aim.budget))]
        elif own_dose:
            cells = table.cells(table.header.resolve(own_dose)[0])
            batches = _predictions(rows, covariates, NumberReader([cells], marks).read(cells)[:, None])
        else:
            batches = _predictions(rows, covariates, np.array([doses], float))
        counts = _write((_lines(kept.iloc[some], columns) for some, columns in batches), out)
    for note in [*read.notes, *_notes(counts)]:
        tell(f"Note: {note}")
    return counts["lines"]


def _kept(frame: pd.DataFrame, keep: Sequence[str], used: Sequence[str]) -> pd.DataFrame:
    header = Header(frame.columns)
    return frame.iloc[
        :, header.find(keep) if keep else np.setdiff1d(np.arange(frame.shape[1]), header.find(used))
    ]


def _notes(counts: Counter[str]) -> Iterator[str]:
    if counts["imputed"]:
        yield f"A gap or an unseen level was imputed for {counted(counts['imputed'], 'line')}."
    if unsupported := counts["lines"] - counts["supported"]:
        yield f"`supported` is false in {counted(unsupported, 'line')}: no rows like those got such a dose."


def _predictions(model: RowModel, covariates: Floats, doses: Floats) -> Iterator[tuple[slice, Columns]]:
    size = max(BATCH_LINES // doses.shape[1], 1)
    with stage("Predicting", len(covariates)) as advance:
        for start in range(0, max(len(covariates), 1), size):
            rows = slice(start, start + size)
            yield rows, model.predict(covariates[rows], doses[rows] if len(doses) > 1 else doses)
            advance(len(covariates[rows]))


def _lines(kept: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """The table's row number, its kept columns, and the answers."""
    lines = kept.iloc[np.repeat(np.arange(len(kept)), len(columns["dose"]) // max(len(kept), 1))]
    renamed = lines.rename(columns=lambda name: f"sent_{name}" if name in (*columns, "row") else name)
    return renamed.reset_index(names="row").assign(**columns)


def _write(batches: Iterable[pd.DataFrame], out: Path) -> Counter[str]:
    """An earlier file is replaced only once the new one is whole."""
    counts, writer = Counter[str](), None
    with writing_in(out.parent), TemporaryDirectory(dir=out.parent, prefix=".doselab-") as folder:
        path = Path(folder) / out.name
        for lines in batches:
            if out.suffix.lower() == ".csv":
                write_csv(lines, path, append=path.exists())
            else:
                mixed = lines.select_dtypes(object, exclude="str").columns
                batch = pa.Table.from_pandas(lines.astype(dict.fromkeys(mixed, "str")), preserve_index=False)
                writer = writer or ParquetWriter(path, batch.schema)
                writer.write_table(batch)
            counts.update(
                lines=len(lines), imputed=int(lines["imputed"].sum()), supported=int(lines["supported"].sum())
            )
        if writer:
            writer.close()
        path.replace(out)
    return counts
