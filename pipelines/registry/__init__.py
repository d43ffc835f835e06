"""A model's life in the registry: promotion, its gate, retraining, and its versions."""
