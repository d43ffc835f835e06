"""Simulation studies: many replicates of known designs, in parallel, resumable and tracked."""
