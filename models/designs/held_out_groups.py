"""Held-out tables with groups, ids, dates, weights or wild values, each with a known curve."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from doselab.models.arrays import Floats, Ints
from doselab.models.designs.tables import TableDesign, frame, mean_expit


def _members(rng: Generator, rows: int, groups: int, spread: float) -> Ints:
    """Each row's group. Sizes are unequal but unrelated to all else, so rows and groups share one truth."""
    share = rng.lognormal(0, spread, groups)
    return rng.choice(groups, rows, p=share / share.sum())


class MarketAdvertisingSpend(TableDesign):
    """Customers' spending by advertising, set in 60 unnamed markets that each share a shock to spending."""

    rows: int = 1800
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        g = _members(rng, n, 60, 0.6)
        wealth, push, shock = rng.normal(size=(3, 60))[:, g]
        z, age, member = (
            0.6 * wealth + 0.8 * rng.normal(size=n),
            rng.uniform(18, 70, n),
            rng.binomial(1, 0.3, n),
        )
        income, local_rent = 45 * np.exp(0.4 * z), np.round(900 + 150 * wealth)
        dose = 10 * np.exp(0.25 * wealth + 0.45 * push)
        base = 50 + 0.3 * income + 3 * wealth + 0.1 * age + 6 * member
        outcome = base + self.effect * 9 * np.log1p(dose / 4) + 3.5 * shock + rng.normal(0, 10, n)
        return frame(dose=dose, outcome=outcome, income=income, local_rent=local_rent, age=age, member=member)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(56.2 + 13.5 * np.exp(0.08) + self.effect * 9 * np.log1p(t / 4))


class SchoolLessonTimePasses(TableDesign):
    """Passing an exam by weekly minutes of lessons, set in 90 unnamed schools that each share a shock.
    Every covariate is the pupil's own."""

    rows: int = 2000
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        g = _members(rng, n, 90, 0.5)
        rural = rng.binomial(1, 0.4, 90)[g]
        policy, shock = rng.normal(size=(2, 90))[:, g]
        home = np.where(rural, "village", "town")
        prior, girl, absences = rng.normal(-0.5 * rural, 1), rng.binomial(1, 0.5, n), rng.poisson(4, n)
        dose = 230 - 30 * rural + 35 * policy
        logit = 0.4 + 0.8 * prior - 0.5 * rural + 0.6 * shock + self.effect * 0.9 * np.tanh((dose - 215) / 50)
        outcome = rng.binomial(1, expit(logit))
        return frame(dose=dose, outcome=outcome, prior=prior, home=home, girl=girl, absences=absences)

    def curve(self, t: Floats) -> Floats:
        logit = 0.4 + self.effect * 0.9 * np.tanh((t - 215) / 50)
        return np.asarray(0.6 * mean_expit(logit, 1) + 0.4 * mean_expit(logit - 0.9, 1))


class StateWageFloorHours(TableDesign):
    """Hours worked by the wage floor of 45 unnamed states that each share a shock; floors are rounded to a
    quarter, so some states have the same one."""

    rows: int = 2000
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        g = _members(rng, n, 45, 0.8)
        cost, politics, shock = rng.normal(size=(3, 45))[:, g]
        prices, age = np.round(100 + 8 * cost, 1), 16 + rng.gamma(3, 5, n)
        student, sector = rng.binomial(1, 0.25, n), rng.choice(["food", "retail", "care"], n)
        dose = np.round(4 * (11 + 0.9 * cost + 1.5 * politics)) / 4
        base = 36 + 1.5 * cost - 9 * np.exp(-(age - 16) / 10) - 6 * student + 3 * (sector == "care")
        outcome = (
            base - self.effect * 1.1 * np.logaddexp(0, dose - 10.5) + 1.2 * shock + rng.normal(0, 4.5, n)
        )
        return frame(dose=dose, outcome=outcome, prices=prices, age=age, student=student, sector=sector)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(35.5 - 9 / 1.5**3 - self.effect * 1.1 * np.logaddexp(0, t - 10.5))


class TabletDosePainRelief(TableDesign):
    """Pain relief by milligrams prescribed. A control: the dose is rounded to 5 and rows are independent."""

    rows: int = 1200
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        pain, weight = 10 * rng.beta(4, 3, n), rng.normal(78, 13, n)
        age, chronic = rng.integers(20, 81, n), rng.binomial(1, 0.35, n)
        dose = 5 * np.ceil(rng.gamma(6, 2 * np.exp(0.12 * (pain - 5.7) + 0.006 * (weight - 78))))
        base = 30 - 0.4 * pain**2 - 5 * chronic + 0.06 * age
        outcome = base + self.effect * (24 - 6 * chronic) * dose**2 / (dose**2 + 50**2) + rng.normal(0, 6, n)
        return frame(dose=dose, outcome=outcome, pain=pain, weight=weight, age=age, chronic=chronic)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(31.25 - 40 * 20 / 56 + self.effect * 21.9 * t**2 / (t**2 + 50**2))


class StoreShelfSpaceSales(TableDesign):
    """Sales by shelf space; an integer store id, also the cluster, carries each store's confounding level."""

    rows: int = 1600
    effect: float = 1.0
    roles: ClassVar[dict[str, Any]] = {
        "cluster": "store",
        "covariates": ["store", "price", "promoted", "rating"],
    }

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        g = _members(rng, n, 50, 0.4)
        store = (100 + rng.choice(900, 50, replace=False))[g]
        level, habit = rng.normal(size=(2, 50))[:, g]
        price, promoted, rating = rng.gamma(9, 0.5, n), rng.binomial(1, 0.25, n), rng.uniform(2, 5, n)
        dose = 60 * np.exp(0.2 * level + 0.1 * habit + 0.2 * promoted + rng.normal(0, 0.35, n))
        demand = 14 * np.exp(0.3 * level - 0.1 * (price - 4.5)) * (1 + 0.4 * promoted) * rating / 3.5
        outcome = rng.poisson(demand * (dose / 60) ** (0.45 * self.effect))
        return frame(dose=dose, outcome=outcome, store=store, price=price, promoted=promoted, rating=rating)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(14 * np.exp(0.045 + 0.45) / 1.05**9 * 1.1 * (t / 60) ** (0.45 * self.effect))


class PostcodeInsulationEnergy(TableDesign):
    """Energy use by depth of insulation; an integer postcode, not declared a cluster, carries each area's
    confounding level."""

    rows: int = 1800
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        g = _members(rng, n, 70, 0.5)
        postcode = (10000 + rng.choice(89999, 70, replace=False))[g]
        cold, other = rng.normal(size=(2, 70))[:, g]
        area, people, built = rng.gamma(8, 13, n), 1 + rng.poisson(1.5, n), rng.integers(1930, 2011, n)
        dose = 300 * expit(0.45 * cold + 0.008 * (built - 1970) + rng.normal(0, 0.7, n))
        base = 8 + 1.8 * cold + 0.6 * other + 0.06 * area + 0.7 * people - 0.03 * (built - 1970)
        outcome = base + self.effect * 0.08 * area * np.exp(-dose / 110) + rng.normal(0, 1.8, n)
        return frame(dose=dose, outcome=outcome, postcode=postcode, area=area, people=people, built=built)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(15.99 + self.effect * 8.32 * np.exp(-t / 110))


class OzoneLungFunction(TableDesign):
    """Lung function by ozone; the date, a datetime64 column, confounds through a trend and the seasons."""

    rows: int = 1500
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        day = rng.integers(0, 1461, n)
        date = pd.Timestamp("2018-01-01") + pd.to_timedelta(day, unit="D")
        summer, trend = -np.cos(2 * np.pi * (day - 15) / 365.25), day / 1460 - 0.5
        age, height, asthma = rng.uniform(20, 70, n), rng.normal(170, 9, n), rng.binomial(1, 0.15, n)
        dose = rng.gamma(9, 5 * np.exp(0.25 * summer - 0.35 * trend))
        base = 480 + 22 * summer - 35 * trend - 1.2 * (age - 45) + 2.5 * (height - 170) - 40 * asthma
        outcome = base - self.effect * 40 * (1 + asthma) * expit((dose - 52) / 11) + rng.normal(0, 25, n)
        return frame(dose=dose, outcome=outcome, date=date, age=age, height=height, asthma=asthma)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(474 - self.effect * 46 * expit((t - 52) / 11))


class CampaignBudgetOrders(TableDesign):
    """Orders by budget; the date, text such as 31/01/2022, confounds through growth and the seasons."""

    rows: int = 1500
    effect: float = 1.0

    @staticmethod
    def _season(day: Ints) -> Floats:
        # Growth that levels off, and a peak before each Christmas.
        return np.asarray(
            0.3 * np.tanh((day - 400) / 350)
            + 0.55 * np.exp(2.5 * (np.cos(2 * np.pi * (day - 340) / 365) - 1))
        )

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        day = rng.integers(0, 1095, n)
        date = (pd.Timestamp("2021-01-01") + pd.to_timedelta(day, unit="D")).strftime("%d/%m/%Y")
        season = self._season(day)
        channel, quality = rng.choice(["search", "social", "email"], n, p=[0.5, 0.3, 0.2]), rng.beta(5, 3, n)
        search, items = channel == "search", 1 + rng.poisson(5, n)
        dose = 200 * np.exp(0.8 * season + 0.2 * search + rng.normal(0, 0.45, n))
        demand = 12 * np.exp(season) * (1 + 0.3 * search) * (0.375 + quality)
        outcome = rng.poisson(demand * (1 + self.effect * dose / (dose + 250)) * rng.gamma(25, 1 / 25, n))
        return frame(dose=dose, outcome=outcome, date=date, channel=channel, quality=quality, items=items)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(
            13.8 * np.exp(self._season(np.arange(1095))).mean() * (1 + self.effect * t / (t + 250))
        )


class PensionContributionSavings(TableDesign):
    """Savings by pension contribution rate; public employees all pay exactly 6 per cent."""

    rows: int = 1600
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        employer = rng.choice(["private", "public", "charity"], n, p=[0.6, 0.25, 0.15])
        public, z = employer == "public", rng.normal(size=n)
        pay, age, married = 38 * np.exp(0.4 * z), rng.uniform(25, 60, n), rng.binomial(1, 0.55, n)
        dose = np.where(public, 6, rng.gamma(6, 1.2 * np.exp(0.18 * z + 0.01 * (age - 42))))
        base = 5 + 0.3 * pay + 0.2 * age + 5 * public + 1.5 * married
        outcome = base + self.effect * 14 * (1 - np.exp(-dose / 7)) + rng.normal(0, 3.5 * np.exp(0.2 * z))
        return frame(dose=dose, outcome=outcome, employer=employer, pay=pay, age=age, married=married)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(15.575 + 11.4 * np.exp(0.08) + self.effect * 14 * (1 - np.exp(-t / 7)))


class OrchardSprayDamage(TableDesign):
    """Fruit damage by the amount sprayed; organic orchards never spray, so their dose is always zero."""

    rows: int = 1400
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        organic, humidity = rng.binomial(1, 0.2, n), rng.uniform(40, 90, n)
        pests, tree_age = rng.gamma(3, 2, n), rng.integers(4, 31, n)
        usual = 8 * expit(-1.2 + 0.5 * np.log(pests) + 0.012 * (humidity - 65) + rng.normal(0, 1, n))
        dose = np.where(organic, 0, usual)
        base = 20 + 1.1 * pests + 4 * np.sin((humidity - 65) / 15) + 0.1 * tree_age - 5 * organic
        outcome = base - self.effect * 9 * np.tanh(dose / 4) + rng.gamma(6, 1.2, n)
        return frame(
            dose=dose, outcome=outcome, organic=organic, humidity=humidity, pests=pests, tree_age=tree_age
        )

    def curve(self, t: Floats) -> Floats:
        return np.asarray(34.5 - self.effect * 9 * np.tanh(t / 4))


class SurveyScreenTimeMood(TableDesign):
    """Mood by screen time in a weighted survey; calibration left the opt-in panel, two fifths of the rows
    and unlike the population, with weights near 1e-10."""

    rows: int = 2000
    effect: float = 1.0
    roles: ClassVar[dict[str, Any]] = {"weights": "w"}

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        panel, city = rng.random(n) < 0.4, rng.binomial(1, 0.6, n)
        # Cities are 40 per cent of the population and 60 per cent of the sample.
        w = np.where(panel, 1e-10, np.where(city, 400, 900)) * rng.lognormal(0, 0.3, n)
        age = rng.uniform(18, np.where(panel, 40, 78))
        friends, working = rng.poisson(np.where(panel, 2, 4)), rng.binomial(1, 0.65, n)
        dose = rng.gamma(5, 0.75 * np.exp(-0.012 * (age - 48) - 0.05 * (friends - 4) + 0.15 * city))
        base = 50 + 0.2 * age + 1.5 * friends + 3 * working - 4 * city - 5 * panel
        outcome = base - self.effect * (3 + 2 * city) * np.log1p((dose / 3) ** 2) + rng.normal(0, 6, n)
        return frame(dose=dose, outcome=outcome, age=age, friends=friends, working=working, city=city, w=w)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(65.95 - self.effect * 3.8 * np.log1p((t / 3) ** 2))


class DairyFeedMilk(TableDesign):
    """Daily milk by kilograms of concentrate; one yield has lost its decimal point."""

    rows: int = 1000
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        days, weight = rng.uniform(10, 300, n), rng.normal(620, 55, n)
        breed, calvings = rng.choice(["holstein", "ayrshire"], n, p=[0.7, 0.3]), 1 + rng.poisson(1.5, n)
        holstein = breed == "holstein"
        dose = rng.gamma(12, 0.55 * np.exp(-0.0016 * (days - 155) + 0.15 * holstein))
        base = 12 + 14 * np.exp(-days / 200) + 0.015 * (weight - 620) + 4 * holstein + 0.6 * calvings
        outcome = np.round(base + self.effect * 12 * np.tanh(dose / 8) + rng.normal(0, 2.5, n), 2)
        return frame(dose=dose, outcome=outcome, days=days, weight=weight, breed=breed, calvings=calvings)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        wild = np.arange(len(table)) == rng.integers(len(table))
        return table.assign(outcome=table.outcome.mask(wild, 100 * table.outcome))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(
            16.3 + 14 * 200 / 290 * (np.exp(-0.05) - np.exp(-1.5)) + self.effect * 12 * np.tanh(t / 8)
        )


class KilnTemperatureStrength(TableDesign):
    """Brick strength by firing temperature; one temperature was typed with an extra zero."""

    rows: int = 1100
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        clay, moisture = rng.beta(6, 4, n), rng.gamma(6, 0.8, n)
        thickness, line = rng.uniform(50, 80, n), rng.choice(["A", "B", "C"], n)
        dose = np.round(
            1000 + 150 * (clay - 0.6) + 5 * (moisture - 4.8) + 15 * (line == "B") + rng.normal(0, 38, n)
        )
        base = 18 + 22 * clay**2 - 0.6 * moisture + 0.05 * thickness + 1.5 * (line == "B")
        outcome = base + self.effect * 7 * np.exp(-(((dose - 1025) / 65) ** 2)) + rng.normal(0, 2.4, n)
        return frame(dose=dose, outcome=outcome, clay=clay, moisture=moisture, thickness=thickness, line=line)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        wild = np.arange(len(table)) == rng.integers(len(table))
        return table.assign(dose=table.dose.mask(wild, 10 * table.dose))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(27.27 + self.effect * 7 * np.exp(-(((t - 1025) / 65) ** 2)))


class ChlorineColonyCounts(TableDesign):
    """Bacterial colonies by chlorine; the count is never negative and its mean is near zero at high doses."""

    rows: int = 1400
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        z, warmth = rng.normal(size=n), rng.normal(16, 4, n)
        turbidity, well, ph = 2 * np.exp(0.6 * z), rng.binomial(1, 0.35, n), rng.normal(7.4, 0.3, n)
        dose = rng.gamma(4, 0.25 * np.exp(0.2 * z + 0.025 * (warmth - 16) - 0.2 * well))
        load = 6 * np.exp(0.45 * z + 0.06 * (warmth - 16)) * (1 - 0.4 * well)
        outcome = rng.poisson(load * np.exp(-self.effect * 2 * dose**1.4) * rng.gamma(3, 1 / 3, n))
        return frame(dose=dose, outcome=outcome, turbidity=turbidity, warmth=warmth, well=well, ph=ph)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(6 * 0.86 * np.exp((0.45**2 + 0.24**2) / 2 - self.effect * 2 * t**1.4))
