# Ordinary tables: each kind of trouble in several forms, with its effect and with none.
designs:
  - {design: covariate_gaps, name: whole, parameters: {damaged: false}, grid: {form: [linear, curved]}}
  - {design: covariate_gaps, name: gaps_by_chance, grid: &effects {effect: [1, 0]}}
  - {design: covariate_gaps, name: gaps_by_outcome, parameters: {form: curved, by: outcome}, grid: *effects}
  - design: covariate_gaps
    name: gaps_in_three
    parameters: {form: curved, by: dose, columns: [a, b, region]}
    grid: *effects
  - {design: unobserved, name: no_outcome, parameters: {form: curved}, grid: *effects}
  - {design: unobserved, name: no_dose, parameters: {form: binary, column: dose}, grid: *effects}
  - {design: mistyped, name: coded_outcome, grid: *effects}
  - {design: mistyped, name: wild_outcome, parameters: {value: 10417, cells: 1}, grid: *effects}
  - {design: mistyped, name: wild_dose, parameters: {column: dose, value: 10417, cells: 1}, grid: *effects}
  - {design: tiny_weights, grid: *effects}
  - {design: dose_by_group, grid: *effects}
  - {design: dose_by_group, name: binary_by_group, parameters: {form: binary}, grid: *effects}
  - {design: rounded_dose, parameters: {form: curved}, grid: *effects}
  - {design: store_ids, grid: *effects}
  - {design: store_ids, name: short_panel, parameters: {form: count, groups: 100, declared: true}, grid: *effects}
  - {design: dated, parameters: {spelling: "%d/%m/%Y"}, grid: *effects}
  - {design: fixed_dose_group, grid: *effects}
replicates: 200
estimators: [dr]
