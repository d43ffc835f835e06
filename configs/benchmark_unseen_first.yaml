# Designs written without sight of the estimator, and then used to develop it.
designs:
  - hotel_pricing
  - renal_dosing
  - urban_soot
  - tutoring_hours
  - nitrogen_yield
  - search_advertising
  - nurse_staffing
  - irrigation_timing
replicates: 200
population: sample
estimators: [dr]
intervals: true
