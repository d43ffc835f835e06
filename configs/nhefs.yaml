# Does changing how much you smoke change your weight? Hernán and Robins, "Causal Inference: What If",
# Program 12.4. The dose is the change in cigarettes a day from 1971 to 1982; the outcome is kilograms gained.
data: nhefs
experiment: nhefs
dose: smkintensity82_71
outcome: wt82_71
covariates:
  - sex
  - race
  - education
  - exercise
  - active
  - age
  - age_squared
  - smokeintensity
  - smokeintensity_squared
  - smokeyrs
  - smokeyrs_squared
  - wt71
  - wt71_squared
categorical: [sex, race, education, exercise, active]
estimators: [dr, linear, gbm, nn, ipw, unadjusted]

# With these, ipw is the book's marginal structural model.
density: normal
options:
  normal: {variance: unbiased}
  ipw: {basis: polynomial, degree: 2}
