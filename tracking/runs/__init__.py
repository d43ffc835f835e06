"""Runs: what they hold, how they reach the store, and reading them back."""
