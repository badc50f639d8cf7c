"""Reading a DMN file: its inputs, and its decisions with those that feed them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from treegen.errors import nearest, option, plural, warn
from treegen.exchange.dmn.document import DmnType, DmnTypes, Element, read_definitions
from treegen.exchange.dmn.feel_parser import (
    DATE_PARTS,
    FeelScope,
    Tokenizer,
    listed_texts,
    normal_name,
    parse_expression,
    paths_in,
)
from treegen.exchange.dmn.tables import DmnTable, check_language, feel_text, output_values, warn_of_overlaps
from treegen.exchange.draft import (
    Declared,
    Draft,
    Expr,
    as_kind,
    call,
    check_against,
    named,
    open_table,
    refusal,
    with_hints,
)
from treegen.exchange.lowering import lower
from treegen.exchange.readers import ReadRules, target_names
from treegen.files import StrPath
from treegen.rules.ast import queries
from treegen.rules.syntax.literals import format_name, printable, unused_name

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

_NOT_LOGIC = [
    "description",
    "extensionElements",
    "question",
    "allowedAnswers",
    "variable",
    "informationRequirement",
    "knowledgeRequirement",
    "authorityRequirement",
    "supportedObjective",
    "impactedPerformanceIndicator",
    "decisionMaker",
    "decisionOwner",
    "usingProcess",
    "usingTask",
]


def read_dmn(path: StrPath, target: str | Sequence[str] | None = None, data: Any = None) -> ReadRules:
    """Import the decisions that `target` names, or else those that feed no other."""
    definitions, frame = read_definitions(path), open_table(data)
    reader = _DmnReader(os.fspath(path), definitions, _fields_like_date_parts(definitions, frame))
    chosen = reader.chosen(target_names(target))
    draft = with_hints(reader.read(chosen), frame)
    program = replace(lower(draft), bare_dots=reader.reads_a_path)
    check_against(program, frame)
    warn_of_overlaps(draft, reader.tables)
    names = ", ".join(format_name(_name(decision)) for decision in chosen)
    rules, inputs = plural(len(queries.rules(program)), "rule"), plural(len(program.inputs), "input")
    return ReadRules(program, printable(f"Imported {names} from the DMN: {rules}, {inputs}."))


def _name(element: Element) -> str:
    """Return the element's name in the rules."""
    original = listed_texts(element.extension("name"))
    return original[0] if original else element.get("name") or element.get("id")


def _variable(element: Element) -> tuple[str, str]:
    """Return the element's name in FEEL, and its type reference."""
    variable = element.first("variable") or element
    return normal_name(variable.get("name") or element.get("name")), variable.get("typeRef")


def _fields_like_date_parts(definitions: Element, frame: "Frame | None") -> list[str]:
    """List the paths such as `car.year` that are fields, whether or not the file declares a type.

    The file shows that by reading another field of the same owner, or the table by having such a column.
    """
    texts = {element.text() for element in definitions.below("text")}
    paths = {path for text in texts if "." in text for path in paths_in(text)}
    steps = {(".".join(path[:end]), path[end]) for path in paths for end in range(1, len(path))}
    structures = {owner for owner, part in steps if part not in DATE_PARTS}
    return sorted(
        f"{owner}.{part}"
        for owner, part in steps
        if part in DATE_PARTS
        and (owner in structures or (frame is not None and frame.has(f"{owner}.{part}")))
    )


class _DmnReader:
    def __init__(self, file: str, definitions: Element, fields: Sequence[str]) -> None:
        """`fields` are paths to take as one name each, besides those that the file declares."""
        check_language(definitions, definitions.place)
        self._definitions, self._types = definitions, DmnTypes(definitions)
        self._draft, self._fields = Draft(file), fields
        self.tables: list[DmnTable] = []
        self.reads_a_path = False
        """Whether some input is a field of a structure. Only version 3 exports it as one again."""
        self._decisions = list(definitions.all("decision"))
        self._by_id = {decision.get("id"): decision for decision in self._decisions}
        self._inputs: dict[str, tuple[str, DmnType, Element]] = {}
        """By name in FEEL: its name in the rules, its type and its declaration."""
        for element in definitions.all("inputData"):
            name, reference = _variable(element)
            for path, found in self._types.fields(name, reference):
                own = _name(element) + path.removeprefix(name)
                self._inputs[normal_name(path)] = own, found, found.component or element
        self._taken = {name for name, found, _ in self._inputs.values() if not found.fault}
        self._results: dict[Element, dict[str, str]] = {}
        """For each decision, the `let`s that hold its results, by their names in FEEL."""

    def chosen(self, targets: Sequence[str]) -> list[Element]:
        """Return the decisions with these names, or else those that feed no other."""
        if not self._decisions:
            raise refusal(self._draft.file, "it has no decision")
        if targets:
            return list(dict.fromkeys(map(self._decision_named, targets)))
        feeding = {source for decision in self._decisions for source in self._required(decision)}
        return [decision for decision in self._decisions if decision not in feeding] or self._decisions

    def _decision_named(self, target: str) -> Element:
        if found := [
            decision for decision in self._decisions if target in (_name(decision), decision.get("id"))
        ]:
            return found[0]
        names = list(map(_name, self._decisions))
        close = nearest(target, names)
        advice = f"did you mean {close}?" if close else f"it has {', '.join(names)}"
        raise refusal(self._draft.file, f"{option('target')} must name a decision; {advice}")

    def read(self, chosen: Sequence[Element]) -> Draft:
        """Build the draft. The chosen decisions are its outputs, and those that feed them are `let`s."""
        draft, lets = self._draft, {}
        for decision in self._in_order(chosen):
            outputs, table = self._outputs(decision), self._table(decision)
            if [decision] == chosen:
                draft.outputs, draft.root = outputs, self._value(decision, table, range(len(outputs)))
            else:
                lets[decision] = self._define_results(decision, table, list(outputs))
        if len(chosen) > 1:
            for decision in chosen:
                for name, declared in self._outputs(decision).items():
                    draft.outputs[unused_name(name, draft.outputs)] = declared
            draft.root = call("rule", *(named(let) for decision in chosen for let in lets[decision]))
        declared_first = [name for name, _, _ in self._inputs.values() if name in draft.inputs]
        draft.inputs = {name: draft.inputs[name] for name in (*declared_first, *draft.inputs)}
        self._take_lists()
        return draft

    def _required(self, decision: Element) -> list[Element]:
        required = []
        for requirement in decision.all("informationRequirement"):
            for link in requirement.all("requiredDecision"):
                if (found := self._by_id.get(link.get("href").rpartition("#")[2])) is None:
                    raise refusal(link.place, f"the decision {link.get('href')} is not in this file")
                required.append(found)
        return required

    def _in_order(self, chosen: Sequence[Element]) -> list[Element]:
        """Return the decisions and all that they require, each after those that feed it."""
        needs: dict[Element, list[Element]] = {}
        pending = list(chosen)
        for decision in pending:
            if decision not in needs:
                needs[decision] = self._required(decision)
                pending += needs[decision]
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as error:
            cycle = error.args[1]
            raise refusal(
                cycle[0].place, f"decisions feed each other: {', '.join(map(_name, cycle))}"
            ) from None

    def _logic(self, decision: Element) -> Element:
        """Return the decision's table or literal expression."""
        place = f"{decision.place}: decision {_name(decision)}"
        logic = next((child for child in decision.children if child.tag not in _NOT_LOGIC), None)
        if logic is None:
            raise refusal(place, "it has no table or expression")
        if logic.tag not in ("decisionTable", "literalExpression"):
            raise refusal(place, f"it is a boxed `{logic.tag}`; only tables and literal expressions are read")
        return logic

    def _outputs(self, decision: Element) -> dict[str, Declared]:
        clauses = list(self._logic(decision).all("output"))
        if len(clauses) < 2:
            kind, values, _, _ = self._types.of(_variable(decision)[1])
            return {_name(decision): Declared(kind, next(map(output_values, clauses), None) or values)}
        outputs = {_name(clause): Declared(None, output_values(clause)) for clause in clauses}
        if len(outputs) < len(clauses) or not all(clause.get("name") for clause in clauses):
            raise refusal(clauses[0].place, "each output of a table needs a name of its own")
        return outputs

    def _table(self, decision: Element) -> DmnTable | None:
        if (logic := self._logic(decision)).tag != "decisionTable":
            return None
        self.tables.append(DmnTable(logic, _name(decision), self._names(decision), self._types))
        return self.tables[-1]

    def _value(self, decision: Element, table: DmnTable | None, outputs: Sequence[int]) -> Expr:
        if table is not None:
            return table.decision(outputs, lambda name, value: named(self._define(name, value)))
        logic = self._logic(decision)
        place = f"{logic.place}: decision {_name(decision)}"
        value = parse_expression(feel_text(logic, place), place, self._names(decision))
        return as_kind(self._types.of(_variable(decision)[1]).kind, value)

    def _define(self, wanted: str, value: Expr) -> str:
        name = unused_name(wanted, self._taken)
        self._taken.add(name)
        self._draft.lets[name] = value
        return name

    def _define_results(self, decision: Element, table: DmnTable | None, outputs: Sequence[str]) -> list[str]:
        """Define a `let` for each output of the decision, and return their names.

        FEEL reads a decision by its name. Camunda reads it by its id, or by its outputs' names.
        """
        several = len(outputs) > 1
        wanted = [f"{_name(decision)}.{output}" for output in outputs] if several else outputs
        lets = [
            self._define(name, self._value(decision, table, [place])) for place, name in enumerate(wanted)
        ]
        parts = [normal_name(clause.get("name")) for clause in self._logic(decision).all("output")]
        given = {part: let for part, let in zip(parts, lets, strict=False) if part not in ("", *self._inputs)}
        for name in filter(None, (decision.get("id"), _variable(decision)[0])):
            paths = [f"{name}.{part}" for part in parts] if several else [name]
            given |= zip(paths, lets, strict=True)
        self._results[decision] = given
        return lets

    def _names(self, decision: Element) -> FeelScope:
        required = self._required(decision)
        lets = {name: let for source in required for name, let in self._results[source].items()}

        def read(name: str, place: str) -> Expr:
            if name in lets:
                return named(lets[name], place)
            if any(let_name.startswith(f"{name}.") for let_name in lets):
                raise refusal(place, f"{name} has several outputs; rules can read only one at a time")
            return named(self._input(name, place), place)

        return FeelScope(Tokenizer([*self._inputs, *self._fields, *lets]), read)

    def _input(self, name: str, place: str) -> str:
        """Declare the input that FEEL calls `name`, and return its name in the rules."""
        if name not in self._inputs:
            # Files for Camunda declare no inputs, and name them in the heads of columns.
            declares_inputs = self._definitions.first("inputData") is not None
            if declares_inputs and any(_variable(decision)[0] == name for decision in self._decisions):
                raise refusal(place, f"it reads the decision {name}, which it does not require")
            if name.partition(".")[0] not in self._inputs and (declares_inputs or ", rule " in place):
                warn(printable(f"{place}: nothing declares {format_name(name)}, so it is taken as an input"))
            self._inputs[name] = unused_name(name, self._taken), DmnType(), Element("", {}, place)
            self._taken.add(self._inputs[name][0])
        own, (kind, values, fault, _), element = self._inputs[name]
        if fault:
            raise refusal(place, f"{name} is {fault}, which rules cannot hold")
        if own not in self._draft.inputs:
            question = element.text("description")
            values = values or listed_texts(element.extension("values"))
            ask = question if question.endswith("?") else None
            is_optional = element.extension("optional") == "true"
            self._draft.inputs[own] = Declared(kind, values, ask, optional=is_optional)
            self.reads_a_path |= "." in name
        return own

    def _take_lists(self) -> None:
        """Give each input without a list of values the one that a table's column has for it."""
        inputs = self._draft.inputs
        for table in self.tables:
            for subject, values in table.allowed:
                name = subject.operands[0] if subject.op == "as" else subject
                if name.op == "name" and name.text in inputs and not inputs[name.text].values:
                    inputs[name.text] = inputs[name.text]._replace(values=listed_texts(values.text("text")))
