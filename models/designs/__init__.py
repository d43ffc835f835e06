"""Simulation designs, by name."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from doselab.models.data.sample import Sample
from doselab.models.designs.base import Design, Draw
from doselab.models.errors import InputError
from doselab.models.options import build

DESIGNS = {
    "turkel_linear": "doselab.models.designs.turkel:TurkelLinear",
    "turkel_nonlinear": "doselab.models.designs.turkel:TurkelNonlinear",
    "hirano_imbens": "doselab.models.designs.published:HiranoImbens",
    "colangelo_lee": "doselab.models.designs.published:ColangeloLee",
    "vcnet": "doselab.models.designs.published:Vcnet",
    "wu": "doselab.models.designs.published:Wu",
    "fong": "doselab.models.designs.published:Fong",
    "kang_schafer": "doselab.models.designs.published:KangSchafer",
    "kink": "doselab.models.designs.varied:Kink",
    "threshold": "doselab.models.designs.varied:Threshold",
    "saturation": "doselab.models.designs.varied:Saturation",
    "nhefs_covariates": "doselab.models.designs.varied:NhefsCovariates",
    "no_effect": "doselab.models.designs.varied:NoEffect",
    "jump_at_zero": "doselab.models.designs.varied:JumpAtZero",
    "binary": "doselab.models.designs.awkward:Binary",
    "cost": "doselab.models.designs.awkward:Cost",
    "few_doses": "doselab.models.designs.awkward:FewDoses",
    "clustered": "doselab.models.designs.awkward:Clustered",
    "weighted": "doselab.models.designs.awkward:Weighted",
    "small": "doselab.models.designs.awkward:Small",
    "held_out_1": "doselab.models.designs.held_out:HeldOut1",
    "held_out_2": "doselab.models.designs.held_out:HeldOut2",
    "held_out_3": "doselab.models.designs.held_out:HeldOut3",
    "held_out_4": "doselab.models.designs.held_out:HeldOut4",
    "held_out_5": "doselab.models.designs.held_out:HeldOut5",
    "held_out_6": "doselab.models.designs.held_out:HeldOut6",
    "held_out_7": "doselab.models.designs.held_out:HeldOut7",
    "held_out_8": "doselab.models.designs.held_out:HeldOut8",
    "single_index": "doselab.models.designs.hard:SingleIndex",
    "patchy_map": "doselab.models.designs.hard:PatchyMap",
    "kim_wang": "doselab.models.designs.hard:KimWang",
    "hirano_imbens_wide": "doselab.models.designs.hard:HiranoImbensWide",
    "hotel_pricing": "doselab.models.designs.unseen_first:HotelPricing",
    "renal_dosing": "doselab.models.designs.unseen_first:RenalDosing",
    "urban_soot": "doselab.models.designs.unseen_first:UrbanSoot",
    "tutoring_hours": "doselab.models.designs.unseen_first:TutoringHours",
    "nitrogen_yield": "doselab.models.designs.unseen_first:NitrogenYield",
    "search_advertising": "doselab.models.designs.unseen_first:SearchAdvertising",
    "nurse_staffing": "doselab.models.designs.unseen_first:NurseStaffing",
    "irrigation_timing": "doselab.models.designs.unseen_first:IrrigationTiming",
    "loan_rates": "doselab.models.designs.unseen_second:LoanRates",
    "reef_fishing": "doselab.models.designs.unseen_second:ReefFishing",
    "training_load": "doselab.models.designs.unseen_second:TrainingLoad",
    "home_insulation": "doselab.models.designs.unseen_second:HomeInsulation",
    "ozone_seasons": "doselab.models.designs.unseen_second:OzoneSeasons",
    "coupon_depth": "doselab.models.designs.unseen_second:CouponDepth",
    "job_coaching": "doselab.models.designs.unseen_second:JobCoaching",
    "lathe_speed": "doselab.models.designs.unseen_second:LatheSpeed",
    "covariate_gaps": "doselab.models.designs.ordinary:CovariateGaps",
    "unobserved": "doselab.models.designs.ordinary:Unobserved",
    "mistyped": "doselab.models.designs.ordinary:Mistyped",
    "tiny_weights": "doselab.models.designs.ordinary:TinyWeights",
    "dose_by_group": "doselab.models.designs.ordinary:DoseByGroup",
    "rounded_dose": "doselab.models.designs.ordinary:RoundedDose",
    "store_ids": "doselab.models.designs.ordinary:StoreIds",
    "dated": "doselab.models.designs.ordinary:Dated",
    "fixed_dose_group": "doselab.models.designs.ordinary:FixedDoseGroup",
    "ward_staffing_falls": "doselab.models.designs.rates_first:WardStaffingFalls",
    "lane_width_crashes": "doselab.models.designs.rates_first:LaneWidthCrashes",
    "district_particles_asthma": "doselab.models.designs.rates_first:DistrictParticlesAsthma",
    "practice_outreach_vaccinations": "doselab.models.designs.rates_first:PracticeOutreachVaccinations",
    "plant_overtime_injuries": "doselab.models.designs.rates_held_out:PlantOvertimeInjuries",
    "incubator_humidity_hatching": "doselab.models.designs.rates_held_out:IncubatorHumidityHatching",
    "main_pressure_bursts": "doselab.models.designs.rates_held_out:MainPressureBursts",
    "village_bed_nets_malaria": "doselab.models.designs.rates_held_out:VillageBedNetsMalaria",
    "blood_pressure_stroke": "doselab.models.designs.events_first:BloodPressureStroke",
    "trough_level_graft_failure": "doselab.models.designs.events_first:TroughLevelGraftFailure",
    "onboarding_minutes_churn": "doselab.models.designs.events_first:OnboardingMinutesChurn",
    "pump_load_failure": "doselab.models.designs.events_first:PumpLoadFailure",
    "debt_burden_default": "doselab.models.designs.events_held_out:DebtBurdenDefault",
    "training_hours_employment": "doselab.models.designs.events_held_out:TrainingHoursEmployment",
    "radiation_dose_recurrence": "doselab.models.designs.events_held_out:RadiationDoseRecurrence",
    "cup_angle_hip_revision": "doselab.models.designs.events_held_out:CupAngleHipRevision",
    "district_spending_scores": "doselab.models.designs.panels_first:DistrictSpendingScores",
    "store_price_units_sold": "doselab.models.designs.panels_first:StorePriceUnitsSold",
    "working_hours_wellbeing": "doselab.models.designs.panels_first:WorkingHoursWellbeing",
    "driving_hours_incidents": "doselab.models.designs.panels_first:DrivingHoursIncidents",
    "bus_frequency_journey_time": "doselab.models.designs.panels_held_out:BusFrequencyJourneyTime",
    "field_nitrogen_yield": "doselab.models.designs.panels_held_out:FieldNitrogenYield",
    "advertising_seller_revenue": "doselab.models.designs.panels_held_out:AdvertisingSellerRevenue",
    "sleep_hours_migraine": "doselab.models.designs.panels_held_out:SleepHoursMigraine",
    "rehearsal": "doselab.models.designs.rehearsal:Rehearsal",
}


def make_design(name: str, parameters: Mapping[str, Any] | None = None) -> Design:
    """The design that `DESIGNS` lists under `name`, or the user's own at `package.module:Class`."""
    table = DESIGNS
    if ":" in name or "." in name:
        _check_import_path(name)
        table = {name: name}
    design: Design = build("design", table, name, parameters or {})
    return design


def _check_import_path(path: str) -> None:
    try:
        found = resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import the design {path!r}: {error}.") from None
    if not (isinstance(found, type) and issubclass(found, Design)):
        raise InputError(f"{path!r} is not a subclass of doselab.models.designs.Design.")
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"The design {path!r} must define {', '.join(missing)}.")


__all__ = ["DESIGNS", "Design", "Draw", "Sample", "make_design"]
