"""Designs for choosing a dose per row. A model wrote them blind, and they then guided the rows' intervals.

The settings are invented, not fitted to data. Every confounder is observed, every mean is positive, and a
row's mean depends on that row alone.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.decisions.design import Design
from benchmarks.decisions.draws import beta, categories, correlated_normals, counts, gamma, lookup, yes_no


def _hotel_rates() -> Design:
    """Rooms sold against the nightly rate: price sensitivity differs by market and falls with the rating."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        rating, size, searches = correlated_normals(rng, rows, 3, 0.3)
        return pd.DataFrame(
            {
                "market": categories(rng, rows, city=0.45, roadside=0.28, resort=0.19, airport=0.08),
                "rating": np.round(2.5 + 2.5 * expit(0.4 + rating), 1),
                "rooms": np.round(80 * np.exp(0.3 * size)),
                "search_index": 100 * np.exp(0.35 * searches),
                "weekend": rng.binomial(1, 2 / 7, rows),
                "building_age": np.round(rng.gamma(2, 12, rows)),
                "booking_system": categories(rng, rows, cloud=0.5, chain=0.3, legacy=0.2),
                "photos": rng.poisson(25, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        usual = lookup(x.market, city=135, roadside=115, resort=140, airport=130)
        markup = 0.12 * (x.rating - 4) + 0.25 * np.log(x.search_index / 100) + 0.05 * x.weekend
        return np.round(usual * np.exp(rng.normal(markup, 0.24)))

    def mean(x: pd.DataFrame, rate: np.ndarray) -> np.ndarray:
        tolerance = lookup(x.market, city=125, roadside=85, resort=110, airport=155)
        tolerance = tolerance * np.exp(0.25 * (x.rating - 4))
        interest = 0.5 * np.log(x.search_index / 100)
        interest += x.weekend * lookup(x.market, city=-0.1, roadside=0.1, resort=0.5, airport=-0.2)
        return np.asarray(0.75 * x.rooms * expit(0.3 + interest - 2.4 * (rate / tolerance - 1)))

    return Design(
        rows=2800,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.25),
        by="market",
        payoff=(-30.0, 1.0, 0.0),
    )


def _renewal_discount() -> Design:
    """Renewal (yes/no) against a percentage discount: only students, the minority group, respond."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        plan = categories(rng, rows, individual=0.58, family=0.35, student=0.07)
        hours, tenure, playlists = correlated_normals(rng, rows, 3, 0.4)
        return pd.DataFrame(
            {
                "plan": plan,
                "age": np.round(18 + rng.gamma(3, np.where(plan == "student", 2.5, 6.5))),
                "weekly_hours": 6 * np.exp(0.7 * hours),
                "tenure_months": np.ceil(18 * np.exp(0.6 * tenure)),
                "playlists": rng.poisson(5 * np.exp(0.6 * playlists)),
                "support_tickets": rng.poisson(0.6, rows),
                "autopay": rng.binomial(1, 0.6, rows),
                "device": categories(rng, rows, phone=0.6, laptop=0.25, speaker=0.1, television=0.05),
                "email_open_rate": rng.beta(1.5, 4, rows),
                "newsletter": rng.binomial(1, 0.3, rows),
            }
        )

    def loyalty(x: pd.DataFrame) -> pd.Series:
        habit = 0.6 * np.log(x.weekly_hours / 6) + 0.3 * np.log(x.tenure_months / 18)
        return habit + 0.6 * (x.autopay - 0.6) - 0.3 * x.support_tickets

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        return np.round(50 * beta(rng, -0.5 - 0.5 * loyalty(x) + 0.2 * (x.plan == "student"), 3.5))

    def mean(x: pd.DataFrame, discount: np.ndarray) -> np.ndarray:
        baseline = lookup(x.plan, individual=0.4, family=0.9, student=-1.6)
        lift = 2.8 * (x.plan == "student") * np.tanh(discount / 25)
        return np.asarray(expit(baseline + loyalty(x) + lift))

    return Design(
        rows=4000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=yes_no,
        by="plan",
        payoff=(120.0, -1.2, 0.0),
    )


def _local_advertising() -> Design:
    """Orders against ad spend, zero for a quarter of shops: saturation depends on format and catchment."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        catchment, orders, income, rent = correlated_normals(rng, rows, 4, 0.45)
        return pd.DataFrame(
            {
                "shop_format": categories(rng, rows, high_street=0.55, mall=0.35, delivery_only=0.1),
                "catchment": 20_000 * np.exp(0.55 * catchment),
                "prior_orders": np.round(60 * np.exp(0.35 * orders)),
                "median_income": 48_000 * np.exp(0.25 * income),
                "rent": 3_000 * np.exp(0.4 * rent),
                "competitors": rng.poisson(3 * np.exp(0.3 * catchment)),
                "franchise": rng.binomial(1, 0.4, rows),
                "region": categories(rng, rows, north=0.2, south=0.3, east=0.15, west=0.2, central=0.15),
                "years_open": rng.exponential(6, rows),
                "rain_days": rng.binomial(7, 0.3, rows),
                "parking_spaces": rng.negative_binomial(1, 0.1, rows),
                "review_count": np.round(rng.lognormal(4, 1, rows)),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        appetite = 0.7 * np.log(x.prior_orders / 60) + 0.06 * (x.competitors - 3) + 0.3 * (x.franchise - 0.4)
        advertises = yes_no(rng, expit(1.15 + 1.5 * appetite))
        return advertises * gamma(0.65)(rng, 220 * np.exp(0.7 * appetite))

    def mean(x: pd.DataFrame, spend: np.ndarray) -> np.ndarray:
        organic = 60 * (x.prior_orders / 60) ** 0.85 * np.exp(0.1 * x.franchise - 0.03 * (x.competitors - 3))
        ceiling = lookup(x.shop_format, high_street=38, mall=18, delivery_only=62)
        reach = x.catchment / 20_000
        saturation = 1 - np.exp(-np.maximum(spend, 0) / (130 * reach**0.6))
        return np.asarray(organic + ceiling * reach**0.4 * saturation)

    return Design(
        rows=2200,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.18),
        by="shop_format",
        payoff=(14.0, 0.0, 1.0),
    )


def _drug_window() -> Design:
    """Control without toxicity (yes/no) against milligrams: the peak moves with the patient's clearance."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        age, renal_decline = correlated_normals(rng, rows, 2, 0.55)
        male = rng.binomial(1, 0.5, rows)
        return pd.DataFrame(
            {
                "metaboliser": categories(rng, rows, normal=0.7, slow=0.23, rapid=0.07),
                "age": np.round(np.clip(62 + 12 * age, 20, 95)),
                "filtration_rate": np.clip(80 - 20 * renal_decline, 15, 140),
                "sex": np.where(male, "male", "female"),
                "weight": rng.lognormal(np.log(68 + 14 * male), 0.18),
                "severity": rng.binomial(10, 0.45, rows),
                "clinic": categories(rng, rows, university=0.3, district=0.45, community=0.25),
                "smoker": rng.binomial(1, 0.18, rows),
                "triglycerides": rng.lognormal(4.9, 0.5, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        usual = lookup(x.clinic, university=108, district=100, community=90) * (x.weight / 75) ** 0.4
        usual *= np.exp(0.07 * (x.severity - 4.5) - 0.005 * (x.age - 62))
        return np.clip(10 * np.round(rng.lognormal(np.log(usual), 0.4) / 10), 20, 300)

    def mean(x: pd.DataFrame, milligrams: np.ndarray) -> np.ndarray:
        clearance = lookup(x.metaboliser, normal=1.0, slow=0.65, rapid=1.5)
        clearance = clearance * (x.weight / 75) ** 0.75 * (x.filtration_rate / 80) ** 0.4
        exposure = milligrams / (100 * clearance)
        controlled = expit(5.5 * (exposure - 0.55) - 0.3 * (x.severity - 4.5))
        tolerated = expit(-3.5 * (exposure - 1.55) - 0.02 * (x.age - 62))
        return np.asarray(0.04 + 0.88 * controlled * tolerated)

    return Design(
        rows=3500,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=yes_no,
        by="metaboliser",
        payoff=(1.0, 0.0, 0.0),
    )


def _nitrogen() -> Design:
    """Yield against nitrogen: a rise to a plateau, whose start depends on soil, residual nitrate and rain."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        nitrate, organic_matter = correlated_normals(rng, rows, 2, 0.6)
        return pd.DataFrame(
            {
                "soil": categories(rng, rows, loam=0.5, clay=0.33, sand=0.17),
                "residual_nitrate": 40 * np.exp(0.45 * nitrate),
                "organic_matter": 3 * np.exp(0.3 * organic_matter),
                "spring_rain": rng.gamma(12, 20, rows),
                "previous_crop": categories(rng, rows, cereal=0.55, legume=0.25, oilseed=0.2),
                "hectares": rng.lognormal(2.5, 0.8, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        usual = lookup(x.soil, loam=160, clay=150, sand=135) + 8 * (np.log(x.hectares) - 2.5)
        usual += 0.2 * (x.spring_rain - 240) - 18 * (x.previous_crop == "legume")
        return np.clip(rng.normal(usual, 45), 0, 320)

    def mean(x: pd.DataFrame, nitrogen: np.ndarray) -> np.ndarray:
        water = (x.spring_rain / 240) ** lookup(x.soil, loam=0.25, clay=0.05, sand=0.5)
        potential = lookup(x.soil, loam=10, clay=9, sand=6.5) * water * (x.organic_matter / 3) ** 0.15
        supply = nitrogen + x.residual_nitrate + 40 * (x.previous_crop == "legume")
        shortfall = np.clip(1 - supply / (27 * potential), 0, 1)
        return np.asarray(potential * (1 - 0.8 * shortfall**2))

    return Design(
        rows=1200,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=lambda rng, mean: rng.normal(mean, 0.4 + 0.06 * mean),
        by="soil",
        payoff=(190.0, 0.0, 1.3),
    )


def _sales_training() -> Design:
    """Sales against training hours: both sites have exactly the same curve; effects differ by experience."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        aptitude, appraisal = correlated_normals(rng, rows, 2, 0.5)
        return pd.DataFrame(
            {
                # Independent of the rest and absent from the mean: the sites agree as ratios and differences.
                "site": categories(rng, rows, headquarters=0.85, branch=0.15),
                "experience_years": rng.gamma(1.8, 3.5, rows),
                "aptitude": 100 + 15 * aptitude,
                "appraisal": np.clip(np.round(3 + appraisal), 1, 5),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        access = 0.22 * (x.appraisal - 3) - 0.04 * (x.experience_years - 6) - 0.45 * (x.site == "branch")
        return 80 * beta(rng, access - 0.25, 4.5)

    def mean(x: pd.DataFrame, hours: np.ndarray) -> np.ndarray:
        untrained = 130 + 25 * np.log1p(x.experience_years) + 0.8 * (x.aptitude - 100) + 10 * x.appraisal
        room_to_learn = 25 + 130 * np.exp(-x.experience_years / 6)
        return np.asarray(untrained + room_to_learn * np.tanh(hours / 35) - 0.2 * hours)

    return Design(
        rows=1500,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=lambda rng, mean: mean + 24 * rng.standard_t(5, len(mean)),
        by="site",
        payoff=(0.25, 0.0, 0.15),
    )


def _particulate_limits() -> Design:
    """Admissions against PM2.5 (abatement is costly): harm starts sooner and is steeper in old districts."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        poverty, smoking, crowding, unemployment, obesity = correlated_normals(rng, rows, 5, 0.5)
        traffic, density, noise, paving = correlated_normals(rng, rows, 4, 0.6)
        return pd.DataFrame(
            {
                "land_use": categories(rng, rows, urban=0.38, suburban=0.35, rural=0.2, industrial=0.07),
                "percent_over_65": 100 * rng.beta(7, 33, rows),
                "poverty_rate": expit(-1.8 + 0.6 * poverty),
                "smoking_rate": expit(-1.6 + 0.35 * smoking),
                "crowding_rate": expit(-3 + 0.6 * crowding),
                "unemployment_rate": expit(-2.8 + 0.4 * unemployment),
                "obesity_rate": expit(-0.9 + 0.3 * obesity),
                "traffic": 12_000 * np.exp(0.7 * traffic),
                "density": 2_000 * np.exp(density),
                "noise_decibels": 55 + 6 * noise,
                "paved_share": expit(paving),
                "temperature": rng.normal(13, 4, rows),
                "humidity": 100 * rng.beta(9, 5, rows),
                "wind_speed": 4.5 * rng.weibull(2.5, rows),
                "elevation": rng.exponential(250, rows),
                "pollen_index": rng.gamma(2, 2, rows),
                "pharmacies": rng.poisson(4, rows),
                "hospital_distance": rng.lognormal(1.8, 0.7, rows),
                "coastal": rng.binomial(1, 0.2, rows),
                "monitor": categories(rng, rows, optical=0.5, gravimetric=0.3, satellite=0.2),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        usual = lookup(x.land_use, urban=17, suburban=15, rural=13, industrial=20)
        sources = 0.15 * np.log(x.traffic / 12_000) + 1.2 * (x.poverty_rate - 0.15)
        return usual * rng.lognormal(sources - 0.04 * (x.wind_speed - 4), 0.36)

    def mean(x: pd.DataFrame, concentration: np.ndarray) -> np.ndarray:
        risk = 1.5 * (x.poverty_rate - 0.15) + 2 * (x.smoking_rate - 0.17) + 0.015 * (x.percent_over_65 - 17)
        risk += 0.003 * (x.temperature - 15) ** 2 + 0.08 * np.log(x.traffic / 12_000)
        old = x.percent_over_65 > 20
        excess = np.logaddexp(0, (concentration - np.where(old, 11, 19)) / 2.5) * 2.5
        toxicity = np.where(old, 0.06, 0.04) * np.where(x.land_use == "industrial", 1.5, 1.0)
        return np.asarray(12 * np.exp(risk) * (1 + toxicity * excess))

    return Design(
        rows=3000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.2),
        by="land_use",
        # An admission is a loss, and each unit of concentration allowed saves on abatement.
        payoff=(-8.0, 0.0, -2.2),
    )


def _courier_bonus() -> Design:
    """Hours worked against an hourly bonus: an S-curve whose step moves with the vehicle and other wages."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        hours, deliveries, acceptance = correlated_normals(rng, rows, 3, 0.55)
        wage, rent = correlated_normals(rng, rows, 2, 0.7)
        return pd.DataFrame(
            {
                "vehicle": categories(rng, rows, bicycle=0.35, scooter=0.3, car=0.25, van=0.1),
                "prior_hours": 14 * np.exp(0.45 * hours),
                "lifetime_deliveries": np.round(400 * np.exp(1.1 * deliveries)),
                "acceptance_rate": expit(1 + 0.8 * acceptance),
                "local_wage": 17 * np.exp(0.16 * wage),
                "local_rent": 1_300 * np.exp(0.3 * rent),
                "second_job": rng.binomial(1, 0.4, rows),
                "forecast": categories(rng, rows, dry=0.6, showers=0.3, storms=0.1),
                "age": np.round(18 + rng.gamma(2.5, 6, rows)),
                "rating": 5 - 2 * rng.beta(1.5, 9, rows),
                "phone": categories(rng, rows, android=0.65, iphone=0.35),
                "referrals": rng.geometric(0.7, rows) - 1,
                "week_of_year": rng.integers(1, 53, rows),
                "commute_minutes": rng.gamma(2, 8, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        shortage = lookup(x.forecast, dry=0.0, showers=0.3, storms=0.6) + 0.05 * (x.local_wage - 17)
        return np.round(4 * 8 * beta(rng, shortage - 0.2 - 0.6 * np.log(x.prior_hours / 14), 4)) / 4

    def mean(x: pd.DataFrame, bonus: np.ndarray) -> np.ndarray:
        usual = 14 * (x.prior_hours / 14) ** 0.8 * lookup(x.forecast, dry=1.0, showers=0.88, storms=0.7)
        step = lookup(x.vehicle, bicycle=1.8, scooter=2.6, car=3.8, van=4.8) + 0.2 * (x.local_wage - 17)
        flexibility = np.where(x.second_job, 0.45, 1.0)
        return np.asarray(usual * (1 + flexibility * expit((bonus - step) / 0.55)))

    return Design(
        rows=2000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=gamma(0.35),
        by="vehicle",
        payoff=(18.0, -1.0, 0.0),
    )


REALISTIC: dict[str, Design] = {
    "hotel_rates": _hotel_rates(),
    "renewal_discount": _renewal_discount(),
    "local_advertising": _local_advertising(),
    "drug_window": _drug_window(),
    "nitrogen": _nitrogen(),
    "sales_training": _sales_training(),
    "particulate_limits": _particulate_limits(),
    "courier_bonus": _courier_bonus(),
}
