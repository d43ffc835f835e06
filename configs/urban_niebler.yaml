# Do TV ads raise campaign contributions? The study of Turkel (2019), section 2, on Urban and Niebler's zip codes.
# It takes zip codes as independent, as the paper does. Ads are bought by media market, so these intervals are
# too narrow: draw conclusions from urban_niebler_clustered.
data: urban_niebler
experiment: urban_niebler
dose: TotAds
outcome: Cont  # thousands of dollars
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
categorical: [Rural]
prepare: {detect_clusters: false}
estimators: [linear, gbm, nn]
density: kde
split: {train: 8000, validation: 3000}
options:
  kde: {kernel: epanechnikov, restarts: 50, transform: false}
  gbm: {splits: 3, max_trees: 15000, folds: 10}
  nn: {hidden: [4, 2], restarts: 5}
