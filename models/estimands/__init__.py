"""The questions that a fit answers."""
