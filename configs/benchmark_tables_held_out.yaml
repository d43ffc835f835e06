# Ordinary tables in forms that were written without sight of the methods.
designs:
  - {design: 'doselab.models.designs.held_out_gaps:FertiliserYield', name: fertiliser_yield, grid: &effects {effect: [1, 0]}}
  - {design: 'doselab.models.designs.held_out_gaps:SleepReactionTime', name: sleep_reaction_time, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:TrainingEarnings', name: training_earnings, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:SodiumBloodPressure', name: sodium_blood_pressure, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:TutoringScores', name: tutoring_scores, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:ExerciseClinicVisits', name: exercise_clinic_visits, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:CoachingWeightLoss', name: coaching_weight_loss, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:DiscountRenewal', name: discount_renewal, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:AlcoholLiverEnzyme', name: alcohol_liver_enzyme, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:CommuteWellbeing', name: commute_wellbeing, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:PregnancyGainBirthWeight', name: pregnancy_gain_birth_weight, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:HeadphonePriceSales', name: headphone_price_sales, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:MarketAdvertisingSpend', name: market_advertising_spend, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:SchoolLessonTimePasses', name: school_lesson_time_passes, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:StateWageFloorHours', name: state_wage_floor_hours, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:TabletDosePainRelief', name: tablet_dose_pain_relief, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:StoreShelfSpaceSales', name: store_shelf_space_sales, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:PostcodeInsulationEnergy', name: postcode_insulation_energy, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:OzoneLungFunction', name: ozone_lung_function, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:CampaignBudgetOrders', name: campaign_budget_orders, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:PensionContributionSavings', name: pension_contribution_savings, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:OrchardSprayDamage', name: orchard_spray_damage, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:SurveyScreenTimeMood', name: survey_screen_time_mood, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:DairyFeedMilk', name: dairy_feed_milk, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:KilnTemperatureStrength', name: kiln_temperature_strength, grid: *effects}
  - {design: 'doselab.models.designs.held_out_groups:ChlorineColonyCounts', name: chlorine_colony_counts, grid: *effects}
  - {design: 'doselab.models.designs.held_out_gaps:FertiliserYield', name: fertiliser_yield whole, parameters: &whole {damaged: false}}
  - {design: 'doselab.models.designs.held_out_gaps:SleepReactionTime', name: sleep_reaction_time whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:TrainingEarnings', name: training_earnings whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:SodiumBloodPressure', name: sodium_blood_pressure whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:TutoringScores', name: tutoring_scores whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:ExerciseClinicVisits', name: exercise_clinic_visits whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:CoachingWeightLoss', name: coaching_weight_loss whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:DiscountRenewal', name: discount_renewal whole, parameters: *whole}
  - {design: 'doselab.models.designs.held_out_gaps:AlcoholLiverEnzyme', name: alcohol_liver_enzyme whole, parameters: *whole}
replicates: 100
estimators: [dr]
