# How well curve_risk ranks: the true error of its first choice, over that of the best estimator.
name: ranking
designs:
  - turkel_linear
  - turkel_nonlinear
  - hirano_imbens
  - colangelo_lee
  - vcnet
  - wu
  - fong
  - kang_schafer
replicates: 10
estimators: [dr, linear, gbm, nn, ipw, unadjusted]
intervals: false
curve_risk: true
