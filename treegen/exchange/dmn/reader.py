"""Reading a DMN file: its inputs, and its decisions with those that feed them."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, get_args

from treegen.errors import option, plural, warn
from treegen.exchange.dmn.document import DmnType, DmnTypes, Element, read_definitions
from treegen.exchange.dmn.feel_parser import (
    DATE_PARTS,
    FeelScope,
    Tokenizer,
    is_plain_name,
    listed_texts,
    normal_name,
    parse_expression,
    values_in,
)
from treegen.exchange.dmn.graph import DecisionGraph
from treegen.exchange.dmn.letter_case import CaseRewriter
from treegen.exchange.dmn.tables import (
    DmnTable,
    Overlap,
    check_language,
    feel_text,
    find_overlaps,
    output_values,
)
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
from treegen.rules.ast.nodes import Kind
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


def read_dmn(
    path: StrPath,
    target: str | Sequence[str] | None = None,
    data: Any = None,
    types: Mapping[str, str] | None = None,
) -> ReadRules:
    """Import the decisions that `target` names, or else those that feed no other.

    `types` are those of inputs that the file leaves open.
    """
    file, definitions, frame = os.fspath(path), read_definitions(path), open_table(data)
    check_language(definitions, definitions.place)
    graph = DecisionGraph(file, definitions)
    chosen = graph.chosen(target_names(target))
    new_reader = partial(_DmnReader, file, definitions, graph, frame, _kinds(file, types or {}))
    reader = new_reader({})
    rewriter = CaseRewriter(reader.read(chosen))
    program = lower(rewriter.draft)
    overlaps = {decision: find_overlaps(rewriter, table) for decision, table in reader.tables.items()}
    if any(overlaps.values()):
        with warnings.catch_warnings(action="ignore"):  # The first reading has given them all.
            program = lower(CaseRewriter(new_reader(overlaps).read(chosen)).draft)
    program = replace(program, bare_dots=reader.reads_a_path)
    check_against(program, frame)
    names = ", ".join(format_name(decision.name) for decision in chosen)
    rules, inputs = plural(len(queries.rules(program)), "rule"), plural(len(program.inputs), "input")
    lines = [f"Imported {names} from the DMN: {rules}, {inputs}.", *reader.notes]
    return ReadRules(program, "\n".join(map(printable, lines)))


def _kinds(file: str, types: Mapping[str, str]) -> dict[str, Kind]:
    """Check the types that the user gave."""
    known: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
    for word in types.values():
        if not isinstance(word, str) or word not in known:
            raise refusal(file, f"{option('types')} takes {', '.join(known)} for an input, not {word!r}")
    return {name: known[word] for name, word in types.items()}


def _prefixes(path: str) -> list[str]:
    """List the path and then its owners: `a.b.c`, `a.b` and `a`."""
    parts = path.split(".")
    return [".".join(parts[:end]) for end in range(len(parts), 0, -1)]


def _type_option(name: str, kind: str) -> str:
    return option("types", {name: kind})


class _DmnReader:
    def __init__(
        self,
        file: str,
        definitions: Element,
        graph: DecisionGraph,
        frame: "Frame | None",
        kinds: Mapping[str, Kind],
        overlaps: Mapping[Element, Sequence[Overlap]],
    ) -> None:
        """`kinds` are the types that the user gave. `overlaps` are by decision, from an earlier reading."""
        self._definitions, self._types, self._graph = definitions, DmnTypes(definitions), graph
        self._draft, self._frame, self._kinds, self._overlaps = Draft(file), frame, kinds, overlaps
        self.tables: dict[Element, DmnTable] = {}
        """By decision."""
        self.notes: dict[str, None] = {}
        """Sentences for the report."""
        self.reads_a_path = False
        """Whether some input is a field of a structure. Only version 3 exports it as one again."""
        self._inputs: dict[str, tuple[str, DmnType, Element]] = {}
        """By name in FEEL: its name in the rules, its type and its declaration."""
        for element in definitions.all("inputData"):
            for path, found in self._types.fields(element.variable, element.type_reference):
                own = element.name + path.removeprefix(element.variable)
                self._inputs[normal_name(path)] = own, found, found.component or element
        self._declared = {name: found for name, (_, found, _) in self._inputs.items()}
        self._taken = {name for name, found, _ in self._inputs.values() if not found.fault}
        self._results: dict[Element, dict[str, str]] = {}
        """For each decision, the `let`s that hold its results, by their names in FEEL."""
        self._odd_names: dict[Element, set[str]] = {}
        """For each decision, the names that are more than words, among its results and those upstream."""

    def read(self, chosen: Sequence[Element]) -> Draft:
        """Build the draft. The chosen decisions are its outputs, and those that feed them are `let`s."""
        draft, lets = self._draft, {}
        for decision in self._graph.in_order(chosen):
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
        self._take_kinds()
        return with_hints(draft, self._frame)

    def _logic(self, decision: Element) -> Element:
        """Return the decision's table or literal expression."""
        place = f"{decision.place}: decision {decision.name}"
        logic = next((child for child in decision.children if child.tag not in _NOT_LOGIC), None)
        if logic is None:
            raise refusal(place, "it has no table or expression")
        if logic.tag not in ("decisionTable", "literalExpression"):
            raise refusal(place, f"it is a boxed `{logic.tag}`; only tables and literal expressions are read")
        return logic

    def _outputs(self, decision: Element) -> dict[str, Declared]:
        clauses = list(self._logic(decision).all("output"))
        if len(clauses) < 2:
            kind, values, _, _ = self._types.of(decision.type_reference)
            return {decision.name: Declared(kind, next(map(output_values, clauses), None) or values)}
        outputs = {clause.name: Declared(None, output_values(clause)) for clause in clauses}
        if len(outputs) < len(clauses) or not all(clause.get("name") for clause in clauses):
            raise refusal(clauses[0].place, "each output of a table needs a name of its own")
        return outputs

    def _table(self, decision: Element) -> DmnTable | None:
        if (logic := self._logic(decision)).tag != "decisionTable":
            return None
        overlaps = self._overlaps.get(decision, ())
        self.tables[decision] = DmnTable(logic, decision.name, self._names(decision), self._types, overlaps)
        return self.tables[decision]

    def _value(self, decision: Element, table: DmnTable | None, outputs: Sequence[int]) -> Expr:
        if table is not None:
            return table.decision(outputs, lambda name, value: named(self._define(name, value)))
        logic = self._logic(decision)
        place = f"{logic.place}: decision {decision.name}"
        value = parse_expression(feel_text(logic, place), place, self._names(decision))
        return as_kind(self._types.of(decision.type_reference).kind, value)

    def _define(self, wanted: str, value: Expr) -> str:
        name = unused_name(wanted, self._taken)
        self._taken.add(name)
        self._draft.lets[name] = value
        return name

    def _define_results(self, decision: Element, table: DmnTable | None, outputs: Sequence[str]) -> list[str]:
        """Define a `let` for each output of the decision, and return their names."""
        several = len(outputs) > 1
        wanted = [f"{decision.name}.{output}" for output in outputs] if several else outputs
        lets = [
            self._define(name, self._value(decision, table, [place])) for place, name in enumerate(wanted)
        ]
        parts = [normal_name(clause.get("name")) for clause in self._logic(decision).all("output")]
        given = {part: let for part, let in zip(parts, lets, strict=False) if part}
        for name in filter(None, (decision.get("id"), decision.variable)):
            paths = [f"{name}.{part}" for part in parts] if several else [name]
            given |= zip(paths, lets, strict=True)
        self._results[decision] = given
        odd = {name for name in given if not is_plain_name(name)}
        self._odd_names[decision] = odd | self._odd_names_upstream(decision)
        return lets

    def _odd_names_upstream(self, decision: Element) -> set[str]:
        return {name for source in self._graph.required(decision) for name in self._odd_names[source]}

    def _names(self, decision: Element) -> FeelScope:
        tokenizer = Tokenizer([*self._declared, *self._odd_names_upstream(decision)])
        return FeelScope(tokenizer, partial(self._read, decision))

    def _read(self, decision: Element, name: str, place: str) -> Expr:
        """Return what a name or path stands for in the decision's FEEL."""
        owner, _, part = name.rpartition(".")
        may_be_date_part = bool(owner) and part in DATE_PARTS
        if (source := self._source(decision, name, place)) is not None:
            lets = self._results[source]
            if name in lets:
                return named(lets[name], place)
            if may_be_date_part and owner in lets:
                return call(part, named(lets[owner], place))
            if any(other.startswith(f"{name}.") for other in lets):
                raise refusal(place, f"{name} has several outputs; rules can read only one at a time")
            advice = "; write `(b - a).days` in one expression" if part == "days" else ""
            raise refusal(place, f"rules cannot read {name} from the decision {source.name}{advice}")
        if name not in self._declared:
            if may_be_date_part and self._is_date(owner, name):
                return call(part, self._read(decision, owner, place))
            for other in _prefixes(name):
                found = self._declared.get(other, DmnType())
                if found.kind or found.fault not in (None, "a structure", "a context"):
                    raise refusal(place, f"rules cannot read {name}, since {other} is no structure")
        return named(self._input(name, place), place)

    def _source(self, decision: Element, name: str, place: str) -> Element | None:
        """Return the decision whose result the name or path reads. None if it reads an input."""
        graph = self._graph
        for head in _prefixes(name):
            sources = [source for source in graph.by_name[head] if graph.feeds(source, decision)]
            if head in self._declared:
                # An id or an output's name is no name in FEEL, so it cannot hide an input.
                return next((source for source in sources if source.variable == head), None)
            rivals = []
            if not sources:
                sources = [source for source in graph.by_output[head] if graph.feeds(source, decision)]
                rivals = ["an input"] if sources and head in self._inputs else []
            rivals += [f"a result of {source.name}" for source in sources]
            if len(rivals) > 1:
                raise refusal(place, f"{head} is {' and '.join(rivals)}, and engines differ; rename one")
            if sources:
                return sources[0]
        self._refuse_unrequired(decision, name, place)
        return None

    def _refuse_unrequired(self, decision: Element, name: str, place: str) -> None:
        """Refuse a name that may be an input, or a decision whose requirement was forgotten."""
        if any(map(self._is_given, _prefixes(name))):
            return
        for head in _prefixes(name):
            for other in (*self._graph.by_name[head], *self._graph.by_output[head]):
                if other is not decision and not self._graph.feeds(decision, other):
                    cause = f"it reads {head} of the decision {other.name}, which it does not require"
                    advice = f"add the requirement, or for an input give {_type_option(name, 'TYPE')}"
                    raise refusal(place, f"{cause}; {advice}")

    def _is_given(self, name: str) -> bool:
        """Whether the user's types or table have this name."""
        return name in self._kinds or (self._frame is not None and self._frame.has(name))

    def _is_date(self, owner: str, path: str) -> bool:
        """Whether a path such as `car.year` is a part of the date `owner`, and not a field of a structure."""
        found = self._declared.get(owner, DmnType())
        if found.kind or found.fault:
            return found.fault not in ("a structure", "a context")
        if self._is_given(path):
            return False
        if self._kinds.get(owner) == "date" or self._is_given(owner) or owner in self._values:
            return True
        fields = (name.removeprefix(f"{owner}.") for name in self._values if name.startswith(f"{owner}."))
        if all(field in DATE_PARTS for field in fields):
            note = f"{format_name(owner)} is read as a structure. If it is a date, give"
            self.notes[f"{note} {_type_option(owner, 'date')}."] = None
        return False

    @cached_property
    def _values(self) -> set[str]:
        """The names and paths that the file uses as values, which a structure cannot be."""
        texts = {element.text() for element in self._definitions.below("text")}
        for table in self._definitions.below("decisionTable"):
            rows = [[cell.text("text") for cell in rule.all("inputEntry")] for rule in table.all("rule")]
            for position, column in enumerate(table.all("input")):
                head = column.first("inputExpression") or column
                cells = {cell for row in rows for cell in row[position : position + 1]}
                if cells <= {"", "-", "null", "not(null)"} and not self._types.of(head.get("typeRef")).kind:
                    texts.discard(head.text("text"))
        return {name for text in texts for name in values_in(text)}

    def _input(self, name: str, place: str) -> str:
        """Declare the input that FEEL calls `name`, and return its name in the rules."""
        if name not in self._inputs:
            # Files for Camunda declare no inputs, and name them in the heads of columns.
            is_expected = self._is_given(name) or name.partition(".")[0] in self._inputs
            if not is_expected and (self._declared or ", rule " in place):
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

    def _take_kinds(self) -> None:
        """Give the inputs the types that the user gave. A type may also be for any column of the table."""
        inputs, file = self._draft.inputs, self._draft.file
        for name, kind in self._kinds.items():
            if name in inputs:
                if inputs[name].kind not in (None, kind):
                    cause = f"the file declares {format_name(name)} as {inputs[name].kind}"
                    raise refusal(file, f"{_type_option(name, kind)} does not fit: {cause}")
                inputs[name] = inputs[name]._replace(kind=kind)
            elif self._frame is None or not self._frame.has(name):
                raise refusal(
                    file, f"{_type_option(name, kind)} names no input; they are {', '.join(inputs)}"
                )

    def _take_lists(self) -> None:
        """Give each input without a list of values the one that a table's column has for it."""
        inputs = self._draft.inputs
        for table in self.tables.values():
            for subject, values in table.allowed:
                name = subject.operands[0] if subject.op == "as" else subject
                if name.op == "name" and name.text in inputs and not inputs[name.text].values:
                    inputs[name.text] = inputs[name.text]._replace(values=listed_texts(values.text("text")))
