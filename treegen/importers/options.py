"""What a user can tell an import that the model does not say itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from treegen.errors import ModelImportError, option
from treegen.rules.ast.nodes import Value


@dataclass(frozen=True)
class ImportOptions:
    """The options of an import. Each is a parameter of `import_file`, which shows its `help`."""

    target: str | Sequence[str] | None = field(
        default=None, metadata={"help": "The name of the output, or a list for a model with several."}
    )
    labels: Sequence[Value] | None = field(
        default=None, metadata={"help": "The classes, in the model's order."}
    )
    names: Sequence[str] | None = field(default=None, metadata={"help": "The columns, in the model's order."})
    categories: Mapping[str, Sequence[Value]] = field(
        default_factory=dict,
        metadata={
            "help": "For each column that the model knows only by the codes 0, 1, ..., what they stand for."
        },
    )
    data: Any = field(
        default=None,
        metadata={
            "help": "A table with the model's columns. It gives their spelling and type, "
            "and rows to check on."
        },
    )
    tidy: Any = field(
        default=None,
        metadata={
            "help": "A table on which to keep the predictions, while each threshold is "
            "rounded as far as it allows."
        },
    )
    missing: float | None = field(
        default=None,
        metadata={"help": "The number that an XGBoost model reads as missing, which its file seldom holds."},
    )
    rounds: int | None = field(
        default=None, metadata={"help": "How many of an XGBoost model's rounds to take."}
    )
    float32: bool | None = field(
        default=None,
        metadata={
            "help": "Whether the model's numeric inputs are float32, which makes a scaler "
            "compute in float32. By default, `data` or the model shows it."
        },
    )
    dialect: str | None = field(
        default=None, metadata={"help": "The engine that a file of SQL is written for."}
    )
    types: Mapping[str, str] | None = field(
        default=None,
        metadata={
            "help": 'For SQL or DMN, the types of columns, by name: "number", "date", "text" or "boolean". '
            'SQL also takes "integer", "decimal", "float", "timestamp", "ascii" and "binary".'
        },
    )
    vars: Mapping[str, Any] | str | None = field(
        default=None,
        metadata={"help": "For a dbt model, the values of its variables: a mapping, or one in YAML or JSON."},
    )

    def __post_init__(self) -> None:
        lists = {option("labels"): self.labels, option("names"): self.names} | {
            f"the categories of {name}": levels for name, levels in self.categories.items()
        }
        for what, listed in lists.items():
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
