"""Finding the names of CatBoost's categories, of which a model keeps only 32-bit hashes."""

import re
from collections.abc import Mapping, Sequence

from treegen.errors import ModelImportError, option, plural
from treegen.importers.catboost.library import hash_table
from treegen.importers.fields import ModelField
from treegen.importers.lowering.source_features import rule_values
from treegen.importers.source import ColumnHints, HashedLevels
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.syntax.literals import format_name

_NO_HASH = -1


def unsigned(hashed: ModelField) -> int:
    """Read a hash without its sign. The splits hold it with one, and the table of names without."""
    return hashed.integer(minimum=-(2**31)) % 2**32


class OneHotFeatures:
    """Matches the hashes that the trees test with names of categories.

    `stored` is the table of names that a file has if it was saved with `pool=`.
    """

    def __init__(self, names: Sequence[str], stored: list[ModelField]) -> None:
        self.tested: dict[int, set[int]] = {}
        """The hashes that the trees compare each feature with."""
        self.spellings: dict[int, Mapping[Value, str]] = {}
        """Once `levels` has found them: each feature's values, as the text that CatBoost hashes."""
        self._names = names
        self._hashes = _by_text(stored)
        self._stored = {hashed: text for text, hashed in self._hashes.items()}

    def levels(self, known: ColumnHints) -> dict[int, HashedLevels]:
        return {index: self._levels(index, known) for index in self.tested}

    def _levels(self, index: int, known: ColumnHints) -> HashedLevels:
        name, given = format_name(self._names[index]), known.levels.get(index)
        wanted = self.tested[index]
        if given is not None:
            readings = _readings_of_list(rule_values(given, f"the categories of {name}"))
        else:
            readings = [{value: _spelled(value) for value in values} for values in known.samples(index)]
        fitting = [reading for reading in readings if not self._unnamed(wanted, reading)]
        if given is not None and len(fitting) > 1:
            raise ModelImportError(
                f"the {option('categories')} of {name:.60} could be the numbers that the model saw, or stand "
                f"for its codes 0, 1, 2, ...; give the table that it was trained on with {option('data')}"
            )
        if fitting:
            spellings = fitting[0]
        elif given is None and wanted <= self._stored.keys():
            texts = sorted(self._stored[hashed] for hashed in wanted)
            spellings = dict(zip(_as_kind(texts, known.kinds.get(index)), texts, strict=True))
        else:
            unnamed = min((self._unnamed(wanted, reading) for reading in readings), default=len(wanted))
            raise ModelImportError(
                f"CatBoost stores only hashes of categories, and {name:.60} has "
                f"{plural(unnamed, 'category', 'categories')} with no known name; give the training table, "
                f"with missing categories filled in as they were, in {option('data')}, "
                f"or all the names in {option('categories')}"
            )
        self.spellings[index] = spellings
        hashes = {value: self._hashes.get(text, _NO_HASH) for value, text in spellings.items()}
        return HashedLevels(hashes, is_complete=bool(fitting))

    def _unnamed(self, wanted: set[int], spellings: Mapping[Value, str]) -> int:
        """Count the hashes that belong to none of these values."""
        if (texts := set(spellings.values()) - self._hashes.keys()) and not wanted <= self._stored.keys():
            self._hashes |= _by_text(hash_table(sorted(texts)))
        return len(wanted.difference(map(self._hashes.get, spellings.values())))


def _by_text(table: list[ModelField]) -> dict[str, int]:
    return {entry["value"].text(): unsigned(entry["hash"]) for entry in table}


def _readings_of_list(values: Sequence[Value]) -> list[dict[Value, str]]:
    """Return the ways that the model may have seen the values: as themselves, or as positions."""
    named = {value: _spelled(value) for value in values}
    coded = {value: str(code) for code, value in enumerate(values)}
    return [named] if named == coded else [named, coded]


def _spelled(value: Value) -> str:
    """Return the text that CatBoost hashes for a value. It writes a boolean as 0 or 1."""
    is_whole = isinstance(value, bool | float) and float(value).is_integer()
    return f"{value:.0f}" if is_whole else str(value)


def _as_kind(names: list[str], kind: Kind | None) -> Sequence[Value]:
    """Return the names as numbers if a table shows numbers and each is a whole one as CatBoost spells it."""
    if kind == "number" and all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", name) for name in names):
        return list(map(float, names))
    return names
