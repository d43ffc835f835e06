"""The fit job: from a config to recorded runs."""
