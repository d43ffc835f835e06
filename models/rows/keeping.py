"""What of a fit is stored."""

from dataclasses import replace
from itertools import compress, pairwise

import numpy as np

from doselab.models.analysis import Result
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.data.sample import Sample
from doselab.models.estimands.best_dose import Payoff
from doselab.models.rows.building import row_model
from doselab.models.rows.model import RowModel
from doselab.models.rows.storage import Stored


def stored_curves(result: Result) -> Stored:
    return Stored(result.curve, earlier=tuple(map(stored_curves, result.earlier)))


def stored(result: Result, payoff: Payoff | None = None, store_units: bool = False) -> Stored:
    """With its rows' model, unless it has none or that holds a user's learner, which would take a pickle."""
    if not result.fit.surfaces or getattr(result.estimator, "learner", None) is not None:
        return stored_curves(result)
    rows = row_model(result) if store_units else _without_units(row_model(result), result.analysis.sample)
    rows = replace(rows, codings=[replace(coding, pooled=()) for coding in rows.codings])
    earlier = tuple(stored(each, payoff, store_units) for each in result.earlier)
    return Stored(result.curve, rows, payoff or Payoff(), earlier)


def _without_units(model: RowModel, sample: Sample) -> RowModel:
    """A fixed effect or a cluster may be a person. Another category keeps its levels of enough rows."""
    if not (model.levels and (panel := sample.panel)):
        return model
    counts, units = (
        np.bincount(panel.levels.ravel(), minlength=panel.starts[-1]),
        (*sample.roles.fixed_effects, sample.roles.cluster),
    )
    names = [coding.name for coding in model.codings if coding.absorbed]
    kept = {
        name: (counts[start : end - 1] >= LEAST_ROWS) & (name not in units)
        for name, (start, end) in zip(names, pairwise(panel.starts), strict=True)
    }
    codings = [
        replace(each, levels=tuple(compress(each.levels or (), kept[each.name]))) if each.absorbed else each
        for each in model.codings
    ]
    return replace(model, codings=codings, levels=model.levels.keeping(list(kept.values())))
