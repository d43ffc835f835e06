"""A cache that lasts as long as the sample, analysis or result that it describes."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

Owner = TypeVar("Owner")
Value = TypeVar("Value")


def weak_cache(function: Callable[[Owner], Value]) -> Callable[[Owner], Value]:
    """The value must not refer to its owner, or neither would ever be freed."""
    values: WeakKeyDictionary[Owner, Value] = WeakKeyDictionary()

    @wraps(function)
    def cached(owner: Owner) -> Value:
        if owner not in values:
            values[owner] = function(owner)
        return values[owner]

    return cached
