# The public designs, with default settings throughout.
designs:
  - turkel_linear
  - turkel_nonlinear
  - hirano_imbens
  - colangelo_lee
  - vcnet
  - wu
  - fong
  - kang_schafer
replicates: 200
population: sample
estimators: [dr]
intervals: true
