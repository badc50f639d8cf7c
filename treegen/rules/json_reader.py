"""Reading a model's JSON export.

Only the document's shape is checked here. It is then written as rule text for the parser to judge, so JSON
meets the same checks as a rule file. The rule printer writes that text: it alone quotes names and values.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from treegen.errors import TreegenError
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of, any_of, behind_guards, negate
from treegen.rules.ast.functions import ARITHMETIC, COMPARISONS, WRITTEN_FUNCTIONS
from treegen.rules.ast.limits import MAX_NESTING, VERSION
from treegen.rules.ast.nodes import Comments, Condition, Expression, Node, Program, Value
from treegen.rules.ast.walk import as_block, decision, fold, nesting
from treegen.rules.json_value import JsonValue, RepeatedKeyError, distinct_keys
from treegen.rules.recipe import FORMS, Form
from treegen.rules.runtime.ensembles import margin_count, number_names
from treegen.rules.syntax.printer import format_program
from treegen.rules.syntax.typecheck import Namer

FORMAT = "treegen"


def rule_text(document: str, file: str) -> str:
    """Return the rule file that the JSON document stands for."""
    try:
        data = json.loads(document, object_pairs_hook=distinct_keys)
    except json.JSONDecodeError as error:
        raise TreegenError(
            f"{file}:{error.lineno}:{error.colno}: error: not valid JSON: {error.msg}"
        ) from None
    except RepeatedKeyError as error:
        raise TreegenError(f"{file}: an object has the key {json.dumps(error.key)} twice") from None
    except (RecursionError, ValueError):
        raise TreegenError(
            f"{file}: the JSON is nested too deeply, or holds a number that is too long"
        ) from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise TreegenError(f"{file}: not a treegen model; for another library's file, use `treegen import`")
    if data.get("version") not in range(1, VERSION + 1):
        raise TreegenError(
            f"{file}: the model is in format version {data.get('version')}; "
            f"this treegen reads up to {VERSION}"
        )
    try:
        return format_program(_Reader(_Field(data, f"{file}: $")).program())
    except RecursionError:
        raise TreegenError(f"{file}: an expression is nested too deeply") from None


class _Field(JsonValue):
    """A part of a model's JSON export."""

    def value(self) -> Value:
        """Read a constant. A date stays ISO text, which is how the rule file writes it too."""
        return self.data if isinstance(self.data, str | bool) else self.number()

    def values(self) -> tuple[Value, ...]:
        return tuple(item.value() for item in self.items(1))

    def expected_values(self) -> tuple[tuple[str, Value | None], ...]:
        """Read an object of names and their values, in which null stands for missing."""
        return tuple((name, self[name].optional(_Field.value)) for name in self.typed(dict))

    def comment(self) -> str:
        if not re.fullmatch(r"#[^\r\n]*", self.text()):
            raise self.refuse("one line that starts with #")
        return self.text()

    def comment_lines(self) -> tuple[str, ...]:
        return tuple(line.comment() for line in self.items())

    def comments(self, *other_keys: str) -> Comments:
        """Read a statement's comments, and refuse any key but `comments` and `other_keys`."""
        if not self.only(*other_keys, "comments").has("comments"):
            return nodes.NO_COMMENTS
        notes = self["comments"].only(*Comments._fields)
        return Comments(
            notes["above"].comment_lines(),
            notes["beside"].optional(_Field.comment),
            notes["below"].comment_lines(),
        )


class _Reader:
    """Builds the nodes for the printer. They are only printed, so the parser is left to find their types."""

    def __init__(self, top: _Field) -> None:
        self._top = top
        self._lets: list[nodes.Let] = []
        self._names = {record["name"].text() for key in ("inputs", "lets") for record in top[key].items()}
        self._namer = Namer(self._lets, self._names)
        declared = top["outputs"].items(2) if top.has("outputs") else [top["output"]]
        self._outputs = tuple(
            nodes.Output(
                *_declaration_fields(output),
                tuple((label.value(), cost.number()) for label, cost in _pairs(output["costs"])),
                output["outcome"].optional(_outcome),
                comments=output.comments("name", "type", "values", "costs", "outcome"),
            )
            for output in declared
        )

    def program(self) -> Program:
        top = self._top
        outputs_key = "outputs" if len(self._outputs) > 1 else "output"
        keys = ("inputs", "sets", "lets", outputs_key, "recipe", "scores", "guards", "grown")
        heading = top.comments("format", "version", *keys, "nodes", "expects", "closing")
        inputs = tuple(
            nodes.Input(
                *_declaration_fields(record),
                record["ask"].optional(_Field.text),
                record.has("optional") and record["optional"].typed(bool),
                comments=record.comments("name", "type", "optional", "values", "ask"),
            )
            for record in top["inputs"].items()
        )
        sets = tuple(
            nodes.NamedSet(
                record["name"].text(), record["values"].values(), comments=record.comments("name", "values")
            )
            for record in top["sets"].items()
        )
        self._lets += list(map(self._let, top["lets"].items()))
        scores = tuple(map(self._score, top["scores"].items()))
        root = behind_guards(list(map(self._guard, top["guards"].items())), self._tree(top["nodes"]))
        expects = tuple(map(self._expect, top["expects"].items()))
        closing = top["closing"].comment_lines()
        lets, bare_dots = tuple(self._lets), top["version"].data >= 3
        program = Program(
            inputs, self._outputs, root, lets, scores, expects, sets, heading, closing, bare_dots
        )
        recipe = tuple(map(_setting, top["recipe"].items()))
        return replace(program, recipe=recipe, growth=top["grown"].optional(_growth))

    def _let(self, field: _Field) -> nodes.Let:
        key = "nodes" if field.has("nodes") else "postfix"
        expression = (
            nodes.Cases(self._tree(field[key]), "text") if key == "nodes" else self._expression(field[key])
        )
        return nodes.Let(field["name"].text(), expression, comments=field.comments("name", key))

    def _guard(self, field: _Field) -> nodes.Guard:
        condition, reason = self._condition(field["require"]), field["reason"].optional(_Field.text)
        return nodes.Guard(condition, reason, comments=field.comments("require", "reason"))

    def _expect(self, field: _Field) -> nodes.Expect:
        given = tuple((name, field["given"][name].value()) for name in field["given"].typed(dict))
        key = "outputs" if field.has("outputs") or len(self._outputs) > 1 else "value"
        outputs = [output.name for output in self._outputs]
        lets = field["lets"].optional(_Field.expected_values) or ()
        if shared := [name for name, _ in lets if name in outputs]:
            raise field["lets"].refuse(f"without the key {json.dumps(shared[0])}, which names an output")
        wanted: tuple[tuple[str, Value | None], ...]
        if lets and not field.has(key):
            wanted = ()
        elif key == "value":
            wanted = ((outputs[0], field[key].value()),)
        else:
            wanted = field[key].only(*outputs).expected_values()
        reason, comments = (
            field["reason"].optional(_Field.text),
            field.comments(key, "lets", "reason", "given"),
        )
        return nodes.Expect(wanted, given, reason, lets, comments=comments)

    def _score(self, field: _Field) -> nodes.Score:
        link = field["link"].choice(*get_args(nodes.Link))
        labels = field["labels"].optional(_Field.values) or ()
        head = nodes.Score(field["name"].text(), (), link, labels=labels)
        self._names.update(number_names(head))
        if field.has("formulas"):
            formulas = tuple(map(self._expression, field["formulas"].items(1)))
            comments = field.comments("name", "labels", "link", "formulas")
            return replace(head, formulas=formulas, comments=comments)
        start = tuple(number.number() for number in field["start"].items())
        if len(start) != margin_count(link, labels):
            raise field["start"].refuse(f"a list of {margin_count(link, labels)}")
        trees = tuple(
            nodes.Tree(
                self._tree(tree["nodes"]),
                tree["label"].optional(_Field.value),
                comments=tree.comments("label", "nodes"),
            )
            for tree in field["trees"].items(1)
        )
        comments = field.comments("name", "labels", "link", "combine", "start", "trees")
        combine = field["combine"].choice("sum", "mean")
        return replace(head, trees=trees, combine=combine, start=start, comments=comments)

    def _tree(self, field: _Field) -> Node:
        """Rebuild a tree from its flat list of nodes."""
        # From the last node back, so that children are ready; each may be claimed once.
        unclaimed: dict[int, Node] = {}
        for index, record in reversed(list(enumerate(field.items(1)))):
            if not record.has("branches"):
                unclaimed[index] = self._terminal(record)
                continue
            listed = record.only("branches")["branches"].items(2)
            branches = []
            for branch in listed:
                if branch["then"].typed(int) not in unclaimed:
                    raise branch["then"].refuse("the index of a later node that no other branch leads to")
                if branch.has("when") == (branch is listed[-1]):
                    raise branch["when"].refuse("absent in the last branch and present in the others")
                body, comments = unclaimed.pop(branch["then"].data), branch.comments("when", "grown", "then")
                if branch is listed[-1] and self._top["version"].data >= 3:
                    body = as_block(body)
                condition, growth = (
                    branch["when"].optional(self._condition),
                    branch["grown"].optional(_growth),
                )
                branches.append(nodes.Branch(condition, body, growth, comments=comments))
            unclaimed[index] = decision(branches)
        if len(unclaimed) > 1:
            raise field.refuse(f"one tree, but no branch leads to node {max(unclaimed)}")
        if nesting(unclaimed[0]) > MAX_NESTING:
            raise field.refuse(f"within the limit of {MAX_NESTING:,} levels of nested blocks")
        return unclaimed[0]

    def _terminal(self, record: _Field) -> nodes.Terminal:
        if record["learn"].data is True:
            return nodes.Hole(comments=record.comments("learn"))
        reason = record["reason"].optional(_Field.text)
        if not record.has("results"):
            return self._result(record, reason, "reason", "comments")
        listed = record["results"].items()
        if len(listed) != len(self._outputs):
            raise record["results"].refuse("a list with a result for each output")
        results = tuple(self._result(entry, None) for entry in listed)
        return nodes.MultiLeaf(results, reason, comments=record.comments("results", "reason"))

    def _result(self, record: _Field, reason: str | None, *other_keys: str) -> nodes.Result:
        def comments(*keys: str) -> Comments:
            return record.only(*keys, *other_keys).comments(*keys, "reason")

        if record.has("score"):
            return nodes.ScoreLeaf(record["score"].text(), reason, comments=comments("score"))
        if record.has("postfix"):
            return nodes.ComputedLeaf(
                self._expression(record["postfix"]), reason, comments=comments("postfix")
            )
        if record["missing"].data is True:
            if "missing" in self._names:
                raise record.refuse(
                    "a value, since `return missing` would give the input or `let` of that name"
                )
            return nodes.ComputedLeaf(None, reason, comments=comments("missing"))
        counts = tuple((label.value(), count.number()) for label, count in _pairs(record["counts"])) or None
        rows, sd = (record[key].optional(_Field.number) for key in ("rows", "sd"))
        notes = comments("value", *(["counts"] if counts else ["rows"] if rows is None else ["rows", "sd"]))
        return nodes.Leaf(record["value"].value(), counts, rows, reason, sd, comments=notes)

    def _condition(self, field: _Field) -> Condition:
        def operands(part: _Field) -> list[_Field]:
            for word in ("and", "or"):
                if part.has(word):
                    return part.only(word)[word].items(1)
            return [part.only("not")["not"]] if part.has("not") else []

        def combine(part: _Field, inner: list[Condition]) -> Condition:
            if not inner:
                return self._test(part)
            if part.has("not"):
                return negate(inner[0])
            return all_of(inner) if part.has("and") else any_of(inner)

        return fold(field, operands, combine)

    def _test(self, part: _Field) -> Condition:
        key = "postfix" if part.has("postfix") else "name"
        name = part[key].text() if key == "name" else self._namer.name(self._expression(part[key]))
        op = part["op"].choice(*get_args(nodes.Comparison), "in", "not in", "is missing", "is not missing")
        if op.endswith("missing"):
            part.only(key, "op")
            return nodes.IsMissing(name, "not" in op)
        alias = part["let"].optional(_Field.text)
        own_key = "values" if op.endswith("in") else "value"
        part.only(key, "op", own_key if alias is None else "let")
        if op.endswith("in"):
            return nodes.Member(name, part[own_key].values() if alias is None else (), "not" in op, alias)
        return nodes.Compare(name, op, part[own_key].value() if alias is None else "", alias)

    def _expression(self, field: _Field) -> Expression:
        """Read an expression from its terms in postfix order."""
        stack: list[Expression] = []

        def pop_operands(term: _Field, count: int) -> tuple[Expression, ...]:
            if not 0 < count <= len(stack):
                raise term.refuse("after its operands")
            return tuple(reversed([stack.pop() for _ in range(count)]))

        for term in field.items():
            part: Expression
            if isinstance(term.data, str):
                function = term.choice(*sorted(ARITHMETIC | COMPARISONS))
                part = nodes.Call(function, pop_operands(term, 1 if function == "negate" else 2))
            elif not isinstance(term.data, dict):
                part = nodes.Constant(term.number())
            elif term.has("call"):
                function = term.only("call", "arguments")["call"].choice(*sorted(WRITTEN_FUNCTIONS))
                part = nodes.Call(function, pop_operands(term, term["arguments"].typed(int)))
            elif term.has("lookup"):
                pairs = [list(map(_entry_side, pair)) for pair in _pairs(term.only("lookup")["lookup"], 1)]
                entries = tuple((key.value, value.value) for key, value in pairs)
                aliases = tuple((key.alias, value.alias) for key, value in pairs)
                part = nodes.Lookup(self._namer.name(*pop_operands(term, 1)), entries, aliases)
            elif term.has("condition"):
                part = self._condition(term.only("condition")["condition"])
            elif term.has("value"):
                part = nodes.Constant(term.only("value")["value"].value())
            else:
                part = nodes.Reference(term.only("name")["name"].text())
            stack.append(part)
        if len(stack) != 1:
            raise field.refuse("one whole formula")
        return stack[0]


def _declaration_fields(field: _Field) -> tuple[str, nodes.Kind, tuple[Value, ...] | None]:
    return (
        field["name"].text(),
        field["type"].choice(*get_args(nodes.Kind)),
        field["values"].optional(_Field.values),
    )


def _outcome(field: _Field) -> nodes.Output:
    values = field.only("name", "values")["values"].values()
    return nodes.Output(field["name"].text(), nodes.kind_of(values[0]), values)


def _setting(field: _Field) -> nodes.Setting:
    name, columns = field["name"].choice(*FORMS), tuple(item.text() for item in field["columns"].items())
    values = field["values"].optional(_Field.values) or ()
    if FORMS[name] == "directions":
        values = tuple(item.choice("up", "down") for item in field["values"].items())
    if not _is_complete(FORMS[name], len(columns), len(values)):
        raise field.refuse(f"the columns and values that {name} takes")
    return nodes.Setting(
        name,
        columns,
        values,
        field["label"].optional(_Field.value),
        field["output"].optional(_Field.text),
        comments=field.comments("name", "columns", "values", "label", "output"),
    )


def _is_complete(form: Form, columns: int, values: int) -> bool:
    """Whether a setting with so many columns and values can be printed whole."""
    if form == "directions":
        return columns == values > 0
    if form == "order":
        return columns == 1
    return bool(columns) != bool(values) and (form != "weights" or values == 1 or values % 2 == 0)


def _growth(field: _Field) -> nodes.Growth:
    return nodes.Growth(
        field["checksum"].optional(_Field.text),
        tuple(map(_setting, field["settings"].items())),
        comments=field.comments("checksum", "settings"),
    )


def _entry_side(field: _Field) -> nodes.Constant:
    """Read a key or value of a lookup. The parser finds the value of one that names a constant."""
    if isinstance(field.data, dict):
        return nodes.Constant("", field.only("let")["let"].text())
    return nodes.Constant(field.value())


def _pairs(field: _Field, least: int = 0) -> Iterator[list[_Field]]:
    for pair in field.items(least):
        if len(pair.items()) != 2:
            raise pair.refuse("a list of two")
        yield pair.items()
