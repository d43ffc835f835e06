"""Models of the outcome, or of anything else that must be predicted from covariates."""
