"""scikit-learn's parameter protocol, so that the estimators work with it and without it."""

import inspect
import sys
from typing import Any, Self

from treegen.errors import LearnError
from treegen.learn.settings import refuse_unknown


class NotFittedError(LearnError, AttributeError):
    """An estimator was asked to predict before `fit`."""


def sklearn_class(name: str, fallback: type[Any]) -> type[Any]:
    """The exception or warning that scikit-learn's tools expect, if the caller uses them."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, fallback)


class Parameterised:
    """Its parameters are the keywords of `__init__`, each stored unchanged under its own name."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        refuse_unknown(params, self._defaults(), f"{type(self).__name__} has no parameter")
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"
