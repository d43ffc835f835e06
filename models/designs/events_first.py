"""Development tables of censored times to an event, each with a known curve of the risk by a horizon."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, log_ndtr

from doselab.models.arrays import Floats
from doselab.models.designs.mechanism import RowCount
from doselab.models.designs.populations import (
    EventDesign,
    as_flag,
    as_gamma,
    as_label,
    as_uniform,
    hinge,
)
from doselab.models.designs.tables import frame


class BloodPressureStroke(EventDesign):
    """Stroke within eight years by systolic pressure, in a cohort recruited over six years and closed on
    one day. Rare events and proportional hazards."""

    rows: RowCount = 4000
    textbook: ClassVar[bool] = True
    by: ClassVar[str] = "diabetic"
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "years",
        "horizon": 8,
        "covariates": ["age", "bmi", "smoker", "diabetic", "male"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        age, bmi = np.round(as_uniform(z[0], 45, 80)), np.round(27 * np.exp(0.15 * z[1]), 1)
        diabetic, smoker, male = (
            as_flag(z[2], expit(-1.4 + 0.1 * (bmi - 27))),
            as_flag(z[3], 0.22),
            as_flag(z[4], 0.48),
        )
        dose = np.round(
            132
            * np.exp(0.0045 * (age - 62) + 0.006 * (bmi - 27) + 0.04 * diabetic + 0.02 * male + 0.115 * z[5])
        )
        return frame(dose=dose, age=age, bmi=bmi, smoker=smoker, diabetic=diabetic, male=male)

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        body = 0.06 * (table.age - 62) + 0.015 * (table.bmi - 27) + 0.2 * table.male
        history = 0.55 * table.smoker + 0.5 * table.diabetic
        return np.asarray(
            0.038 * (time / 8) ** 1.25 * np.exp(body + history + self.effect * 0.02 * (t - 135))
        )

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        lost = rng.exponential(50 * np.exp(-0.6 * table.smoker - 0.02 * (table.age - 62)))
        return np.asarray(np.minimum(lost, rng.uniform(6, 12, len(table))))


class TroughLevelGraftFailure(EventDesign):
    """Kidney graft failure within five years by drug trough level: too little brings early rejection, too
    much late toxicity. Patients on high levels and with poor grafts are often transferred and lost."""

    rows: RowCount = 1800
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "donor"
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "years",
        "horizon": 5,
        "covariates": ["donor", "donor_age", "mismatches", "age", "sensitised"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        donor, donor_age = as_label(z[0], living=0.35, deceased=0.65), np.round(as_uniform(z[1], 20, 75))
        mismatches, sensitised = np.round(np.clip(3 + 1.4 * z[2], 0, 6)), as_flag(z[3], 0.2)
        age = np.round(as_uniform(0.45 * z[1] + 0.893 * z[4], 20, 75))
        aim = 0.06 * (mismatches - 3) + 0.18 * sensitised - 0.003 * (age - 48) + 0.08 * (donor == "deceased")
        dose = np.round(6.8 * np.exp(aim + 0.28 * z[5]), 1)
        return frame(
            dose=dose, donor=donor, donor_age=donor_age, mismatches=mismatches, age=age, sensitised=sensitised
        )

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        immunity = 0.2 * (table.mismatches - 3) + 0.7 * table.sensitised - 0.012 * (table.age - 48)
        wear = 0.035 * hinge(table.donor_age - 50, 4) + 0.45 * (table.donor == "deceased")
        rejection = (
            0.09 * -np.expm1(-time / 0.9) * np.exp(immunity + self.effect * 0.62 * hinge(6.5 - t, 0.5))
        )
        decline = (
            0.075 * (time / 5) ** 1.8 * np.exp(wear + self.effect * 1.5 * np.tanh(hinge(t - 8, 0.6) / 4))
        )
        return np.asarray(rejection + decline)

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        transfer = 1.2 * np.log(table.dose / 7) + 0.025 * (table.donor_age - 48) + 0.6 * table.sensitised
        return np.asarray(np.minimum(rng.exponential(15 * np.exp(-transfer)), 7))


class OnboardingMinutesChurn(EventDesign):
    """Cancelling within twelve months by minutes of onboarding, whose benefit saturates and wears off.
    Accounts open over three years, times are whole months, and cancelling is common."""

    rows: RowCount = 2500
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "plan"
    rounded: ClassVar[bool] = True
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "months",
        "horizon": 12,
        "covariates": ["plan", "seats", "trial_logins", "referred"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        plan = as_label(z[0], basic=0.5, team=0.35, enterprise=0.15)
        seats, referred = np.ceil(5 * np.exp(0.55 * z[0] + 0.7 * z[1])), as_flag(z[3], 0.25)
        trial_logins = np.floor(8 * as_gamma(z[2], 2))
        attention = (
            0.22 * np.log(seats / 5) + 0.25 * np.log1p(trial_logins / 4) + 0.2 * (plan == "enterprise")
        )
        dose = np.round(38 * np.exp(attention) * as_gamma(z[4], 2))
        return frame(dose=dose, plan=plan, seats=seats, trial_logins=trial_logins, referred=referred)

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        basic = table.plan == "basic"
        unease = np.exp(0.3 * basic - 0.18 * np.log(table.seats / 5) - 0.3 * table.referred)
        benefit = self.effect * (1.3 + 0.4 * basic) * -np.expm1(-t / 30)
        early = (
            0.7 * -np.expm1(-time / 3.5) * (0.5 + 1.5 * np.exp(-table.trial_logins / 5)) * np.exp(-benefit)
        )
        return np.asarray(unease * (early + 0.022 * time * np.exp(-0.15 * benefit)))

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        # The basic plan has grown fastest, so its accounts are the newest.
        return np.asarray(36 * rng.beta(1.2, np.where(table.plan == "basic", 1.6, 1)))


class PumpLoadFailure(EventDesign):
    """Pump failure within 800 days by load, harmless until near the rating. Lifetimes are lognormal, and
    heavily loaded or shaking pumps are withdrawn early for overhaul."""

    rows: RowCount = 750
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "slurry"
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "days",
        "horizon": 800,
        "covariates": ["slurry", "temperature", "vibration", "maker"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        slurry, temperature = as_flag(z[0], 0.4), np.round(50 + 12 * z[1])
        vibration, maker = (
            np.round(2.5 * np.exp(0.4 * z[2] + 0.2 * slurry), 1),
            as_label(z[3], A=0.5, B=0.3, C=0.2),
        )
        dose = np.round(
            35 + 80 * expit(0.45 * slurry + 0.02 * (temperature - 50) + 0.1 * z[2] - 0.1 + 0.75 * z[4])
        )
        return frame(dose=dose, slurry=slurry, temperature=temperature, vibration=vibration, maker=maker)

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        duty = (
            0.35 * table.slurry
            + 0.025 * hinge(table.temperature - 50, 4)
            + 0.45 * np.log(table.vibration / 2.5)
        )
        overload = self.effect * (0.028 + 0.012 * table.slurry) * hinge(t - 80, 3)
        log_median = np.log(1900) + 0.2 * (table.maker == "B") - duty - overload
        return np.asarray(-log_ndtr((log_median - np.log(time)) / 0.85))

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        overhaul = 1500 * np.exp(-0.014 * (table.dose - 75)) * (table.vibration / 2.5) ** -0.4
        return np.asarray(np.minimum(overhaul * rng.weibull(1.5, len(table)), 1100))
