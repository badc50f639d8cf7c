"""Exact translation between `lower` and `upper`, which change A to Z, and FEEL's, which change every letter.

A test against a constant sees the difference in only a few texts: `lower case(x) = "kg"` also holds for a
kelvin sign and a g. So the import lists those spellings, and the export hides them from the engine.
"""

import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from treegen.exchange.draft import Draft, Expr, call, constant, fold_once, refusal
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import computed
from treegen.rules.syntax.literals import format_value

CHANGES = {"lower": str.lower, "upper": str.upper}
"""By the function's name in rules, what FEEL's does."""
_LETTERS = {
    "lower": list(zip(string.ascii_uppercase, string.ascii_lowercase, strict=True)),
    "upper": list(zip(string.ascii_lowercase, string.ascii_uppercase, strict=True)),
}
_MASK = ("[^ -~]", "?")
"""The arguments of `replace` that leave only printable ASCII."""
REPLACEMENTS = {_MASK, *_LETTERS["lower"], *_LETTERS["upper"]}
"""The arguments of each `replace` that the export writes for letter case."""
_PARTIAL_TESTS = ("contains", "starts_with", "ends_with")
_MAX_SPELLINGS = 1_000
_END_OF_LETTERS = 0x20000
"""No later character has a case."""
_ADVICE = "change the case before the decision, and pass that text as an input"


@cache
def _pieces(function: str, is_cut: bool) -> dict[str, list[tuple[str, str]]]:
    """Index each character that only FEEL changes, with what it becomes, by the first character of that.

    With `is_cut`, every tail of what it becomes is listed too.
    """
    pieces = defaultdict(list)
    for character in map(chr, range(128, _END_OF_LETTERS)):
        if (changed := CHANGES[function](character)) != character:
            for start in range(len(changed) if is_cut else 1):
                pieces[changed[start]].append((character, changed[start:]))
    if function == "lower":
        pieces["ς"].append(("Σ", "ς"))
    return dict(pieces)


def _spellings(function: str, test: str, text: str) -> list[str] | None:
    """List the constants for which the test in rules passes just what FEEL's passes for `text`.

    `test` is one of `_PARTIAL_TESTS`, or anything else for equality. None if no list of a fair length does.
    """
    # What a capital sigma becomes depends on the letters around it.
    has_sigma = function == "lower" and not {"σ", "ς"}.isdisjoint(text)
    if has_sigma and test in _PARTIAL_TESTS:
        return None
    # A letter may become several, as ß becomes SS, and a partial test may see only some of them.
    is_start_open, is_end_open = test in ("contains", "ends_with"), test in ("contains", "starts_with")
    prefixes: list[list[str]] = [[""], *([] for _ in text)]  # By the length of `text` that they spell.
    for at, letter in enumerate(text):
        is_kept = letter.isascii() or CHANGES[function](letter) == letter
        pieces = [(letter, letter)] if is_kept else []
        pieces += _pieces(function, is_start_open and at == 0).get(letter, [])
        for character, changed in pieces:
            if text.startswith(changed, at) or (is_end_open and changed.startswith(text[at:])):
                end = min(at + len(changed), len(text))
                prefixes[end] += [prefix + character for prefix in prefixes[at]]
        if len(prefixes[at + 1]) > _MAX_SPELLINGS:
            return None
    found = sorted(set(prefixes[-1]), key=lambda spelling: (spelling != text, spelling))
    return [spelling for spelling in found if not has_sigma or spelling.lower() == text]


def _is_unmasked(text: str) -> bool:
    """Whether a test against this constant is the same after `_MASK`."""
    return text.isascii() and text.isprintable() and _MASK[1] not in text


# Exporting.


def case_templates(program: nodes.Program) -> dict[nodes.Call, str]:
    """Choose for each `lower` and `upper` the shortest FEEL that is exact, with `{0}` for its operand."""
    templates = {}
    for change, tests in _tests_of_changes(program).items():
        function = change.function
        if tests is not None and all(_spellings(function, test, text) == [text] for test, text in tests):
            template = f"{function} case({{0}})"
        elif tests is not None and all(_is_unmasked(text) for _, text in tests):
            template = f"{function} case({_replacing([_MASK])})"
        else:
            template = _replacing(_LETTERS[function])
        templates[change] = template
    return templates


def _replacing(pairs: Sequence[tuple[str, str]]) -> str:
    return "replace(" * len(pairs) + "{0}" + "".join(f', "{old}", "{new}")' for old, new in pairs)


def _tests_of_changes(program: nodes.Program) -> dict[nodes.Call, list[tuple[str, str]] | None]:
    """Map each `lower` and `upper` to its tests against constants, or to None if it has any other use."""
    lets = {let.name: let.expression for let in queries.used_lets(program)}

    def change_in(expression: nodes.Expression | None) -> nodes.Call | None:
        if isinstance(expression, nodes.Reference):
            expression = lets.get(expression.name)
        return expression if isinstance(expression, nodes.Call) and expression.function in CHANGES else None

    tests: dict[nodes.Call | None, list[tuple[str, str]]] = defaultdict(list)
    other_uses = list(computed(program.root))
    for value in lets.values():
        if isinstance(value, nodes.Reference):
            other_uses.append(value)
        elif isinstance(value, nodes.Cases):
            other_uses += computed(value.root)
    changes = []
    for part in queries.used_expressions(program):
        changes.append(change_in(part))
        match part:
            case nodes.Compare(name) | nodes.Member(name):
                values = queries.tested_values(part)
                tests[change_in(lets.get(name))] += [("in", str(value)) for value in values]
            case nodes.Lookup(name, entries):
                tests[change_in(lets.get(name))] += [("in", str(key)) for key, _ in entries]
            case nodes.Call(function, (subject, nodes.Constant(str(text)))) if function in _PARTIAL_TESTS:
                tests[change_in(subject)].append((function, text))
            case nodes.Call():
                other_uses += part.arguments
    exposed = set(map(change_in, other_uses))
    return {change: None if change in exposed else tests[change] for change in changes if change is not None}


# Importing.


class _Change(NamedTuple):
    """A `lower case` or `upper case` whose result is not yet tested."""

    function: str
    is_masked: bool
    place: str


class CaseRewriter:
    """Rewrites the `lower case`, `upper case` and `replace` that the FEEL parser leaves in a draft."""

    def __init__(self, draft: Draft) -> None:
        self._done: dict[Expr, Expr] = {}
        self._changes: dict[Expr, _Change] = {}
        """For each rewritten text that differs from FEEL's outside A to Z, the cause."""
        self._lets: dict[str, Expr] = {}
        for name, value in draft.lets.items():
            self._lets[name] = self.rewritten(value)
        root = self.rewritten(draft.root)
        self._refuse_changes([root])
        self.draft = replace(draft, lets=self._lets, root=root)

    def rewritten(self, expr: Expr) -> Expr:
        result = fold_once(expr, self._combine, self._done)
        _refuse_replace([result])
        return result

    def _combine(self, expr: Expr, inner: list[Expr]) -> Expr:
        if inner != list(expr.operands):
            expr = replace(expr, operands=tuple(inner))
        if expr.op == "replace":
            self._refuse_changes(inner)
            return _from_replacements(expr)
        if expr.op in ("lower case", "upper case"):
            return self._change(expr)
        _refuse_replace(inner)
        sources = [self._lets[expr.text]] if expr.op == "name" and expr.text in self._lets else inner
        if not any(source in self._changes for source in sources):
            return expr
        if expr.op in ("in", "same", *_PARTIAL_TESTS):
            return self._test(expr)
        if expr.op in ("name", "as", "trim", "coalesce") or (expr.op == "rule" and len(inner) == 1):
            self._pass_on(expr, sources)
        elif expr.op == "case":
            self._pass_on(expr, [*inner[1::2], inner[-1]])
        else:
            self._refuse_changes(inner)
        return expr

    def _change(self, expr: Expr) -> Expr:
        function, (text,) = expr.op.removesuffix(" case"), expr.operands
        if is_masked := text.op == "replace" and _arguments(text) == _MASK:
            text = text.operands[0]
        _refuse_replace([text])
        self._refuse_changes([text])
        if not is_masked and isinstance(value := self._resolved(text).value, str):
            return constant(CHANGES[function](value), place=expr.place)
        result = call(function, text)
        self._changes[result] = _Change(function, is_masked, expr.place)
        return result

    def _pass_on(self, expr: Expr, sources: Sequence[Expr]) -> None:
        """Record that `expr` is one of `sources`. Those must be changed alike, or be constants in ASCII."""
        changes = [self._changes[source] for source in sources if source in self._changes]
        others = [self._resolved(source) for source in sources if source not in self._changes]
        are_alike = len({(change.function, change.is_masked) for change in changes}) == 1
        if not are_alike or not all(
            other.op == "constant" and str(other.value).isascii() for other in others
        ):
            self._refuse_changes(sources)
        if changes:
            self._changes[expr] = changes[0]

    def _test(self, expr: Expr) -> Expr:
        """Return the test of a changed text, with every spelling of its constants."""
        subject, *others = expr.operands
        if expr.op == "same" and subject not in self._changes:
            subject, others = others[0], [subject]
        values = list(map(self._resolved, others))
        if any(value.op != "constant" for value in values):
            self._refuse_changes(expr.operands)
        texts = [value for value in values if isinstance(value.value, str)]
        if len(texts) < len(values):  # A test for null is exact, and any other is a type error.
            return expr
        change = self._changes[subject]
        spellings = [spelling for text in texts for spelling in _constants(change, expr.op, text)]
        if not spellings:
            test = call("<", call("length", subject), 0.0)  # Never true, and unknown for a missing text.
        elif expr.op in _PARTIAL_TESTS:
            test = call("or", *(call(expr.op, subject, spelling) for spelling in spellings))
        else:
            test = call("in", subject, *spellings)
        return call("is true", test) if expr.op == "same" else test

    def _resolved(self, expr: Expr) -> Expr:
        """Look through names, types and reasons, to find a constant."""
        while True:
            if expr.op == "name" and expr.text in self._lets:
                expr = self._lets[expr.text]
            elif expr.op in ("as", "rule"):
                expr = expr.operands[0]
            else:
                return expr

    def _refuse_changes(self, exprs: Sequence[Expr]) -> None:
        for expr in exprs:
            if change := self._changes.get(expr):
                cause = f"`{change.function} case` changes every letter and rules change only A to Z"
                raise refusal(change.place, f"{cause}, so they can only test it against constants; {_ADVICE}")


def _constants(change: _Change, test: str, text: Expr) -> list[Expr]:
    """Return a constant for each spelling of `text`, or refuse it."""
    value = str(text.value)
    if change.is_masked:
        spellings = [value] if _is_unmasked(value) else None
    else:
        spellings = _spellings(change.function, test, value)
    if spellings is None:
        cause = f"rules cannot list the texts whose `{change.function} case` matches {format_value(value)}"
        raise refusal(text.place, f"{cause}; {_ADVICE}")
    return [constant(spelling, place=text.place) for spelling in spellings]


def _arguments(replacement: Expr) -> tuple[object, ...]:
    return tuple(operand.value for operand in replacement.operands[1:])


def _from_replacements(expr: Expr) -> Expr:
    """Return `lower` or `upper` for a `replace` of each letter in turn, and any other `replace` as it is."""
    for function, letters in _LETTERS.items():
        text, left = expr, list(letters)
        while left and text.op == "replace" and _arguments(text) == left[-1]:
            text = text.operands[0]
            left.pop()
        if not left:
            _refuse_replace([text])
            return call(function, text)
    return expr


def _refuse_replace(exprs: Sequence[Expr]) -> None:
    for expr in exprs:
        if expr.op == "replace":
            raise refusal(expr.place, "rules have nothing like `replace` with these arguments")
