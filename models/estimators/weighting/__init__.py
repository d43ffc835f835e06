"""Estimators that regress the outcome on the dose alone, under balancing weights or none."""
