# Table 1 of Turkel (2019): a straight line, and weak confounding by one covariate.
designs:
  - design: turkel_linear
    parameters: {rows: 2000, grid: paper}
    grid:
      sparsity: [0.05, 0.5, 0.9]
    published:
      linear: [58.66, 10.67, 5.17]
      gbm: [55.59, 12.33, 2.83]
      nn: [52.31, 18.67, 3.73]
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
