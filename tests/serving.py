"""A saved model, as MLflow loads and serves it."""

import json

import pytest


def load(path):
    from mlflow import pyfunc

    return pyfunc.load_model(str(path), suppress_warnings=True)


def post(model, body, content_type="application/json"):
    """What MLflow's scoring server answers, parsed as strictly as a browser would."""
    from mlflow.pyfunc.scoring_server import invocations

    text = body if isinstance(body, str) else json.dumps(body)
    answer = invocations(text, content_type, model, model.metadata.get_input_schema())
    return json.loads(answer.response, parse_constant=pytest.fail)["predictions"]
