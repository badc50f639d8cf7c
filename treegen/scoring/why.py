"""Why each row gets its answer: its conditions and bands, and the inputs that moved an ensemble's score most.

An input's part in a score is found by following each row down each tree (Saabas's method).
"""

from collections.abc import Mapping
from functools import cache

import numpy as np

from treegen.emit.reasons.why import WhyPlan, signed
from treegen.emit.words.rule_conditions import SEPARATOR
from treegen.emit.words.wording import Wording
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Decision, Leaf, Node, Program, Score, Terminal, Value
from treegen.rules.ast.walk import fold_tree, terminals, visit_branches
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.evaluator import Outcome
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Column, Floats, Indices, Table
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.summary import group_numbers

_MAX_INPUTS = 3
_CELLS_AT_ONCE = 2**22


class Why:
    """Words the reasons for a program's answers, row by row."""

    def __init__(self, program: Program) -> None:
        self._plan = WhyPlan(program)
        self._clauses = cache(lambda rule: [Clause(tree) for tree in self._plan.clauses(rule)])
        self._attribution = cache(Attribution)

    def column(self, outcome: Outcome) -> Column:
        """Return each row's explanation as text, which is missing where a rule takes every row."""
        texts: dict[str, int] = {}
        codes = np.empty(len(outcome.rule))
        for rows in positions_by_value(outcome.rule):
            rule = int(outcome.rule[rows[0]])
            parts = [clause.picked(outcome.calculator.columns, rows) for clause in self._clauses(rule)]
            for score, number in self._plan.ensembles_behind(rule):
                parts.append((self._moves(outcome, rows, score, number), np.arange(len(rows))))
            places, examples = group_numbers([picks for _, picks in parts], len(rows))
            found = (
                SEPARATOR.join(filter(None, (str(choices[picks[row]]) for choices, picks in parts)))
                for row in examples.tolist()
            )
            coded = [texts.setdefault(text, len(texts)) if text else np.nan for text in found]
            codes[rows] = np.array(coded)[places]
        return Column("text", codes, tuple(texts))

    def _moves(self, outcome: Outcome, rows: Indices, score: Score, number: int | None) -> list[Value]:
        """Word the inputs that moved each row's score most, as in "income is 900 (+0.83 for bad)".

        For a predicted class, only those that spoke for it are named.
        """
        attribution, wording = self._attribution(score), self._plan.wording
        texts: list[Value] = []
        names, columns = attribution.names, outcome.calculator.columns
        for part in in_parts(rows, len(names) * max(1, len(score.labels))):
            table = Table({name: columns[name].take(part) for name in names}, len(part))
            numbers = np.full(len(part), number or 0)
            is_class = number is None and bool(score.labels)
            if is_class:
                margins = outcome.margins[score.name][part]
                is_binary = margins.shape[1] < len(score.labels)
                numbers = (margins[:, 0] > 0).astype(int) if is_binary else margins.argmax(axis=1)
            amounts = attribution.amounts(table)[np.arange(len(part)), :, numbers]
            sizes = amounts if is_class else np.abs(amounts)
            ranked = np.argsort(-sizes, axis=1, kind="stable")[:, :_MAX_INPUTS].tolist()
            values = [table.columns[name].to_values() for name in names]
            about = self._plan.subjects(score)
            for row, places in enumerate(ranked):
                label = about[numbers[row]]
                moves = (
                    f"{fact(wording, names[at], values[at][row])} ({signed(amounts[row, at])}{label})"
                    for at in places
                    if sizes[row, at] > 0
                )
                texts.append(SEPARATOR.join(moves))
        return texts


def fact(wording: Wording, name: str, value: Value | None) -> str:
    """Word a row's own value, as in "income is 900"."""
    text = wording.words.unknown if value is None else plain_value(value)
    unit = "" if value is None else wording.unit(name)
    return wording.words.statement.format(wording.noun(name), f"{text} {unit}" if unit else text)


def in_parts(rows: Indices, width: int) -> list[Indices]:
    """Split the rows, so that `width` numbers for each fit in memory."""
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    return np.split(rows, range(step, len(rows), step))


def positions_by_value(values: Indices) -> list[Indices]:
    """Return, for each distinct value, the positions that hold it."""
    if not len(values):
        return []
    order = np.argsort(values, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(values[order])) + 1)


class Clause:
    """One part of a rule's explanation: a small tree that picks the wording which is true of a row."""

    def __init__(self, root: Node) -> None:
        self._values = [end.value for end in terminals(root) if isinstance(end, Leaf)]
        self._names = {atom.name for atom in queries.tests_in(root)}
        self._router = Router([root]) if self._names else None

    def picked(self, columns: Mapping[str, Column], rows: Indices) -> tuple[list[Value], Indices]:
        """Return what the tree's leaves hold, and which of them is true of each row."""
        if self._router is None:
            return self._values, np.zeros(len(rows), dtype=np.intp)
        table = Table({name: columns[name].take(rows) for name in self._names}, len(rows))
        return self._values, self._router.route_one(table)


class Attribution:
    """Divides a row's score among the inputs.

    A step down a tree changes the mean of the leaves below, and the names that it tests share the change.
    Means go by the leaves' recorded rows. A row's amounts add up to its margin less that of the mean row.
    """

    def __init__(self, score: Score) -> None:
        self.score = score
        self.names = sorted(queries.names_tested(score))
        self._router = Router([tree.root for tree in score.trees])
        self._by_leaf = [self._paths(tree.root) for tree in score.trees]

    def _paths(self, root: Node) -> tuple[list[int], Floats]:
        """Return the positions of the names that a tree tests, and its amounts by leaf, name and margin."""
        tested = sorted({atom.name for atom in queries.tests_in(root)})
        means = self._means(root)
        start = np.zeros((len(tested), len(means[id(root)][1])))
        # For each level: the amounts before the decision's next branch, and the mean that they lead to.
        levels = [(start, means[id(root)][1])]
        by_leaf = [] if isinstance(root, Decision) else [start]
        for branch, parent, place, depth in visit_branches(root):
            del levels[depth + 1 :]
            taken, mean = levels[depth]
            if branch.condition is not None:
                # An `elif` chain is a test of one branch against all the later ones, again and again.
                rest = _pooled([means[id(later.body)] for later in parent.branches[place + 1 :]])[1]
                names = [tested.index(name) for name in names_read(branch.condition) if name in tested]
                taken, passed = taken.copy(), taken.copy()
                taken[names] += (means[id(branch.body)][1] - mean) / len(names)
                passed[names] += (rest - mean) / len(names)
                levels[depth] = passed, rest
            if isinstance(branch.body, Decision):
                levels.append((taken, means[id(branch.body)][1]))
            else:
                by_leaf.append(taken)
        return list(map(self.names.index, tested)), np.array(by_leaf)

    def _means(self, root: Node) -> dict[int, tuple[float, Floats]]:
        """Return the weight and the mean of each node, by its identity."""
        means: dict[int, tuple[float, Floats]] = {}
        has_rows = all(isinstance(end, Leaf) and end.support for end in terminals(root))

        def of_leaf(leaf: Terminal) -> tuple[float, Floats]:
            assert isinstance(leaf, Leaf)
            weight = leaf.support if has_rows and leaf.support else 1.0
            return means.setdefault(id(leaf), (weight, np.array(ensembles.contribution(self.score, leaf))))

        fold_tree(root, of_leaf, lambda node, inner: means.setdefault(id(node), _pooled(inner)))
        return means

    def amounts(self, table: Table) -> Floats:
        """Return the amounts by row, name and number of the score, on the scale of its margins."""
        score = self.score
        totals = np.zeros((table.size, len(self.names), len(score.start)))
        for rows, tree, ends in self._router.route(table):
            fed = ensembles.margins_fed(score, score.trees[tree])
            places, by_leaf = self._by_leaf[tree]
            totals[rows, places, fed.start : fed.stop] += by_leaf[ends]
        if score.combine == "mean":
            totals /= ensembles.divisors(score)
        return np.concatenate([-totals, totals], axis=2) if len(score.labels) > len(score.start) else totals


def _pooled(parts: list[tuple[float, Floats]]) -> tuple[float, Floats]:
    weights, means = zip(*parts, strict=True)
    return sum(weights), np.average(means, axis=0, weights=weights)
