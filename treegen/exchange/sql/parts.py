"""The parts of a query that rules cannot compute, each of which becomes an input: their names and types.

`diff` matches inputs by name. So a part's name is its SQL in one layout, with each computed column in it
replaced by its definition. Two parts then have one name only if they have one value.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, cast

from sqlglot import exp

from treegen.exchange.sql.column_types import SqlType
from treegen.exchange.sql.idioms import is_decision
from treegen.exchange.sql.scopes import Origin, Path, Scopes, branches
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.sql.template_values import digest
from treegen.rules.syntax.literals import printable

_MAX_NAME = 160
_RANDOM = re.compile(
    r".*(rand|uuid).*|newid|next_?val.*|clock_timestamp|timeofday|sysdate|uniform|normal|zipf|seq\d",
    re.IGNORECASE,
)
_READS_ROWS = (exp.AggFunc, exp.Window, exp.Query)
_DAY_OR_LONGER = re.compile(r"day|week.*|month|quarter|year|iso.*", re.IGNORECASE)
_TYPES: dict[SqlType, tuple[type[Sql], ...]] = {
    "boolean": (exp.Predicate, exp.Connector, exp.Not, exp.Escape, exp.RegexpLike, exp.RegexpILike),
    "integer": (exp.Count, exp.CountIf, exp.RowNumber, exp.Rank, exp.DenseRank, exp.Length, exp.DateDiff),
    "date": (exp.CurrentDate, exp.Date, exp.TsOrDsToDate, exp.LastDay, exp.DateFromParts),
    "timestamp": (exp.CurrentTimestamp, exp.CurrentDatetime, exp.UnixToTime, exp.AtTimeZone),
    "text": (exp.Lower, exp.Upper, exp.Trim, exp.SplitPart, exp.Substring, exp.Left, exp.Right, exp.Replace),
}
_NUMBERS = (
    exp.Sum,
    exp.Avg,
    exp.Mul,
    exp.Div,
    exp.Mod,
    exp.IntDiv,
    exp.Round,
    exp.Floor,
    exp.Ceil,
    exp.Pow,
    exp.Exp,
    exp.Ln,
    exp.Log,
)
_MACRO_TYPES: dict[str, SqlType] = {
    "split_part": "text",
    "concat": "text",
    "replace": "text",
    "current_timestamp": "timestamp",
}


class Part(NamedTuple):
    name: str
    sql: str
    """The same as the name, unless that had to be shortened."""
    place: str
    cause: str
    """Why rules cannot compute it."""


class Speller:
    """Spells columns and parts as the names of inputs. `home` is the SELECT that needs no mention.

    `stand_ins` has, by `id`, the computed columns to spell as a given word.
    """

    def __init__(
        self,
        file: SqlFile,
        scopes: Scopes,
        home: Sql | None,
        has_paths: bool = True,
        stand_ins: Mapping[int, str] | None = None,
    ) -> None:
        self._file, self._scopes, self._home, self._has_paths = file, scopes, home, has_paths
        self._stand_ins = stand_ins or {}
        self._texts: dict[tuple[int, Path], str] = {}
        self._labels: dict[int, str] = {}
        self._draws: Counter[str] = Counter()
        self._cases: dict[str, set[int]] = {}
        self._met: set[int] = set()

    def cases_in(self, texts: Iterable[str]) -> set[int]:
        """Return the `id` of each CASE that these spellings include."""
        return set().union(*(self._cases.get(text, ()) for text in texts))

    def of_node(self, node: Sql, path: Path) -> str:
        """Spell an expression, or a column of a SELECT with the Jinja that parsing left out of it."""
        if id(node) in self._stand_ins:
            return ".".join([*path, self._stand_ins[id(node)]])
        key = id(node), path
        if key not in self._texts:
            self._texts[key] = self._noting_cases(lambda: self._spelled(node, path))
        self._met |= self._cases[self._texts[key]]
        return self._texts[key]

    def of_origin(self, origin: Origin, path: Path) -> str:
        return self._noting_cases(lambda: self._of_origin(origin, path))

    def _noting_cases(self, spell: Callable[[], str]) -> str:
        outer, self._met = self._met, set()
        text = spell()
        self._cases.setdefault(text, set()).update(self._met)
        self._met |= outer
        return text

    def _of_origin(self, origin: Origin, path: Path) -> str:
        path = (*path, *origin.path) if self._has_paths else ()
        if origin.branches:
            texts = [self._operand(branch, path) for branch in origin.branches]
            if origin.word == "OR ELSE":
                text = f"{texts[0]} if there is one, or else {texts[1]}"
            else:
                text = f"{self._column(origin, path)} from " + f" {origin.word} ".join(texts)
        elif origin.definition is None:
            return self._column(origin, path) + origin.fields
        else:
            text = self.of_node(origin.definition, path)
            if origin.is_nullable:
                label = f" in {self._label(origin.definition, path)}"
                text = text.removesuffix(label) + label + ", or NULL"
        return f"({text}){origin.fields}" if origin.fields else text

    def _column(self, origin: Origin, path: Path) -> str:
        unquoted, name = self._file.meaning.unquoted, origin.name
        heeds_case = unquoted is not None and (
            unquoted(name.lower()) if origin.is_quoted else name.lower()
        ) != (name if origin.is_quoted else name.lower())
        if not heeds_case and (unquoted is not str or name.islower()):
            name = name.lower()
        is_quoted = heeds_case or not name.isidentifier()
        return ".".join([*path, self._file.written(exp.to_identifier(name, quoted=is_quoted))])

    def _operand(self, origin: Origin, path: Path) -> str:
        text = shortened(self.of_origin(origin, path))
        return (
            text
            if not origin.is_computed or re.fullmatch(r"[\w.]+|'[^']*'|\w+\([^()]*\)", text)
            else f"({text})"
        )

    def _spelled(self, node: Sql, path: Path) -> str:
        value = node.unalias()
        while isinstance(value, exp.Paren):
            value = value.this
        holder = exp.Paren(this=value.copy())
        is_scoped = is_random = False
        # The columns of a subquery are its own, so they stay as they are written.
        walks = (tree.dfs(prune=lambda part: isinstance(part, exp.Query)) for tree in (value, holder.this))
        for part, copy in list(zip(*walks, strict=True)):
            is_template = isinstance(part, exp.Column) and self._file.has_hole(part.name)
            if isinstance(part, exp.Column) and not (is_template or part.is_star):
                text = self._operand(self._scopes.origin(part), path)
                if part.table and not self._has_paths:
                    text = f"{part.table.lower()}:{text}"
                copy.replace(exp.Var(this=text))
            if id(part) in self._stand_ins:
                copy.replace(exp.Var(this=".".join([*path, self._stand_ins[id(part)]])))
            if is_decision(part):
                self._met.add(id(part))
            is_macro = is_template and not self._file.written(part).startswith("{{ var(")
            is_scoped |= is_macro or isinstance(part, _READS_ROWS) or _may_aggregate(part)
            if isinstance(part, exp.Func):
                is_random |= bool(
                    _RANDOM.fullmatch(part.name if isinstance(part, exp.Anonymous) else part.key)
                )
        text = self._file.written(holder.this)
        if node.arg_key == "expressions" and (gaps := self._file.gaps_in(node)):
            text, is_scoped = f"{text} with {' '.join(gaps)}", True
        if is_scoped and (label := self._label(node, path)):
            text = f"{text} in {label}"
        if is_random and self._has_paths:
            self._draws[text] += 1
            text += f" #{self._draws[text]}" if self._draws[text] > 1 else ""
        return text

    def _label(self, node: Sql, path: Path) -> str:
        """Name the SELECT whose rows a part reads, and the way to it."""
        select = node.find_ancestor(exp.Select)
        if select is None or select is self._home:
            return ".".join(path)
        if id(select) not in self._labels:
            label = title_of(select) or "subquery"
            while label in self._labels.values() and self._has_paths:
                label += "'"
            self._labels[id(select)] = label
        label = self._labels[id(select)]
        return ".".join(path if path[-1:] == (label,) else (*path, label))


def title_of(select: Sql) -> str:
    """Return the name of the WITH or subquery that a SELECT is, with its number if it is part of a UNION."""
    whole = select
    while isinstance(whole.parent, exp.SetOperation | exp.Subquery) and not whole.alias:
        whole = whole.parent
    name = (whole.alias or (whole.parent.alias if whole.parent else "")).lower()
    selects = branches(whole)
    position = next((index for index, branch in enumerate(selects) if branch is select), 0)
    return f"{name or 'union'}_{position + 1}" if len(selects) > 1 else name


def shortened(text: str) -> str:
    """Return a text as a name: itself if it is short and plain, and else its start with a checksum."""
    if len(text) <= _MAX_NAME and text.isprintable():
        return text
    return f"{printable(text)[: _MAX_NAME // 2]}… #{digest(text)}"


def type_of(file: SqlFile, node: Sql) -> SqlType | None:
    """Return a part's type where its outermost operation fixes it. A day at midnight counts as a date."""
    node = node.unalias().unnest()
    while isinstance(node, exp.Window | exp.Filter | exp.IgnoreNulls):
        node = node.this
    if isinstance(node, exp.Cast):
        return _named_type(file, node.to)
    if isinstance(node, exp.DateTrunc | exp.TimestampTrunc | exp.DatetimeTrunc):
        is_day = _DAY_OR_LONGER.fullmatch(node.text("unit")) and not node.args.get("zone")
        return "date" if is_day else "timestamp"
    if isinstance(node, exp.Column) and (macro := re.match(r"\{\{ dbt\.(\w+)\(", file.written(node))):
        return _MACRO_TYPES.get(macro[1])
    return next((name for name, classes in _TYPES.items() if isinstance(node, classes)), None)


def is_number(file: SqlFile, node: Sql) -> bool:
    """Whether a part is surely a number, though its type may be open."""
    node = node.unalias().unnest()
    if isinstance(node, exp.Column):
        return re.match(r"\{\{ dbt\.(datediff|length|position)\(", file.written(node)) is not None
    return isinstance(node.this if isinstance(node, exp.Window) else node, (*_NUMBERS, exp.Extract))


def is_single(file: SqlFile, node: Sql) -> bool:
    """Whether a part may be a float32, because it is a cast to one or computes with one."""
    casts = (each.to.this for each in node.find_all(exp.Cast))
    is_cast = not file.meaning.float_is_double and exp.DataType.Type.FLOAT in casts
    return is_cast and type_of(file, node) in ("float", None)


def _named_type(file: SqlFile, named: exp.DataType) -> SqlType | None:
    kind, types = named.this, exp.DataType
    if any(file.has_hole(parameter.name) for parameter in named.expressions):
        return None
    if file.meaning.parser == "sqlite" and kind in (types.Type.BOOLEAN, *types.TEMPORAL_TYPES):
        return "number"  # SQLite reads the name of a type that it lacks as NUMERIC.
    if kind == types.Type.BOOLEAN:
        return "boolean"
    if kind in (types.Type.DATE, types.Type.DATE32):
        return "date"
    families = {
        "integer": types.INTEGER_TYPES - {types.Type.BIT},
        "float": types.FLOAT_TYPES,
        "decimal": set() if file.meaning.parser == "sqlite" else types.REAL_TYPES,
        "text": types.TEXT_TYPES,
        "timestamp": types.TEMPORAL_TYPES,
    }
    return cast(SqlType | None, next((name for name, kinds in families.items() if kind in kinds), None))


def _may_aggregate(node: Sql) -> bool:
    """Whether this is a function that sqlglot does not know, in a SELECT that groups its rows."""
    select = node.parent_select if isinstance(node, exp.Anonymous) else None
    return select is not None and select.args.get("group") is not None
