"""Opening the pickles of earlier releases, which name each class by the module that held it then."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

_MOVED = {
    # From 0.1.0.
    "treegen.evaluation": "treegen.scoring.evaluation",
    "treegen.rules.nodes": "treegen.rules.ast.nodes",
    "treegen.learn.estimators": "treegen.estimators",
    # From 0.2.0.
    "treegen.engines.urls": "treegen.database.urls",
    "treegen.learn.pruning.sizes": "treegen.learn.validation",
    "treegen.scoring.ranking": "treegen.scoring.statistics",
    "treegen.warehouse.table": "treegen.database.table",
}
"""For each module that a stored pickle may name and that is gone, the one that has its classes now."""
_REMOVED_PACKAGES = ("treegen.engines", "treegen.learn.pruning", "treegen.warehouse")
"""The packages that held those modules. Python imports them on the way."""
_RENAMED = {"Position": "Span"}


class _FormerModule(ModuleType):
    """Stands in for a module that is gone, and imports its successor only when a class is asked for."""

    def __getattr__(self, name: str) -> Any:
        if self.__name__ not in _MOVED or not name[:1].isupper():
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(import_module(_MOVED[self.__name__]), _RENAMED.get(name, name))


def register_former_modules() -> None:
    """Enter the stand-ins in `sys.modules`, where `pickle` looks once it has imported `treegen`."""
    for name in (*_REMOVED_PACKAGES, *_MOVED):
        sys.modules[name] = _FormerModule(name)
