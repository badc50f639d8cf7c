"""Giving each computed prediction a name, so that the prover can be asked about it."""

from dataclasses import replace

from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Call, Compare, Let, Program, Reference, Score
from treegen.rules.ast.walk import map_tree
from treegen.rules.runtime import ensembles


def with_named_results(program: Program, *, only_scores: bool = False) -> Program:
    """Return a program with the same predictions, in which each is a constant, missing or a `Reference`.

    It lacks the probabilities of scores. With `only_scores`, formulas stay in their rules.
    """
    if only_scores and not program.scores:
        return program
    names = ResultNames(program)

    def result(old: nodes.Result) -> nodes.Result:
        if isinstance(old, nodes.ScoreLeaf):
            return nodes.ComputedLeaf(names.of_score(old.name), old.reason, at=old.at)
        if isinstance(old, nodes.ComputedLeaf) and old.expression is not None and not only_scores:
            return replace(old, expression=names.of(old.expression, "the prediction"))
        return old

    def terminal(old: nodes.Terminal) -> nodes.Terminal:
        if isinstance(old, nodes.MultiLeaf):
            return replace(old, results=tuple(map(result, old.results)))
        return result(old) if isinstance(old, nodes.Result) else old

    root = map_tree(program.root, terminal)
    return replace(program, root=root, lets=tuple(names.lets), scores=tuple(names.scores))


class ResultNames:
    """The program's `let`s and scores, with those that its results need added."""

    def __init__(self, program: Program) -> None:
        self.lets, self.scores = list(program.lets), list(program.scores)
        numbers = (name for score in program.scores for name in (score.name, *ensembles.number_names(score)))
        self._taken = {*program.kinds, *numbers, *(named.name for named in program.sets)}
        self._by_score: dict[str, Reference] = {}

    def _unused(self, stem: str) -> str:
        name = stem if stem not in self._taken else f"{stem} {len(self._taken)}"
        while name in self._taken:
            name += "'"
        self._taken.add(name)
        return name

    def of(self, expression: nodes.Expression, stem: str) -> Reference:
        if isinstance(expression, Reference):
            return expression
        self.lets.append(Let(self._unused(stem), expression))
        return Reference(self.lets[-1].name, expression.kind)

    def of_score(self, name: str) -> Reference:
        if name not in self._by_score:
            score = next(score for score in self.scores if score.name == name)
            self._by_score[name] = self._class_of(score) if score.labels else Reference(name)
        return self._by_score[name]

    def _class_of(self, score: Score) -> Reference:
        """Define a score's class: the first label with the largest margin."""
        if len(score.labels) == 1:
            return self.of(nodes.Constant(score.labels[0]), f"class of {score.name}")
        margins = self._margins(score)
        if len(margins) == 1:
            tests = [Compare(margins[0].name, "<=", 0.0)]
        else:
            largest = self.of(Call("max", tuple(margins)), f"largest margin of {score.name}")
            leads = (self.of(Call(">=", (margin, largest), "boolean"), "leads") for margin in margins[:-1])
            tests = [Compare(lead.name, "==", True) for lead in leads]
        leaves = map(nodes.Leaf, score.labels)
        root = nodes.Decision(tuple(map(nodes.Branch, [*tests, None], leaves)))
        return self.of(nodes.Cases(root, nodes.kind_of(score.labels[0])), f"class of {score.name}")

    def _margins(self, score: Score) -> list[Reference]:
        """Define a plain score for each margin, unless the score's own numbers are its margins."""
        if ensembles.is_vote(score):
            return list(map(Reference, ensembles.number_names(score)))
        margins = []
        for place, start in enumerate(score.start):
            feeding = (tree for tree in score.trees if place in ensembles.margins_fed(score, tree))
            trees, formulas = (
                tuple(replace(tree, label=None) for tree in feeding),
                score.formulas[place : place + 1],
            )
            name = self._unused(f"margin of {ensembles.number_names(score)[place - len(score.start)]}")
            if trees or formulas:
                self.scores.append(Score(name, trees, "identity", score.combine, (start,), (), formulas))
            else:
                self.lets.append(Let(name, nodes.Constant(start)))
            margins.append(Reference(name))
        return margins
