"""A registered model's curves across its versions."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from doselab.models.errors import DoselabError
from doselab.models.estimands.curve import Curve
from doselab.pipelines.report.changes import History, versions_report
from doselab.pipelines.report.exports import prepare_folder, write_csv, writing_in
from doselab.pipelines.report.terminal import print_table, printable
from doselab.tracking.registry import versions
from doselab.tracking.runs.queries import load_curve

SHOWN_VERSIONS = 24
OUT_FILES = ("versions.csv", "versions.html")


def history_of(name: str) -> History:
    """The latest versions, newest first. One whose run is gone is listed without its figures."""
    versions.check_model_name(name)
    aliases, records, curves = versions.aliases(name), [], dict[str, Curve]()
    for version in versions.all_versions(name)[::-1][:SHOWN_VERSIONS]:
        held = ", ".join(alias for alias, number in aliases.items() if number == version.number)
        record: dict[str, Any] = {"version": version.number, "aliases": held, "data": ""}
        with suppress(DoselabError):
            fit, curve = versions.fit_of(version), load_curve(version.run_id)
            slope = {key: values.item() for key, values in curve.average_slope().items()}
            record |= {
                "data": fit.data_name,
                "average_slope": slope["estimate"],
                "lower": slope["lower"],
                "upper": slope["upper"],
            }
            latest = next(iter(curves.values()), curve)
            if (curve.dose_name, curve.measure) == (latest.dose_name, latest.measure):
                curves[f"version {version.number}"] = curve
        records.append(record | {"run_id": version.run_id})
    columns = ["version", "aliases", "data", "average_slope", "lower", "upper", "run_id"]
    return History(name, pd.DataFrame(records, columns=columns), curves)


def show_versions(name: str, out: Path | None) -> dict[str, Any]:
    if out:
        prepare_folder(out, OUT_FILES)
    print_table((history := history_of(name)).table)
    if out:
        with writing_in(out):
            write_csv(history.table, out / "versions.csv")
            (out / "versions.html").write_text(versions_report(history), encoding="utf-8")
    print(
        printable(f"Wrote {' and '.join(OUT_FILES)} in {out}") if out else "Add --out DIR to see the curves."
    )
    return {"versions": history.table.to_dict("records")}
