"""Development tables of counts over an exposure, each with a known curve of the rate."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from doselab.models.arrays import Floats, Ints
from doselab.models.designs.mechanism import RowCount
from doselab.models.designs.populations import (
    RateDesign,
    as_flag,
    as_gamma,
    as_label,
    as_uniform,
    hinge,
)
from doselab.models.designs.tables import frame


class WardStaffingFalls(RateDesign):
    """Patients' falls per bed-day by nursing hours per patient; frailer wards get more staff. Poisson."""

    rows: RowCount = 800
    textbook: ClassVar[bool] = True
    by: ClassVar[str] = "teaching"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "bed_days",
        "covariates": ["acuity", "mean_age", "teaching", "single_rooms"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        acuity, teaching = np.round(1.3 * np.exp(0.2 * z[1]), 2), as_flag(z[2], 0.35)
        mean_age, single_rooms = (
            np.round(68 + 2.5 * z[1] + 6 * z[3], 1),
            np.round(as_uniform(z[4], 0, 0.8), 2),
        )
        bed_days = np.ceil(1700 * np.exp(0.75 * z[0] + 0.4 * teaching - 0.15 * z[1]))
        dose = np.round(
            7.5 * np.exp(0.45 * (acuity - 1.3) + 0.12 * teaching + 0.004 * (mean_age - 68) + 0.17 * z[5]), 1
        )
        return frame(
            dose=dose,
            bed_days=bed_days,
            acuity=acuity,
            mean_age=mean_age,
            teaching=teaching,
            single_rooms=single_rooms,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        frailty = 0.6 * (table.acuity - 1.3) + 0.025 * (table.mean_age - 68)
        setting = 0.25 * table.single_rooms - 0.1 * table.teaching
        return np.asarray(0.0035 * np.exp(frailty + setting - self.effect * 0.055 * (t - 8)))

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.poisson(exposure * rate)


class LaneWidthCrashes(RateDesign):
    """Injury crashes per million vehicle-km by lane width, fewest at a middling width that is narrower in
    towns. Negative binomial, and most road segments have none."""

    rows: RowCount = 3800
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "area"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "million_km",
        "covariates": ["area", "traffic", "curvature", "junctions", "lit"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        area = as_label(z[2], rural=0.6, urban=0.4)
        urban = (area == "urban").to_numpy()
        traffic = np.round(4000 * np.exp(0.6 * z[1] + 0.5 * urban), -1)
        curvature, lit = np.round(25 * as_gamma(z[3], 1.5), 1), as_flag(z[6], 0.2 + 0.6 * urban)
        junctions = np.floor((1.5 + 2.5 * urban) * as_gamma(z[4], 2))
        million_km = traffic * 365 * 3 * 0.8 * np.exp(0.65 * z[0] - 0.6 * urban) / 1e6
        usual = 3.35 + 0.2 * np.log(traffic / 4000) - 0.12 * np.log1p(curvature / 15) - 0.15 * urban
        dose = np.round(usual + 0.1 + 0.28 * z[5], 2)
        return frame(
            dose=dose,
            million_km=million_km,
            area=area,
            traffic=traffic,
            curvature=curvature,
            junctions=junctions,
            lit=lit,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        urban = table.area == "urban"
        layout = 0.45 * np.log1p(table.curvature / 15) + 0.2 * np.sqrt(table.junctions) - 0.15 * table.lit
        base = 0.045 * (table.traffic / 4000) ** -0.3 * np.exp(layout + 0.35 * urban)
        return np.asarray(base * (1 + 1.9 * (t - 3.5 + 0.15 * urban) ** 2) ** self.effect)

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.poisson(exposure * rate * rng.gamma(2, 1 / 2, len(rate)))


class DistrictParticlesAsthma(RateDesign):
    """Asthma admissions per resident by fine particles, steepest in clean air and worse with deprivation.
    Populations span three orders of magnitude, and districts differ by a lognormal factor."""

    rows: RowCount = 1500
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "settlement"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "residents",
        "covariates": ["settlement", "deprivation", "smokers", "children", "winter"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        settlement = as_label(z[1], village=0.45, town=0.35, city=0.2)
        built_up = ((settlement == "town") + 2 * (settlement == "city")).to_numpy()
        deprivation = np.round(22 * as_gamma(0.3 * z[1] + 0.954 * z[2], 4), 1)
        smokers = np.round(100 * expit(-1.6 + 0.25 * z[2] + 0.25 * z[3]), 1)
        children, winter = np.round(19 + 2.5 * z[6], 1), np.round(3 + 3 * z[4], 1)
        residents = np.ceil(7000 * np.exp(0.75 * built_up + 0.85 * z[0]))
        dose = np.round(
            7.5
            * np.exp(0.18 * built_up + 0.008 * (deprivation - 22) - 0.03 * (winter - 3))
            * as_gamma(z[5], 7),
            1,
        )
        return frame(
            dose=dose,
            residents=residents,
            settlement=settlement,
            deprivation=deprivation,
            smokers=smokers,
            children=children,
            winter=winter,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        people = (
            0.3 * np.log(table.deprivation / 22) + 0.015 * (table.smokers - 17) + 0.03 * (table.children - 19)
        )
        place = 0.15 * (table.settlement == "city") + 0.035 * hinge(3 - table.winter, 1)
        harm = (0.8 + 0.01 * table.deprivation) * (0.22 - np.exp(-t / 4.5))
        return np.asarray(0.0011 * np.exp(people + place + self.effect * harm))

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.poisson(exposure * rate * rng.lognormal(-(0.3**2) / 2, 0.3, len(rate)))


class PracticeOutreachVaccinations(RateDesign):
    """Children vaccinated out of those due, by a practice's minutes of outreach per child, which help only
    past a minimum and then level off. Binomial, with nine in ten vaccinated."""

    rows: RowCount = 700
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "rural"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "children_due",
        "covariates": ["rural", "poverty", "turnover", "nurses"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        rural, poverty = as_flag(z[1], 0.3), np.round(100 * expit(-1.5 + 0.6 * z[2]), 1)
        turnover = np.round(9 * np.exp(0.15 * z[2] + 0.35 * z[3] - 0.3 * rural), 1)
        nurses = np.ceil(2.5 * np.exp(0.45 * z[4] - 0.4 * rural))
        children_due = np.ceil(18 * nurses * np.exp(0.6 * z[0]))
        dose = np.round(14 * (poverty / 18) ** 0.4 * (turnover / 9) ** 0.25 * as_gamma(z[5], 4), 1)
        return frame(
            dose=dose,
            children_due=children_due,
            rural=rural,
            poverty=poverty,
            turnover=turnover,
            nurses=nurses,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        base = 2.3 - 0.025 * (table.poverty - 18) - 0.45 * np.log(table.turnover / 9) + 0.2 * table.rural
        gain = (0.5 - 0.2 * table.rural) * t**4 / (t**4 + 12**4)
        return np.asarray(expit(base + 0.1 * np.log(table.nurses / 3) + self.effect * gain))

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.binomial(exposure.astype(int), rate)
