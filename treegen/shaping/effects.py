"""What an operation did to the rules that were there before it, each known by its place in the text."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from treegen.learn.provenance import with_shaping_noted
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program, Span, Terminal
from treegen.rules.ast.walk import terminals, with_terminals
from treegen.rules.stamp import counted, has_support, is_counted
from treegen.shaping.following import following_rules
from treegen.shaping.merging import bare, reason_of
from treegen.shaping.places import places
from treegen.shaping.workbench import Workbench


class Change(NamedTuple):
    """A rule that has another answer, by its new name."""

    node: str
    old: Terminal
    new: Terminal


def with_written_rules(before: Program, after: Program) -> Program:
    """Take the new counts off each rule that had none.

    Only their absence shows that a person wrote the answer. With counts that happen to agree, it would
    follow them at the next change.
    """
    written = {at for at, end in _by_place(before).items() if not has_support(end)}
    ends = list(terminals(after.root))
    kept = [_uncounted(end) if end.at in written else end for end in ends]
    if kept == ends:
        return after
    after = counted(replace(after, root=with_terminals(after.root, kept)))
    return after if is_counted(after) else with_shaping_noted(after, None)


def held_rules(bench: Workbench, before: Program, after: Program) -> frozenset[int]:
    """Return the terminals whose answer was set by hand, and now happens to be that of their counts.

    The text cannot tell them from those that follow their counts, so the caller remembers them.
    """
    if before.scores or len(before.outputs) > 1 or before.output.is_regression:
        return frozenset()
    following, ends = following_rules(bench, before), list(terminals(after.root))
    by_hand = {
        end.at: end.value
        for index, end in enumerate(terminals(before.root))
        if isinstance(end, nodes.Leaf) and index not in following and reason_of(end) is None
    }
    return frozenset(
        index
        for index in (following_rules(bench, after) if by_hand else ())
        if isinstance(end := ends[index], nodes.Leaf) and by_hand.get(end.at) == end.value
    )


def still_held(before: Program, typed: Program, held: Collection[int]) -> frozenset[int]:
    """Find the held terminals again after an edit of the text, by their answers and counts."""
    ends = list(terminals(before.root))
    wanted = {ends[index] for index in held}
    return frozenset(index for index, end in enumerate(terminals(typed.root)) if end in wanted)


def holding(bench: Workbench, program: Program, held: Collection[int]) -> Program:
    """Return the program with no counts at these terminals, so that an operation keeps their answers."""
    if not held:
        return program
    ends = (_uncounted(end) if index in held else end for index, end in enumerate(terminals(program.root)))
    return bench.routes_alike(program, replace(program, root=with_terminals(program.root, ends)))


def changed_answers(before: Program, after: Program) -> list[Change]:
    """List the rules that stayed and have another class or action. Means are left out."""
    old, ends = _by_place(before), list(terminals(after.root))
    rules = ((place.name, ends[place.ends.start]) for place in places(after) if place.is_leaf)
    return [
        Change(name, old[end.at], end)
        for name, end in rules
        if end.at in old and _answer(before, old[end.at]) != _answer(after, end)
    ]


def lost_rules(before: Program, after: Program) -> int:
    """Count the rules that are gone."""
    return len(_by_place(before).keys() - _by_place(after).keys())


def _by_place(program: Program) -> dict[Span, Terminal]:
    return {
        end.at: end
        for end in terminals(program.root)
        if end.at != nodes.NOWHERE and not isinstance(end, nodes.Hole | nodes.Guard)
    }


def _answer(program: Program, end: Terminal) -> list[object]:
    pairs = zip(program.outputs, end.results if isinstance(end, nodes.MultiLeaf) else [end], strict=False)
    return [
        result.value
        for output, result in pairs
        if isinstance(result, nodes.Leaf) and not output.is_regression
    ]


def _uncounted(end: Terminal) -> Terminal:
    if not has_support(end):
        return end
    return replace(bare(end), at=end.at, comments=end.comments)
