# The campaign-ads study with the media market as the unit of assignment. Every row is used, and folds,
# leave-out sums and intervals keep markets whole.
data: urban_niebler
experiment: urban_niebler_clustered
dose: TotAds
outcome: Cont  # thousands of dollars
cluster: DMACode
covariates:
  - PercentBlack
  - PercentWhite
  - PercentHispanic
  - PercentOver65
  - per_collegegrads
  - density
  - PerCapitaHHInc
  - PercentVoted
  - Rural
  - RepubShare
  - Pop  # contributions are a total for the zip code, and the paper's ten leave out its size
categorical: [Rural]
estimators: [dr, linear, gbm, unadjusted]
density: kde
options:
  kde: {kernel: epanechnikov, restarts: 50}
