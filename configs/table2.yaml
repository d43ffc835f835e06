# Table 2 of Turkel (2019): a cubic, and a dose that three covariates nearly determine.
designs:
  - design: turkel_nonlinear
    parameters: {rows: 5000, grid: paper}
    grid:
      sparsity: [0.05, 0.5, 0.9]
    published:
      linear: [32.81, 29.24, 35.63]
      gbm: [9.88, 7.07, 4.29]
      nn: [7.43, 8.63, 6.80]
score: paper_mse
replicates: 100
population: test
estimators: [linear, gbm, nn]
density: tobit
atoms: [0]
intervals: false
options:
  linear: {gps_range: [0.05, 0.95], gps_per_sd: false}
  gbm: {gps_range: [0.05, 0.95], gps_per_sd: false, splits: 3, max_trees: 5000, folds: 5, trials: 4}
  nn: {gps_range: [0.05, 0.95], gps_per_sd: false, hidden: [4, 2], restarts: 5}
