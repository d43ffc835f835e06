"""The dose's own regression on the covariates. Whatever predicts the dose can confound the curve."""

from dataclasses import dataclass
from itertools import chain

from doselab.models.data.groups import assignment_units
from doselab.models.families.links import Link
from doselab.models.learners.outcome import dictionary, groups, summaries
from doselab.models.learners.outcome.covariates import Taming
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.regression import Unfitted
from doselab.models.learners.outcome.search import Search, along
from doselab.models.learners.outcome.tables import Tables
from doselab.models.learners.outcome.terms import Block


@dataclass(frozen=True, eq=False)
class DoseModel:
    search: Search
    expected: list[Feature]  # E[T | X], unless the covariates predict nothing
    one_dose: list[Feature]  # an indicator of the rows that always get the same dose, if there are any
    safeguards: list[Block]  # the expected dose and groups' mean doses, unshrunk, and the GPS

    @property
    def draws(self) -> float:
        """About how many independent doses there are."""
        regression = self.search.regression
        rows = len(regression.rows)
        return rows / (1 + regression.correlation * (rows / regression.rows.cluster_count - 1))

    @property
    def structure(self) -> list[Block]:
        """The indices and rules that the dose depends on."""
        indices, rules = self.search.indices, self.search.rules
        return [*chain(*map(along, indices)), *dictionary.linear(rules, dictionary.RULE)]

    @property
    def confounding(self) -> list[Block]:
        """Every block that predicts the dose. The outcome's regression gets them too (double selection)."""
        return [block for block in self.search.regression.useful_blocks() if block.is_baseline]


def fit_dose(tables: Tables) -> DoseModel:
    """Rows that got their dose together count as a cluster, even if their outcomes are independent."""
    sample = tables.searched.sample
    if sample.cluster_count == len(sample) and (units := assignment_units(sample)).max() + 1 < len(sample):
        tables = tables.clustered_by(units)
    rows = tables.first.sample
    taming = None if rows.atoms else Taming.choose(rows.dose)
    first, searched = (taming(each.dose) if taming else each.dose for each in (rows, sample))
    start = Unfitted.of(tables.first, tables.scale, Link.of(first, rows.weights), first)
    search = Search.additive(start, tables.covariates)
    search = search.extended(dictionary.curves(search.wide), rounds=6).with_indices()
    search = tables.continued(search.with_products(search.medium).elaborated().refined(), searched)
    expected = summaries.baseline(search.regression)
    one_dose = groups.always_one_dose(tables.first, tables.covariates)
    unshrunk = [*expected, *groups.mean_doses(tables.whole, tables.covariates), *one_dose]
    gps = [summaries.gps(search.regression, each, taming) for each in expected if not rows.atoms]
    return DoseModel(search, expected, one_dose, [*dictionary.linear(unshrunk, dictionary.FREE), *gps])
