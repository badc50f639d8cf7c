"""How far each input moved an ensemble's score, by following each row down each tree (Saabas's method)."""

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Decision, Leaf, Node, Score, Terminal
from treegen.rules.ast.walk import fold_tree, terminals, visit_branches
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Floats, Table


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
