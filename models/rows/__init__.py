"""Each row's own curve. `building`, `smoothing` and `omissions` fit it, and a saved model ships the rest."""
