"""From an estimate to its uncertainty: resampling, bands and support."""
