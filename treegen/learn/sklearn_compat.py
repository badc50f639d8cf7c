"""scikit-learn's conventions, so that the estimators work with that library and without it."""

import sys
from functools import cache
from typing import Any


def also_sklearn(ours: type, name: str, *arguments: object) -> Any:
    """Make an error or warning of our class.

    If scikit-learn is loaded, it is also of that library's class `name`.
    """
    theirs = getattr(sys.modules.get("sklearn.exceptions"), name, None)
    return (ours if theirs is None else _subclass_of_both(ours, theirs))(*arguments)


@cache
def _subclass_of_both(ours: type, theirs: type) -> type:
    # Parallel searches pickle errors, and pickle cannot find this class by its name.
    def reduce(error: Exception) -> tuple[Any, ...]:
        return also_sklearn, (ours, theirs.__name__, *error.args)

    return type(theirs.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": reduce})
