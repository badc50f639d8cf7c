"""What a query says beside its rules, and how `diff` compares that."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from treegen.rules.syntax.literals import format_name, printable

_MAX_LISTED = 6
_MAX_SHOWN = 100


class Clause(NamedTuple):
    """A piece of a query, in one layout."""

    place: str
    text: str


class Remainder(NamedTuple):
    """All that two queries must share before equivalent rules make them equivalent."""

    clauses: Sequence[Clause] | None
    """What chooses the rows, and the other columns. None for SQL that is nothing but rules."""
    parts: Mapping[str, str]
    """For each input that stands for a part of the query, what computes it: the engine, or dbt."""

    def differences(self, new: "Remainder") -> Iterator[str]:
        """Yield each reason why the two queries may differ even if their rules do not."""
        for name, old in self.parts.items():
            if new.parts.get(name, old) != old:
                yield printable(f"{format_name(name)} may differ between {old} and {new.parts[name]}")
        if self.clauses is None or new.clauses is None:
            return
        if lines := list(dict.fromkeys(_unmatched(self.clauses, new.clauses))):
            if len(lines) > _MAX_LISTED:
                lines[_MAX_LISTED:] = [f"and {len(lines) - _MAX_LISTED} more"]
            cause = "the queries differ outside their rules; to compare only those, import both files first"
            yield "\n    ".join([cause, *lines])


def _unmatched(old: Sequence[Clause], new: Sequence[Clause]) -> Iterator[str]:
    """Yield a line for each clause that the other query lacks in that place."""
    matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new], autojunk=False)
    for change, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if change != "equal":
            for place, text in [*old[old_start:old_end], *new[new_start:new_end]]:
                shown = text if len(text) <= _MAX_SHOWN else f"{text[: _MAX_SHOWN - 1]}…"
                yield printable(f"{place}: {shown}")
