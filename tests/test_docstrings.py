"""Every public name is described, and its example runs as written."""

import doctest
import inspect

import numpy as np
import pandas as pd
import pytest

import doselab
from doselab import DoseResponse
from doselab.models.diagnostics.confounding import Sensitivity

PUBLIC = [*(getattr(doselab, name) for name in doselab.__all__), Sensitivity]


@pytest.fixture(scope="module")
def fitted():
    """The frame and the model of the class's own example."""
    names = {"np": np, "pd": pd, "DoseResponse": DoseResponse}
    *setup, fit = doctest.DocTestParser().get_examples(DoseResponse.__doc__)
    exec("".join(example.source for example in setup), names)
    return names | {"model": eval(fit.source, names)}


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_examples_run_as_written(public, fitted, store):
    assert public.__doc__
    runner = doctest.DocTestRunner()
    for owner in DoseResponse.__mro__[:-1] if public is DoseResponse else [public]:
        for test in doctest.DocTestFinder().find(owner, extraglobs=fitted):
            runner.run(test)
    assert runner.failures == 0


def test_every_parameter_of_the_python_interface_is_described():
    methods = [each for name, each in inspect.getmembers(DoseResponse, inspect.isfunction) if name[0] != "_"]
    for public in (DoseResponse, *methods, doselab.diagnose, doselab.record, doselab.read_table):
        lines = inspect.getdoc(public).splitlines()
        described = {name for line in lines for name in line.split(", ")}
        assert set(inspect.signature(public).parameters) - {"self"} <= described, public
        assert "Examples" in lines, public
