"""Proving that scores of two models have the same value on every input, however their trees are written."""

from dataclasses import replace

from treegen.analysis.diff.align import align
from treegen.analysis.diff.overlay import Overlay
from treegen.analysis.solver.budget import OutOfWorkError, Work
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Output, Program, Score, Terminal, Tree
from treegen.rules.ast.walk import map_tree
from treegen.rules.runtime.ensembles import contribution


def equivalent_scores(old: Program, new: Program, work: Work) -> dict[str, str]:
    """Match scores of the new model to old ones that provably have the same value on every input.

    Their trees must add the same, one by one, however they are written.
    """

    def are_equivalent(first: Score, second: Score) -> bool:
        return _head(first) == _head(second) and all(
            _predict_alike(_alone(old, first, one), _alone(new, second, other), work)
            for one, other in zip(first.trees, second.trees, strict=True)
        )

    found, candidates = {}, queries.used_scores(old)
    for score in queries.used_scores(new):
        # Of several, the namesake is the one that the rules are likely to use in the same places.
        in_order = sorted(candidates, key=lambda other_score: other_score.name != score.name)
        if same := next(
            (other_score for other_score in in_order if are_equivalent(other_score, score)), None
        ):
            found[score.name] = same.name
    return found


def _head(score: Score) -> object:
    """Return all that defines a score besides the contents of its trees."""
    # In Python `True == 1.0`, so labels are compared as text.
    return score.link, score.combine, score.start, repr(score.labels), [tree.label for tree in score.trees]


def _alone(program: Program, score: Score, tree: Tree) -> Program:
    """Return the tree as a model that predicts what it adds to the score."""

    def spelt(end: Terminal) -> Leaf:
        assert isinstance(end, Leaf)
        return Leaf(repr([part + 0.0 for part in contribution(score, end)]))

    return replace(program, root=map_tree(tree.root, spelt), outputs=(Output("", "text"),), scores=())


def _predict_alike(old: Program, new: Program, work: Work) -> bool:
    """Whether the two programs are proved to predict alike."""
    overlay = Overlay(align(old, new, {}), work)
    try:
        return all(overlay.search.is_empty(region) for _, _, region in overlay.pairs())
    except OutOfWorkError:
        return False
