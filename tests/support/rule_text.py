"""Writes a generated program as a rule file, so that the parser meets text that treegen did not print.

The layout differs from the printer's on purpose: there are parentheses around every operation, no version
line, no `else`, and numbers as Python spells them. Comments are left out.
"""

import datetime
import json
import re

from treegen.rules.ast import nodes

RESERVED = {"if", "elif", "else", "and", "or", "not", "in", "is", "true", "false"}
MIRRORED = {">": "<", ">=": "<="}


def rule_text(program):
    """Returns the text of a rule file that means the same as the program."""
    return "".join(f"{line}\n" for line in _Writer(program).lines())


def _name(name):
    if re.fullmatch(r"[a-z][a-z0-9]*", name) and name not in RESERVED:
        return name
    return "`" + name.replace("`", "``") + "`"


def _literal(value):
    return json.dumps(value.isoformat() if isinstance(value, datetime.date) else value, ensure_ascii=False)


def _set(values):
    return "{" + ", ".join(map(_literal, values)) + "}"


def _mapping(pairs):
    return "{" + ", ".join(f"{_literal(key)}: {_literal(value)}" for key, value in pairs) + "}"


def _settings(pairs):
    return ", ".join(f"{_name(name)} = {_literal(value)}" for name, value in pairs)


def _listed(values):
    return f" in {_set(values)}" if values else ""


def _clause(word, text):
    return "" if text is None else f" {word} {_literal(text)}"


def _indented(lines):
    return [f"    {line}" for line in lines]


class _Writer:
    def __init__(self, program):
        self.program = program
        self.anonymous = {let.name: let.expression for let in program.lets if let.anonymous}

    def lines(self):
        program = self.program
        for column in program.inputs:
            question = _clause("ask", column.ask)
            yield f"input {_name(column.name)}: {column.kind}{_listed(column.values)}{question}"
        for named in program.sets:
            yield f"let {_name(named.name)} = {_set(named.values)}"
        for let in program.lets:
            if isinstance(let.expression, nodes.Cases):
                yield f"let {_name(let.name)}:"
                yield from _indented(self.block(let.expression.root))
            elif not let.anonymous:
                yield f"let {_name(let.name)} = {self.expression(let.expression)}"
        for output in program.outputs:
            yield f"output {_name(output.name)}: {output.kind}{_listed(output.values)}"
        for score in program.scores:
            yield from self.score(score)
        yield from self.block(program.root)
        for expect in program.expects:
            given = f" when {_settings(expect.given)}" if expect.given else ""
            yield f"expect {_settings(expect.wanted)}{given}"

    def score(self, score):
        link = "" if score.link == "identity" else f"{score.link} of "
        if not any(score.start):
            start = ""
        elif len(score.start) == 1:
            start = f" from {_literal(score.start[0])}"
        else:
            start = f" from {_mapping(zip(score.labels, score.start, strict=True))}"
        yield f"score {_name(score.name)}{_listed(score.labels)} = {link}{score.combine}{start}:"
        for tree in score.trees:
            yield from _indented([f"tree{_clause('for', tree.label)}:", *_indented(self.block(tree.root))])

    def block(self, node):
        if not isinstance(node, nodes.Decision):
            yield f"return {self.result(node)}{_clause('because', node.reason)}"
            return
        keyword = "if"
        for branch in node.branches:
            body = branch.body
            if isinstance(body, nodes.Guard):
                yield f"require {self.expression(body.condition)}{_clause('because', body.reason)}"
            elif branch.condition is None:
                yield from self.block(body)
            else:
                yield f"{keyword} {self.expression(branch.condition)}:"
                yield from _indented(self.block(body))
                keyword = "elif"

    def result(self, node):
        match node:
            case nodes.MultiLeaf(results):
                pairs = zip(self.program.outputs, results, strict=True)
                return ", ".join(f"{_name(output.name)} = {self.result(result)}" for output, result in pairs)
            case nodes.ScoreLeaf(name):
                return _name(name)
            case nodes.ComputedLeaf(expression):
                return "missing" if expression is None else self.expression(expression)
        if node.counts is not None:
            return f"{_literal(node.value)} counts {_mapping(node.counts)}"
        return _literal(node.value) + _clause("rows", node.rows)

    def subject(self, name):
        """Returns the name, or the expression that an anonymous `let` stands for."""
        return self.expression(self.anonymous[name]) if name in self.anonymous else _name(name)

    def expression(self, node):
        match node:
            case nodes.Constant(value):
                return _literal(value)
            case nodes.Reference(name) | nodes.Compare(name, "==", True):
                return self.subject(name)
            case nodes.Lookup(name, entries):
                return f"lookup({self.subject(name)}, {_mapping(entries)})"
            case nodes.Call("negate", (operand,)):
                return f"-{self.expression(operand)}"
            case nodes.Call(function, arguments) if function.isidentifier():
                return f"{function}({', '.join(map(self.expression, arguments))})"
            case nodes.Call(sign, (left, right)):
                return f"({self.expression(left)} {sign} {self.expression(right)})"
            case nodes.Compare(name, sign, value):
                return f"({self.subject(name)} {sign} {_literal(value)})"
            case nodes.Member(name, values, negated, alias):
                listed = _set(values) if alias is None else _name(alias)
                return f"({self.subject(name)} {'not in' if negated else 'in'} {listed})"
            case nodes.IsMissing(name, negated):
                return f"({self.subject(name)} {'is not' if negated else 'is'} missing)"
            case nodes.Not(operand):
                return f"(not {self.expression(operand)})"
            case nodes.And((lower, upper)) if text := self.as_range(lower, upper):
                return text
        word = " and " if isinstance(node, nodes.And) else " or "
        return f"({word.join(map(self.expression, node.operands))})"

    def as_range(self, lower, upper):
        """Returns `(LOW < MIDDLE <= HIGH)` if the two tests bound the same thing, and otherwise None."""
        match lower, upper:
            case nodes.Compare(name, ">" | ">=", low), nodes.Compare(other, "<" | "<=", high) if (
                name == other
            ):
                middle = self.subject(name)
                return f"({_literal(low)} {MIRRORED[lower.op]} {middle} {upper.op} {_literal(high)})"
            case nodes.Compare(name, "==", True), nodes.Compare(other, "==", True):
                return self.as_range(self.anonymous.get(name), self.anonymous.get(other))
            case nodes.Call("<" | "<=", (low, middle)), nodes.Call("<" | "<=", (same, high)) if (
                middle is same
            ):
                low, middle, high = map(self.expression, (low, middle, high))
                return f"({low} {lower.function} {middle} {upper.function} {high})"
        return None
