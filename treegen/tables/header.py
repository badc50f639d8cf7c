"""Finding a column by a name, which in a file need not be spelt exactly as the header has it."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from treegen.errors import TableError, nearest, option
from treegen.rules.syntax.literals import format_name
from treegen.tables.cells import RawTable
from treegen.tables.column_formats import CellError
from treegen.tables.text import clean, similar_name

_MAX_LISTED = 12


class Header:
    """The names of a table's columns, with the `positions` at which each stands."""

    def __init__(self, raw: RawTable) -> None:
        self.positions = _positions_by_name(raw)
        self._origin, self._types = raw.origin, raw.types
        self._is_file, self._is_text = raw.is_file, raw.is_text
        self._names_by_folded: dict[str, list[str]] = defaultdict(list)
        for name in self.positions:
            if raw.is_file:
                self._names_by_folded[clean(name).casefold()].append(name)
            else:
                self.position(name)  # Refuses a repeat: in memory, columns are also counted by position.

    def position(self, own: str) -> int:
        first, *others = self.positions[own]
        if others:
            twice = f"{format_name(own)} twice, as columns {first + 1} and {others[0] + 1}"
            raise CellError(self._origin, f"the header has {twice}; rename or remove one")
        return first

    def flat_name(self, name: str) -> str | None:
        """Return the name in the header that this one means, if any."""
        matches = self.matches(name)
        if len(matches) > 1:
            raise TableError(
                f"{self._origin}: columns {' and '.join(map(format_name, matches))} could each be "
                f"{format_name(name)}; rename one of them"
            )
        return matches[0] if matches else None

    def parent(self, name: str) -> str | None:
        """Return the column that the first part of a dotted name means. A database's are not looked into."""
        if "." not in name or self._types is not None:
            return None
        return self.flat_name(name.partition(".")[0])

    def database_may_hold(self, name: str) -> bool:
        """Whether a database has the name's column in another letter case, or the column of its parent."""
        folded = name.casefold()
        return any(own.casefold() in (folded, folded.partition(".")[0]) for own in self._types or ())

    def matches(self, name: object) -> list[str]:
        """Return the names of the columns that this name could mean."""
        if not isinstance(name, str):
            raise TableError(
                f"expected a column's name, not {type(name).__name__}; "
                "add the values to the table as a column, and give its name"
            )
        if name in self.positions:
            return [name]
        alike = self._names_by_folded.get(clean(name).casefold(), [])
        return [own for own in alike if clean(own) == clean(name)] or alike

    def advice_for(self, name: str, names: Sequence[str]) -> str:
        """Return advice for a name that is not among the table's `names`."""
        if "." in name and (parent := name.partition(".")[0]) in (self._types or ()):
            return f"if it is inside {format_name(parent)}, select it under that whole name in a query"
        if len(names) == 1 and self._is_text and name in names[0]:
            return f"its header reads as one column, so pass {option('separator')} if it holds several"
        if close := similar_name(name, names, 0.5) if "." in name else nearest(name, names):
            return f"did you mean {format_name(close)}?"
        listed = [format_name(own) for own in names[:_MAX_LISTED]]
        if len(names) > _MAX_LISTED:
            listed.append("...")
        hint = f". If the header is further down, pass {option('skip_rows')}" if self._is_file else ""
        return f"it has {', '.join(listed) or 'none'}{hint}"


def _positions_by_name(raw: RawTable) -> dict[str, list[int]]:
    """Map each name in the header to its positions, leaving out columns without a name.

    Names in a file are cleaned, unless that would make two alike.
    """
    cleaned = [clean(title) if raw.is_file else title for title in raw.header]
    uses = Counter(cleaned)
    positions: dict[str, list[int]] = {}
    for position, (title, tidy) in enumerate(zip(raw.header, cleaned, strict=True)):
        name = tidy if tidy and uses[tidy] == 1 else title
        if name:
            positions.setdefault(name, []).append(position)
    return positions
