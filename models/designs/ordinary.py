"""One study with four forms of outcome, and a design for each kind of trouble that real tables bring."""

from functools import lru_cache
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.random import Generator
from pydantic import Field
from scipy.special import expit

from doselab.models.arrays import Floats, Mask
from doselab.models.designs.tables import TableDesign

POPULATION_ROWS = 200_000  # the curve is their mean, with a tenth of the error of a study of 2,000

Groups = Annotated[int, Field(ge=10)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Ordinary(TableDesign):
    """Confounding by `a`, `b` and `region`, and no trouble. `effect=0` makes the curve flat."""

    form: Literal["linear", "curved", "binary", "count"] = "linear"
    effect: float = 1.0
    noise: Annotated[float, Field(gt=0)] = 1.0  # of a linear or curved outcome

    def people(self, rng: Generator, rows: int) -> pd.DataFrame:
        """The covariates, the dose, and the `risk` through which the covariates act on the outcome."""
        a, b, c, luck = rng.normal(size=(4, rows))
        b, region = 0.5 * a + 0.85 * b, np.digitize(0.5 * c + rng.normal(size=rows), [-0.7, 0.2, 1])
        pull = 0.7 * a + 0.3 * c + np.array([0, 0.8, -0.4, 0.5])[region]
        risk = 1.5 * a + 0.8 * b + np.array([0, 1.5, -1, 0.5])[region]
        if self.form == "curved":
            pull, risk = pull + 0.3 * a**2, risk - a + a**2 + np.sin(2 * a) + 0.7 * a * b
        names = np.array(["north", "east", "south", "west"])[region]
        return pd.DataFrame({"a": a, "b": b, "c": c, "region": names, "dose": pull + luck, "risk": risk})

    def mean(self, t: Floats | float, risk: Floats) -> Floats:
        if self.form == "binary":
            return np.asarray(expit(0.35 * self.effect * t + 0.6 * risk - 0.7))
        if self.form == "count":
            return np.asarray(np.exp(1 + 0.25 * self.effect * np.tanh(t) + 0.3 * risk))
        return np.asarray(self.effect * (0.3 * t if self.form == "linear" else np.sin(t)) + risk)

    def table(self, rng: Generator) -> pd.DataFrame:
        table = self.people(rng, self.rows)
        mean = self.mean(table["dose"].to_numpy(), table.pop("risk").to_numpy())
        if self.form == "binary":
            return table.assign(outcome=(rng.random(self.rows) < mean).astype(float))
        if self.form == "count":
            return table.assign(outcome=rng.poisson(mean * rng.gamma(8, 1 / 8, self.rows)).astype(float))
        return table.assign(outcome=rng.normal(mean, self.noise))

    def curve(self, t: Floats) -> Floats:
        return np.array([self.mean(dose, _population_risks(self)).mean() for dose in t])


@lru_cache(maxsize=4)
def _population_risks(design: Ordinary) -> Floats:
    """Quantiles of the risk, where groups are as many as rows."""
    everyone = design.model_copy(update={"groups": POPULATION_ROWS}) if hasattr(design, "groups") else design
    risks = np.sort(everyone.people(np.random.default_rng(0), POPULATION_ROWS)["risk"])
    return np.asarray(risks.reshape(-1, 20).mean(axis=1))


def _chosen(rng: Generator, share: float, cause: Any) -> Mask:
    """About that share of the rows, more often where `cause` is high."""
    chances = expit(2 * (pd.Series(cause).rank(pct=True).to_numpy() - 0.5) * 2 - 1.5)
    return np.asarray(rng.random(len(chances)) < chances * share / chances.mean())


class CovariateGaps(Ordinary):
    """A confounder is missing at random: `by` chance alone, or by the dose or the outcome."""

    columns: tuple[Literal["a", "b", "c", "region"], ...] = ("a",)
    by: Literal["chance", "dose", "outcome"] = "chance"
    share: Share = 0.25

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        cause = np.zeros(self.rows) if self.by == "chance" else table[self.by]
        return table.assign(
            **{name: table[name].mask(_chosen(rng, self.share, cause)) for name in self.columns}
        )


class Unobserved(Ordinary):
    """The outcome or the dose is missing, more often in rows of high risk and high dose."""

    column: Literal["outcome", "dose"] = "outcome"
    share: Share = 0.25

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        cause = table["a"] + 0.5 * (table["dose"] if self.column == "outcome" else table["b"])
        return table.assign(**{self.column: table[self.column].mask(_chosen(rng, self.share, cause))})


class Mistyped(Ordinary):
    """`cells` of a column hold `value`: a code for missing such as 9999, or a slip such as 10417."""

    column: Literal["a", "dose", "outcome"] = "outcome"
    value: float = 9999
    cells: Annotated[int, Field(ge=1)] = 30

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        wrong = rng.permutation(self.rows) < self.cells
        return table.assign(**{self.column: table[self.column].mask(wrong, self.value)})


class TinyWeights(Ordinary):
    """Most rows weigh next to nothing."""

    def table(self, rng: Generator) -> pd.DataFrame:
        return (
            super()
            .table(rng)
            .assign(weight=np.where(rng.random(self.rows) < 0.3, 1, 10 ** -rng.uniform(6, 14, self.rows)))
        )

    def declared_roles(self) -> dict[str, Any]:
        return {"weights": "weight"}


class DoseByGroup(Ordinary):
    """Each market has one dose and one shock to its outcomes, and the table does not name the markets."""

    groups: Groups = 50
    shock: float = 0.6

    def people(self, rng: Generator, rows: int) -> pd.DataFrame:
        table, market = super().people(rng, rows), rng.integers(self.groups, size=rows)
        wealth, luck, shock = rng.normal(size=(3, self.groups))[:, market]
        risk = table["risk"] + 0.5 * wealth + self.shock * shock
        return table.assign(wealth=wealth, dose=0.5 * wealth + luck, risk=risk)


class RoundedDose(Ordinary):
    """Rows share doses, and are independent all the same."""

    step: Annotated[float, Field(gt=0)] = 0.2

    def people(self, rng: Generator, rows: int) -> pd.DataFrame:
        table = super().people(rng, rows)
        return table.assign(dose=(table["dose"] / self.step).round() * self.step)


class StoreIds(Ordinary):
    """Stores differ in both dose and outcome, and are known by whole numbers."""

    groups: Groups = 50
    declared: bool = False  # as the cluster

    def people(self, rng: Generator, rows: int) -> pd.DataFrame:
        table, store = super().people(rng, rows), rng.integers(self.groups, size=rows)
        size, habit = rng.normal(size=(2, self.groups))[:, store]
        dose, risk = 0.7 * table["dose"] + 0.8 * size + 0.3 * habit, table["risk"] + 1.5 * size
        return table.assign(store=1001 + store, dose=dose, risk=risk)

    def declared_roles(self) -> dict[str, Any]:
        return {"cluster": "store", "covariates": ["a", "b", "c", "region", "store"]} if self.declared else {}


class Dated(Ordinary):
    """Dose and outcome drift, and follow the seasons. Without a `spelling` the dates are stored as such."""

    spelling: str | None = None

    def people(self, rng: Generator, rows: int) -> pd.DataFrame:
        table, day = super().people(rng, rows), rng.integers(1095, size=rows)
        date = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(day, "D"))
        time = (
            np.sqrt(day / 365)
            + np.exp(np.cos(2 * np.pi * (day - 200) / 365)) / 2
            - 0.5 * (date.dt.day_of_week > 4)
            - 1.7
        )
        written = date.dt.strftime(self.spelling) if self.spelling else date
        return table.assign(date=written, dose=table["dose"] + 0.8 * time, risk=table["risk"] + 1.5 * time)


class FixedDoseGroup(Ordinary):
    """Rows with `c` above `threshold` all get `dose`, and are at higher risk."""

    threshold: float = 0.3
    dose: float = 0.5

    def people(self, rng: Generator, rows: int) -> pd.DataFrame:
        table = super().people(rng, rows)
        group = table["c"] > self.threshold
        return table.assign(dose=table["dose"].mask(group, self.dose), risk=table["risk"] + 2 * group)
