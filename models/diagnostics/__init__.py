"""Whether a curve can be believed: balance, overlap, calibration, ranking and sensitivity."""
