"""Why each row gets its answer: its rule's conditions, and the inputs that moved an ensemble's score most."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from treegen.emit.text.rule_conditions import SEPARATOR, RuleConditions
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read, results
from treegen.rules.ast.nodes import Leaf, Node, Program, Score, ScoreLeaf, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.calculator import Calculator
from treegen.rules.runtime.evaluator import Outcome
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Column, Indices, Table
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.attribution import Attribution
from treegen.scoring.summary import group_numbers

_MOST_INPUTS = 3
_CELLS_AT_ONCE = 2**22


class Why:
    """Words the reasons for a program's answers, row by row."""

    def __init__(self, program: Program) -> None:
        self._program, self._rules = program, queries.rules(program)
        self._conditions = RuleConditions(program)
        self._clauses = cache(lambda rule: [_Clause(tree) for tree in self._conditions.of_row(rule)])
        self._attribution = cache(Attribution)
        self._outputs_by_score = {
            result.name: output.name
            for rule in self._rules
            for output, result in zip(program.outputs, results(rule), strict=False)
            if isinstance(result, ScoreLeaf) and len(program.outputs) > 1
        }

    def column(self, outcome: Outcome) -> Column:
        """Return each row's explanation as text, which is missing where a rule takes every row."""
        texts: dict[str, int] = {}
        codes = np.empty(len(outcome.rule))
        for rows in _positions_by_value(outcome.rule):
            rule = int(outcome.rule[rows[0]])
            parts = [clause.picked(outcome.calculator, rows) for clause in self._clauses(rule)]
            for score, number in self._scores_behind(rule):
                parts.append((self._moves(outcome, rows, score, number), np.arange(len(rows))))
            places, examples = group_numbers([picks for _, picks in parts], len(rows))
            found = (
                SEPARATOR.join(filter(None, (choices[picks[row]] for choices, picks in parts)))
                for row in examples.tolist()
            )
            coded = [texts.setdefault(text, len(texts)) if text else np.nan for text in found]
            codes[rows] = np.array(coded)[places]
        return Column("text", codes, tuple(texts))

    def _scores_behind(self, index: int) -> Iterator[tuple[Score, int | None]]:
        """Yield each score that a rule depends on, with the position of the number that it reads.

        The position is None if the score gives the prediction itself.
        """
        if not self._program.scores:
            return
        rule = self._rules[index]
        direct = [*self._conditions.names(index), *names_read(*computed(rule))]
        read = queries.with_operands(self._program.lets, direct)
        for score in queries.used_scores(self._program):
            if any(isinstance(result, ScoreLeaf) and result.name == score.name for result in results(rule)):
                yield score, None
            else:
                numbers = enumerate(ensembles.number_names(score))
                yield from ((score, place) for place, name in numbers if name in read)

    def _moves(self, outcome: Outcome, rows: Indices, score: Score, number: int | None) -> list[str]:
        """Word the inputs that moved each row's score most, as in "income is 900 (+0.83 for bad)".

        For a predicted class, only those that spoke for it are named.
        """
        attribution, texts = self._attribution(score), []
        names, columns = attribution.names, outcome.calculator.columns
        step = max(1, _CELLS_AT_ONCE // max(1, len(names) * max(1, len(score.labels))))
        for part in np.split(rows, range(step, len(rows), step)):
            table = Table({name: columns[name].take(part) for name in names}, len(part))
            numbers = np.full(len(part), number or 0)
            is_class = number is None and bool(score.labels)
            if is_class:
                margins = outcome.margins[score.name][part]
                is_binary = margins.shape[1] < len(score.labels)
                numbers = (margins[:, 0] > 0).astype(int) if is_binary else margins.argmax(axis=1)
            amounts = attribution.amounts(table)[np.arange(len(part)), :, numbers]
            sizes = amounts if is_class else np.abs(amounts)
            ranked = np.argsort(-sizes, axis=1, kind="stable")[:, :_MOST_INPUTS].tolist()
            values = [table.columns[name].to_values() for name in names]
            about = self._subjects(score)
            for row, places in enumerate(ranked):
                label = about[numbers[row]]
                moves = (
                    f"{self._fact(names[at], values[at][row])} ({_signed(amounts[row, at])}{label})"
                    for at in places
                    if sizes[row, at] > 0
                )
                texts.append(SEPARATOR.join(moves))
        return texts

    def _subjects(self, score: Score) -> list[str]:
        """Word what each of the score's amounts speaks for. Among several scores, that needs its name."""
        labels = list(map(plain_value, score.labels))
        if len(self._program.scores) == 1:
            return [f" for {label}" for label in labels] or [""]
        name = self._outputs_by_score.get(score.name, score.name)
        return [f" for {name} {label}" for label in labels] or [f" for {name}"]

    def _fact(self, name: str, value: Value | None) -> str:
        wording = self._conditions.wording
        text = wording.words.unknown if value is None else plain_value(value)
        unit = "" if value is None else wording.unit(name)
        return wording.words.statement.format(wording.noun(name), f"{text} {unit}" if unit else text)


def _positions_by_value(values: Indices) -> list[Indices]:
    """Return, for each distinct value, the positions that hold it."""
    if not len(values):
        return []
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


def _signed(amount: float) -> str:
    return f"{amount:+,.0f}" if abs(amount) >= 10 else f"{amount:+.2g}"


class _Clause:
    """One part of a rule's explanation: a small tree that picks the wording which is true of a row."""

    def __init__(self, root: Node) -> None:
        self._texts = [str(end.value) for end in terminals(root) if isinstance(end, Leaf)]
        self._names = {atom.name for atom in queries.tests_in(root)}
        self._router = Router([root]) if self._names else None

    def picked(self, calculator: Calculator, rows: Indices) -> tuple[list[str], Indices]:
        """Return the texts, and which of them is true of each row."""
        if self._router is None:
            return self._texts, np.zeros(len(rows), dtype=np.intp)
        table = Table({name: calculator.columns[name].take(rows) for name in self._names}, len(rows))
        return self._texts, self._router.route_one(table)
