"""Building the draft for a query's outputs: its inputs, its `let`s, and the parts that it has to give up."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import ModelImportError, option
from treegen.exchange.draft import (
    Declared,
    Draft,
    Expr,
    TypeInference,
    call,
    case,
    named,
    refusal,
)
from treegen.exchange.sql import parts, questions
from treegen.exchange.sql.column_types import KINDS, ColumnTypes, SqlType
from treegen.exchange.sql.context import Findings
from treegen.exchange.sql.expressions import Translator
from treegen.exchange.sql.idioms import is_decision
from treegen.exchange.sql.outputs import Output, cases_inside, with_distinct_names
from treegen.exchange.sql.parts import Part, Speller
from treegen.exchange.sql.questions import Use
from treegen.exchange.sql.scopes import Origin, Path, Scopes, sources_of
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.sql.storage import Source, stored_as
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import unused_name


class Query(NamedTuple):
    """The draft of a query, with what the summary says of it."""

    draft: Draft
    outputs: Sequence[Output]
    parts: list[Part]
    cases: set[int]
    """The `id` of each CASE that is in the rules, or in one of the parts."""


class NothingToComputeError(ModelImportError):
    """The refusal of outputs that would all be inputs."""


def read_query(file: SqlFile, scopes: Scopes, outputs: Sequence[Output], types: ColumnTypes) -> Query:
    """Translate the outputs. Where types then show a part to be inexact, start again with it as an input."""
    given_up: dict[int, str] = {}
    reserved: set[str] = set()
    while True:
        resolver = _Resolver(
            file, scopes, types, outputs[0].column.find_ancestor(exp.Select, exp.Update), given_up, reserved
        )
        results = resolver.results(outputs)
        if not resolver.inputs.keys().isdisjoint(resolver.lets):
            reserved |= resolver.inputs.keys()
            continue
        computed = list(map(resolver.decides, results))
        inner = [
            [] if decides else cases_inside(file, each)
            for each, decides in zip(outputs, computed, strict=True)
        ]
        if any(inner):
            outputs = with_distinct_names(
                each for cases, output in zip(inner, outputs, strict=True) for each in cases or [output]
            )
            continue
        if not any(computed):
            raise resolver.nothing_to_compute(outputs, results)
        kept = [
            each for each, decides in zip(outputs, computed, strict=True) if decides or not each.is_derived
        ]
        if len(kept) < len(outputs):
            outputs = kept
            continue
        query, findings = resolver.query(outputs, results)
        conflicts: dict[Expr, str] = {}
        kinds = TypeInference(query.draft, conflicts)
        if conflicts:
            given_up |= resolver.nodes_at_fault(conflicts)
            continue
        doubts = resolver.doubts(outputs, results, findings, kinds)
        if inexact := [doubt for doubt in doubts if not doubt.can_be_asked]:
            given_up |= {id(doubt.node): doubt.topic.otherwise for doubt in inexact}
            continue
        if doubts:
            raise questions.asking(file, doubts)
        _report(file, outputs, findings)
        return query


def _report(file: SqlFile, outputs: Sequence[Output], findings: Sequence[Findings]) -> None:
    """Refuse what only a dialect can settle, and give the warnings."""
    for found in findings:
        if found.needs_dialect:
            advice = f"name yours with {option('dialect', placeholder='NAME')}"
            raise file.refusal(found.node, f"{found.needs_dialect}; {advice}")
    for output in outputs:
        select = output.column.find_ancestor(exp.Select, exp.Update)
        if (
            select is not None
            and (where := select.args.get("where"))
            and "name_check" not in sources_of(select)
        ):
            file.warn("WHERE", where, "it is left out, so the rules answer for every row")
    for found in findings:
        for topic, message in found.warnings:
            file.warn(topic, found.node, message)


class _Resolver:
    """Resolves the names in one attempt at a query.

    A column of a table is an input, and so is a part that rules cannot compute. A column that the query
    computes on the way is a `let`.
    """

    def __init__(
        self,
        file: SqlFile,
        scopes: Scopes,
        types: ColumnTypes,
        home: Sql | None,
        given_up: dict[int, str],
        reserved: set[str],
    ) -> None:
        self._file, self._scopes, self._types = file, scopes, types
        self._given_up, self._reserved = given_up, reserved
        self._speller = Speller(file, scopes, home)
        self.translator = Translator(file, self, given_up)
        self.inputs: dict[str, Declared] = {}
        self.lets: dict[str, Expr] = {}
        self._columns: dict[tuple[Path, str], str] = {}
        """By its path and what its name stands for in the dialect, the name of a column's input."""
        self._parts: dict[str, tuple[Part, Sql]] = {}
        """By its input's name, each part with its node."""
        self._definitions: dict[tuple[int, Path, bool], Expr] = {}

    def results(self, outputs: Sequence[Output]) -> list[Expr]:
        """Translate the outputs. If there are several, each is a decision of its own under a `let`."""
        if len(outputs) == 1:
            return [self._computed(outputs[0].column, outputs[0].path)]
        results = []
        for name, column, path, _, is_nullable, _ in outputs:
            origin = Origin(name, path, definition=column, is_nullable=is_nullable and bool(path))
            results.append(self._defined(origin, (), column))
        return results

    def column(self, column: exp.Column, path: Path) -> Expr:
        origin = self._scopes.origin(column)
        if not origin.is_computed:
            value = self._table_column(origin, (*path, *origin.path))
        elif origin.definition is None or origin.fields:
            value = self._named(origin, path, self._unfollowed(origin, path, column))
        else:
            value = self._defined(origin, path, origin.definition)
        return self.translator.copied(value, replace(value, place=self._file.place(column)))

    def _defined(self, origin: Origin, path: Path, definition: Sql) -> Expr:
        """Return the value of a computed column, which is missing where an outer join finds no row."""
        whole = (*path, *origin.path)
        key = id(definition), whole, origin.is_nullable
        if key not in self._definitions:
            value = self._computed(definition, whole)
            if origin.is_nullable and (origin.has_subtotals or value.op == "name" or not origin.path):
                value = self._unfollowed(origin, path, definition)
            elif origin.is_nullable:
                cause = "it tells whether the outer join finds a row"
                is_joined = self._part(f"{'.'.join(whole)} is joined", definition, cause, "", "boolean")
                value = case([(is_joined, value)])
            self._definitions[key] = self._named(origin, path, value)
        return self._definitions[key]

    def _unfollowed(self, origin: Origin, path: Path, node: Sql) -> Expr:
        """Return the input for a column that the query computes in a way that rules cannot follow."""
        cause = "it comes from other rows"
        if origin.fields:
            cause = "it is a field of a computed value"
        elif origin.word == "OR ELSE":
            cause = f"{option('data', placeholder='TABLE')} shows whether the table has such a column"
        return self._part(self._speller.of_origin(origin, path), node, cause, origin.name)

    def part(self, node: Sql, path: Path, cause: str) -> Expr:
        alias = node.parent.alias if isinstance(node.parent, exp.Alias) else ""
        return self._part(self._speller.of_node(node, path), node, cause, alias)

    def decides(self, result: Expr) -> bool:
        """Whether rules compute something of an output, and do not just return one of the parts."""
        reached = self._reached([result])
        has_parts = any(expr.op == "name" and expr.text in self._parts for expr in reached)
        found = (self.translator.findings.get(expr) for expr in reached if expr.op == "case")
        return not has_parts or any(each is not None and is_decision(each.node) for each in found)

    def nothing_to_compute(self, outputs: Sequence[Output], results: Sequence[Expr]) -> ModelImportError:
        first = next((index for index, output in enumerate(outputs) if not output.is_derived), 0)
        names = [expr.text for expr in self._reached([results[first]]) if expr.op == "name"]
        found = [self._parts[name] for name in names if name in self._parts]
        (_, _, _, cause), node = next(
            (each for each in found if any(map(is_decision, each[1].walk()))), found[0]
        )
        if cause.startswith(self._file.name):
            return NothingToComputeError(cause)
        if not is_decision(node.unalias().unnest()) and any(map(is_decision, node.walk())):
            cause += "; give the CASE in it a column of its own"
        return NothingToComputeError(str(self._file.refusal(node.unalias(), cause)))

    def query(self, outputs: Sequence[Output], results: Sequence[Expr]) -> tuple[Query, list[Findings]]:
        """Return the query with only what its outputs read, and the findings about that."""
        root = results[0] if len(results) == 1 else call("rule", *results)
        reached = self._reached([root])
        names = {expr.text for expr in reached if expr.op == "name"}
        draft = Draft(
            self._file.name,
            {name: declared for name, declared in self.inputs.items() if name in names},
            {name: value for name, value in self.lets.items() if name in names},
            {output.name: Declared() for output in outputs},
            root,
        )
        if helper := next((name for name in draft.inputs if name.startswith(HELPER_PREFIX)), None):
            raise refusal(
                self._file.name, f"treegen wrote it, and computes {helper} in a way that it cannot read back"
            )
        found = [self.translator.findings[expr] for expr in reached if expr in self.translator.findings]
        findings = list({id(each): each for each in found}.values())
        used = [self._parts[name] for name in draft.inputs if name in self._parts]
        cases = {id(each.node) for each in findings} | self._speller.cases_in(part.sql for part, _ in used)
        return Query(draft, outputs, [part for part, _ in used], cases), findings

    def nodes_at_fault(self, conflicts: dict[Expr, str]) -> dict[int, str]:
        """Return the nodes to give up for these conflicts of type, or raise if that cannot help."""
        nodes = {}
        for expr, message in conflicts.items():
            found = self.translator.findings.get(expr)
            if found is None or id(found.node) in self._given_up:
                raise ModelImportError(message)
            # In SQLite a value may be text on some rows and a number on others, which no input can be.
            test = found.node.find_ancestor(exp.Predicate, exp.Select)
            is_mixed = self._file.meaning.parser == "sqlite" and not isinstance(found.node, exp.Predicate)
            nodes[id(test if is_mixed and isinstance(test, exp.Predicate) else found.node)] = message
        return nodes

    def doubts(
        self,
        outputs: Sequence[Output],
        results: Sequence[Expr],
        findings: Sequence[Findings],
        kinds: TypeInference,
    ) -> list[questions.Doubt]:
        uses = [use for found in findings for use in found.uses]
        for position, (output, result) in enumerate(zip(outputs, results, strict=True)):
            # A timestamp that is returned as a date would lose its time.
            if kinds.of(position) == "date" and id(output.column.unalias()) not in self._given_up:
                uses.append(Use(output.column.unalias(), "days", [result]))
        judged = (questions.doubt_of(self._file, use, kinds, self.translator.storages) for use in uses)
        return [*filter(None, judged), *(doubt for found in findings for doubt in found.doubts)]

    def _reached(self, roots: Sequence[Expr]) -> list[Expr]:
        """List the expressions that these read, through `let`s too, in the order of the text."""
        reached: dict[Expr, None] = {}
        pending = list(roots)
        while pending:
            if (expr := pending.pop()) not in reached:
                reached[expr] = None
                pending += reversed(expr.operands)
                if expr.op == "name" and expr.text in self.lets:
                    pending.append(self.lets[expr.text])
        return list(reached)

    def _computed(self, column: Sql, path: Path) -> Expr:
        if gaps := self._file.gaps_in(column):
            cause = f"{gaps[0]} writes part of it, so import the SQL that `dbt compile` writes"
            return self._part(self._speller.of_node(column, path), column, cause, column.alias)
        return self.translator.translate(column.unalias(), path)

    def _named(self, origin: Origin, path: Path, value: Expr) -> Expr:
        """Return a computed column's value, under a `let` unless it is a table's column or a constant."""
        read = value.operands[0] if value.op == "as" else value
        is_part = read.op == "name" and read.text in self._parts
        own = self._file.rendering.restored(origin.name).removeprefix(HELPER_PREFIX)
        name = ".".join([*path, *origin.path, own])
        if value.op == "constant" or (read.op == "name" and (not is_part or name in self._reserved)):
            return value
        is_known = value.op == "name" and name in self.lets and self.lets[name].text == value.text
        if not is_known:
            name = unused_name(name, self.lets, self.inputs, self._reserved)
            self.lets[name] = value
        return self.translator.storages.set(named(name), self.translator.storages.of(value))

    def _table_column(self, origin: Origin, path: Path) -> Expr:
        unquoted = self._file.meaning.unquoted
        if unquoted is None:
            identity = origin.name.lower()
        else:
            identity = origin.name if origin.is_quoted else unquoted(origin.name)
        key = path, identity + origin.fields.lower()
        if key not in self._columns:
            wanted = ".".join([*path, origin.name]) + origin.fields
            self._columns[key] = unused_name(self._types.spelled(wanted) or wanted, self.inputs)
        name = self._columns[key]
        sql_type = self._types.of(name)
        self._declare(
            name, self._types.stated(name), "text" if sql_type == "timestamp" else self._types.hint(name)
        )
        return self.translator.storages.set(named(name), frozenset({Source(sql_type, name, is_column=True)}))

    def _part(self, text: str, node: Sql, cause: str, alias: str, sql_type: SqlType | None = None) -> Expr:
        name = parts.shortened(text)
        if name in self._columns.values():
            name = f"({name})"
        stated = self._types.stated(name) or (self._types.stated(alias) if alias else None)
        sql_type = sql_type or parts.type_of(self._file, node) or stated
        self._parts.setdefault(name, (Part(name, text, self._file.place(node), cause), node))
        # A quoted hole, like any quoted constant, is text unless it meets another type.
        is_quoted = node.is_string and isinstance(node.parent, exp.EQ | exp.NEQ | exp.In | exp.If)
        hint: Kind | None = "text" if is_quoted or sql_type == "timestamp" else None
        self._declare(name, sql_type or ("number" if parts.is_number(self._file, node) else None), hint)
        storage = frozenset({Source(None, name)}) if sql_type is None else stored_as(sql_type)
        if parts.is_single(self._file, node):
            storage |= stored_as("single")
        return self.translator.storages.set(named(name), storage)

    def _declare(self, name: str, sql_type: SqlType | None, hint: Kind | None) -> None:
        """Declare an input. A timestamp stays whole, as text, unless the rules read its day."""
        kind = None if sql_type is None or sql_type == "timestamp" else KINDS[sql_type]
        self.inputs.setdefault(name, Declared(kind, hint=hint))
