"""More designs for choosing a dose per row. A model wrote them blind, and they then guided the method.

The settings are invented, not fitted to data. Every confounder is observed, every mean is positive, and a
row's mean depends on that row alone.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from benchmarks.decisions.design import Design
from benchmarks.decisions.draws import beta, categories, correlated_normals, counts, gamma, lookup, yes_no


def _concrete_curing() -> Design:
    """Strength against curing temperature: a lopsided peak that moves with the binder and the thickness."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        cement, dryness = correlated_normals(rng, rows, 2, 0.55)
        return pd.DataFrame(
            {
                "binder": categories(rng, rows, portland=0.56, slag=0.3, fly_ash=0.14),
                "cement_content": 380 + 35 * cement,
                "water_ratio": 0.44 * np.exp(-0.08 * dryness),
                "thickness": np.round(rng.lognormal(np.log(25), 0.4, rows)),
                "rush_order": rng.binomial(1, 0.3, rows),
                "air_temperature": rng.normal(14, 7, rows),
                "mixer": categories(rng, rows, pan=0.4, drum=0.35, twin_shaft=0.25),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        usual = lookup(x.binder, portland=54, slag=57, fly_ash=59) + 5 * x.rush_order
        return rng.normal(usual - 0.09 * (x.cement_content - 380) + 0.2 * (x.air_temperature - 14), 10)

    def mean(x: pd.DataFrame, temperature: np.ndarray) -> np.ndarray:
        potential = 44 * 7 ** (1.5 * (0.44 - x.water_ratio)) + 0.04 * (x.cement_content - 380)
        potential += 0.1 * (x.air_temperature - 14) - 1.5 * x.rush_order
        peak = lookup(x.binder, portland=52, slag=61, fly_ash=69) - 11 * np.log(x.thickness / 25)
        width = np.where(temperature < peak, 21, 13)
        return np.asarray(potential * (0.55 + 0.45 * np.exp(-0.5 * ((temperature - peak) / width) ** 2)))

    return Design(
        rows=1400,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=lambda rng, mean: rng.normal(mean, 4.5),
        by="binder",
        payoff=(3.0, 0.0, 0.2),
    )


def _loan_offers() -> Design:
    """Take-up (yes/no) against the interest rate: a probit around the rate the applicant gets elsewhere."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        score, income, history = correlated_normals(rng, rows, 3, 0.4)
        return pd.DataFrame(
            {
                "channel": categories(rng, rows, app=0.42, comparison_site=0.3, branch=0.21, dealer=0.07),
                "credit_score": np.round(np.clip(690 + 55 * score, 450, 850)),
                "income": 46_000 * np.exp(0.45 * income),
                "history_years": np.round(9 * np.exp(0.55 * history)),
                "amount": 500 * np.ceil(rng.lognormal(2.8 + 0.25 * income, 0.55)),
                "purpose": categories(rng, rows, car=0.35, home=0.25, refinancing=0.25, other=0.15),
                "existing_customer": rng.binomial(1, 0.45, rows),
                "term_months": rng.choice([24, 36, 48, 60], rows),
                "dependants": rng.poisson(0.9, rows),
                "application_hour": rng.integers(7, 23, rows),
                "address_years": rng.exponential(7, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        risk = -0.006 * (x.credit_score - 690) - 0.2 * np.log(x.amount / 8_500) - 0.15 * x.existing_customer
        return np.round(4 + 18 * beta(rng, risk - 0.1 + 0.25 * (x.channel == "dealer"), 5), 1)

    def mean(x: pd.DataFrame, rate: np.ndarray) -> np.ndarray:
        elsewhere = lookup(x.channel, app=13, comparison_site=10.5, branch=15, dealer=16.5)
        elsewhere = elsewhere - 0.025 * (x.credit_score - 690) + x.existing_customer
        spread = lookup(x.channel, app=4, comparison_site=2.5, branch=5, dealer=4.5)
        spread = spread * (x.amount / 8_500) ** -0.25
        need = lookup(x.purpose, car=0.85, home=0.75, refinancing=0.9, other=0.7)
        return np.asarray(0.02 + need * ndtr((elsewhere - rate) / spread))

    return Design(
        rows=3000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=yes_no,
        by="channel",
        payoff=(-5.0, 1.0, 0.0),
    )


def _loft_insulation() -> Design:
    """Heating energy against added insulation, none in 30% of homes: loss falls as one over resistance."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        area, income, occupants = correlated_normals(rng, rows, 3, 0.4)
        return pd.DataFrame(
            {
                "dwelling": categories(rng, rows, terrace=0.4, semi=0.32, detached=0.18, bungalow=0.1),
                "floor_area": np.round(90 * np.exp(0.25 * area)),
                "income": 36_000 * np.exp(0.5 * income),
                "occupants": 1 + rng.poisson(1.4 * np.exp(0.3 * occupants)),
                "existing_depth": rng.choice([2.5, 5, 10, 20], rows, p=[0.25, 0.3, 0.25, 0.2]),
                "degree_days": rng.normal(2_200, 250, rows),
                "tenure": categories(rng, rows, owned=0.6, social=0.18, rented=0.22),
                "smart_meter": rng.binomial(1, 0.55, rows),
                "garden_area": rng.lognormal(4.5, 0.9, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        interest = lookup(x.tenure, owned=0.1, social=0.3, rented=-0.5) + 0.5 * np.log(x.income / 36_000)
        interest += (x.degree_days - 2_200) / 900 - 0.04 * (x.existing_depth - 8)
        return yes_no(rng, expit(0.95 + interest)) * 35 * beta(rng, 0.5 * interest - 0.3, 3.5)

    def mean(x: pd.DataFrame, centimetres: np.ndarray) -> np.ndarray:
        demand = (x.floor_area / 90) ** 0.8 * (x.degree_days / 2_200) * (x.income / 36_000) ** 0.08
        walls = lookup(x.dwelling, terrace=6.5, semi=8, detached=10, bungalow=7)
        roof = lookup(x.dwelling, terrace=38, semi=52, detached=70, bungalow=110)
        resistance = 7 + x.existing_depth + np.maximum(centimetres, 0)
        return np.asarray(0.4 * x.occupants + demand * (walls + roof / resistance))

    return Design(
        rows=2000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=gamma(0.16),
        by="dwelling",
        # Each megawatt-hour is a loss, and the insulation's price is spread over its life.
        payoff=(-80.0, 0.0, 6.0),
    )


def _fish_stocking() -> Design:
    """Harvest against stocking density: crowding overturns the gain, later in aerated and deeper ponds."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        depth, area = correlated_normals(rng, rows, 2, 0.45)
        return pd.DataFrame(
            {
                "aeration": categories(rng, rows, unaerated=0.8, paddlewheel=0.2),
                "depth": 1.4 * np.exp(0.28 * depth),
                "pond_area": 2_500 * np.exp(0.8 * area),
                "water_temperature": rng.normal(27, 2, rows),
                "feed_protein": rng.uniform(24, 36, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        ambition = 0.22 * (x.aeration == "paddlewheel") + 0.035 * (x.feed_protein - 30)
        return gamma(0.45)(rng, 3.6 * np.exp(ambition) * (x.depth / 1.4) ** 0.3)

    def mean(x: pd.DataFrame, density: np.ndarray) -> np.ndarray:
        capacity = lookup(x.aeration, unaerated=4.2, paddlewheel=7) * (x.depth / 1.4) ** 0.7
        capacity *= np.exp(-0.05 * (x.water_temperature - 27))
        growth = 3 * (x.feed_protein / 30) ** 0.8 * np.exp(-(((x.water_temperature - 28.5) / 9) ** 2))
        stocked = np.maximum(density, 0)
        return np.asarray(0.3 + growth * stocked / (1 + (stocked / capacity) ** 2.6))

    return Design(
        rows=1000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=lambda rng, mean: mean * rng.lognormal(-(0.27**2) / 2, 0.27, len(mean)),
        by="aeration",
        payoff=(1.8, 0.0, 0.5),
    )


def _pump_servicing() -> Design:
    """Faults against weeks between services: wear is a power law, and each service risks a fault itself."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        age, vibration, bearing_heat, noise = correlated_normals(rng, rows, 4, 0.5)
        flow, power = correlated_normals(rng, rows, 2, 0.85)
        return pd.DataFrame(
            {
                "fluid": categories(rng, rows, water=0.62, wastewater=0.29, slurry=0.09),
                "age_years": 8 * np.exp(0.55 * age),
                "vibration": 3 * np.exp(0.35 * vibration),
                "bearing_temperature": 62 + 8 * bearing_heat,
                "noise_decibels": 78 + 5 * noise,
                "flow": 120 * np.exp(0.8 * flow),
                "kilowatts": 30 * np.exp(0.7 * power),
                "duty_share": rng.beta(4, 2.5, rows),
                "depot_distance": rng.gamma(2, 15, rows),
                "maker": categories(rng, rows, domestic=0.4, european=0.3, asian=0.2, rebuilt=0.1),
                "has_standby": rng.binomial(1, 0.5, rows),
                "outdoors": rng.binomial(1, 0.35, rows),
                "starts_per_day": rng.negative_binomial(2, 0.2, rows),
                "pipe_length": rng.lognormal(5, 1, rows),
                "crew_size": rng.integers(2, 6, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        neglect = 0.004 * (x.depot_distance - 30) + 0.15 * x.has_standby - 0.35 * np.log(x.vibration / 3)
        usual = lookup(x.fluid, water=16, wastewater=14.5, slurry=12.5)
        return np.clip(np.round(usual * rng.lognormal(neglect, 0.45)), 3, 52)

    def mean(x: pd.DataFrame, weeks: np.ndarray) -> np.ndarray:
        life = lookup(x.fluid, water=24, wastewater=16, slurry=10) * (x.vibration / 3) ** -0.45
        life *= np.exp(-0.9 * (x.duty_share - 0.6))
        interval = np.maximum(weeks, 0)
        wear = 1.8 * (interval / life) ** lookup(x.fluid, water=1.9, wastewater=1.6, slurry=1.3)
        background = 0.8 * (x.age_years / 8) ** 0.5 * np.exp(0.25 * x.outdoors + 0.004 * x.depot_distance)
        return np.asarray(background + wear + 26 / (interval + 4))

    return Design(
        rows=2200,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.3),
        by="fluid",
        # A fault is a loss, and each week added to the interval saves on labour.
        payoff=(-900.0, 0.0, -50.0),
    )


def _knee_rehabilitation() -> Design:
    """Recovery (yes/no) against visits: insurers have exactly the same curve; stiff knees gain far more."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        stiffness, pain, body_mass = correlated_normals(rng, rows, 3, 0.35)
        return pd.DataFrame(
            {
                # Independent of the rest and absent from the mean, so it shifts the dose alone.
                "insurer": categories(rng, rows, public=0.6, employer=0.32, private=0.08),
                "flexion_degrees": np.round(92 - 14 * stiffness),
                "pain_score": np.clip(np.round(5 + 1.8 * pain), 0, 10),
                "body_mass_index": 29 * np.exp(0.15 * body_mass),
                "age": np.round(45 + 45 * rng.beta(4, 4, rows)),
                "lives_alone": rng.binomial(1, 0.3, rows),
                "travel_minutes": rng.lognormal(3, 0.6, rows),
                "side": categories(rng, rows, left=0.48, right=0.52),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        referral = lookup(x.insurer, public=-0.35, employer=-0.15, private=0.1) + 0.1 * (x.pain_score - 5)
        referral -= 0.012 * (x.flexion_degrees - 92) + 0.25 * np.log(x.travel_minutes / 20)
        return 1.0 + rng.binomial(29, beta(rng, referral, 4.5))

    def mean(x: pd.DataFrame, visits: np.ndarray) -> np.ndarray:
        stiff = x.flexion_degrees < 88
        frailty = 0.03 * (x.age - 67) + 0.15 * (x.pain_score - 5) + 0.04 * (x.body_mass_index - 29)
        practice = np.maximum(visits, 0) ** 2
        progress = practice / (practice + np.where(stiff, 12, 4.5) ** 2)
        hazard = np.where(stiff, 0.15 + 1.6 * progress, 0.5 + 0.7 * progress)
        return np.asarray(-np.expm1(-hazard * np.exp(-0.7 * frailty - 0.15 * x.lives_alone)))

    return Design(
        rows=2600,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=yes_no,
        by="insurer",
        payoff=(7_000.0, 0.0, 80.0),
    )


def _museum_emails() -> Design:
    """Visits against emails a quarter: interest rises then tires, and long-absent members are put off."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        visits, opens, recency, spend = correlated_normals(rng, rows, 4, 0.35)
        return pd.DataFrame(
            {
                "membership": categories(rng, rows, single=0.52, household=0.39, patron=0.09),
                "prior_visits": rng.poisson(4 * np.exp(0.45 * visits)),
                "open_rate": expit(-0.6 + 0.8 * opens),
                "months_absent": np.round(4 * np.exp(-0.8 * recency), 1),
                "shop_spend": np.round(30 * np.exp(spend)),
                "distance": rng.lognormal(2.3, 0.8, rows),
                "age": rng.integers(20, 81, rows),
                "joined_by": categories(rng, rows, web=0.5, desk=0.3, gift=0.12, event=0.08),
                "has_app": rng.binomial(1, 0.35, rows),
                "member_years": rng.geometric(0.25, rows),
                "paper_magazine": rng.binomial(1, 0.4, rows),
                "survey_answers": rng.poisson(0.7, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        targeting = 0.8 * (x.open_rate - 0.37) + 0.03 * (x.prior_visits - 4) - 0.1 * np.log(x.distance / 10)
        return np.minimum(1 + counts(0.5)(rng, 9 * np.exp(targeting)), 39)

    def mean(x: pd.DataFrame, emails: np.ndarray) -> np.ndarray:
        habit = 0.9 * (1 + x.prior_visits) ** 0.6 * (x.distance / 10) ** -0.15
        patience = lookup(x.membership, single=9, household=14, patron=5) * np.exp(2 * (x.open_rate - 0.37))
        load = np.maximum(emails, 0) / patience
        response = np.where(x.months_absent > 10, -0.3 * load / (1 + load), 0.75 * load * np.exp(1 - load))
        return np.asarray(habit * np.exp(response))

    return Design(
        rows=2400,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.3),
        by="membership",
        payoff=(12.0, 0.0, 0.25),
    )


def _dairy_concentrate() -> Design:
    """Milk against concentrate feed: a parabola whose slope grows with merit and fades through lactation."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        merit, weight = correlated_normals(rng, rows, 2, 0.3)
        return pd.DataFrame(
            {
                "breed": categories(rng, rows, holstein=0.6, crossbred=0.27, jersey=0.13),
                "genetic_merit": 100 + 10 * merit,
                "relative_weight": np.exp(0.1 * weight),
                "days_in_milk": rng.integers(20, 306, rows),
                "forage_energy": rng.normal(10.8, 0.6, rows),
                "cell_count": rng.lognormal(4.6, 1, rows),
            }
        )

    def dose(rng: np.random.Generator, x: pd.DataFrame) -> np.ndarray:
        ration = lookup(x.breed, holstein=8, crossbred=7.4, jersey=6.8) + 0.06 * (x.genetic_merit - 100)
        ration -= 0.01 * (x.days_in_milk - 160)
        return np.clip(np.round(2 * rng.normal(ration, 2.3)) / 2, 0.5, 16)

    def mean(x: pd.DataFrame, kilograms: np.ndarray) -> np.ndarray:
        lactation = (x.days_in_milk / 60) ** 0.2 * np.exp(-0.0033 * (x.days_in_milk - 60))
        on_forage = lookup(x.breed, holstein=22, crossbred=19, jersey=16) * lactation * x.relative_weight
        on_forage += 0.12 * (x.genetic_merit - 100) + 1.5 * (x.forage_energy - 10.8)
        slope = 1.9 * lactation * np.exp(0.015 * (x.genetic_merit - 100) - 0.15 * (x.forage_energy - 10.8))
        curvature = lookup(x.breed, holstein=0.055, crossbred=0.065, jersey=0.085)
        gain = np.maximum(slope * kilograms - curvature * kilograms**2, -0.5 * on_forage)
        return np.asarray((on_forage + gain) * (x.cell_count / 100) ** -0.03)

    return Design(
        rows=1600,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=lambda rng, mean: mean + rng.laplace(0, 0.09 * mean),
        by="breed",
        payoff=(0.42, 0.0, 0.3),
    )


VARIED: dict[str, Design] = {
    "concrete_curing": _concrete_curing(),
    "loan_offers": _loan_offers(),
    "loft_insulation": _loft_insulation(),
    "fish_stocking": _fish_stocking(),
    "pump_servicing": _pump_servicing(),
    "knee_rehabilitation": _knee_rehabilitation(),
    "museum_emails": _museum_emails(),
    "dairy_concentrate": _dairy_concentrate(),
}
