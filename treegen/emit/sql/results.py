"""The expressions for a model's predictions, probabilities, rule number and reason."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple, assert_never

from treegen.emit.sql.columns import read_inputs
from treegen.emit.sql.conditions import CaseWriter
from treegen.emit.sql.decimals import Restated, holds_settling, is_settling
from treegen.emit.sql.expressions import ExpressionWriter
from treegen.emit.sql.merging import may_merge
from treegen.emit.sql.ranges import either
from treegen.emit.sql.scope import NULL, SqlScope, Term, after_checks, indented, latest_step
from treegen.emit.sql.scores import ScoreWriter, can_be_exact, exact_numbers
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, results
from treegen.rules.ast.nodes import (
    Call,
    ComputedLeaf,
    Expression,
    Kind,
    Leaf,
    Let,
    Program,
    Result,
    Score,
    ScoreLeaf,
    Value,
)
from treegen.rules.runtime import ensembles

_MAX_BRANCHES = 32
"""Of one CASE that looks a rule up. More rules are first divided into ranges."""


class Wanted(NamedTuple):
    """What the SQL around the results will be."""

    can_name: bool
    """Whether it can have steps."""
    proba: bool = False
    why: bool = False
    finds_rule_once: bool = False


class ResultWriter:
    """Writes the columns that a model adds.

    Either a step finds each row's rule and the columns look their values up by it, or each column walks the
    main tree anew. The first is the shorter, and the second the faster for a large tree.
    """

    def __init__(self, model: Restated, scope: SqlScope, wanted: Wanted) -> None:
        program = model.computed
        self._program, self._written, self._scope = program, model.written, scope
        scope.unsettled, scope.may_merge = model.unsettled, may_merge(model)
        restated = ensembles.on_margins(program)
        self._rules = queries.rules(restated)
        self._expressions = ExpressionWriter(scope, program, wanted.can_name, wanted.why)
        self._scores: dict[str, ScoreWriter] = {}
        main_depth = tree_depth = scope.dialect.case_depth
        if queries.used_scores(program) and scope.steps is None:
            # The scores' trees stand inside the main tree, so the two share the limit.
            main_depth //= 3
            tree_depth -= main_depth
        self._add_values(restated, tree_depth)
        count = len(program.outputs)
        self._results = list(zip(*(results(rule, count) for rule in self._rules), strict=True))
        self._computed: dict[int, Term] = {}
        self._rule: Term | None = None
        self._checks = [] if scope.checks_in_where or scope.is_chained else scope.checks
        """WHEN clauses that come before every result, so that no filter on one can skip them."""
        # Where steps are limited, those that are left go to the results, which cannot do without them.
        has_room = scope.last_step() < (scope.dialect.steps or math.inf) / 2
        if (wanted.finds_rule_once and has_room) or self._rules_settle(restated):
            self._rule = self._find_rule(CaseWriter(scope, restated.root, main_depth))
        for output, column in zip(program.outputs, self._results, strict=True):
            self._add_computed(output.name, column, is_reused=wanted.proba)
        if self._rule is None:
            below = max((term.depth + wanted.proba for term in self._computed.values()), default=0)
            self._tree = CaseWriter(scope, restated.root, main_depth - below)
            self._check_once()

    def _rules_settle(self, restated: Program) -> bool:
        """Whether some of several rules return a settled number, for which steps need the row's rule."""
        has_choice = self._scope.steps is not None and len(self._rules) > 1
        return has_choice and holds_settling(*computed(restated.root))

    def _check_once(self) -> None:
        """Move the checks of a SELECT into a step, if it has steps. Each result then reads their outcome."""
        scope = self._scope
        if self._checks and scope.rows is not None and scope.steps is not None:
            checked = scope.steps.name("checked", Term(after_checks(self._checks, "1")), is_integer=True)
            self._checks = [f"WHEN {checked.sql} IS NULL THEN NULL"]

    def _add_values(self, restated: Program, tree_depth: int) -> None:
        scope, program = self._scope, self._program
        read_inputs(scope, program)
        lets = {let.name: let for let in restated.lets}
        read = queries.names_in_expressions(program) if program.scores else set()
        given = (result for rule in self._rules for result in results(rule))
        returned = {result.name for result in given if isinstance(result, ScoreLeaf)}
        exact = returned.union(exact_numbers(program)) if can_be_exact(scope) else set()
        inputs_step = None
        for step in queries.in_computing_order(program):
            if isinstance(step, Let):
                self._expressions.add_let(lets[step.name])
                continue
            inputs_step = scope.last_step() if inputs_step is None else inputs_step
            self._scores[step.name] = ScoreWriter(
                scope, step, inputs_step, tree_depth, exact, self._expressions
            )
            self._scores[step.name].add_readings(read)

    @cached_property
    def _keys(self) -> list[int]:
        """What the step calls each rule: its number, or -1, -2 and so on for a `require`."""
        numbers = queries.rule_numbers(self._program)
        return [number or -1 - place for place, number in enumerate(numbers)]

    def _find_rule(self, tree: CaseWriter) -> Term:
        scope = self._scope
        assert scope.steps is not None
        walk = tree.write(list(map(str, self._keys)), [rule.reason for rule in self._rules], self._checks)
        return scope.steps.name("rule", Term(walk, scope.last_step()), is_integer=True)

    def _add_computed(self, output: str, column: Sequence[Result], *, is_reused: bool) -> None:
        """Write an output's computed results. Those that settle or round alike share that long formula."""
        writer = self._expressions
        by_digits: dict[tuple[Expression, ...], dict[int, Call]] = {}
        settling: dict[int, Expression] = {}
        for place, result in enumerate(column):
            match result:
                case ComputedLeaf(Call("round") as call) if self._rule:
                    by_digits.setdefault(call.arguments[1:], {})[place] = call
                case ComputedLeaf(Call("as_decimal") as call) if self._rule:
                    settling[place] = call
                case ComputedLeaf(expression) if expression is not None:
                    self._computed[id(result)] = writer.prediction(expression, output, is_reused=is_reused)
        if settling:
            term = writer.as_result(self._one_of(settling, output), is_reused=is_reused)
            self._computed.update((id(column[place]), term) for place in settling)
        for roundings in by_digits.values():
            numbers = {place: call.arguments[0] for place, call in roundings.items()}
            unrounded = self._one_of(numbers, output)
            if len(numbers) > 1:
                unrounded = self._scope.name(f"{output}_unrounded", unrounded)
            rounded = writer.rounded(unrounded, next(iter(roundings.values())))
            term = writer.as_result(rounded, is_reused=is_reused)
            self._computed.update((id(column[place]), term) for place in roundings)

    def _one_of(self, numbers: Mapping[int, Expression], output: str) -> Term:
        """Return the number of the row's rule, where that is one of the rules at these places."""
        first, *others = numbers.values()
        # A number is settled in steps, where only a CASE keeps it from overflowing on another rule's rows.
        if not others and not is_settling(first):
            return self._expressions.value(first, output)
        return self._expressions.one_of([first, *others], output, partial(self._chosen, list(numbers)))

    def _chosen(self, places: Sequence[int], terms: Sequence[Term]) -> Term:
        assert self._rule is not None
        by_place = dict(zip(places, terms, strict=True))
        sql = self._looked_up([by_place.get(place, Term(NULL)).sql for place in range(len(self._rules))])
        # If all the rules agree, there is no CASE.
        only = next((term for term in terms if term.sql == sql), Term(sql))
        found = either([term.range for term in terms])
        return Term(sql, latest_step([self._rule, *terms]), binding=only.binding, range=found)

    def predictions(self) -> list[str]:
        """Write the prediction of each output."""
        predictions = []
        reasons = [rule.reason for rule in self._rules]
        for single, column in zip(queries.each_output(self._program), self._results, strict=True):
            is_whole = queries.has_whole_labels(single)
            by_rule = [self._prediction(result, is_whole) for result in column]
            predictions.append(self._by_rule(by_rule, single.output.kind, reasons))
        return predictions

    def probabilities(self) -> list[str]:
        (column,), labels = self._results, queries.outcomes(self._program)
        by_rule = [
            self._shares(result, labels) if score is None else self._score_shares(result, score, labels)
            for result, score in zip(column, queries.probability_scores(self._program), strict=True)
        ]
        return [self._by_rule(shares, "number") for shares in zip(*by_rule, strict=True)]

    def rule(self) -> str:
        numbers = queries.rule_numbers(self._program)
        if self._rule is None:
            return self._tree.write(list(map(str, numbers)), checks=self._checks)
        key = self._rule.sql
        return f"CASE WHEN {key} > 0 THEN {key} ELSE 0 END" if 0 in numbers else key

    def rule_index(self) -> str:
        """Write the rule's index, which unlike its number tells the guards apart."""
        return self._by_rule(list(map(str, range(len(self._rules)))), "number")

    def reason(self) -> str:
        literal = self._scope.literal
        reasons = [NULL if rule.reason is None else literal(rule.reason) for rule in self._rules]
        return self._by_rule(reasons, "text")

    def why(self) -> str:
        # The wording takes a while to load, and most exports do without it.
        from treegen.emit.sql.why import why_by_rule

        scope = self._scope
        texts, depth = why_by_rule(scope, self._written)
        if self._rule or set(texts) == {NULL}:
            return self._by_rule(texts, "text")
        tree = CaseWriter(scope, self._program.root, scope.dialect.case_depth - depth)
        return tree.write(texts, checks=self._checks)

    def _by_rule(self, values: Sequence[str], kind: Kind, reasons: Sequence[str | None] = ()) -> str:
        if all(value == NULL for value in values):
            return self._scope.dialect.null(kind)
        if self._rule is None:
            return self._tree.write(values, reasons, self._checks)
        if self._checks and len(set(values)) == 1:
            # The checks run with the rule, which this value would otherwise not need.
            return after_checks([f"WHEN {self._rule.sql} IS NULL THEN NULL"], values[0])
        return self._looked_up(values)

    def _looked_up(self, values: Sequence[str]) -> str:
        """Write the value of the rule that the step found."""
        assert self._rule is not None
        return _lookup(self._rule.sql, sorted(zip(self._keys, values, strict=True)))

    def _prediction(self, result: Result, has_whole_labels: bool) -> str:
        match result:
            case Leaf():
                return self._label(result.value, has_whole_labels)
            case ScoreLeaf():
                return self._scores[result.name].prediction(partial(self._label, is_whole=has_whole_labels))
            case ComputedLeaf():
                return self._computed.get(id(result), Term(NULL)).sql
        assert_never(result)

    def _label(self, value: Value, is_whole: bool) -> str:
        return str(int(value)) if is_whole and isinstance(value, float) else self._scope.literal(value)

    def _shares(self, result: Result, labels: tuple[Value, ...]) -> list[str]:
        """Write the probabilities of a rule that does not take them from a score."""
        output = self._program.output
        if shares := queries.own_probabilities(output, result, labels):
            return list(map(self._scope.literal, shares))
        term = None if output.outcome else self._computed.get(id(result))
        return [NULL if term is None else self._expressions.is_label(term, label) for label in labels]

    def _score_shares(self, result: Result, score: Score, labels: tuple[Value, ...]) -> list[str]:
        """Write the probabilities that a rule takes from a score. A computed action may be missing."""
        shares, term = self._scores[score.name].shares(labels), self._computed.get(id(result))
        if term is None:
            return shares
        return [f"CASE WHEN ({term.sql}) IS NOT NULL THEN {share} END" for share in shares]


def _lookup(rule: str, values: Sequence[tuple[int, str]]) -> str:
    """Write the value that stands beside the key in `rule`. The keys rise, and one of them is the row's."""
    keys: dict[str, list[str]] = {}
    for key, value in values:
        keys.setdefault(value, []).append(str(key))
    if len(keys) == 1:
        return values[0][1]
    if len(keys) > _MAX_BRANCHES:
        size = max(_MAX_BRANCHES, math.ceil(len(values) / _MAX_BRANCHES))
        parts = [values[start : start + size] for start in range(0, len(values), size)]
        tests = [f"<= {part[-1][0]}" for part in parts]
        branches = [_lookup(rule, part) for part in parts]
    else:
        branches = sorted(keys, key=lambda value: value == NULL)
        tests = [
            f"IN ({', '.join(keys[value])})" if len(keys[value]) > 1 else f"= {keys[value][0]}"
            for value in branches
        ]
    clauses = [f"WHEN {rule} {test} THEN {sql}" for test, sql in zip(tests, branches, strict=True)]
    clauses[-1:] = [] if branches[-1] == NULL else [f"ELSE {branches[-1]}"]
    return "CASE" + "".join(f"\n  {indented(clause)}" for clause in clauses) + "\nEND"
