"""A model as nested pieces of rule text, without its comments, layout, counts and examples."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, TypeAlias

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import fold_tree
from treegen.rules.runtime.ensembles import is_vote, number_names
from treegen.rules.syntax.expression_printer import format_expression, inline
from treegen.rules.syntax.literals import WORD, format_name, format_number, format_value
from treegen.rules.syntax.printer import format_result

Role: TypeAlias = Literal["input", "let", "output", "score", "require", "rules"]

TOKEN = re.compile(
    rf""""(?:[^"\\]|\\.)*+"|(?:`[^`]*+`)++|[0-9][\w.]*+|{WORD}(?:\.{WORD})*+\(?|.""", re.DOTALL
)
"""Of printed rule text. A function's name includes its parenthesis, so that it differs from any other."""
REASON = "reason"


@dataclass(eq=False)
class Piece:
    """A declaration, a tree, or a branch with all that is under it."""

    texts: dict[str, str] = field(default_factory=dict)
    """What it says, such as its answer and its reason. The main text has the title ""."""
    parts: list["Piece"] = field(default_factory=list)
    """Its branches, `require` lines or trees."""
    condition: str | None = None
    numbers: range = range(1, 2)
    """Those of its rules, or its own number among trees or `require` lines."""
    content: int = 0
    """Is equal for pieces with equal texts and parts."""


@dataclass(eq=False)
class Section:
    """A declaration, or else all the `require` lines or the main decision, which have no name."""

    role: Role
    name: str
    """As the rule file spells it."""
    piece: Piece
    line: int


class Listing:
    """The sections of one model, in file order."""

    def __init__(
        self,
        program: Program,
        outputs: Collection[str] | None,
        contents: dict[Hashable, int],
        renames: Mapping[str, str],
    ) -> None:
        """List a program under other names.

        Only the answers for `outputs` are listed, and None stands for the only one. Two listings that share
        `contents` can be compared by `Piece.content`.
        """
        self.program, self._outputs, self._contents, self._renames = program, outputs, contents, renames
        self.sections = sorted(self._sections(), key=lambda section: section.line)

    def _sections(self) -> Iterator[Section]:
        program = self.program
        for given in program.inputs:
            optional = " optional" if given.optional else ""
            texts = {"": given.kind + optional, "values": _listed(given.values)}
            yield self._section("input", given, self._piece(texts | {"question": _quoted(given.ask)}))
        for named in program.sets:
            yield self._section("let", named, self._piece({"": _listed(named.values)}))
        for let in program.lets:
            if isinstance(let.expression, nodes.Cases):
                yield self._section("let", let, self._tree(let.expression.root))
            elif not let.anonymous:
                yield self._section("let", let, self._tree(nodes.ComputedLeaf(let.expression)))
        for output in program.outputs:
            texts = {"": output.kind, "values": _listed(output.values), "costs": _weights(output.costs)}
            if outcome := output.outcome:
                texts["outcome"] = f"{format_name(outcome.name)} in {_listed(outcome.values)}"
            yield self._section("output", output, self._piece(texts))
        for score in program.scores:
            yield self._section("score", score, self._score(score))
        guards, root = queries.split_guards(program)
        required = [self._guard(guard, number) for number, guard in enumerate(guards, 1)]
        start = root.branches[0] if isinstance(root, nodes.Decision) else root
        line = start.at.line or max(output.at.line for output in program.outputs)
        yield Section("require", "", self._piece({}, required), guards[0].at.line if guards else line)
        yield Section("rules", "", self._tree(root, is_main=True), line)

    def _section(
        self,
        role: Role,
        declared: nodes.Input | nodes.NamedSet | nodes.Let | nodes.Output | nodes.Score,
        piece: Piece,
    ) -> Section:
        name = format_name(declared.name)
        # An output may share its name with a `let`, and no formula reads it.
        return Section(role, name if role == "output" else self._renamed(name), piece, declared.at.line)

    def _piece(self, texts: dict[str, str], parts: Sequence[Piece] = ()) -> Piece:
        """Make a piece of the texts that are not empty."""
        texts = {title: text for title, text in texts.items() if text}
        key = frozenset(texts.items()), tuple((part.condition, part.content) for part in parts)
        return Piece(texts, list(parts), content=self._contents.setdefault(key, len(self._contents)))

    def _renamed(self, text: str) -> str:
        return TOKEN.sub(lambda token: self._renames.get(token[0], token[0]), text) if self._renames else text

    def _expression(self, expression: nodes.Expression) -> str:
        return self._renamed(format_expression(expression, self.program.anonymous))

    def _guard(self, guard: nodes.Guard, number: int) -> Piece:
        piece = self._piece({REASON: _quoted(guard.reason)})
        piece.condition, piece.numbers = self._expression(guard.condition), range(number, number + 1)
        return piece

    def _score(self, score: nodes.Score) -> Piece:
        link = "" if score.link == "identity" else f"{score.link} of "
        texts = {"labels": _listed(score.labels)}
        if score.formulas:
            texts[""] = link + ", ".join(map(self._expression, score.formulas))
            return self._piece(texts)
        texts[""] = link + score.combine
        if len(score.start) > 1:
            texts["start"] = _weights(tuple(zip(score.labels, score.start, strict=True)))
        else:
            texts["start"] = format_number(score.start[0])
        trees = []
        for number, tree in enumerate(score.trees, 1):
            piece = self._tree(tree.root, is_voting=is_vote(score))
            piece.condition = None if tree.label is None else f"for {format_value(tree.label)}"
            piece.numbers = range(number, number + 1)
            trees.append(piece)
        return self._piece(texts, trees)

    def _tree(self, root: nodes.Node, is_main: bool = False, is_voting: bool = False) -> Piece:
        numbers = count(1)

        def rule(end: nodes.Terminal) -> Piece:
            assert not isinstance(end, nodes.Hole)
            answers = [self._renamed(format_result(self.program, result)) for result in results(end)]
            if is_main and self._outputs is not None:
                texts = {
                    f"output {format_name(output.name)}": answer
                    for output, answer in zip(self.program.outputs, answers, strict=True)
                    if output.name in self._outputs
                }
            else:
                texts = {"": answers[0]}
            # A tree votes with its counts, so there they decide predictions.
            if is_voting and isinstance(end, nodes.Leaf):
                texts["votes"] = _weights(end.counts or ())
            piece, number = self._piece(texts | {REASON: _quoted(end.reason)}), next(numbers)
            piece.numbers = range(number, number + 1)
            return piece

        def decision(node: nodes.Decision, parts: list[Piece]) -> Piece:
            for branch, part in zip(node.branches, parts, strict=True):
                if branch.condition is not None:
                    part.condition = self._expression(branch.condition)
            piece = self._piece({}, parts)
            piece.numbers = range(parts[0].numbers.start, parts[-1].numbers.stop)
            return piece

        return fold_tree(root, rule, decision)


def _quoted(text: str | None) -> str:
    return "" if text is None else format_value(text)


def _listed(values: Sequence[Value] | None) -> str:
    return inline(list(map(format_value, values))) if values else ""


def _weights(pairs: Sequence[tuple[Value, float]]) -> str:
    entries = [f"{format_value(label)}: {format_number(weight)}" for label, weight in pairs]
    return inline(entries) if entries else ""


def find_renames(old: Listing, new: Listing) -> dict[str, str]:
    """Pair names that only the old model declares with names that only the new one does.

    Two names are paired if they stand in the same place of texts that are otherwise the same.
    """
    old_roles, new_roles = _roles(old), _roles(new)
    gone, added = old_roles.keys() - new_roles.keys(), new_roles.keys() - old_roles.keys()
    if not gone or not added:
        return {}
    places: dict[str, deque[list[str]]] = defaultdict(deque)
    for pattern, names in _patterns(old, gone):
        places[pattern].append(names)
    renames: dict[str, str] = {}
    taken: set[str] = set()
    for pattern, names in _patterns(new, added):
        if not places[pattern]:
            continue
        for before, after in zip(places[pattern].popleft(), names, strict=True):
            is_free = before not in renames and after not in taken
            if is_free and old_roles[before] is not None and old_roles[before] == new_roles[after]:
                renames[before] = after
                taken.add(after)
    new_scores = {format_name(score.name): score for score in new.program.scores}
    for score in old.program.scores:
        other = new_scores.get(renames.get(format_name(score.name), ""))
        if other is not None and other.labels == score.labels:
            for before, after in zip(number_names(score), number_names(other), strict=True):
                if format_name(before) in gone and format_name(after) in added:
                    renames[format_name(before)] = format_name(after)
    return renames


def _roles(listing: Listing) -> dict[str, Role | None]:
    """Return the role of each name that a text can read. A label's probability has none of its own."""
    names = (name for score in listing.program.scores for name in number_names(score))
    roles: dict[str, Role | None] = dict.fromkeys(map(format_name, names))
    declared = (section for section in listing.sections if section.role in ("input", "let", "score"))
    return roles | {section.name: section.role for section in declared}


def _patterns(listing: Listing, names: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each text that has any of the names, with those blanked out, and the names in their order.

    The uses of names come first, and then their definitions, which may be alike by chance.
    """
    uses, definitions = [], []
    for section in listing.sections:
        if section.role in ("input", "output"):
            continue
        texts, pending = [], [section.piece]
        while pending:
            piece = pending.pop()
            texts += [piece.condition or "", *piece.texts.values()]
            pending += reversed(piece.parts)
        uses += [f"{section.name}: {text}" for text in texts if _has_any(text, names)]
        if section.name in names:
            definitions.append(f"{section.name} = {'; '.join(texts)}")
    for text in (*uses, *definitions):
        tokens = TOKEN.findall(text)
        pattern = "".join("\n" if token in names else token for token in tokens)
        yield pattern, [token for token in tokens if token in names]


def _has_any(text: str, names: Collection[str]) -> bool:
    return any(token in names for token in TOKEN.findall(text))
