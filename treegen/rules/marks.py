"""The marks on grown subtrees: finding them, telling which a person has edited, and renewing them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeAlias

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.expressions import names_read, results
from treegen.rules.ast.nodes import Growth, Node, Program
from treegen.rules.ast.walk import (
    comment_lines,
    conditions,
    decision,
    fold,
    terminals,
    visit_branches,
    written_branches,
)
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.stamp import checksum_of
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.printer import format_result, quote_dotted_names


class Block(NamedTuple):
    """The body of a branch, or the whole decision behind the guards, with any mark on it."""

    rules: Node
    growth: Growth | None


Change: TypeAlias = Callable[[Block], Block]


def map_blocks(program: Program, change: Change) -> Program:
    """Pass each block through `change`. The innermost come first, and the terminals in file order."""
    guards, root = queries.split_guards(program)

    def inner(branch: nodes.Branch) -> tuple[nodes.Branch, ...]:
        return written_branches(branch.body) if isinstance(branch.body, nodes.Decision) else ()

    def rebuilt(branch: nodes.Branch, branches: list[nodes.Branch]) -> nodes.Branch:
        rules, growth = change(Block(decision(branches) if branches else branch.body, branch.growth))
        return replace(branch, body=rules, growth=growth)

    top = fold(nodes.Branch(None, root, program.growth), inner, rebuilt)
    return replace(program, root=behind_guards(guards, top.body), growth=top.growth)


def marked_blocks(program: Program) -> Iterator[tuple[Growth, Node]]:
    """Yield each mark with its rules, in file order."""
    root = queries.split_guards(program)[1]
    if program.growth is not None:
        yield program.growth, root
    for visit in visit_branches(root, as_written=True):
        if visit.branch.growth is not None:
            yield visit.branch.growth, visit.branch.body


def unedited_marks(program: Program) -> list[Growth]:
    """List the marks whose rules are as they were grown. A mark with no checksum says that they are."""
    blocks = marked_blocks(program)
    return [growth for growth, rules in blocks if growth.checksum in (None, _checksum(program, rules))]


def intact_marks(program: Program) -> list[Growth]:
    """List the marks whose checksum proves that their rules are as they were grown."""
    return [growth for growth in unedited_marks(program) if growth.checksum]


def learned_terminals(program: Program) -> set[int]:
    """Return the indices of the terminals under an intact mark. No person set their answers."""
    intact = set(map(id, intact_marks(program)))
    learned = {
        id(end)
        for growth, rules in marked_blocks(program)
        if id(growth) in intact
        for end in terminals(rules)
    }
    return {index for index, end in enumerate(terminals(program.root)) if id(end) in learned}


def with_checksums(program: Program, marks: Iterable[Growth]) -> Program:
    """Give each of these marks the checksum of its rules as they are now."""
    # By identity, since two marks can be equal.
    chosen = set(map(id, marks))

    def renewed(block: Block) -> Block:
        if block.growth is None or id(block.growth) not in chosen:
            return block
        return block._replace(growth=replace(block.growth, checksum=_checksum(program, block.rules)))

    return map_blocks(program, renewed) if chosen else program


def marked_as_grown(program: Program) -> Program:
    """Mark the whole decision behind the guards as grown, with the checksum of its rules."""
    return replace(program, growth=Growth(checksum=_checksum(program, queries.split_guards(program)[1])))


def with_marks(program: Program, marks: Mapping[int, Growth]) -> Program:
    """Mark the terminals of these indices, in place of any marks that they have."""
    indices = count(len(queries.split_guards(program)[0]))

    def marked(block: Block) -> Block:
        if isinstance(block.rules, nodes.Decision):
            return block
        return block._replace(growth=marks.get(next(indices), block.growth))

    return map_blocks(program, marked) if marks else program


def _checksum(program: Program, rules: Node) -> str:
    """Return a checksum of all that a person could edit in these rules and their scores, but the counts."""
    lines = list(_content(program, rules))
    for score in scores_behind(program, rules):
        lines += [*map(format_value, score.start), *comment_lines(score.comments)]
        for tree in score.trees:
            lines += [*comment_lines(tree.comments), *_content(program, tree.root)]
    return checksum_of("\n".join(lines))


def scores_behind(program: Program, rules: Node) -> list[nodes.Score]:
    """List the scores that these rules test or return."""
    if not program.scores:
        return []
    names = set(names_read(*conditions(rules)))
    given = (result for end in terminals(rules) for result in results(end))
    names.update(result.name for result in given if isinstance(result, nodes.ScoreLeaf))
    return [score for score in program.scores if not names.isdisjoint((score.name, *number_names(score)))]


def _content(program: Program, rules: Node) -> Iterator[str]:
    for branch, _, _, depth in visit_branches(rules):
        test = "else" if branch.condition is None else format_expression(branch.condition, program.anonymous)
        yield f"{depth} {quote_dotted_names(test)}"
        yield from comment_lines(branch.comments)
    for end in terminals(rules):
        if not isinstance(end, nodes.Hole):
            yield from (quote_dotted_names(format_result(program, result)) for result in results(end))
            yield "" if end.reason is None else format_value(end.reason)
        yield from comment_lines(end.comments)
