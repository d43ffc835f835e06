# Known curves planted in your own table. Name it with --data, --dose, --outcome and --covariates.
designs:
  - design: rehearsal
    grid:
      curve: [flat, linear, saturating, hump, step]
replicates: 20
estimators: [dr, linear, ipw, unadjusted]
resamples: 50
