"""Held-out tables of counts over an exposure, each with a known curve of the rate."""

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


class PlantOvertimeInjuries(RateDesign):
    """Injuries per worker-year by weekly overtime; heavy plants with new staff work the most. Poisson."""

    rows: RowCount = 1400
    textbook: ClassVar[bool] = True
    by: ClassVar[str] = "heavy"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "worker_years",
        "covariates": ["heavy", "new_staff", "union", "machine_age"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        heavy, new_staff = as_flag(z[1], 0.4), np.round(100 * expit(-1.7 + 0.55 * z[2]), 1)
        union, machine_age = as_flag(z[3], 0.2 + 0.25 * heavy), np.round(11 * as_gamma(z[4], 4))
        worker_years = np.round(3 + 40 * np.exp(0.95 * z[0] + 0.3 * heavy + 0.5 * union), 1)
        dose = np.round(
            16 * expit(-1.2 + 0.5 * heavy + 0.03 * (new_staff - 16) - 0.3 * union + 0.7 * z[5]), 1
        )
        return frame(
            dose=dose,
            worker_years=worker_years,
            heavy=heavy,
            new_staff=new_staff,
            union=union,
            machine_age=machine_age,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        plant = 0.55 * table.heavy + 0.015 * (table.machine_age - 11)
        staff = 0.02 * (table.new_staff - 16) - 0.15 * table.union
        return np.asarray(0.028 * np.exp(plant + staff + self.effect * 0.04 * (t - 4)))

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.poisson(exposure * rate)


class IncubatorHumidityHatching(RateDesign):
    """Chicks hatched out of eggs set, by humidity; the best humidity is higher for older flocks' eggs.
    Beta-binomial, with most eggs hatching."""

    rows: RowCount = 650
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "strain"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "eggs",
        "covariates": ["strain", "flock_weeks", "stored_days", "egg_grams"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        strain = as_label(z[1], broiler=0.55, layer=0.3, heritage=0.15)
        heritage = (strain == "heritage").to_numpy()
        flock_weeks, stored_days = np.round(as_uniform(z[2], 26, 64)), np.ceil(5 * as_gamma(z[3], 3))
        egg_grams = np.round(61 + 0.3 * (flock_weeks - 45) - 4 * heritage + 2.5 * z[4], 1)
        eggs = 30 * np.ceil(7 * np.exp(0.8 * z[0] - 1.1 * heritage))
        dose = np.round(
            54 + 0.14 * (flock_weeks - 45) + 0.35 * (stored_days - 5) + 2 * heritage + 4.2 * z[5], 1
        )
        return frame(
            dose=dose,
            eggs=eggs,
            strain=strain,
            flock_weeks=flock_weeks,
            stored_days=stored_days,
            egg_grams=egg_grams,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        flock = -0.0013 * (table.flock_weeks - 37) ** 2 - 0.45 * (table.strain == "heritage")
        egg = -0.07 * hinge(table.stored_days - 6, 1) - 0.012 * (table.egg_grams - 61)
        off_best = (t - 54 - 0.06 * (table.flock_weeks - 45)) / 7
        return np.asarray(expit(2.4 + flock + egg - self.effect * 0.38 * np.log1p(off_best**2)))

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.binomial(exposure.astype(int), rng.beta(70 * rate, 70 * (1 - rate)))


class MainPressureBursts(RateDesign):
    """Bursts per km-year of water main by pressure, which matters only past a threshold and most for iron.
    Poisson, and most mains have none."""

    rows: RowCount = 4000
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "material"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "km_years",
        "covariates": ["material", "age", "diameter", "clay", "elevation"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        material = as_label(z[1], plastic=0.45, iron=0.55)
        iron = (material == "iron").to_numpy()
        age = np.ceil((22 + 40 * iron) * as_gamma(z[2], 7))
        diameter, elevation = 25 * np.ceil(5.5 * np.exp(0.4 * z[3])), np.round(as_uniform(z[4], 5, 120))
        clay = as_flag(z[6], 0.65 - 0.004 * elevation)
        km_years = np.round(0.05 + 1.3 * (diameter / 150) ** 0.6 * np.exp(0.9 * z[0] - 0.3 * iron), 2)
        dose = np.round(46 * np.exp(-0.0035 * (elevation - 60) - 0.003 * (age - 45) + 0.23 * z[5]))
        return frame(
            dose=dose,
            km_years=km_years,
            material=material,
            age=age,
            diameter=diameter,
            clay=clay,
            elevation=elevation,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        iron = table.material == "iron"
        wear = (0.4 + (table.age / 55) ** 1.5) * (table.diameter / 150) ** -0.7
        base = 0.085 * wear * np.exp(0.25 * iron + (0.15 + 0.35 * iron) * table.clay)
        return np.asarray(base * (1 + (0.03 + 0.025 * iron) * hinge(t - 50, 2.5)) ** self.effect)

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.poisson(exposure * rate)


class VillageBedNetsMalaria(RateDesign):
    """Malaria cases per person-year by bed-net coverage, falling fast once most are covered. Nets go
    where mosquitoes are worst. Negative binomial."""

    rows: RowCount = 1100
    textbook: ClassVar[bool] = False
    by: ClassVar[str] = "riverside"
    roles: ClassVar[dict[str, Any]] = {
        "exposure": "person_years",
        "covariates": ["riverside", "rainfall", "altitude", "clinic_km", "metal_roofs"],
    }

    def population(self, z: Floats) -> pd.DataFrame:
        riverside, rainfall = as_flag(z[1], 0.35), np.round(1000 * np.exp(0.28 * z[2]))
        altitude = np.round(as_uniform(z[3], 300, 1700) - 200 * riverside)
        clinic_km, metal_roofs = (
            np.round(7 * as_gamma(z[4], 2), 1),
            np.round(expit(-0.3 - 0.4 * z[4] + 0.8 * z[6]), 2),
        )
        person_years = np.ceil(260 * np.exp(0.8 * z[0] - 0.05 * (clinic_km - 7) + 0.25 * riverside))
        need = 0.45 * riverside + 0.9 * np.log(rainfall / 1000) - 0.0006 * (altitude - 900)
        dose = np.round(100 * expit(0.15 + need - 0.025 * (clinic_km - 7) + 0.9 * z[5]))
        return frame(
            dose=dose,
            person_years=person_years,
            riverside=riverside,
            rainfall=rainfall,
            altitude=altitude,
            clinic_km=clinic_km,
            metal_roofs=metal_roofs,
        )

    def mean(self, table: pd.DataFrame, t: Floats) -> Floats:
        climate = (0.25 + expit((1300 - table.altitude) / 170)) * np.tanh(table.rainfall / 1200)
        base = (
            0.2 * climate * np.exp(0.4 * table.riverside - 0.5 * table.metal_roofs + 0.01 * table.clinic_km)
        )
        return np.asarray(base * np.exp(-self.effect * 0.6 * expit((t - 60 - 8 * table.riverside) / 5)))

    def counts(self, rng: Generator, exposure: Floats, rate: Floats) -> Ints:
        return rng.negative_binomial(4, 4 / (4 + exposure * rate))
