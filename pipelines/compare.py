"""The compare job: rank recorded runs, and show how they differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from shutil import copyfile, copytree
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from doselab.models.data.validation.cells import listed
from doselab.models.diagnostics.assessment import Concern
from doselab.models.diagnostics.ranking import Standing
from doselab.models.errors import DoselabError, InputError
from doselab.models.runtime.progress import stage
from doselab.pipelines.report.comparison import Section, Variants, comparison_report, verdict
from doselab.pipelines.report.exports import prepare_folder, write_csv, writing_in
from doselab.pipelines.report.terminal import print_table, printable, show_progress
from doselab.pipelines.standings import rank_runs
from doselab.tracking.registry.versions import question
from doselab.tracking.runs.lifecycle import launched_run_id, tracked_run
from doselab.tracking.runs.queries import FitRun, find_fits, load_curve

OUT_FILES = ("comparison.csv", "report.html")
SHOWN_GROUPS = 6


def run_compare(
    *,
    experiment: str | None = None,
    filter: str | None = None,
    run_ids: Sequence[str] = (),
    top: int = 20,
    out: Path | None = None,
) -> dict[str, Any]:
    """Print the `top` runs of each group. Curves are downloaded only for a report."""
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
    shown = groups[:SHOWN_GROUPS]
    variants = _variants([group[0] for group in shown], runs)
    letters = {run_id: label for each in variants for run_id, label in each.table["run"].items()}
    shown.sort(key=lambda group: letters.get(group[0].key, "after Z"))
    sections = [_section(group, runs, top, letters.get(group[0].key)) for group in shown]
    preface = _preface(len(runs), len(groups))
    _print(sections, variants, preface)
    if launched_run_id():
        with tracked_run("compare", kind="comparison") as run:
            _write(run.files, standings, runs, sections, variants, preface)
            if out:
                copytree(run.files, out, dirs_exist_ok=True, copy_function=copyfile)
    elif out:
        _write(out, standings, runs, sections, variants, preface)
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
            "gap": each.gap if not each.blocked else np.nan,
            "gap_se": each.gap_se if not each.blocked else np.nan,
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


def _title(run: FitRun) -> str:
    dose, outcome = (
        run.params.get(f"fit.labels.{role}") or run.params[f"data.{role}"] for role in ("dose", "outcome")
    )
    return f"The effect of {dose} on {outcome}"


def _variants(firsts: Sequence[Standing], runs: Mapping[str, FitRun]) -> list[Variants]:
    """Those of each question that several groups ask, oldest first. They go by a letter."""
    by_question, letters, found = defaultdict(list), iter(ascii_uppercase), []
    for first in firsts[::-1]:
        by_question[question(runs[first.key])].append(first)
    for standings in (each for each in by_question.values() if len(each) > 1):
        fits = [runs[each.key] for each in standings]
        shared = [name for name in fits[0].adjusted_for if all(name in fit.adjusted_for for fit in fits)]
        records = [
            {
                "run": f"{next(letters)}: {fit.estimator}",
                "also_adjusts_for": ", ".join(name for name in fit.adjusted_for if name not in shared)
                or "nothing",
                **{name: fit.metrics.get(name, np.nan) for name in ("average_slope", "average_slope_se")},
                "data": f"{fit.data_name}, {int(fit.params['data.rows']):,} rows",
                "verdict": standing.verdict,
            }
            for fit, standing in zip(fits, standings, strict=True)
        ]
        found.append(
            Variants(
                title=_title(fits[0]), shared=shared, table=pd.DataFrame(records, [fit.id for fit in fits])
            )
        )
    return found


def _section(group: list[Standing], runs: Mapping[str, FitRun], top: int, variant: str | None) -> Section:
    shown = [runs[standing.key] for standing in group[:top]]
    params, (digest, scorer) = shown[0].params, group[0].group
    return Section(
        title=f"{variant[0]}: adjusting for {listed(shown[0].adjusted_for)}" if variant else _title(shown[0]),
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


def _print(sections: list[Section], variants: list[Variants], preface: list[str]) -> None:
    for line in preface:
        print(line)
    for each in variants:
        title = f"\n{each.title}, unranked. All adjust for {listed(each.shared) or 'nothing else'}"
        print_table(each.table.drop(columns="verdict"), title)
    for section in sections:
        table, settings = section.table, section.settings.drop(columns="estimator", errors="ignore")
        print_table(
            table.drop(columns="blocking")
            .assign(run=[label.rpartition(" ")[0] for label in table["run"]], run_id=table.index)
            .rename(columns={"run": "estimator"}),
            "\n" * bool(preface) + f"{section.title} ({section.details})",
        )
        if section.hidden:
            print(f"... and {section.hidden:,} more. --top shows more of them.")
        print(printable(f"\n{section.verdict}"))
        for run_id, label in table["run"].items():
            for concern in (each for each in section.concerns[run_id] if each.blocking):
                print(printable(f"- {label}: {concern.message}"))
        print()
        if len(settings.columns):
            print_table(table[["run"]].join(settings), "Settings that differ")
            print()


def _write(
    folder: Path,
    standings: list[Standing],
    runs: dict[str, FitRun],
    sections: list[Section],
    variants: list[Variants],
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
        sections = [_with_curves(section) for section in sections]
        curves = {run_id: curve for section in sections for run_id, curve in section.curves.items()}
        drawn = [
            replace(each, curves={key: curves[key] for key in each.table.index if key in curves})
            for each in variants
        ]
        report = comparison_report(sections, drawn, preface)
    with writing_in(folder):
        write_csv(pd.concat(parts, axis="columns").reset_index(names="run_id"), folder / "comparison.csv")
        (folder / "report.html").write_text(report, encoding="utf-8")


def _with_curves(section: Section) -> Section:
    curves, notes = {}, []
    for run_id, label in section.table["run"].items():
        try:
            curves[run_id] = load_curve(run_id)
        except DoselabError as error:
            notes.append(f"The curve of {label} could not be read, so it is not drawn. {error}")
    return replace(section, curves=curves, notes=notes)
