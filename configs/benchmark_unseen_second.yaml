# Designs written without sight of the estimator, and held out from its development.
designs:
  - loan_rates
  - reef_fishing
  - training_load
  - home_insulation
  - ozone_seasons
  - coupon_depth
  - job_coaching
  - lathe_speed
replicates: 200
population: sample
estimators: [dr]
intervals: true
