"""The paper's three estimators, which regress the outcome on the dose and its GPS."""
