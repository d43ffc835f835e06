"""One replicate: draw a sample, fit each estimator, score its curve. Workers run this, and touch no store."""

from dataclasses import dataclass, field
from traceback import format_exception
from typing import Any

import numpy as np

from doselab.models.analysis import Analysis, Result
from doselab.models.arrays import Floats, child_seed
from doselab.models.data.preparation import Preparation
from doselab.models.densities.custom import Oracle
from doselab.models.designs.base import Draw
from doselab.models.errors import DoselabError
from doselab.models.estimands.curve import LEVEL, Columns
from doselab.models.runtime.progress import listening
from doselab.models.runtime.workers import Workers
from doselab.pipelines.simulate.study import Study
from doselab.tracking.runs.provenance import software

Task = tuple[str, int]  # a scenario's name, and a replicate's number

ERRORS = ("curve_mse", "shape_mse", "paper_mse")
SCORES = (
    *ERRORS,
    "coverage",
    "band_coverage",
    "interval_width",
    "band_width",
    "flat_rejected",
    "curve_risk",
    "seconds",
)


@dataclass(frozen=True, kw_only=True)
class Record:
    """What one estimator made of one replicate: its scores and curve, or its error."""

    scenario: str
    estimator: str
    replicate: int
    seed: int
    scores: dict[str, float] = field(default_factory=dict)
    tuned: dict[str, Any] = field(default_factory=dict)
    curve: dict[str, list[float]] = field(default_factory=dict)  # at the scored doses
    error: str = ""
    traceback: str = ""


def run_replicate(study: Study, task: Task, expected_software: dict[str, str] | None = None) -> list[Record]:
    """A record for each estimator. A failure is a record too."""
    if expected_software:
        _check_software(expected_software)
    with listening(None):
        try:
            draw = study.scenarios[task[0]].design.draw(study.seed(task[1]))
            analysis = _analysis(study, draw, study.seed(task[1]))
        except Exception as error:
            return failures(study, task, error)
        names = study.config.estimators
        try:
            # Together they share their resamples.
            return [_record(study, task, draw, result) for result in analysis.fit(names)]
        except Exception as error:
            if len(names) == 1:
                return failures(study, task, error)
        return [_alone(study, task, draw, analysis, name) for name in names]


def failures(study: Study, task: Task, error: Exception, estimators: list[str] | None = None) -> list[Record]:
    return [
        Record(
            scenario=task[0],
            estimator=name,
            replicate=task[1],
            seed=study.seed(task[1]),
            error=f"{type(error).__name__}: {error}",
            traceback="".join(format_exception(error)),
        )
        for name in estimators or study.config.estimators
    ]


def score(table: Columns, truth: Floats, stated: Floats) -> dict[str, float]:
    """A curve's errors over the scored doses, and the coverage and width of its intervals if it has any."""
    estimate = table["estimate"]
    if not np.isfinite(estimate).all():
        dose = table["dose"][~np.isfinite(estimate)][0]
        raise DoselabError(f"The scored dose {dose:g} lies outside the sample's doses.")
    if not (np.isfinite(truth).all() and np.isfinite(stated).all()):
        raise DoselabError("The design's curve is not finite at every scored dose.")
    scores: dict[str, Any] = {
        "curve_mse": np.mean((estimate - truth) ** 2),
        "shape_mse": np.var(estimate - truth),
        "paper_mse": np.mean((estimate - stated) ** 2),
    }
    if np.isfinite(table["std_error"]).any():
        scores |= {
            "coverage": np.mean((table["lower"] <= truth) & (truth <= table["upper"])),
            "band_coverage": np.all((table["band_lower"] <= truth) & (truth <= table["band_upper"])),
            "interval_width": np.mean(table["upper"] - table["lower"]),
            "band_width": np.mean(table["band_upper"] - table["band_lower"]),
        }
    return {name: float(value) for name, value in scores.items()}


def _analysis(study: Study, draw: Draw, seed: int) -> Analysis:
    config = study.config
    oracle = draw.oracle if config.density == "oracle" else None
    return Analysis(
        draw.read(config.prepare) if draw.read and config.prepare != Preparation() else draw.sample,
        config.settings(child_seed(seed, "fit")),
        density=Oracle(function=oracle) if oracle else None,
        population=draw.test if config.population == "test" else None,
        workers=Workers(jobs=1),
        quick_overlap=True,
    )


def _alone(study: Study, task: Task, draw: Draw, analysis: Analysis, name: str) -> Record:
    try:
        return _record(study, task, draw, analysis.fit([name])[0])
    except Exception as error:
        return failures(study, task, error, [name])[0]


def _record(study: Study, task: Task, draw: Draw, result: Result) -> Record:
    table = result.curve.curve(draw.doses)
    doses = table["dose"]
    truth, stated = (
        np.broadcast_to(curve(doses), doses.shape) for curve in (draw.truth, draw.stated or draw.truth)
    )
    scores = score(table, truth, stated) | {"seconds": result.seconds}
    if study.config.curve_risk:
        from doselab.models.diagnostics.checks import curve_risk

        scores["curve_risk"] = curve_risk(result)
    curve = {"dose": doses, "estimate": table["estimate"], "truth": truth}
    if draw.stated:
        curve["stated"] = stated
    if "coverage" in scores:
        scores["flat_rejected"] = float(result.curve.flat_p_value() < 1 - LEVEL)
        curve |= {name: table[name] for name in ("lower", "upper", "band_lower", "band_upper")}
    density = result.analysis.problem.density
    return Record(
        scenario=task[0],
        estimator=result.name,
        replicate=task[1],
        seed=study.seed(task[1]),
        scores=scores,
        tuned={**result.fit.tuned, "density": {"name": density.name, **density.tuned}},
        curve={name: values.tolist() for name, values in curve.items()},
    )


def _check_software(expected: dict[str, str]) -> None:
    for name, found in software().items():
        if found != expected[name]:
            raise DoselabError(
                f"A worker has {name} {found}, and this machine has {expected[name]}, so their results would "
                "differ. Install the same on both, and restart the workers."
            )
