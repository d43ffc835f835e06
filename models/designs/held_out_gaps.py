"""Held-out tables with gaps or codes for missing values, each with a known curve."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from doselab.models.arrays import Floats
from doselab.models.designs.tables import TableDesign, frame, mean_expit


def _blank(rng: Generator, column: pd.Series, chance: float | pd.Series) -> pd.Series:
    return column.mask(rng.random(len(column)) < chance)


class FertiliserYield(TableDesign):
    """Wheat yield by fertiliser; a quarter of the soil tests are missing completely at random."""

    rows: int = 1200
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        soil, rain = rng.normal(3, 0.8, n), rng.gamma(16, 30, n)
        slope, irrigated = rng.exponential(3, n), rng.binomial(1, 0.3, n)
        dose = 220 * expit(0.5 * (soil - 3) + (rain - 480) / 600 + 0.2 * irrigated + rng.normal(0, 0.65, n))
        base = 2 + 0.8 * soil + 0.003 * rain - 0.05 * slope + 0.5 * irrigated
        outcome = base + self.effect * 3 * (1 - np.exp(-dose / 90)) + rng.normal(0, 0.7, n)
        return frame(dose=dose, outcome=outcome, soil=soil, rain=rain, slope=slope, irrigated=irrigated)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(soil=_blank(rng, table.soil, 0.25))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(5.84 + self.effect * 3 * (1 - np.exp(-t / 90)))


class SleepReactionTime(TableDesign):
    """Reaction time by hours of sleep, non-linear in both sleep and stress; a quarter of the stress
    scores are missing completely at random."""

    rows: int = 1500
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        stress, age = rng.normal(size=n), rng.uniform(20, 70, n)
        coffees, shifts = rng.poisson(2, n), rng.binomial(1, 0.2, n)
        dose = 7.3 - 0.7 * np.tanh(stress) - 0.1 * stress**2 - 0.4 * shifts + rng.normal(0, 0.9, n)
        base = 230 + 22 * np.exp(0.6 * stress) + 8 * stress**2 + 0.012 * age**2 - 3 * coffees + 12 * shifts
        outcome = base + self.effect * 7 * (dose - 7.5) ** 2 * (1 + 0.3 * stress) + rng.normal(0, 18, n)
        return frame(dose=dose, outcome=outcome, stress=stress, age=age, coffees=coffees, shifts=shifts)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(stress=_blank(rng, table.stress, 0.25))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(
            234.4 + 22 * np.exp(0.18) + 0.012 * (45**2 + 50**2 / 12) + self.effect * 7 * (t - 7.5) ** 2
        )


class TrainingEarnings(TableDesign):
    """Earnings by hours of training; earlier earnings are missing at random given the hours and age."""

    rows: int = 1600
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        z, age, urban = rng.normal(size=n), rng.integers(20, 61, n), rng.binomial(1, 0.6, n)
        earlier, children = 24 * np.exp(0.45 * z), rng.poisson(1.1, n)
        dose = rng.gamma(4, 20 * np.exp(-0.28 * z - 0.008 * (age - 40) + 0.15 * urban))
        base = 9 + 0.75 * earlier - 0.008 * (age - 45) ** 2 + 2 * urban
        outcome = (base + self.effect * 7 * dose / (dose + 70)) * rng.gamma(36, 1 / 36, n)
        return frame(dose=dose, outcome=outcome, earlier=earlier, age=age, urban=urban, children=children)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        chance = expit(-1.1 - 1.3 * np.log(table.dose / 75) - 0.03 * (table.age - 40))
        return table.assign(earlier=_blank(rng, table.earlier, chance))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(10.2 + 18 * np.exp(0.45**2 / 2) - 0.008 * 165 + self.effect * 7 * t / (t + 70))


class SodiumBloodPressure(TableDesign):
    """Blood pressure by sodium intake; body mass is missing at random, mostly where the pressure is low."""

    rows: int = 1400
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        bmi, age = 17 + rng.gamma(5, 2, n), rng.uniform(30, 75, n)
        male, smoker = rng.binomial(1, 0.5, n), rng.binomial(1, 0.2, n)
        dose = 3.1 * np.exp(0.028 * (bmi - 27) + 0.15 * male + rng.normal(0, 0.25, n))
        base = 70 + 1.3 * bmi + 0.35 * age + 4 * male + 3 * smoker + 0.02 * (bmi - 27) * (age - 52.5)
        outcome = base + self.effect * 12 * expit(1.8 * (dose - 3.8)) + rng.normal(0, 8, n)
        return frame(dose=dose, outcome=outcome, bmi=bmi, age=age, male=male, smoker=smoker)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(bmi=_blank(rng, table.bmi, expit(-1.25 - (table.outcome - 130) / 11)))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(126.075 + self.effect * 12 * expit(1.8 * (t - 3.8)))


class TutoringScores(TableDesign):
    """Test scores by hours of tutoring; the parents' schooling, a category, is missing at random given
    free meals and the hours."""

    rows: int = 1500
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        level = rng.choice(4, n, p=[0.2, 0.4, 0.25, 0.15])
        parents = np.array(["primary", "secondary", "college", "graduate"])[level]
        meals, prior = rng.binomial(1, 0.5 - 0.12 * level), rng.normal(0.2 * level, 1)
        dose = rng.gamma(3.5, np.array([3.5, 4.5, 6.5, 7.5])[level] * np.exp(-0.12 * prior))
        base = np.array([48, 53, 62, 65])[level] + 5 * prior - 2 * meals
        outcome = base + self.effect * (1.9 - 0.2 * level) * np.sqrt(dose) + rng.normal(0, 6, n)
        return frame(dose=dose, outcome=outcome, parents=parents, meals=meals, prior=prior)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        chance = expit(-0.7 + table.meals - 0.045 * table.dose)
        return table.assign(parents=_blank(rng, table.parents, chance))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(56.05 + 5 * 0.27 - 2 * 0.338 + self.effect * 1.63 * np.sqrt(t))


class ExerciseClinicVisits(TableDesign):
    """Clinic visits by hours of exercise; four covariates and the outcome have gaps, some together."""

    rows: int = 2000
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        a, b, c = rng.normal(size=(3, n))
        age, bmi, income = 52 + 10 * a, 27 * np.exp(0.15 * (0.3 * a + b)), 40 * np.exp(0.6 * c)
        smoker, area = rng.binomial(1, 0.25, n), rng.choice(["city", "town", "country"], n)
        dose = rng.gamma(3, 1.3 * np.exp(-0.15 * a - 0.22 * b + 0.12 * c - 0.25 * smoker))
        risk = np.exp(1.3 + 0.25 * a + 0.25 * b - 0.1 * c) * (1 + 0.4 * smoker)
        outcome = rng.poisson(risk * np.exp(-self.effect * 0.6 * np.tanh(dose / 4)) * rng.gamma(8, 1 / 8, n))
        return frame(dose=dose, outcome=outcome, age=age, bmi=bmi, income=income, smoker=smoker, area=area)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        # Those who skip the second page of the form lose both of its answers.
        skipped = rng.random(len(table)) < expit(-2.2 + 0.05 * (table.age - 52))
        return table.assign(
            bmi=_blank(rng, table.bmi, expit(-2.3 + 0.18 * table.dose)),
            income=_blank(rng, table.income.mask(skipped), 0.12),
            smoker=table.smoker.mask(skipped),
            area=_blank(rng, table.area, 0.06),
            outcome=_blank(rng, table.outcome, 0.04),
        )

    def curve(self, t: Floats) -> Floats:
        return np.asarray(1.1 * np.exp(1.3 + 0.135 / 2 - self.effect * 0.6 * np.tanh(t / 4)))


class CoachingWeightLoss(TableDesign):
    """Weight lost by hours of coaching; the outcome is missing at random given hours and covariates."""

    rows: int = 1400
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        drive, weight = rng.beta(2, 2, n), 70 + rng.gamma(4, 7, n)
        age, female = rng.integers(25, 66, n), rng.binomial(1, 0.6, n)
        dose = 30 * expit(-1.2 + 2 * drive + 0.012 * (weight - 98) + rng.normal(0, 0.75, n))
        base = 7 * drive**2 + 0.08 * (weight - 98) - 0.03 * (age - 45) - 0.5 * female
        outcome = base + self.effect * (2 + 4 * drive) * np.sin(dose / 13) + 1.6 * rng.standard_t(6, n)
        return frame(dose=dose, outcome=outcome, drive=drive, weight=weight, age=age, female=female)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        chance = expit(1.4 - 3 * table.drive - 0.07 * table.dose - 0.025 * (table.weight - 98))
        return table.assign(outcome=_blank(rng, table.outcome, chance))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(1.8 + self.effect * 4 * np.sin(t / 13))


class DiscountRenewal(TableDesign):
    """Renewal by discount; the binary outcome is missing at random given the discount and covariates."""

    rows: int = 2000
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        a, b = rng.normal(size=(2, n))
        tenure, usage = 20 * np.exp(0.7 * a), 50 + 12 * b
        plan, seats = rng.choice(["basic", "plus"], n, p=[0.65, 0.35]), 1 + rng.poisson(2, n)
        plus = plan == "plus"
        dose = 40 * expit(-0.5 - 0.4 * a - 0.3 * np.tanh(b) - 0.2 * plus + rng.normal(0, 0.75, n))
        logit = -0.9 + 0.8 * a + 0.6 * b + 0.5 * plus + self.effect * 1.8 * expit((dose - 15) / 4)
        outcome = rng.binomial(1, expit(logit))
        return frame(dose=dose, outcome=outcome, tenure=tenure, usage=usage, plan=plan, seats=seats)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        chance = expit(-2 - 1.1 * np.log(table.tenure / 20) + 0.05 * table.dose)
        return table.assign(outcome=_blank(rng, table.outcome, chance))

    def curve(self, t: Floats) -> Floats:
        logit = -0.9 + self.effect * 1.8 * expit((t - 15) / 4)
        return np.asarray(0.65 * mean_expit(logit, 1) + 0.35 * mean_expit(logit + 0.5, 1))


class AlcoholLiverEnzyme(TableDesign):
    """A liver enzyme by weekly drinks; the dose is missing at random given the covariates."""

    rows: int = 1600
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        age, bmi = rng.uniform(25, 75, n), rng.normal(27, 4, n)
        male, smoker = rng.binomial(1, 0.5, n), rng.binomial(1, 0.25, n)
        dose = np.exp(1.7 + 0.4 * male + 0.35 * smoker + 0.04 * (bmi - 27) + rng.normal(0, 0.6, n))
        base = 20 * np.exp(0.05 * (bmi - 27)) * (1 + 0.35 * male) * (1 + 0.2 * smoker) * (0.75 + age / 200)
        outcome = base * (1 + self.effect * 0.4 * np.log1p((dose / 12) ** 2)) * rng.gamma(12, 1 / 12, n)
        return frame(dose=dose, outcome=outcome, age=age, bmi=bmi, male=male, smoker=smoker)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        chance = expit(-1.9 + 0.9 * table.male + 0.7 * table.smoker + 0.16 * (table.bmi - 27))
        return table.assign(dose=_blank(rng, table.dose, chance))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(
            20 * np.exp(0.02) * 1.175 * 1.05 * (1 + self.effect * 0.4 * np.log1p((t / 12) ** 2))
        )


class CommuteWellbeing(TableDesign):
    """Wellbeing by minutes of commuting; 99 stands for unknown years of schooling."""

    rows: int = 1300
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        schooling, age = 6 + rng.binomial(14, 0.5, n), rng.integers(22, 65, n)
        owner, children = rng.binomial(1, 0.55, n), rng.poisson(1, n)
        dose = rng.gamma(4, 7 * np.exp(0.13 * (schooling - 13) + 0.2 * owner))
        base = 60 + 2.2 * (schooling - 13) + 0.015 * (age - 43) ** 2 + 3 * owner
        outcome = base - self.effect * 2.5 * np.logaddexp(0, (dose - 28) / 10) + rng.normal(0, 6, n)
        return frame(dose=dose, outcome=outcome, schooling=schooling, age=age, owner=owner, children=children)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(schooling=table.schooling.mask(rng.random(len(table)) < 0.07, 99))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(61.65 + 0.015 * 154 - self.effect * 2.5 * np.logaddexp(0, (t - 28) / 10))


class PregnancyGainBirthWeight(TableDesign):
    """Birth weight in grams by the mother's weight gain; 9999 stands for an unrecorded birth weight."""

    rows: int = 1500
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        height, age = rng.normal(164, 7, n), 17 + rng.gamma(6, 2, n)
        parity, smoker = rng.poisson(0.9, n), rng.binomial(1, 0.15, n)
        dose = rng.gamma(9, 1.45 * np.exp(0.017 * (height - 164) - 0.2 * smoker - 0.04 * parity))
        base = 3300 + 22 * (height - 164) - 250 * smoker + 110 * (parity > 0) - 1.2 * (age - 29) ** 2
        outcome = np.round(base + self.effect * 330 * np.tanh((dose - 11) / 7) + rng.normal(0, 340, n))
        return frame(dose=dose, outcome=outcome, height=height, age=age, parity=parity, smoker=smoker)

    def damage(self, rng: Generator, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(outcome=table.outcome.mask(rng.random(len(table)) < 0.03, 9999))

    def curve(self, t: Floats) -> Floats:
        return np.asarray(3233.7 + 110 * (1 - np.exp(-0.9)) + self.effect * 330 * np.tanh((t - 11) / 7))


class HeadphonePriceSales(TableDesign):
    """Units sold by price. A control: 99 is a common, real price, both the shop's own and its rival's."""

    rows: int = 1400
    effect: float = 1.0

    def table(self, rng: Generator) -> pd.DataFrame:
        n = self.rows
        rival = rng.choice([59, 69, 75, 79, 89, 95, 99], n, p=[0.1, 0.1, 0.1, 0.15, 0.15, 0.1, 0.3])
        z, holiday = rng.normal(size=n), rng.binomial(1, 0.2, n)
        footfall = 800 * np.exp(0.4 * z)
        wanted = 90 + 0.45 * (rival - 85) + 6 * z + 5 * holiday + rng.normal(0, 14, n)
        # Shops like to stop just short of a hundred.
        dose = np.where((abs(wanted - 100) < 6) & (rng.random(n) < 0.6), 99, np.round(wanted).clip(20))
        demand = 20 * np.exp(0.3 * z) * (1 + 0.3 * holiday) * rival / 84.7
        outcome = rng.poisson(demand * (dose / 90) ** (-1.2 * self.effect))
        return frame(dose=dose, outcome=outcome, rival=rival, footfall=footfall, holiday=holiday)

    def curve(self, t: Floats) -> Floats:
        return np.asarray(20 * np.exp(0.045) * 1.06 * (t / 90) ** (-1.2 * self.effect))
