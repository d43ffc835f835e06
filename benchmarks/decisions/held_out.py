"""Held-out designs. A model wrote them without seeing the estimator or any of its results."""

import numpy as np
import pandas as pd
from scipy.special import expit

from .design import Design
from .draws import Outcome, beta, categories, correlated_normals, counts, gamma, lookup, yes_no


def normal(spread: float) -> Outcome:
    return lambda rng, mean: rng.normal(mean, spread)


def bell(distance: pd.Series, width: float) -> pd.Series:
    return np.exp(-0.5 * (distance / width) ** 2)


def saturation(dose: np.ndarray, scale: pd.Series) -> pd.Series:
    return 1 - np.exp(-np.maximum(dose, 0) / scale)


def greenhouse_lighting() -> Design:
    """Lamp hours a day and tomato yield: daylight brings saturation forward, and varieties differ in gain."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        sun, warmth = correlated_normals(rng, rows, 2, 0.5)
        return pd.DataFrame(
            {
                "variety": categories(rng, rows, truss=0.55, cherry=0.33, beefsteak=0.12),
                "daylight": 6 + 12 * expit(sun),
                "temperature": 21 + 1.5 * warmth,
                "co2_ppm": rng.lognormal(6.5, 0.25, rows),
                "glass_age": rng.gamma(2, 4, rows),
                "substrate": categories(rng, rows, rockwool=0.6, coir=0.4),
            }
        )

    def dose(rng: np.random.Generator, bays: pd.DataFrame) -> np.ndarray:
        usual = 8 - 0.3 * (bays.daylight - 12) + 2 * np.log(bays.co2_ppm / 665)
        return rng.normal(usual + lookup(bays.variety, truss=0, cherry=-0.5, beefsteak=0.8), 2.4).clip(0, 18)

    def mean(bays: pd.DataFrame, hours: np.ndarray) -> np.ndarray:
        ceiling = lookup(bays.variety, truss=60, cherry=44, beefsteak=76) * (bays.co2_ppm / 665) ** 0.25
        light = bays.daylight + 1.4 * hours
        return np.asarray(ceiling * expit((light - 13) / 6) + 1.2 * (bays.temperature - 21) + 8)

    return Design(
        rows=1600,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=normal(6),
        by="variety",
        payoff=(1.5, 0, 2.6),
    )


def bread_proofing() -> Design:
    """Minutes of proofing and loaf volume: the peak comes sooner for warm, yeasty dough and later for rye."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        protein, hydration = correlated_normals(rng, rows, 2, 0.6)
        return pd.DataFrame(
            {
                "flour": categories(rng, rows, white=0.56, wholemeal=0.28, rye=0.16),
                "dough_temperature": rng.normal(26, 2, rows),
                "yeast_percent": rng.lognormal(0.4, 0.2, rows),
                "protein_percent": 12 + 0.9 * protein,
                "hydration_percent": 66 + 4 * hydration,
            }
        )

    def dose(rng: np.random.Generator, batches: pd.DataFrame) -> np.ndarray:
        usual = 72 - 2.2 * (batches.dough_temperature - 26) + 4 * (batches.protein_percent - 12)
        return rng.normal(usual + 5 * (batches.flour == "rye"), 17).clip(15)

    def mean(batches: pd.DataFrame, minutes: np.ndarray) -> np.ndarray:
        pace = np.exp(0.055 * (batches.dough_temperature - 26)) * (batches.yeast_percent / 1.5) ** 0.4
        peak = lookup(batches.flour, white=68, wholemeal=74, rye=86) / pace
        rise = lookup(batches.flour, white=900, wholemeal=700, rye=550)
        return np.asarray(1200 + 70 * (batches.protein_percent - 12) + rise * bell(minutes - peak, 28))

    return Design(
        rows=1200,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=gamma(0.1),
        by="flour",
        payoff=(0.001, 0, 0.001),
    )


def donation_asks() -> Design:
    """The sum a charity asks for and whether it is given: past gifts and income set what a donor accepts."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        generosity, wealth, seniority = correlated_normals(rng, rows, 3, 0.35)
        return pd.DataFrame(
            {
                "standing": categories(rng, rows, occasional=0.5, lapsed=0.25, regular=0.17, patron=0.08),
                "last_gift": np.round(30 * np.exp(0.45 * generosity)),
                "area_income": 38 * np.exp(0.3 * wealth),
                "age": np.round(55 + 13 * seniority).clip(18, 95),
                "months_since_contact": rng.geometric(0.15, rows),
                "events_attended": rng.poisson(0.7, rows),
                "region": categories(rng, rows, north=0.3, south=0.3, east=0.2, west=0.2),
            }
        )

    def dose(rng: np.random.Generator, donors: pd.DataFrame) -> np.ndarray:
        usual = lookup(donors.standing, occasional=38, lapsed=34, regular=42, patron=50)
        return np.round(usual * (donors.last_gift / 30) ** 0.4 * rng.lognormal(0, 0.45, len(donors)))

    def mean(donors: pd.DataFrame, ask: np.ndarray) -> np.ndarray:
        comfort = lookup(donors.standing, occasional=42, lapsed=32, regular=52, patron=72)
        comfort = comfort * (donors.last_gift / 30) ** 0.6 * (donors.area_income / 38) ** 0.3
        willing = expit(1 + 0.4 * donors.events_attended - 0.06 * donors.months_since_contact)
        return np.asarray(willing / (1 + (ask / comfort) ** 3))

    return Design(
        rows=2500,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=yes_no,
        by="standing",
        payoff=(-3, 1, 0),
    )


def road_gritting() -> Design:
    """Grams of salt a square metre, often none, and morning traffic speed: salt matters below freezing."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        surface, air, lowness = correlated_normals(rng, rows, 3, 0.65)
        return pd.DataFrame(
            {
                "road": categories(rng, rows, urban=0.5, rural=0.39, motorway=0.11),
                "surface_temperature": -1 + 2.8 * surface,
                "air_temperature": 3 * air,
                "altitude": 150 * np.exp(-0.5 * lowness),
                "precipitation": rng.gamma(1.5, 1.3, rows),
                "vehicles_per_hour": rng.lognormal(6.3, 0.5, rows),
                "wind_speed": 6 * rng.weibull(2, rows),
                "depot": categories(rng, rows, central=0.4, hill=0.25, coast=0.2, valley=0.15),
            }
        )

    def dose(rng: np.random.Generator, stretches: pd.DataFrame) -> np.ndarray:
        urgency = -0.2 * stretches.air_temperature + 0.15 * stretches.precipitation
        urgency += lookup(stretches.road, urban=0, rural=-0.3, motorway=0.6)
        return rng.binomial(1, expit(0.9 + urgency)) * rng.gamma(4.5, 4 * np.exp(0.2 * urgency))

    def mean(stretches: pd.DataFrame, salt: np.ndarray) -> np.ndarray:
        free_speed = lookup(stretches.road, urban=46, rural=68, motorway=100)
        free_speed = free_speed * (stretches.vehicles_per_hour / 550) ** -0.08
        ice_loss = np.where(stretches.surface_temperature < 0, 0.36, 0.03)
        cleared = saturation(salt, 8 + 2.5 * stretches.precipitation)
        return np.asarray(free_speed * (1 - ice_loss * (1 - cleared)))

    return Design(
        rows=1800,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=gamma(0.13),
        by="road",
        payoff=(1, 0, 0.4),
    )


def shelf_facings() -> Design:
    """Whole shelf facings and weekly units sold: busy shops and bulky packs saturate later."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        traffic, size, parking = correlated_normals(rng, rows, 3, 0.6)
        return pd.DataFrame(
            {
                "aisle": categories(rng, rows, pantry=0.42, drinks=0.28, household=0.2, snacks=0.1),
                "footfall": 9000 * np.exp(0.4 * traffic),
                "floor_area": 1400 * np.exp(0.45 * size),
                "parking_spaces": np.round(90 * np.exp(0.6 * parking)),
                "pack_litres": rng.lognormal(0, 0.5, rows),
                "price": rng.lognormal(1, 0.4, rows),
                "promoted": rng.binomial(1, 0.2, rows),
                "brand": categories(rng, rows, national=0.55, own=0.35, niche=0.1),
                "rivals_nearby": rng.poisson(2, rows),
                "years_since_refit": rng.uniform(0, 12, rows),
                "shelf_life_days": rng.gamma(3, 80, rows),
                "week": rng.integers(1, 53, rows),
            }
        )

    def dose(rng: np.random.Generator, lines: pd.DataFrame) -> np.ndarray:
        logit = -0.5 + 0.6 * np.log(lines.floor_area / 1400) + 0.35 * lines.promoted
        logit += lookup(lines.brand, national=0.1, own=0.2, niche=-0.4)
        return np.round(1 + 15 * beta(rng, logit, 6))

    def mean(lines: pd.DataFrame, facings: np.ndarray) -> np.ndarray:
        busy = lines.footfall / 9000
        demand = lookup(lines.aisle, pantry=30, drinks=42, household=22, snacks=52) * busy**0.7
        demand *= (lines.price / 2.7) ** -0.4 * (1 + 0.35 * lines.promoted)
        demand *= lookup(lines.brand, national=1.1, own=1, niche=0.7)
        return np.asarray(demand * (0.15 + 0.85 * saturation(facings, 4 * (busy * lines.pack_litres) ** 0.4)))

    return Design(
        rows=2000,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.25),
        by="aisle",
        payoff=(0.8, 0, 1.1),
    )


def ore_flotation() -> Design:
    """Reagent and copper recovery: the crews (`by`) have exactly the same curve; clay moves the peak."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        grade, sulphur = correlated_normals(rng, rows, 2, 0.7)
        return pd.DataFrame(
            {
                "crew": categories(rng, rows, day=0.48, night=0.38, relief=0.14),  # independent of the rest
                "clay_percent": 30 * rng.beta(2.5, 4, rows),
                "copper_percent": 0.8 * np.exp(0.35 * grade),
                "sulphur_percent": 2.5 * np.exp(0.3 * sulphur),
                "grind_microns": rng.normal(140, 18, rows),
                "water_hardness": rng.gamma(5, 40, rows),
            }
        )

    def dose(rng: np.random.Generator, shifts: pd.DataFrame) -> np.ndarray:
        habit = lookup(shifts.crew, day=35, night=39, relief=45)
        usual = habit * (shifts.copper_percent / 0.8) ** 0.35 * np.exp(0.012 * (shifts.clay_percent - 12))
        return rng.gamma(7, usual / 7)

    def mean(shifts: pd.DataFrame, reagent: np.ndarray) -> np.ndarray:
        share_of_need = reagent / (22 + 2 * shifts.clay_percent)
        ease = -0.6 + 0.6 * np.log(shifts.copper_percent / 0.8) - 0.012 * (shifts.grind_microns - 140)
        return np.asarray(100 * expit(ease + 2.3 * share_of_need * np.exp(1 - share_of_need)))

    def outcome(rng: np.random.Generator, recovery: np.ndarray) -> np.ndarray:
        return 100 * beta(rng, np.log(recovery / (100 - recovery)), 45)

    return Design(
        rows=1400,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=outcome,
        by="crew",
        payoff=(1, 0, 0.12),
    )


def marketplace_commission() -> Design:
    """A commission of 2% to 32% and a seller's orders: sensitivity is linear in rivals and seller margin."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        reviews, catalogue, tenure = correlated_normals(rng, rows, 3, 0.45)
        return pd.DataFrame(
            {
                "seller": categories(rng, rows, individual=0.81, business=0.19),
                "rival_sites": rng.binomial(6, 0.35, rows),
                "margin": rng.beta(5, 7, rows),
                "reviews": np.round(40 * np.exp(reviews)),
                "listings": np.ceil(25 * np.exp(0.7 * catalogue)),
                "years_active": 3 * np.exp(0.5 * tenure),
                "rating": 5 - rng.gamma(2, 0.2, rows).clip(max=4),
                "goods": categories(rng, rows, clothing=0.4, crafts=0.25, books=0.2, electronics=0.15),
                "dispatch_days": 1 + rng.poisson(1.5, rows),
            }
        )

    def dose(rng: np.random.Generator, shops: pd.DataFrame) -> np.ndarray:
        logit = -0.1 - 0.35 * np.log(shops.listings / 25) - 0.3 * (shops.seller == "business")
        logit += lookup(shops.goods, clothing=0.2, crafts=0, books=0.1, electronics=-0.35)
        return 2 + 30 * beta(rng, logit, 5)

    def mean(shops: pd.DataFrame, percent: np.ndarray) -> np.ndarray:
        business = shops.seller == "business"
        orders = 14 * (shops.listings / 25) ** 0.45 * (1 + 0.5 * business) * np.exp(0.4 * (shops.rating - 5))
        orders *= lookup(shops.goods, clothing=1.15, crafts=0.8, books=1, electronics=0.9)
        sensitivity = 0.085 + 0.014 * shops.rival_sites - 0.1 * shops.margin + 0.03 * business
        return np.asarray(orders * np.exp(-sensitivity * (percent - 15)))

    return Design(
        rows=1100,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=counts(0.35),
        by="seller",
        payoff=(-0.9, 0.3, 0),
    )


def seedling_hardening() -> Design:
    """Whole days of hardening and a tree's survival: an S-curve, later for tall stock, steeper on hills."""

    def covariates(rng: np.random.Generator, rows: int) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "species": categories(rng, rows, spruce=0.6, birch=0.31, oak=0.09),
                "height_cm": rng.lognormal(3.4, 0.3, rows),
                "site_altitude": rng.gamma(4, 80, rows),
                "soil_ph": rng.normal(5.6, 0.6, rows),
            }
        )

    def dose(rng: np.random.Generator, trees: pd.DataFrame) -> np.ndarray:
        logit = -0.2 + 0.0018 * (trees.site_altitude - 320)
        logit += lookup(trees.species, spruce=0, birch=-0.2, oak=0.3)
        return np.round(42 * beta(rng, logit, 5))

    def mean(trees: pd.DataFrame, days: np.ndarray) -> np.ndarray:
        needed = lookup(trees.species, spruce=14, birch=9, oak=21) * (trees.height_cm / 30) ** 0.7
        shock = 0.8 + 2.4 * expit((trees.site_altitude - 280) / 90)
        vigour = lookup(trees.species, spruce=1.5, birch=1.8, oak=1.1) - 0.0012 * (trees.site_altitude - 320)
        return np.asarray(expit(vigour - shock * expit((needed - days) / 3.5)))

    return Design(
        rows=2300,
        covariates=covariates,
        dose=dose,
        mean=mean,
        outcome=yes_no,
        by="species",
        payoff=(6, 0, 0.04),
    )


HELD_OUT: dict[str, Design] = {
    build.__name__: build()
    for build in (
        greenhouse_lighting,
        bread_proofing,
        donation_asks,
        road_gritting,
        shelf_facings,
        ore_flotation,
        marketplace_commission,
        seedling_hardening,
    )
}
