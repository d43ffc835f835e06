"""An outcome model around a user's scikit-learn model g(t, x), cross-fitted.

    link(μ(t, x)) = a(t) + b · (g(t, x) − mean of g(t, X)) + terms in t and the expected dose

So g says how rows differ at each dose, and the curve's own shape a(t) is smoothed as usual. Whatever g gets
wrong confounds the curve through its mean given the dose and the expected dose, which the last terms fit.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from doselab.models.arrays import Floats, Ints, centre_and_scale
from doselab.models.constants import LEARNER_KNOTS
from doselab.models.data.folds import splits
from doselab.models.data.sample import Sample
from doselab.models.errors import InputError
from doselab.models.families.kinds import FamilyName, family_of
from doselab.models.families.links import Link
from doselab.models.learners.outcome import dictionary, summaries
from doselab.models.learners.outcome.dose_model import fit_dose
from doselab.models.learners.outcome.dose_scale import DoseScale
from doselab.models.learners.outcome.features import Feature, FeatureTable
from doselab.models.learners.outcome.model import OutcomeModel
from doselab.models.learners.outcome.regression import Unfitted
from doselab.models.learners.outcome.tables import Tables
from doselab.models.learners.outcome.terms import Block, DoseFunction, Group, Term


def fit_learner(
    learner: Any, sample: Sample, folds: Ints, seed: int, nodes: Floats, family: FamilyName = "auto"
) -> OutcomeModel:
    """The learner sees the dose in the first column, and then `Sample.design`."""
    if is_classifier(learner) and not sample.binary_outcome:
        raise InputError(
            f"The learner is a classifier, but {sample.roles.outcome!r} is not yes/no. Use a regressor."
        )
    tables = Tables.of(sample, seed, nodes)
    scale, link = tables.scale, family_of(sample).links(family)[0]
    knots, hats = _knots(scale)
    fitted, out_of_fold = [], np.empty((len(knots), len(sample)))
    for train, test in splits(folds):
        fitted.append(_fit(learner, sample.take(train), seed))
        out_of_fold[:, test] = [_predictor(fitted[-1:], link, knot, sample.design[test]) for knot in knots]
    known = {}
    for knot, values in zip(knots, out_of_fold, strict=True):
        centre = centre_and_scale(values, sample.weights)[0]
        known[Feature(partial(_predictor, fitted, link, knot), slice(None), centre, 1.0, len(sample))] = (
            values - centre
        )
    terms = tuple(Term(((feature, 0),), hat) for feature, hat in zip(known, hats, strict=True))
    with threadpool_limits(1, "blas"):
        dose, table = fit_dose(tables), FeatureTable(sample, known)
        blocks = chain(
            dictionary.constant(),
            dictionary.dose_effect(scale.basis),
            [Block(Group("learner", always_kept=True), terms, summed=True)],
            dose.safeguards,
            summaries.bends(table, dose.expected, "expected dose"),
            dictionary.modified_slopes(dose.expected, scale.basis),
            dictionary.modified_curves(dose.expected, scale.basis),
        )
        regression = Unfitted.of_outcome(table, scale, link).fit(blocks).extended()
    return OutcomeModel.of(regression, dose)


def _knots(scale: DoseScale) -> tuple[Floats, list[DoseFunction]]:
    """The doses at which the learner predicts, and the hat function of each. Every atom is one."""
    inner = scale.grid[np.unique(np.linspace(0, len(scale.grid) - 1, LEARNER_KNOTS).round().astype(int))]
    off_atoms = 1 - scale.jumps.sum(axis=1)
    hats = [np.interp(scale.nodes, inner, unit) * off_atoms for unit in np.eye(len(inner))]
    return np.append(inner, scale.atoms), list(map(DoseFunction, [*hats, *scale.jumps.T]))


def _fit(learner: Any, rows: Sample, seed: int) -> Any:
    """Without `sample_weight` it still estimates the same conditional mean."""
    unseeded = [
        name
        for name, value in learner.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    model = clone(learner).set_params(**dict.fromkeys(unseeded, seed))
    takes_weights = np.ptp(rows.weights) > 0 and has_fit_parameter(model, "sample_weight")
    inputs = np.column_stack([rows.dose, rows.design])
    try:
        return model.fit(inputs, rows.outcome, **({"sample_weight": rows.weights} if takes_weights else {}))
    except (TypeError, ValueError) as error:
        raise InputError(f"The learner {type(model).__name__} could not be fitted: {error}") from error


def _predictor(models: Sequence[Any], link: Link, dose: float, design: Floats) -> Floats:
    """The models' mean prediction at one dose, on the link's scale."""
    inputs = np.column_stack([np.full(len(design), dose), design])
    means = np.mean([_mean(model, inputs) for model in models], axis=0)
    if not np.isfinite(means).all():
        raise InputError(f"The learner {type(models[0]).__name__} gave a prediction that is not finite.")
    return link.predictor(link.standardise(means))


def _mean(model: Any, inputs: Floats) -> Floats:
    if is_classifier(model) and hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(inputs) @ model.classes_)
    return np.asarray(model.predict(inputs), float).ravel()
