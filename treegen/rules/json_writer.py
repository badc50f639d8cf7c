"""The JSON target. `treegen.rules.json_reader` reads it back; docs/language.md describes it."""

import json
from typing import Any, TypeAlias, assert_never

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import fold_condition
from treegen.rules.ast.expressions import fold_expression
from treegen.rules.ast.functions import ARITHMETIC, COMPARISONS
from treegen.rules.ast.nodes import Comments, Condition, Expression, Node, Program, Value
from treegen.rules.ast.walk import written_branches
from treegen.rules.json_reader import FORMAT
from treegen.rules.syntax.literals import json_value
from treegen.rules.syntax.printer import lowest_version

Record: TypeAlias = dict[str, Any]


def to_json(program: Program) -> str:
    return _layout(_Writer(program).document(), "") + "\n"


def _layout(value: Any, indent: str) -> str:
    """Format JSON with one declaration or node a line, so that a small edit makes a small diff."""
    inner = indent + "  "
    if isinstance(value, dict) and ("nodes" in value or "trees" in value):
        fields = (f'{inner}"{key}": {_layout(item, inner)}' for key, item in value.items())
        return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _layout(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _record(comments: Comments, **fields: Any) -> Record:
    """Build an object from the fields that are not None, and the comments if there are any."""
    notes = {place: lines for place, lines in comments._asdict().items() if lines}
    return {key: value for key, value in (fields | {"comments": notes or None}).items() if value is not None}


def _values(values: tuple[Value, ...] | None) -> list[Any] | None:
    return [json_value(value) for value in values] if values else None


def _pairs(pairs: tuple[tuple[Value, Value], ...] | None) -> list[Any] | None:
    return list(map(_values, pairs)) if pairs else None


def _entry_side(constant: nodes.Constant) -> Any:
    return json_value(constant.value) if constant.alias is None else {"let": constant.alias}


def _setting(setting: nodes.Setting) -> Record:
    return _record(
        setting.comments,
        name=setting.name,
        columns=setting.columns or None,
        values=_values(setting.values),
        label=json_value(setting.label),
        output=setting.output,
    )


def _growth(growth: nodes.Growth | None) -> Record | None:
    if growth is None:
        return None
    return _record(
        growth.comments, checksum=growth.checksum, settings=list(map(_setting, growth.settings)) or None
    )


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program = program
        # In order, so that one that tests another finds it written.
        self._anonymous: dict[str, list[Any]] = {}
        for name, expression in program.anonymous.items():
            self._anonymous[name] = self._postfix(expression)

    def document(self) -> Record:
        program = self._program
        guards, root = queries.split_guards(program)
        outputs = [
            _record(
                output.comments,
                name=output.name,
                type=output.kind,
                values=_values(output.values),
                costs=_pairs(output.costs),
                outcome=output.outcome
                and {"name": output.outcome.name, "values": _values(output.outcome.values)},
            )
            for output in program.outputs
        ]
        sets = [
            _record(named.comments, name=named.name, values=_values(named.values)) for named in program.sets
        ]
        return _record(
            program.heading,
            format=FORMAT,
            version=lowest_version(program),
            inputs=[
                _record(
                    declared.comments,
                    name=declared.name,
                    type=declared.kind,
                    optional=declared.optional or None,
                    values=_values(declared.values),
                    ask=declared.ask,
                )
                for declared in program.inputs
            ],
            sets=sets or None,
            lets=[self._let(let) for let in program.lets if not let.anonymous],
            **{"outputs": outputs} if len(outputs) > 1 else {"output": outputs[0]},
            recipe=list(map(_setting, program.recipe)) or None,
            scores=list(map(self._score, program.scores)),
            guards=list(map(self._terminal, guards)) or None,
            grown=_growth(program.growth),
            nodes=self._nodes(root, is_main=True),
            expects=list(map(self._expect, program.expects)),
            closing=program.closing or None,
        )

    def _let(self, let: nodes.Let) -> Record:
        if isinstance(let.expression, nodes.Cases):
            return _record(let.comments, name=let.name, nodes=self._nodes(let.expression.root))
        return _record(let.comments, name=let.name, postfix=self._postfix(let.expression))

    def _expect(self, expect: nodes.Expect) -> Record:
        wanted = {name: json_value(value) for name, value in expect.wanted}
        value = None if len(self._program.outputs) > 1 else wanted.get(self._program.output.name)
        return _record(
            expect.comments,
            **{"outputs": wanted} if value is None else {"value": value},
            lets={name: json_value(value) for name, value in expect.lets} or None,
            reason=expect.reason,
            given={name: json_value(given) for name, given in expect.given},
        )

    def _score(self, score: nodes.Score) -> Record:
        head = {"name": score.name, "labels": _values(score.labels), "link": score.link}
        if score.formulas:
            return _record(score.comments, **head, formulas=list(map(self._postfix, score.formulas)))
        return _record(
            score.comments,
            **head,
            combine=score.combine,
            start=_values(score.start),
            trees=[
                _record(tree.comments, label=json_value(tree.label), nodes=self._nodes(tree.root))
                for tree in score.trees
            ],
        )

    def _nodes(self, root: Node, is_main: bool = False) -> list[Record]:
        """Flatten a tree into a list in which children follow their parents.

        JSON readers give up on nesting long before 1,000 levels.
        """
        records: list[Record] = []
        pending: list[tuple[Node, Record]] = [(root, {})]
        while pending:
            node, parent_branch = pending.pop()
            parent_branch["then"] = len(records)
            if isinstance(node, nodes.Decision):
                written = written_branches(node) if is_main else node.branches
                branches = [
                    _record(
                        branch.comments,
                        when=branch.condition and self._condition(branch.condition),
                        grown=_growth(branch.growth) if is_main else None,
                    )
                    for branch in written
                ]
                records.append({"branches": branches})
                bodies = (branch.body for branch in reversed(written))
                pending.extend(zip(bodies, reversed(branches), strict=True))
            else:
                records.append(self._terminal(node))
        return records

    def _terminal(self, node: nodes.Terminal) -> Record:
        fields: Record
        match node:
            case nodes.Leaf(value, counts, rows):
                fields = {"value": json_value(value), "counts": _pairs(counts), "rows": json_value(rows)}
                fields["sd"] = json_value(node.sd)
            case nodes.ScoreLeaf(name):
                fields = {"score": name}
            case nodes.ComputedLeaf(expression):
                fields = {"missing": True} if expression is None else {"postfix": self._postfix(expression)}
            case nodes.MultiLeaf(results):
                fields = {"results": list(map(self._terminal, results))}
            case nodes.Guard(condition):
                fields = {"require": self._condition(condition)}
            case nodes.Hole():
                return _record(node.comments, learn=True)
            case _:
                assert_never(node)
        return _record(node.comments, **fields, reason=node.reason)

    def _subject(self, name: str) -> Record:
        return {"postfix": self._anonymous[name]} if name in self._anonymous else {"name": name}

    def _condition(self, condition: Condition) -> Record:
        def combine(part: Condition, inner: list[Record]) -> Record:
            match part:
                case nodes.Compare(name, op, value, alias):
                    compared = {"value": json_value(value)} if alias is None else {"let": alias}
                    return self._subject(name) | {"op": op, **compared}
                case nodes.Member(name, values, negated, alias):
                    listed = {"values": _values(values)} if alias is None else {"let": alias}
                    return self._subject(name) | {"op": "not in" if negated else "in", **listed}
                case nodes.IsMissing(name, negated):
                    return self._subject(name) | {"op": "is not missing" if negated else "is missing"}
                case nodes.Not():
                    return {"not": inner[0]}
                case nodes.And() | nodes.Or():
                    return {"and" if isinstance(part, nodes.And) else "or": inner}
            assert_never(part)

        return fold_condition(condition, combine)

    def _postfix(self, expression: Expression) -> list[Any]:
        terms: list[Any] = []

        def add_term(part: Expression, _: list[None]) -> None:
            match part:
                case nodes.Constant(value, None):
                    terms.append(
                        json_value(value) if isinstance(value, float) else {"value": json_value(value)}
                    )
                case nodes.Constant():
                    terms.append({"name": part.alias})
                case nodes.Reference(name):
                    terms.append({"name": name})
                case nodes.Call(function, arguments):
                    is_operator = function in ARITHMETIC | COMPARISONS
                    terms.append(function if is_operator else {"call": function, "arguments": len(arguments)})
                case nodes.Lookup(name):
                    entries = [list(map(_entry_side, entry)) for entry in part.written_entries]
                    terms.extend([*self._anonymous.get(name, [{"name": name}]), {"lookup": entries}])
                case nodes.Boolean():
                    terms.append({"condition": self._condition(part)})
                case nodes.Cases():
                    raise TypeError("a decision is written as nodes")
                case _:
                    assert_never(part)

        fold_expression(expression, add_term)
        return terms
