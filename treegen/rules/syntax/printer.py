"""Writing the AST as rule text, in the one canonical layout and the lowest version that holds it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import assert_never

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Comments, Constant, Hole, IsMissing, Leaf, Node, Program, ScoreLeaf, Value
from treegen.rules.ast.walk import terminals, visit_branches
from treegen.rules.recipe import FORMS
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.expression_printer import Braces, format_expression, inline
from treegen.rules.syntax.literals import (
    WORD,
    WORD_CHARACTER,
    format_name,
    format_number,
    format_value,
    is_plain_name,
)
from treegen.rules.syntax.syntax_errors import QUOTED

_INDENT = "    "
_WIDTH = 100
_DOTTED_OR_QUOTED = re.compile(rf"(?<!{WORD_CHARACTER})({WORD}(?:\.{WORD})+)|{QUOTED.pattern}")
_DOT_OUTSIDE_NUMBER = re.compile(r"\.[^0-9]")
_Declaration = nodes.Input | nodes.NamedSet | nodes.Let | nodes.Output


def format_program(program: Program) -> str:
    """Write a program as a rule file."""
    guards, root = queries.split_guards(program)
    version = lowest_version(program)
    declarations = _declarations(program)
    sections: list[Iterable[str]] = [_statement("", f"treegen {version}", program.heading)]
    for paragraph in _paragraphs(declarations) if version > 1 else [declarations]:
        sections.append([line for declared in paragraph for line in _declaration(program, declared)])
    sections.append(
        line
        for setting in program.recipe
        for line in _statement("", f"recipe {format_setting(setting, _wrapping(''))}", setting.comments)
    )
    sections += [_score(program, score) for score in program.scores]
    sections.append(line for guard in guards for line in _tree(program, guard, 0))
    sections.append(chain(_mark(program.growth, ""), _tree(program, root, 0, is_main=True)))
    expects = (_statement("", format_expect(program, expect), expect.comments) for expect in program.expects)
    sections.append(chain.from_iterable(expects))
    sections.append(program.closing)
    text = "\n\n".join(filter(None, map("\n".join, sections))) + "\n"
    return quote_dotted_names(text) if version < 3 and _has_dotted_names(program) else text


def quote_dotted_names(text: str) -> str:
    """Put backticks around each dotted name in rule text, as versions 1 and 2 need."""
    if not _DOT_OUTSIDE_NUMBER.search(text):
        return text
    return _DOTTED_OR_QUOTED.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def format_let(program: Program, let: nodes.Let) -> str:
    """Write `NAME = EXPRESSION` on one line, or for a decision `NAME:` over its block."""
    if isinstance(let.expression, nodes.Cases):
        return "\n".join([f"{format_name(let.name)}:", *_tree(program, let.expression.root, 1)])
    return f"{format_name(let.name)} = {format_expression(let.expression, program.anonymous)}"


def format_result(program: Program, result: nodes.Result, braces: Braces = inline) -> str:
    """Write what stands after `return`, without counts."""
    match result:
        case nodes.Leaf(value):
            return format_value(value)
        case nodes.ScoreLeaf(name):
            return format_name(name)
        case nodes.ComputedLeaf(expression):
            return (
                "missing" if expression is None else format_expression(expression, program.anonymous, braces)
            )
    assert_never(result)


def format_rule(program: Program, rule: nodes.Rule) -> str:
    """Write what a rule gives each output, without counts or reason."""
    texts = [format_result(program, result) for result in results(rule, len(program.outputs))]
    if len(program.outputs) == 1:
        return texts[0]
    pairs = zip(program.outputs, texts, strict=True)
    return ", ".join(f"{format_name(output.name)} = {text}" for output, text in pairs)


def _wrapping(indent: str) -> Braces:
    """Make braces that break a long list over lines."""

    def braces(items: Sequence[str]) -> str:
        if sum(map(len, items)) + 2 * len(items) <= _WIDTH:
            return inline(items)
        rows = [""]
        for item in items:
            if rows[-1] and len(rows[-1]) + len(item) + 2 > _WIDTH - len(_INDENT):
                rows.append("")
            rows[-1] += f"{item}, "
        return "{\n" + "".join(f"{indent}{_INDENT}{row.rstrip()}\n" for row in rows) + indent + "}"

    return braces


def _statement(indent: str, text: str, comments: Comments) -> Sequence[str]:
    """Return a statement's lines, with its comments."""
    if comments is nodes.NO_COMMENTS:
        return (indent + text,)
    own = text if comments.beside is None else f"{text}  {comments.beside}"
    return [indent + line for line in (*comments.above, own, *comments.below)]


def _listed(values: Sequence[Value] | None, word: str = "in") -> str:
    return f" {word} {_wrapping('')(list(map(format_value, values)))}" if values else ""


def _weights(pairs: Iterable[tuple[Value, float]], braces: Braces) -> str:
    return braces([f"{format_value(label)}: {format_number(weight)}" for label, weight in pairs])


def _because(reason: str | None) -> str:
    return "" if reason is None else f" because {format_value(reason)}"


def _declarations(program: Program) -> list[_Declaration]:
    lets = (let for let in program.lets if not let.anonymous)
    return [*program.inputs, *program.sets, *lets, *program.outputs]


def _paragraphs(declarations: Sequence[_Declaration]) -> Iterator[Sequence[_Declaration]]:
    """Group declarations into paragraphs.

    A new one starts at the first `let` and the first output, at a comment, and around a decision.
    """

    def role(declared: _Declaration) -> object:
        if isinstance(declared, nodes.Let) and isinstance(declared.expression, nodes.Cases):
            return declared.name
        return nodes.Let if isinstance(declared, nodes.NamedSet) else type(declared)

    start = 0
    for place, (before, declared) in enumerate(pairwise(declarations), 1):
        if role(before) != role(declared) or declared.comments.above:
            yield declarations[start:place]
            start = place
    yield declarations[start:]


def _declaration(program: Program, declared: _Declaration) -> Iterable[str]:
    name = format_name(declared.name)
    match declared:
        case nodes.Input(_, kind, values, ask, optional):
            text = f"input {name}: {kind}{' optional' if optional else ''}{_listed(values)}"
            if ask is not None:
                text += f" ask {format_value(ask)}"
        case nodes.NamedSet(_, values):
            text = f"let {name}{_listed(values, '=')}"
        case nodes.Let(_, nodes.Cases(root)):
            return [*_statement("", f"let {name}:", declared.comments), *_tree(program, root, 1)]
        case nodes.Let():
            text = f"let {name} = {format_expression(declared.expression, program.anonymous, _wrapping(''))}"
        case nodes.Output(_, kind, values, costs, outcome):
            text = f"output {name}: {kind}{_listed(values)}"
            text += f" for {format_name(outcome.name)}{_listed(outcome.values)}" if outcome else ""
            text += f" costs {_weights(costs, _wrapping(''))}" if costs else ""
        case _:
            assert_never(declared)
    return _statement("", text, declared.comments)


def format_expect(program: Program, expect: nodes.Expect) -> str:
    wanted = ",".join(
        (f" {format_name(name)} =" if len(program.outputs) > 1 or expect.lets else "")
        + (" missing" if value is None else f" {format_value(value)}")
        for name, value in (*expect.lets, *expect.wanted)
    )
    given = ", ".join(f"{format_name(name)} = {format_value(value)}" for name, value in expect.given)
    return f"expect{wanted}{_because(expect.reason)}" + (f" when {given}" if given else "")


def _score(program: Program, score: nodes.Score) -> Iterator[str]:
    link = "" if score.link == "identity" else f"{score.link} of "
    head = f"score {format_name(score.name)}{_listed(score.labels)} = {link}"
    if score.formulas:
        formulas = (
            format_expression(formula, program.anonymous, _wrapping("")) for formula in score.formulas
        )
        yield from _statement("", head + ", ".join(formulas), score.comments)
        return
    start = ""
    if any(format_number(number) != "0" for number in score.start):
        if len(score.start) > 1:
            start = f" from {_weights(zip(score.labels, score.start, strict=True), _wrapping(''))}"
        else:
            start = f" from {format_number(score.start[0])}"
    yield from _statement("", f"{head}{score.combine}{start}:", score.comments)
    for tree in score.trees:
        label = "" if tree.label is None else f" for {format_value(tree.label)}"
        yield from _statement(_INDENT, f"tree{label}:", tree.comments)
        yield from _tree(program, tree.root, 2)


def format_setting(setting: nodes.Setting, braces: Braces = inline) -> str:
    """Write what stands after `recipe`."""
    columns, values = list(map(format_name, setting.columns)), list(map(format_value, setting.values))
    match FORMS[setting.name]:
        case "directions":
            terms = [f"{name} {way}" for name, way in zip(columns, setting.values, strict=True)]
        case "order" if values:
            terms = [f"{columns[0]} in {braces(values)}"]
        case "weights" if len(values) > 1:
            terms = [
                braces([f"{label}: {size}" for label, size in zip(values[::2], values[1::2], strict=True)])
            ]
        case _:
            terms = columns or values
    label = "" if setting.label is None else f" for {format_value(setting.label)}"
    output = "" if setting.output is None else f" of {format_name(setting.output)}"
    return f"{setting.name} {', '.join(terms)}{label}{output}"


def _mark(growth: nodes.Growth | None, indent: str) -> Sequence[str]:
    if growth is None:
        return ()
    text = "grown" if growth.checksum is None else f"grown {format_value(growth.checksum)}"
    if growth.settings:
        text += f" with {' and '.join(map(format_setting, growth.settings))}"
    return _statement(indent, text, growth.comments)


def _tree(program: Program, root: Node, level: int, is_main: bool = False) -> Iterator[str]:
    def ending(node: Node, indent: str) -> Iterable[str]:
        if isinstance(node, nodes.Decision):
            return ()
        return _statement(indent, _terminal(program, node, _wrapping(indent)), node.comments)

    yield from ending(root, _INDENT * level)
    for branch, _, place, depth in visit_branches(root, as_written=is_main):
        indent = _INDENT * (level + depth)
        head = "else:"
        if branch.condition is not None:
            condition = format_expression(branch.condition, program.anonymous, _wrapping(indent))
            head = f"{'elif' if place else 'if'} {condition}:"
        yield from _statement(indent, head, branch.comments)
        if is_main:
            yield from _mark(branch.growth, indent + _INDENT)
        yield from ending(branch.body, indent + _INDENT)


def _terminal(program: Program, terminal: nodes.Terminal, braces: Braces) -> str:
    def with_support(result: nodes.Result) -> str:
        text = format_result(program, result, braces)
        if isinstance(result, nodes.Leaf) and result.counts:
            return f"{text} counts {_weights(result.counts, braces)}"
        if isinstance(result, nodes.Leaf) and result.rows is not None:
            spread = "" if result.sd is None else f" sd {format_number(result.sd)}"
            return f"{text} rows {format_number(result.rows)}{spread}"
        return text

    match terminal:
        case nodes.Leaf() | nodes.ScoreLeaf() | nodes.ComputedLeaf():
            text = f"return {with_support(terminal)}"
        case nodes.MultiLeaf():
            pairs = zip(program.outputs, terminal.results, strict=True)
            text = "return " + ", ".join(
                f"{format_name(output.name)} = {with_support(result)}" for output, result in pairs
            )
        case nodes.Guard(condition):
            text = f"require {format_expression(condition, program.anonymous, braces)}"
        case nodes.Hole():
            return "learn"
        case _:
            assert_never(terminal)
    return text + _because(terminal.reason)


def lowest_version(program: Program) -> int:
    """Return the lowest version that holds the program. A file states it, for older releases to read."""
    if (
        any(score.formulas for score in program.scores)
        or any(declared.optional for declared in program.inputs)
        or any(expect.lets for expect in program.expects)
        or any(output.outcome for output in program.outputs)
        or _has_spreads(program)
        or program.recipe
        or _has_marks_or_blocks(program)
        or (program.bare_dots and _has_dotted_names(program))
    ):
        return 3
    return 1 if _is_version_1(program) else 2


def _has_spreads(program: Program) -> bool:
    ends = (result for end in terminals(program.root) for result in results(end))
    return any(isinstance(result, Leaf) and result.sd is not None for result in ends)


def _has_marks_or_blocks(program: Program) -> bool:
    return program.growth is not None or any(
        branch.growth or (branch.condition is None and isinstance(branch.body, nodes.Decision))
        for branch, *_ in visit_branches(queries.split_guards(program)[1], as_written=True)
    )


def _has_dotted_names(program: Program) -> bool:
    """Whether the program declares a name that version 3 alone can write without backticks."""
    names = [declared.name for declared in _declarations(program)]
    for score in program.scores:
        names += [score.name, *number_names(score)]
    return any("." in name and is_plain_name(name) for name in names)


def _is_version_1(program: Program) -> bool:
    if len(program.outputs) > 1 or program.output.costs or program.sets or program.anonymous:
        return False
    if len(queries.arithmetic_lets(program)) < len(program.lets):
        return False
    if not all(isinstance(end, Leaf | ScoreLeaf | Hole) for end in terminals(program.root)):
        return False
    for expect in program.expects:
        if expect.reason is not None or not expect.wanted or expect.wanted[0][1] is None:
            return False
    if program.output.is_regression and any(score.labels for score in program.scores):
        return False
    return not _tests_a_named_constant(program)


def _tests_a_named_constant(program: Program) -> bool:
    if not any(isinstance(let.expression, Constant) for let in program.lets):
        return False
    roots = [program.root, *(tree.root for score in program.scores for tree in score.trees)]
    tests = (test for root in roots for test in queries.tests_in(root))
    return any(not isinstance(test, IsMissing) and test.alias for test in tests)
