# Designs with hidden structure or very poor overlap, with default settings throughout.
designs:
  - single_index
  - patchy_map
  - kim_wang
  - hirano_imbens_wide
replicates: 200
population: sample
estimators: [dr]
intervals: true
