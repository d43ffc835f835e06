"""Held-out tables of censored times to an event, each with a known curve of the risk by a horizon."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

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


class DebtBurdenDefault(EventDesign):
    """Default within three years by the share of income that goes on debt. Hazards are proportional and peak
    in the second year; loans of sound, lightly burdened borrowers are often sold and lost to view."""

    rows: RowCount = 2400
    textbook: ClassVar[bool] = True
    by: ClassVar[str] = "homeowner"
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "months",
        "horizon": 36,
        "covariates": ["score", "income", "homeowner", "inquiries"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        score, income = np.round(690 + 45 * z[0]), np.round(55 * np.exp(0.12 * z[0] + 0.38 * z[1]), 1)
        homeowner, inquiries = (
            as_flag(z[2], expit(-0.3 + 0.6 * z[1])),
            np.floor(1.6 * np.exp(-0.25 * z[0]) * as_gamma(z[3], 1.5)),
        )
        dose = np.round(
            60 * expit(-0.45 - 0.22 * z[0] - 0.4 * np.log(income / 55) + 0.05 * inquiries + 0.55 * z[4]), 1
        )
        return frame(dose=dose, score=score, income=income, homeowner=homeowner, inquiries=inquiries)

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        credit = -0.011 * (table.score - 690) + 0.1 * table.inquiries
        means = -0.006 * (table.income - 55) - 0.3 * table.homeowner
        return np.asarray(
            0.1 * np.log1p((time / 20) ** 2) * np.exp(credit + means + self.effect * 0.042 * (t - 25))
        )

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        appeal = 0.009 * (table.score - 690) - 0.04 * (table.dose - 25)
        return np.asarray(np.minimum(rng.exponential(85 * np.exp(-appeal)), 60))


class TrainingHoursEmployment(EventDesign):
    """Finding work within eighteen months by hours of training, which first delays the search and later
    helps, so hazards cross. Times are whole months, and the young and the little trained drop out."""

    rows: RowCount = 3000
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "schooling"
    rounded: ClassVar[bool] = True
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "months",
        "horizon": 18,
        "covariates": ["schooling", "age", "years_worked", "local_jobless"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        schooling, age = (
            as_label(z[0], basic=0.35, vocational=0.45, degree=0.2),
            np.round(as_uniform(z[1], 20, 60)),
        )
        years_worked, local_jobless = (
            np.round(5 * expit(0.3 * z[0] + 1.2 * z[2]), 1),
            np.round(7 * np.exp(0.3 * z[3]), 1),
        )
        need = 0.25 * (schooling == "basic") - 0.12 * (years_worked - 2.5) + 0.45 * np.log(local_jobless / 7)
        dose = 10 * np.ceil(19 * np.exp(need) * as_gamma(z[4], 2.2))
        return frame(
            dose=dose, schooling=schooling, age=age, years_worked=years_worked, local_jobless=local_jobless
        )

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        basic = table.schooling == "basic"
        person = -0.0012 * (table.age - 33) ** 2 + 0.16 * (table.years_worked - 2.5) - 0.35 * basic
        base = 0.095 * np.exp(person) * (table.local_jobless / 7) ** -0.55
        searched, on_course = time**0.8, np.minimum(time, 0.5 + t / 55) ** 0.8
        skill = (0.85 + 0.3 * basic) * np.tanh(t / 140)
        return np.asarray(
            base * (on_course * np.exp(-self.effect) + (searched - on_course) * np.exp(self.effect * skill))
        )

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        drift = -0.03 * (table.age - 40) - 0.4 * np.log(table.dose / 160)
        return np.asarray(np.minimum(rng.exponential(50 * np.exp(-drift)), 24))


class RadiationDoseRecurrence(EventDesign):
    """Recurrence within three years by radiation dose, which cures a share of tumours along an S-shaped
    curve. Larger tumours get more; entry is staggered, and the higher doses are the more recent."""

    rows: RowCount = 800
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "node_positive"
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "years",
        "horizon": 3,
        "covariates": ["node_positive", "volume", "age", "chemotherapy"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        volume, node_positive = np.round(20 * np.exp(0.7 * z[0]), 1), as_flag(z[1], expit(-0.2 + 0.6 * z[0]))
        age = np.round(63 + 9 * z[2])
        chemotherapy = as_flag(z[3], expit(-0.2 + node_positive - 0.06 * (age - 63)))
        dose = np.round(63 + 2.4 * np.log(volume / 20) + 2 * node_positive - 0.08 * (age - 63) + 5 * z[4], 1)
        return frame(
            dose=dose, node_positive=node_positive, volume=volume, age=age, chemotherapy=chemotherapy
        )

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        size = np.log(table.volume / 20)
        control = self.effect * 0.95 * np.tanh((t - 63 - size) / 3.5)
        uncured = expit(-0.4 + 0.75 * size + 0.65 * table.node_positive - 0.45 * table.chemotherapy - control)
        regrowth = 1.7 * np.exp(-0.35 * table.node_positive + 0.008 * (table.age - 63))
        return np.asarray(-np.log1p(uncured * np.expm1(-((time / regrowth) ** 1.5))))

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        closed = 0.5 + 8 * rng.beta(1.3, 1.3 * np.exp(0.05 * (table.dose - 64)))
        return np.asarray(np.minimum(closed, rng.exponential(20 * np.exp(-0.05 * (table.age - 63)))))


class CupAngleHipRevision(EventDesign):
    """Revision of a hip implant within ten years by the cup's angle, safe in a middle zone: dislocations
    come early and wear late. Events are rare, and the old are lost to follow-up soonest."""

    rows: RowCount = 4000
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "bearing"
    roles: ClassVar[dict[str, Any]] = {
        "follow_up": "years",
        "horizon": 10,
        "covariates": ["bearing", "age", "bmi", "surgeon_cases", "female"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        age, bmi = np.round(as_uniform(z[0], 48, 86)), np.round(28 * np.exp(0.16 * z[1]), 1)
        bearing = as_label(0.5 * z[0] + 0.866 * z[2], ceramic=0.4, polymer=0.6)
        surgeon_cases, female = np.ceil(50 * np.exp(0.75 * z[3])), as_flag(z[4], 0.58)
        # Surgeons with few cases set the cup both steeper and less precisely.
        spread = 6.3 * (surgeon_cases / 50) ** -0.12
        dose = np.round(43 + 0.4 * (bmi - 28) - 2.2 * np.log(surgeon_cases / 50) + spread * z[5])
        return frame(dose=dose, bearing=bearing, age=age, bmi=bmi, surgeon_cases=surgeon_cases, female=female)

    def cumulative_hazard(self, table: pd.DataFrame, t: Floats, time: Floats) -> Floats:
        polymer = table.bearing == "polymer"
        surgery = (table.surgeon_cases / 50) ** -0.4 * np.exp(
            0.07 * hinge(table.bmi - 29, 1.5) + 0.15 * table.female
        )
        activity = np.exp(-0.04 * (table.age - 67) + 0.03 * (table.bmi - 28) + 0.35 * polymer)
        dislocation = 0.022 * (time / 10) ** 0.4 * surgery * (1 + ((t - 43) / 7) ** 2) ** self.effect
        wear = (
            0.02
            * (time / 10) ** 2.2
            * activity
            * (1 + (0.08 + 0.14 * polymer) * hinge(t - 48, 1.5)) ** self.effect
        )
        return np.asarray(dislocation + wear)

    def censoring(self, rng: Generator, table: pd.DataFrame) -> Floats:
        lost = 26 * np.exp(-0.04 * (table.age - 67)) * rng.weibull(1.4, len(table))
        return np.asarray(np.minimum(lost, rng.uniform(6, 17, len(table))))
