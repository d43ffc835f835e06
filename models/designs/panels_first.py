"""Development panels whose units' and periods' unseen levels confound, each with a known curve."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit, ndtr

from doselab.models.arrays import Floats, Ints
from doselab.models.designs.mechanism import RowCount
from doselab.models.designs.populations import (
    PanelDesign,
    as_flag,
    as_gamma,
    hinge,
)
from doselab.models.designs.tables import frame


class DistrictSpendingScores(PanelDesign):
    """Test scores by spending per pupil over five years; weaker districts get more. Additive and linear."""

    rows: RowCount = 900
    textbook: ClassVar[bool] = True
    by: ClassVar[str] = "new_head"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["district", "year"],
        "covariates": ["poverty", "enrolment", "new_head"],
    }
    periods: ClassVar[int] = 5
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 0.5, 0.9, 0, 0.4)
    error_persistence: ClassVar[float] = 0.3

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, tax_base = z[:2]
        poverty, enrolment = (
            np.round(100 * expit(-1 - 0.4 * level + 0.3 * z[2]), 1),
            np.round(2500 * np.exp(0.3 * z[3])),
        )
        new_head = as_flag(z[4], 0.25)
        budget = np.array([-0.5, -0.3, 0.1, 0.2, 0.6])[period] - 0.45 * level + 0.5 * tax_base
        dose = np.round(11 + budget + 0.05 * (poverty - 28) - 0.0003 * (enrolment - 2500) + 0.85 * z[5], 2)
        levels = 7 * level + np.array([-2.0, -0.5, 0.5, -0.5, 2.5])[period]
        return frame(
            year=2015 + period,
            dose=dose,
            poverty=poverty,
            enrolment=enrolment,
            new_head=new_head,
            _levels=levels,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        pupils = -0.25 * (table.poverty - 28) - 0.0008 * (table.enrolment - 2500)
        return np.asarray(250 + table["_levels"] + pupils - table.new_head + self.effect * 1.2 * (t - 11))

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Floats:
        return mean + 4 * error


class StorePriceUnitsSold(PanelDesign):
    """Units of a slow seller by price over 52 weeks, dropping as the price passes five. Busy stores charge
    more, peak weeks less; sales are multiplicative counts with zeros."""

    rows: RowCount = 3640
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "displayed"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["store", "week"],
        "covariates": ["displayed", "rival_price", "rain"],
    }
    periods: ClassVar[int] = 52
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 0.3, 0.8, 0.1, 0.65)
    error_persistence: ClassVar[float] = 0.5

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, markup = z[:2]
        season = 0.2 * np.sin(2 * np.pi * (period - 12) / 52) + 0.5 * np.exp(-(((period - 49) / 2.5) ** 2))
        displayed, rival_price = as_flag(z[2], 0.25), np.round(5 * np.exp(0.03 * level + 0.08 * z[3]), 2)
        rain = np.round(15 * as_gamma(z[4], 1.2), 1)
        policy = (
            0.05 * level + 0.03 * markup - 0.15 * season - 0.08 * displayed + 0.4 * np.log(rival_price / 5)
        )
        dose = np.round(5.1 * np.exp(policy + 0.11 * z[5]), 1) - 0.01
        return frame(
            week=1 + period,
            dose=dose,
            displayed=displayed,
            rival_price=rival_price,
            rain=rain,
            _levels=0.6 * level + season,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        base = 2.2 * np.exp(table["_levels"] + 0.35 * table.displayed - 0.06 * np.log1p(table.rain))
        put_off = (0.3 + 0.15 * table.displayed) * expit((t - 5) / 0.16) + 0.1 * np.log(t / 5)
        return np.asarray(base * (table.rival_price / 5) ** 0.8 * np.exp(-self.effect * put_off))

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Ints:
        return rng.poisson(mean * np.exp(0.35 * error - 0.35**2 / 2))


class WorkingHoursWellbeing(PanelDesign):
    """Wellbeing by weekly hours over up to six survey waves, peaking at fewer hours for parents. Additive;
    the unhappy leave the survey sooner, and many people are seen once."""

    rows: RowCount = 2400
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "parent"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["person", "wave"],
        "covariates": ["parent", "health", "wage"],
    }
    periods: ClassVar[int] = 6
    coverage: ClassVar[float] = 0.57
    sobol_points: ClassVar[int] = 2**19  # dropping rows makes the points less even
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 1, 1, 0.4, 0.7, 0.35)
    error_persistence: ClassVar[float] = 0.25

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, loyalty, family, habit = z[:4]
        economy = np.array([0.5, 0.8, -1.2, -0.6, 0.1, 0.4])[period]
        parent, health = (
            as_flag(family, 0.36 + 0.025 * period),
            np.round(100 * expit(1 + 0.3 * level + 0.55 * z[4])),
        )
        wage = np.round(20 * np.exp(0.2 * level + 0.02 * period + 0.25 * z[5]), 2)
        usual = 0.25 * level + 0.2 * habit + 0.1 * economy - 0.25 * parent + 0.015 * (health - 72)
        dose = np.round(8 + 60 * expit(usual + 0.55 * z[6]))
        table = frame(
            wave=1 + period,
            dose=dose,
            parent=parent,
            health=health,
            wage=wage,
            _levels=8 * level + 1.5 * economy,
        )
        return table[period <= 3.9 * as_gamma(0.3 * level + 0.954 * loyalty, 1)]

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        base = (
            66
            + table["_levels"]
            - 0.004 * (100 - table.health) ** 2
            + 3 * np.log(table.wage / 20)
            + table.parent
        )
        strain = 5 * (np.hypot(1, (t - 38 + 6 * table.parent) / 11) - 1)
        return np.asarray(base - self.effect * strain)

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Floats:
        return np.asarray(mean + 6 * np.exp(-0.012 * (table.health.to_numpy() - 72)) * error)


class DrivingHoursIncidents(PanelDesign):
    """Whether a lorry driver has a harsh-braking incident in each of 13 weeks, by hours driven, which tell
    only past about 45. Careful drivers are given more hours; weeks have no levels of their own."""

    rows: RowCount = 3250
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "nights"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["driver"],
        "covariates": ["nights", "urban_share", "wet_days"],
    }
    periods: ClassVar[int] = 13
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 0.7, 0.5, 0.2, 0.45)
    error_persistence: ClassVar[float] = 0.2

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, contract = z[:2]
        nights, urban_share = as_flag(z[2], 0.3), np.round(expit(-0.6 + 0.2 * level + 0.8 * z[3]), 2)
        wet_days = np.floor(6 * ndtr(z[4]) ** 1.5)
        dose = np.round(
            43 - 2.5 * level + 2 * contract + 3 * nights - 9 * (urban_share - 0.37) + 6.5 * z[5], 1
        )
        return frame(
            week=1 + period,
            dose=dose,
            nights=nights,
            urban_share=urban_share,
            wet_days=wet_days,
            _levels=0.9 * level,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        road = 1.8 * (np.sqrt(table.urban_share) - 0.6) + 0.1 * table.wet_days + 0.3 * table.nights
        fatigue = (0.1 + 0.05 * table.nights) * hinge(t - 45, 1.5)
        return np.asarray(expit(-1.8 + table["_levels"] + road + self.effect * fatigue))

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Ints:
        return as_flag(error, mean)
