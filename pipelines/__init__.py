"""The jobs: read a table, fit, simulate, compare and report."""
