"""What a user can tell an import that the model does not say itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from treegen.errors import ModelImportError, option
from treegen.rules.ast.nodes import Value


@dataclass(frozen=True)
class ImportOptions:
    target: str | Sequence[str] | None = None
    """The name of the output, or of each of several."""
    labels: Sequence[Value] | None = None
    """The classes, in the model's order."""
    names: Sequence[str] | None = None
    """The columns, in the model's order."""
    categories: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    """For a column that the model knows only by the codes 0, 1, 2, ..., what they stand for."""
    data: Any = None
    """A table with the model's columns: it gives their spelling and type, and more rows to check on."""
    tidy: Any = None
    """A table that must keep its predictions while the thresholds are shortened."""
    missing: float | None = None
    """The number that an XGBoost model reads as missing, which its file seldom holds."""
    rounds: int | None = None
    """How many of an XGBoost model's rounds to take."""
    float32: bool | None = None
    """Whether the model is fed its numbers as float32, which makes a scaler compute in float32.

    None leaves it to the table and the model to show.
    """
    dialect: str | None = None
    """The engine that a file of SQL is written for."""

    def __post_init__(self) -> None:
        lists = {option("labels"): self.labels, option("names"): self.names} | {
            f"the categories of {name}": levels for name, levels in self.categories.items()
        }
        for what, listed in lists.items():
            if isinstance(listed, str):
                raise ModelImportError(f"{what} must be a list, not one string")
            if listed is not None and not len(listed):
                raise ModelImportError(f"{what} must not be empty")

    @property
    def is_sparse(self) -> bool:
        """Whether `data` shows that the model is fed sparse matrices."""
        return type(self.data).__module__.startswith("scipy.sparse")

    def refuse_xgboost_settings(self, description: str) -> None:
        for name, value in (("missing", self.missing), ("rounds", self.rounds)):
            if value is not None:
                raise ModelImportError(f"{option(name)} is for XGBoost models, and this is a {description}")
