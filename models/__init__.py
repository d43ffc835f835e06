"""The statistics: densities, curve estimators, inference, diagnostics and tuning."""
