"""Held-out panels whose units' and periods' unseen levels confound, each with a known curve."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from doselab.models.arrays import Floats, Ints
from doselab.models.designs.mechanism import RowCount
from doselab.models.designs.populations import (
    PanelDesign,
    as_flag,
    as_gamma,
    as_uniform,
    hinge,
)
from doselab.models.designs.tables import frame


class BusFrequencyJourneyTime(PanelDesign):
    """Door-to-door minutes by buses an hour on routes over 24 months; congested routes and months get more
    buses. Additive and linear, with persistent doses and errors."""

    rows: RowCount = 1440
    textbook: ClassVar[bool] = True
    by: ClassVar[str] = "roadworks"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["route", "month"],
        "covariates": ["roadworks", "traffic", "absence"],
    }
    periods: ClassVar[int] = 24
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 0.6, 0.7, 0.3, 0.8)
    error_persistence: ClassVar[float] = 0.6

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, depot = z[:2]
        season = 0.06 * (period - 11.5) + 0.7 * np.cos(2 * np.pi * (period - 10) / 12)
        roadworks, traffic = as_flag(z[2], 0.25), np.round(100 + 6 * level + 3 * season + 9 * z[3], 1)
        absence = np.round(6 * as_gamma(z[4], 6), 1)
        timetable = (
            0.25 * level + 0.2 * depot + 0.15 * season + 0.018 * (traffic - 100) - 0.03 * (absence - 6)
        )
        dose = np.round(2 + 10 * expit(timetable + 0.65 * z[5]), 1)
        return frame(
            month=1 + period,
            dose=dose,
            roadworks=roadworks,
            traffic=traffic,
            absence=absence,
            _levels=4.5 * level + 1.2 * season,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        delays = 2 * table.roadworks + 0.12 * (table.traffic - 100) + 0.15 * (table.absence - 6)
        return np.asarray(38 + table["_levels"] + delays - self.effect * 0.5 * (t - 7))

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Floats:
        return mean + 2.4 * error


class FieldNitrogenYield(PanelDesign):
    """Wheat yield by nitrogen over four harvests, rising to a plateau and least after a legume. Better
    fields get more and respond a little more; errors have heavy tails."""

    rows: RowCount = 760
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "after_legume"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["field", "harvest"],
        "covariates": ["after_legume", "spring_rain", "days_late"],
    }
    periods: ClassVar[int] = 4
    persistence: ClassVar[tuple[float, ...]] = (1, 1, -0.4, 0, 0.2, 0.25)
    error_persistence: ClassVar[float] = 0.2

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        soil, habit = z[:2]
        after_legume, days_late = as_flag(z[2], 0.3), np.round(10 * as_gamma(z[4], 2))
        spring_rain = np.round(np.array([170, 120, 200, 150])[period] * np.exp(0.22 * z[3]))
        plan = np.array([8, -6, 14, -18])[period] + 16 * soil + 10 * habit - 22 * after_legume
        dose = 5 * np.round(
            np.maximum(155 + plan + 0.15 * (spring_rain - 160) - 0.8 * (days_late - 10) + 38 * z[5], 0) / 5
        )
        levels = 0.8 * soil + np.array([0.2, -0.5, 0.5, -0.2])[period]
        return frame(
            harvest=2019 + period,
            dose=dose,
            after_legume=after_legume,
            spring_rain=spring_rain,
            days_late=days_late,
            _levels=levels,
            _response=np.exp(0.12 * soil),
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        weather = -1.6 * np.log(table.spring_rain / 190) ** 2 - 0.025 * table.days_late
        shortfall = 0.014 * table["_response"] * hinge(165 - 25 * table.after_legume - t, 14)
        return np.asarray(
            8.6 + table["_levels"] + weather + 0.25 * table.after_legume - self.effect * shortfall
        )

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Floats:
        return mean + 0.45 * error + 0.3 * rng.standard_t(4, len(mean))


class AdvertisingSellerRevenue(PanelDesign):
    """Marketplace sellers' revenue by advertising over up to 18 months, with diminishing returns. Revenue is
    multiplicative, skewed and often zero; sellers come and go, and some are seen once."""

    rows: RowCount = 3600
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "free_delivery"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["seller", "month"],
        "covariates": ["free_delivery", "listings", "rating"],
    }
    periods: ClassVar[int] = 18
    coverage: ClassVar[float] = 0.4
    sobol_points: ClassVar[int] = 2**19  # dropping rows makes the points less even
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 1, 0.85, 0.8, 0.7, 0.5)
    error_persistence: ClassVar[float] = 0.45

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, arrival, stamina = z[:3]
        demand = 0.015 * (period - 9) + 0.4 * np.isin(period, [10, 11]) - 0.2 * np.isin(period, [0, 12])
        free_delivery, listings = as_flag(z[3], 0.4), np.ceil(20 * np.exp(0.3 * level + 0.4 * z[4]))
        rating = np.round(3 + 2 * expit(1 + 0.2 * level + 0.7 * z[5]), 1)
        budget = 0.25 * level + 0.6 * demand + 0.3 * np.log(listings / 20) + 0.15 * free_delivery
        dose = np.round(40 * np.exp(budget) * as_gamma(z[6], 2), 1)
        table = frame(
            month=1 + period,
            dose=dose,
            free_delivery=free_delivery,
            listings=listings,
            rating=rating,
            _levels=0.5 * level + demand,
        )
        since_joining = period - np.maximum(np.floor(as_uniform(arrival, -12, 18)), 0)
        return table[
            (since_joining >= 0) & (since_joining <= 11 * as_gamma(0.4 * level + 0.917 * stamina, 1))
        ]

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        shop = 0.45 * np.log(table.listings / 20) + 0.2 * table.free_delivery - 0.4 * (5 - table.rating) ** 2
        reach = (0.85 + 0.25 * table.free_delivery) * (t / (t + 18) - 0.7)
        return np.asarray(150 * np.exp(table["_levels"] + shop + self.effect * reach))

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Floats:
        orders = rng.poisson(mean / 50 * np.exp(0.25 * error - 0.25**2 / 2))
        return np.asarray(np.round(rng.gamma(4 * orders, 50 / 4), 2))


class SleepHoursMigraine(PanelDesign):
    """Whether a migraine comes on each of six diary days, weeks apart, by the night's sleep; both short and
    long nights bring them on. Those most prone sleep least; days have no levels of their own."""

    rows: RowCount = 3600
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "workday"
    roles: ClassVar[dict[str, Any]] = {
        "fixed_effects": ["patient"],
        "covariates": ["workday", "stress", "drinks"],
    }
    periods: ClassVar[int] = 6
    persistence: ClassVar[tuple[float, ...]] = (1, 1, 0, 0.4, 0.3, 0.15)
    error_persistence: ClassVar[float] = 0.1

    def records(self, z: Floats, period: Ints) -> pd.DataFrame:
        level, need = 2 * (as_gamma(z[0], 4) - 1), z[1]  # a few patients are far more prone than the rest
        workday = as_flag(z[2], 0.65)
        stress = np.round(10 * expit(-0.7 + 0.25 * level + 0.5 * workday + 0.8 * z[3]))
        drinks = np.floor((1.5 - 0.7 * workday) * as_gamma(z[4], 1))
        usual = 7.4 - 0.3 * level + 0.35 * need - 0.5 * workday - 0.12 * (stress - 4) - 0.08 * drinks
        dose = np.round(4 * (usual + z[5])) / 4
        return frame(
            day=1 + period, dose=dose, workday=workday, stress=stress, drinks=drinks, _levels=0.95 * level
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        triggers = 0.02 * table.stress**2 + 0.4 * np.log1p(table.drinks)
        short, long = expit((5.8 - t) / 0.5), expit((t - 8.6) / 0.4)
        upset = (1.1 + 0.5 * table.workday) * short + long
        return np.asarray(expit(-2 + table["_levels"] + triggers + self.effect * upset))

    def outcomes(self, rng: Generator, table: pd.DataFrame, mean: Floats, error: Floats) -> Ints:
        return as_flag(error, mean)
