"""The compare job: rank recorded runs, and show how they differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from shutil import copyfile, copytree
from typing import Any

import pandas as pd

from doselab.models.diagnostics.assessment import Concern
from doselab.models.diagnostics.ranking import Standing
from doselab.models.errors import DoselabError, InputError
from doselab.models.runtime.progress import stage
from doselab.pipelines.report.comparison import Section, comparison_report, verdict
from doselab.pipelines.report.exports import prepare_folder, write_csv, writing_in
from doselab.pipelines.report.terminal import print_table, printable, show_progress
from doselab.pipelines.standings import rank_runs
from doselab.tracking.runs.lifecycle import launched_run_id, tracked_run
from doselab.tracking.runs.queries import FitRun, find_fits, load_curve

OUT_FILES = ("comparison.csv", "report.html")
SHOWN_GROUPS = 6
DRAWN_CURVES = 6


def run_compare(
    *,
    experiment: str | None = None,
    filter: str | None = None,
    run_ids: Sequence[str] = (),
    top: int = 20,
    out: Path | None = None,
) -> dict[str, Any]:
    """Print the `top` runs of each group. Curves are downloaded only for a report, and only those drawn."""
    if run_ids and (experiment or filter):
        raise InputError("Give run ids, or --experiment and --filter, but not both.")
    if out:
        prepare_folder(out, OUT_FILES)
    with show_progress(), stage("Reading the runs"):
        runs = {run.id: run for run in find_fits(experiment=experiment, filter=filter, run_ids=run_ids)}
    if not runs:
        where = (
            f"the experiment {experiment!r}"
            if experiment
            else "any experiment"
            if filter
            else "the default experiment"
        )
        matching = f" matches {filter!r}" if filter else " was found"
        raise InputError(f"No finished fit{matching} in {where}. Name another with --experiment.")
    standings = rank_runs(runs.values())
    groups = [list(members) for _, members in groupby(standings, lambda standing: standing.group)]
    sections = [_section(group, runs, top) for group in groups[:SHOWN_GROUPS]]
    preface = _preface(len(runs), len(groups))
    _print(sections, preface)
    if launched_run_id():
        with tracked_run("compare", kind="comparison") as run:
            _write(run.files, standings, runs, sections, preface)
            if out:
                copytree(run.files, out, dirs_exist_ok=True, copy_function=copyfile)
    elif out:
        _write(out, standings, runs, sections, preface)
    print(
        printable(f"Wrote {' and '.join(OUT_FILES)} in {out}") if out else "Add --out DIR to see the curves."
    )
    return {"runs": [_as_dict(each, runs[each.key]) for each in standings]}


def _as_dict(standing: Standing, run: FitRun) -> dict[str, Any]:
    identity = {
        "run_id": run.id,
        "estimator": run.estimator,
        "data": run.data_name,
        "digest": run.data_digest,
    }
    scores = {"curve_risk": standing.risk, "gap": standing.gap, "gap_se": standing.gap_se}
    return (
        identity
        | {"scorer": run.scorer, "rank": standing.rank, "verdict": standing.verdict}
        | scores
        | {"concerns": run.concerns}
    )


def _preface(runs: int, groups: int) -> list[str]:
    if groups == 1:
        return []
    lines = [
        f"These {runs:,} runs fall in {groups:,} groups, by their data, roles and scorer. "
        "Runs in different groups are not ranked against each other."
    ]
    if groups > SHOWN_GROUPS:
        lines.append(f"The {SHOWN_GROUPS} latest groups are shown. --out lists every run in comparison.csv.")
    return lines


def _label(run: FitRun) -> str:
    return f"{run.estimator} {run.id[:8]}"


def _table(standings: Sequence[Standing], runs: Mapping[str, FitRun]) -> pd.DataFrame:
    records = [
        {
            "rank": each.rank,
            "run": _label(runs[each.key]),
            "verdict": each.verdict,
            "curve_risk": each.risk,
            "gap": each.gap,
            "gap_se": each.gap_se,
            "blocking": ", ".join(found["code"] for found in runs[each.key].concerns if found["blocking"]),
        }
        for each in standings
    ]
    index = pd.Index([each.key for each in standings], name="run_id")
    return pd.DataFrame(records, index).astype({"rank": "Int64"})


def _differing_settings(runs: Sequence[FitRun]) -> pd.DataFrame:
    """An estimator's or a density's own option differs only when runs that have it disagree."""
    settings, seen = [run.settings for run in runs], defaultdict(set)
    for chosen in settings:
        for key, value in chosen.items():
            seen[key].add(value)
    keys = [
        key
        for key, values in sorted(seen.items())
        if len(values) > 1 or (key.startswith("fit.") and any(key not in chosen for chosen in settings))
    ]
    columns = {key.partition(".")[2]: [chosen.get(key, "") for chosen in settings] for key in keys}
    return pd.DataFrame(columns, [run.id for run in runs])


def _section(group: list[Standing], runs: Mapping[str, FitRun], top: int) -> Section:
    shown = [runs[standing.key] for standing in group[:top]]
    params, (digest, scorer) = shown[0].params, group[0].group
    return Section(
        title=f"The effect of {params['data.dose']} on {params['data.outcome']}",
        details=(
            f"{shown[0].data_name}, {int(params['data.rows']):,} rows, digest {digest}, scorer {scorer}: "
            f"{len(group):,} run{'s' * (len(group) > 1)}"
        ),
        verdict=verdict(group, {standing.key: _label(runs[standing.key]) for standing in group}),
        table=_table(group[:top], runs),
        settings=_differing_settings(shown),
        concerns={run.id: [Concern(**found) for found in run.concerns] for run in shown},
        hidden=len(group) - len(shown),
    )


def _print(sections: list[Section], preface: list[str]) -> None:
    for line in preface:
        print(line)
    for section in sections:
        table, settings = section.table, section.settings.drop(columns="estimator", errors="ignore")
        print_table(
            table.drop(columns=[] if table["blocking"].any() else "blocking")
            .assign(run=[label.rpartition(" ")[0] for label in table["run"]], run_id=table.index)
            .rename(columns={"run": "estimator"}),
            "\n" * bool(preface) + f"{section.title} ({section.details})",
        )
        if section.hidden:
            print(f"... and {section.hidden:,} more. --top shows more of them.")
        print(printable(f"\n{section.verdict}\n"))
        if len(settings.columns):
            print_table(table[["run"]].join(settings), "Settings that differ")
            print()


def _write(
    folder: Path,
    standings: list[Standing],
    runs: dict[str, FitRun],
    sections: list[Section],
    preface: list[str],
) -> None:
    ordered = [runs[standing.key] for standing in standings]
    table = _table(standings, runs).drop(columns="run")
    identity = [(run.data_name, run.data_digest, run.scorer, run.estimator) for run in ordered]
    metrics = pd.DataFrame([run.metrics for run in ordered], table.index)
    parts = [
        pd.DataFrame(identity, table.index, ["data", "digest", "scorer", "estimator"]),
        table,
        metrics.drop(columns=metrics.filter(regex="^(dose|curve(_risk|_lower|_upper|_supported)?)$").columns),
        _differing_settings(ordered).drop(columns="estimator", errors="ignore"),
    ]
    with show_progress(), stage("Drawing the curves"):
        report = comparison_report([_with_curves(section) for section in sections], preface)
    with writing_in(folder):
        write_csv(pd.concat(parts, axis="columns").reset_index(names="run_id"), folder / "comparison.csv")
        (folder / "report.html").write_text(report, encoding="utf-8")


def _with_curves(section: Section) -> Section:
    curves, notes = {}, []
    for run_id, label in islice(section.table["run"].items(), DRAWN_CURVES):
        try:
            curves[run_id] = load_curve(run_id)
        except DoselabError as error:
            notes.append(f"The curve of {label} could not be read, so it is not drawn. {error}")
    return replace(section, curves=curves, notes=notes)
