"""Everything that speaks MLflow."""

import os

# MLflow reads this as it is imported. A value that the user has set wins.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

# Holds the id of the run that `mlflow run` made for one of doselab's own entry points.
ADOPTED_VARIABLE = "DOSELAB_ADOPTED_RUN_ID"
