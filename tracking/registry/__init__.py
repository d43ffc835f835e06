"""The model registry, and the model that it serves."""
