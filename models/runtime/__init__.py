"""What carries the statistics out: workers, progress, tuning and caching."""
