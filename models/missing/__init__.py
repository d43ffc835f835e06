"""What a table lacks: covariates are imputed, and rows without a dose or an outcome are weighted for."""
