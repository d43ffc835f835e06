"""From a table to a sample: roles, validation, folds, the dose grid and trimming."""
