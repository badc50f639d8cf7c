"""Choosing the columns to import, and naming each CASE that is left out."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlglot import exp

from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import nearest, option
from treegen.exchange.draft import refusal
from treegen.exchange.sql.idioms import is_decision
from treegen.exchange.sql.own_arithmetic import is_own_round
from treegen.exchange.sql.parts import title_of
from treegen.exchange.sql.scopes import Origin, Path, Scopes, query_of, sources_of
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.rules.syntax.literals import format_name, unused_name

_DEFAULT_OUTPUT = "prediction"
_OTHER_ROWS = (exp.AggFunc, exp.Window, exp.Query, exp.Filter)


class Output(NamedTuple):
    """A column to import."""

    name: str
    column: Sql
    path: Path = ()
    is_derived: bool = False
    """Whether it has no CASE of its own but reads one, so that it goes if rules cannot compute it."""
    is_nullable: bool = False
    """Whether an outer join on its path may find no row."""
    inside: str = ""
    """If it is only a CASE within a column, that column's name."""


class Chooser:
    """Finds the outputs in a file's statements."""

    def __init__(self, file: SqlFile, statements: Sequence[Sql], scopes: Scopes) -> None:
        self._file, self._statements, self._scopes = file, statements, scopes
        for statement in statements:
            for update in statement.find_all(exp.Update):
                for column in list(update.expressions):
                    _alias_assignment(column)
        self._holders = [holder for root in statements for holder in root.find_all(exp.Select, exp.Update)]
        self._reads: dict[int, bool] = {}

    def choices(self, targets: Sequence[str]) -> Iterator[list[Output]]:
        """Yield the sets of columns that could be imported, the best first."""
        first = self._statements[0] if len(self._statements) == 1 else None
        if first is not None and isinstance(first.unalias(), exp.Condition | exp.ByteString | exp.Null):
            if len(targets) > 1:
                raise refusal(
                    self._file.name, f"it has one CASE, and {option('target')} names several columns"
                )
            yield [Output(next(iter(targets), first.alias or _DEFAULT_OUTPUT), first)]
        elif targets:
            chosen = [output for target in targets for output in self._targeted(target)]
            if len({(id(output.column), output.path) for output in chosen}) < len(chosen):
                raise refusal(
                    self._file.name, f"it has one CASE, and {option('target')} names several columns"
                )
            yield _settled(chosen)
        else:
            deciding = self._deciding()
            if not deciding:
                others = "".join(f" (there is {what})" for _, what in self.left_out(())[:1])
                cause = f"no column in it is a CASE{others}; name another with {option('target')}"
                raise refusal(self._file.name, cause)
            self._refuse_rivals(deciding)
            for query in self._queries(deciding[0].root()):
                if found := [output for output in self._selected(query) if self._is_wanted(output)]:
                    yield _settled(found)

    def left_out(self, imported: Collection[int]) -> list[tuple[str, str]]:
        """List the place and a description of each outermost CASE whose `id` is not among `imported`."""
        found = []
        for statement in self._statements:
            for node in statement.dfs(prune=is_decision):
                if is_decision(node) and id(node) not in imported:
                    found.append((self._file.place(node), self._described(node)))
        return list(dict.fromkeys(found))

    def _described(self, case: Sql) -> str:
        column = case
        while column.parent is not None and not isinstance(column.parent, exp.Select | exp.Update):
            column = column.parent
        title = title_of(column.parent) if column.parent else ""
        if column.arg_key != "expressions":
            what = f"a CASE in {'the ' + column.key.upper() if column.parent else 'a statement'}"
            return f"{what} of {title}" if title else what
        name = self._file.rendering.restored(".".join(filter(None, (title, column.alias or "(no name)"))))
        return name if _decides(column) else f"a CASE inside an aggregate or a window, in {name}"

    def _deciding(self) -> list[Sql]:
        columns = (column for holder in self._holders for column in holder.expressions)
        return [column for column in columns if _decides(column) and not self._file.has_hole(column.alias)]

    def _queries(self, statement: Sql) -> Iterator[Sql]:
        """Yield the statement's final query, then those that it reads, the nearest first, then the rest."""
        holders = [holder for holder in self._holders if holder.root() is statement]
        pending: list[Sql] = [next(statement.find_all(exp.Select, exp.Update, exp.SetOperation))]
        seen = set()
        while pending or holders:
            query = pending.pop(0) if pending else holders.pop()
            if id(query) not in seen:
                seen.add(id(query))
                yield query
                if isinstance(query, exp.SetOperation):
                    pending += [query.this.unnest(), query.expression.unnest()]
                else:
                    pending += filter(None, map(query_of, sources_of(query).values()))

    def _selected(self, query: Sql) -> list[Output]:
        """List the computed columns that a query selects. One from a UNION counts once for each branch."""
        found: dict[tuple[int, Path], Output] = {}
        for name, origin in self._scopes.selected(query):
            for leaf in _leaves(origin):
                if leaf.definition is not None and not (leaf.fields or self._file.has_hole(name)):
                    is_own = _decides(leaf.definition) or self._file.is_export
                    output = Output(
                        name or _DEFAULT_OUTPUT, leaf.definition, leaf.path, not is_own, leaf.is_nullable
                    )
                    found.setdefault((id(leaf.definition), leaf.path), output)
        if self._file.is_export:
            # An export's results are the last SELECT's own, even where they only name a step.
            own = [column for column in query.expressions if _decides(column)]
            return [Output(column.alias or _DEFAULT_OUTPUT, column) for column in own] or list(found.values())
        return list(found.values())

    def _is_wanted(self, output: Output) -> bool:
        return _decides(output.column) or (output.is_derived and self._reads_a_case(output.column))

    def _reads_a_case(self, column: Sql) -> bool:
        if id(column) not in self._reads:
            read = (self._scopes.origin(part) for part in _own_row(column) if isinstance(part, exp.Column))
            definitions = (origin.definition for origin in read if origin.definition is not None)
            self._reads[id(column)] = any(_decides(each) or self._reads_a_case(each) for each in definitions)
        return self._reads[id(column)]

    def _targeted(self, target: str) -> list[Output]:
        """Find a column by its name, or by `with.name`. The only CASE of a file takes any name."""
        found: list[Output] = []
        for statement in self._statements:
            if statement.find(exp.Select, exp.Update) is not None:
                found += next(
                    filter(None, (self._called(target, query) for query in self._queries(statement))), []
                )
        if found:
            self._refuse_rivals([output.column for output in found])
            return found
        deciding = self._deciding()
        if len(deciding) == 1:
            return [Output(target, deciding[0])]
        names = [column.alias for column in deciding if column.alias]
        close = nearest(target, names)
        advice = f"did you mean {close}?" if close else f"it has {', '.join(names) or 'no named CASE'}"
        raise refusal(self._file.name, f"it computes no column {format_name(target)}; {advice}")

    def _called(self, target: str, query: Sql) -> list[Output]:
        title, found = title_of(query), []
        for output in self._selected(query):
            if output.name.lower() == target.lower():
                found.append(output._replace(name=target, is_derived=False))
            elif f"{title}.{output.name}".lower() == target.lower():
                found.append(output._replace(is_derived=False))
        return found

    def _refuse_rivals(self, columns: Sequence[Sql]) -> None:
        first = columns[0]
        if rival := next((column for column in columns if column.root() is not first.root()), None):
            advice = "keep one" if rival.alias == first.alias else f"choose a column with {option('target')}"
            cause = f"another query has its own CASE, at {self._file.place(first)}; {advice}"
            raise refusal(self._file.place(rival), cause)


def cases_inside(file: SqlFile, output: Output) -> list[Output]:
    """List each CASE of a column as an output of its own, for when rules cannot compute what is around it."""
    column = output.column
    if output.inside or column.parent is None or file.is_export or file.gaps_in(column):
        return []
    if is_decision(column.unalias().unnest()):
        return []
    walk = column.dfs(prune=lambda part: is_decision(part) or isinstance(part, (*_OTHER_ROWS, exp.Lambda)))
    name = f"{output.name}_case"
    return [output._replace(name=name, column=part, inside=output.name) for part in walk if is_decision(part)]


def with_distinct_names(outputs: Iterable[Output]) -> list[Output]:
    named: dict[str, Output] = {}
    for output in outputs:
        name = unused_name(output.name, named)
        named[name] = output._replace(name=name)
    return list(named.values())


def _settled(outputs: Sequence[Output]) -> list[Output]:
    """Give the outputs different names, and drop the aliases by which all of them are reached."""
    shared = 0
    while all(
        len(output.path) > shared and output.path[shared] == outputs[0].path[shared] for output in outputs
    ):
        shared += 1
    return with_distinct_names(output._replace(path=output.path[shared:]) for output in outputs)


def _leaves(origin: Origin) -> Iterator[Origin]:
    pending = [origin]
    while pending:
        part = pending.pop()
        if part.branches and part.word == "UNION":
            pending += [branch.under(part.path, part.is_nullable) for branch in reversed(part.branches)]
        else:
            yield part


def _alias_assignment(column: Sql) -> None:
    """Rewrite `SET name = value` as `value AS name`."""
    if isinstance(column, exp.EQ):
        column.replace(exp.Alias(this=column.expression, alias=exp.to_identifier(column.this.name)))


def _own_row(column: Sql) -> Iterator[Sql]:
    """Yield the parts of a column that are outside any aggregate, window or subquery."""
    return column.walk(prune=lambda part: isinstance(part, _OTHER_ROWS))


def _decides(column: Sql) -> bool:
    """Whether the column holds a CASE on its own row, or is an export's result."""
    return any(is_decision(part) or is_own_round(part) for part in _own_row(column)) or _reads_a_step(column)


def _reads_a_step(column: Sql) -> bool:
    """Whether this column of a SELECT gives a name to something that it takes from an export's steps."""
    names = (part.name for part in column.find_all(exp.Column))
    return isinstance(column, exp.Alias) and any(name.startswith(HELPER_PREFIX) for name in names)
