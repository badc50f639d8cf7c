"""Finding the columns that LightGBM's category names belong to.

The model lists the levels of each pandas category column in column order, but not which columns those were.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from treegen.errors import ModelImportError, option, plural
from treegen.importers.fields import ModelField
from treegen.importers.source import ColumnHints, Levels

_SEARCH_LIMIT = 20_000_000


class FeatureRange(NamedTuple):
    """The range of a feature's training values. The model records none for a constant feature."""

    is_category: bool = False
    lowest: float = 0.0
    highest: float = 0.0

    @classmethod
    def from_text(cls, info: str, is_category: bool) -> "FeatureRange":
        if info == "none":
            return cls(is_category)
        values = ModelField(info, "`feature_infos` of the header").split(":").floats()
        return cls(not info.startswith("["), min(values), max(values))

    @classmethod
    def from_dump(cls, infos: ModelField, name: str) -> "FeatureRange":
        if name not in infos:
            return cls()
        info = infos[name]
        return cls(bool(info["values"].entries()), info["min_value"].real(), info["max_value"].real())

    def could_be_codes(self, levels: Sequence[Any]) -> bool:
        whole = self.lowest.is_integer() and self.highest.is_integer()
        return whole and (self.is_category or self.lowest >= 0) and self.highest < max(len(levels), 1)


def assign_levels(stored: Any, observed: Sequence[FeatureRange], known: ColumnHints) -> Levels:
    """Assign each stored list of levels to its column, and refuse a model that leaves a choice."""
    if not stored:
        return {}
    if not isinstance(stored, list) or not all(isinstance(levels, list) for levels in stored):
        raise ModelImportError("`pandas_categorical` must be a list of lists")
    # Names given for a column of plain codes match no stored list.
    named = {index for index, levels in known.levels.items() if list(levels) in stored}
    named |= {index for index, kind in known.kinds.items() if kind == "text" and index not in known.levels}
    declared = {index for index, feature in enumerate(observed) if feature.is_category}

    def suits(index: int, levels: list[Any]) -> bool:
        if index in known.levels:
            return list(known.levels[index]) == levels
        is_text = bool(levels) and isinstance(levels[0], str)
        return observed[index].could_be_codes(levels) and not (
            is_text and known.kinds.get(index, "text") != "text"
        )

    # By default LightGBM's categorical features are exactly the unordered category columns. If there are more
    # lists than those, the others were ordered or constant. If fewer, some features were plain codes.
    likely, everywhere = declared | named, range(len(observed))
    attempts = [(sorted(likely), likely), (everywhere, likely), (sorted(likely), named), (everywhere, named)]
    for indices, required in attempts:
        assignments = _assignments_of(indices, stored, required, suits)
        if len(assignments) == 1:
            return dict(zip(assignments[0], stored, strict=True))
        if assignments:
            break
    raise ModelImportError(
        f"it lists the levels of {plural(len(stored), 'category column')} but not which those are; "
        f"give a table that has them with {option('data')}, or name their levels with {option('categories')}"
    )


def _assignments_of(
    indices: Sequence[int],
    stored: list[list[Any]],
    required: set[int],
    suits: Callable[[int, list[Any]], bool],
) -> list[tuple[int, ...]]:
    """Find up to two order-preserving assignments of lists to columns that cover those `required`.

    Dynamic programming over the number of lists assigned. Two are enough to show an ambiguity.
    """
    assignments: dict[int, list[tuple[int, ...]]] = {0: [()]}
    effort = 0
    for passed, index in enumerate(indices):
        onward = {} if index in required else dict(assignments)
        for taken, paths in assignments.items():
            effort += taken + 100
            if taken < len(stored) and suits(index, stored[taken]):
                onward[taken + 1] = [*onward.get(taken + 1, ()), *((*path, index) for path in paths)][:2]
        if effort > _SEARCH_LIMIT:
            raise ModelImportError("it has too many category columns to match with their levels")
        left = len(indices) - passed - 1
        assignments = {taken: paths for taken, paths in onward.items() if taken + left >= len(stored)}
    return assignments.get(len(stored), [])
