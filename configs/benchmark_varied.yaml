# The development designs, with default settings throughout.
designs:
  - kink
  - threshold
  - saturation
  - nhefs_covariates
  - no_effect
  - jump_at_zero
  - binary
  - cost
  - few_doses
  - clustered
  - weighted
  - small
  - design: colangelo_lee
    name: poor_overlap
    parameters: {poor_overlap: true}
replicates: 200
estimators: [dr]
