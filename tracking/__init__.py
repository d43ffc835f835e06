"""Everything that speaks MLflow: runs, queries, the registry, the served model and the server."""
