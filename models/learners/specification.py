"""A user's scikit-learn model as a setting: the object, its import path, or {"class": path, **parameters}."""

from collections.abc import Mapping
from inspect import signature
from pkgutil import resolve_name
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer

from doselab.models.errors import InputError

CUSTOM = "custom"  # what a config holds for an object that text cannot describe


def make_learner(setting: Any) -> Any:
    """An unfitted regressor or classifier. A path is imported only here, so reading a config runs nothing."""
    from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

    if isinstance(setting, str) and setting == CUSTOM:
        raise InputError("A 'custom' learner is a Python object: pass it as DoseResponse(learner=...).")
    learner = _build({"class": setting} if isinstance(setting, str) else setting)
    if not (isinstance(learner, BaseEstimator) and (is_regressor(learner) or is_classifier(learner))):
        raise InputError(f"A learner is a scikit-learn regressor or classifier, and {setting!r} is neither.")
    return clone(learner)


def _build(value: Any) -> Any:
    from sklearn.base import BaseEstimator, clone

    if isinstance(value, list):
        return [_build(each) for each in value]
    if not (isinstance(value, Mapping) and "class" in value):
        return value
    path, parameters = value["class"], {key: _build(each) for key, each in value.items() if key != "class"}
    try:
        found = resolve_name(path)
        if isinstance(found, BaseEstimator):
            return clone(found).set_params(**parameters)
        if isinstance(found, type) and issubclass(found, BaseEstimator):
            return found(**parameters)
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make the learner {path!r}: {error}.") from None
    raise InputError(f"The learner {path!r} is not a scikit-learn model.")


def _as_setting(learner: Any) -> Any:
    try:
        return _describe(learner)
    except LookupError:
        return CUSTOM


def _describe(value: Any) -> Any:
    """The inverse of `_build`, with the parameters that are not the defaults."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_describe(each) for each in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: _describe(each) for key, each in value.items()}
    kind = type(value)
    if isinstance(value, type) or not hasattr(value, "get_params") or "<" in kind.__qualname__:
        raise LookupError
    defaults = {name: repr(each.default) for name, each in signature(kind).parameters.items()}
    changed = {
        name: each for name, each in value.get_params(deep=False).items() if repr(each) != defaults.get(name)
    }
    # The public package outlives the private module that a class is defined in.
    package = kind.__module__.partition("._")[0]
    module = package if getattr(resolve_name(package), kind.__name__, None) is kind else kind.__module__
    return {"class": f"{module}.{kind.__qualname__}", **_describe(changed)}


Learner = Annotated[Any, PlainSerializer(_as_setting)]
