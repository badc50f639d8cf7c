"""Writing DMN 1.3: a first-match table for the rules, fed by a decision for each `let`.

The file also draws which inputs and decisions feed which, or a modeler would show an empty canvas.
"""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from treegen.errors import warn
from treegen.exchange.dmn.document import EXTENSION, TYPE_REFS
from treegen.exchange.dmn.feel_parser import FUNCTIONS, KEYWORDS, is_plain_name, names_in
from treegen.exchange.dmn.feel_printer import FeelPrinter, cell, fits_a_cell, literal, literals
from treegen.exchange.dmn.letter_case import case_templates
from treegen.exchange.first_match import FirstMatchTable, first_match_table
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.expressions import as_tree, results
from treegen.rules.ast.nodes import Kind, Program
from treegen.rules.syntax.literals import NOT_IN_XML, format_name, printable, unused_name
from treegen.rules.syntax.precedence import Code
from treegen.rules.syntax.printer import lowest_version
from treegen.version import __version__

_NAMESPACES = {
    "xmlns": "https://www.omg.org/spec/DMN/20191111/MODEL/",
    "xmlns:dmndi": "https://www.omg.org/spec/DMN/20191111/DMNDI/",
    "xmlns:dc": "http://www.omg.org/spec/DMN/20180521/DC/",
    "xmlns:di": "http://www.omg.org/spec/DMN/20180521/DI/",
    "xmlns:treegen": EXTENSION,
}
_MAX_REPEATED = 80
"""The longest text of an operand that is written more than once. Nested, longer ones would multiply."""
_MAX_PATH = 20
"""The most parts of a dotted name that is written as nested structures."""
_CALLED = {*FUNCTIONS, "date", "replace", "lower case", "upper case"}
"""A variable with one of these names would hide the function."""
_DATE_TYPE = "t_date"
"""An alias of `date`. Camunda 7 takes `date` itself for a date and time, and rejects a FEEL date under it."""

# The diagram, in pixels.
_MARGIN, _COLUMN, _ROW = 80, 220, 170
_DECISION_SIZE, _INPUT_SIZE = (180, 80), (180, 45)


def to_dmn(program: Program) -> str:
    queries.single_tree(program, "DMN")
    root = _DmnWriter(program).definitions(first_match_table(program))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


class _DmnWriter:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._printer = FeelPrinter(self._read, self._hoisted, self._shortened, case_templates(program))
        self._three_valued = queries.three_valued(program)
        self._taken: set[str] = set(_CALLED)
        self._variables: dict[str, str] = {}
        """By input or `let`, its name or path in FEEL."""
        self._ids: dict[str, str] = {}
        """By name in FEEL."""
        self._anonymous: dict[str, Code] = {}
        self._needs: dict[str, list[str]] = {}
        self._decisions: list[Element] = []
        self._has_dates = False
        """Whether a decision or a column has the type `_DATE_TYPE`."""

    def definitions(self, table: FirstMatchTable) -> Element:
        """Build the whole document, with `table` as its main decision."""
        program = self._program
        inputs, lets, outputs = queries.used_inputs(program), queries.used_lets(program), program.outputs
        title = " and ".join(output.name for output in outputs) if len(outputs) < 3 else "decision"
        self._name_inputs([declared.name for declared in inputs])
        has_several = len(outputs) > 1
        main = self._variable("decision" if has_several else outputs[0].name, "decision")
        for let in lets:
            if let.anonymous:
                code = self._code(let.name, let.expression)
                self._anonymous[let.name] = self._shortened(code, let.expression.kind)
            else:
                self._variables[let.name] = self._variable(let.name, "decision")
                self._define(self._variables[let.name], let.name, let.expression)
        logic = self._table(main, table, outputs)
        self._decision(main, main if has_several else outputs[0].name, outputs, logic)

        root = Element("definitions", _NAMESPACES, id="definitions", name=_shown(title), namespace=EXTENSION)
        root.attrib |= {"exporter": "treegen", "exporterVersion": __version__}
        types, data = self._input_data(inputs)
        if self._has_dates:
            types.append(Element("itemDefinition", id="date_type", name=_DATE_TYPE))
            SubElement(types[-1], "typeRef").text = TYPE_REFS["date"]
        root.extend([*types, *self._feeding(self._ids[main]), *data])
        root.append(_diagram([element.attrib["id"] for element in data], self._needs))
        if renamed := [
            declared.name for declared in inputs if self._variables[declared.name] != declared.name
        ]:
            pairs = ", ".join(f"{format_name(name)} as {self._variables[name]}" for name in renamed)
            warn(printable(f"FEEL cannot spell some names, so give an engine {pairs}"))
        return root

    def _name_inputs(self, names: Sequence[str]) -> None:
        """Choose each input's name in FEEL.

        In version 3 a dotted name stays, as the path to a field of a structure. In an earlier version it is
        a column such as `Sepal.Length`, which gains nothing from a structure.
        """
        known, has_structures = set(names), lowest_version(self._program) >= 3
        paths = {name for name in names if has_structures and _is_path(name, known)}
        # A name that FEEL can spell has the first claim to itself.
        for name in sorted(names, key=lambda name: name not in paths and not is_plain_name(name)):
            if name not in paths:
                self._variables[name] = self._variable(name, "input")
                continue
            self._variables[name] = name
            if (owner := name.partition(".")[0]) not in self._ids:
                self._variable(owner, "input")

    def _input_data(self, inputs: Sequence[nodes.Input]) -> tuple[list[Element], list[Element]]:
        """Declare the inputs. Return the types of the structures among them, and the input data."""
        types: list[Element] = []
        data: list[Element] = []
        structures: dict[tuple[str, ...], Element] = {}
        for declared in inputs:
            variable, *fields = path = tuple(self._variables[declared.name].split("."))
            if not fields:
                element = _named(Element("inputData", id=self._ids[variable]), variable, declared.name)
                _describe(element, declared)
                SubElement(element, "variable", name=variable, typeRef=TYPE_REFS[declared.kind])
                data.append(element)
                continue
            if path[:1] not in structures:
                own, type_name = self._ids[variable], f"t_{variable}"
                structures[path[:1]] = Element("itemDefinition", id=f"{own}_type", name=type_name)
                types.append(structures[path[:1]])
                data.append(Element("inputData", id=own, name=variable))
                SubElement(data[-1], "variable", name=variable, typeRef=type_name)
            for end, name in enumerate(fields, 2):
                if path[:end] not in structures:
                    structures[path[:end]] = SubElement(
                        structures[path[: end - 1]], "itemComponent", name=name
                    )
            _describe(structures[path], declared)
            SubElement(structures[path], "typeRef").text = TYPE_REFS[declared.kind]
        return types, data

    def _feeding(self, main: str) -> list[Element]:
        """Return the main decision, and then those that feed it. The others are dropped.

        A named constant is written as its value, so its decision may go unread.
        """
        wanted = {main}
        for decision in reversed(self._needs):
            if decision in wanted:
                wanted.update(self._needs[decision])
        self._needs = {decision: sources for decision, sources in self._needs.items() if decision in wanted}
        return [decision for decision in reversed(self._decisions) if decision.get("id") in wanted]

    def _variable(self, name: str, stem: str) -> str:
        """Choose the FEEL name for `name`, and give it an id that starts with `stem`."""
        variable = _spelled(name, self._taken)
        self._ids[variable] = f"{stem}_{len(self._ids) + 1}"
        return variable

    def _type(self, kind: Kind) -> str:
        """Return the type reference for a decision or a column."""
        if kind != "date":
            return TYPE_REFS[kind]
        self._has_dates = True
        return _DATE_TYPE

    def _read(self, name: str) -> Code:
        return self._anonymous[name] if name in self._anonymous else Code(self._variables[name])

    def _code(self, name: str, expression: nodes.Expression) -> Code:
        if isinstance(expression, nodes.Condition) and name not in self._three_valued:
            return self._printer.holds(expression)
        return self._printer.value(expression)

    def _hoisted(self, expression: nodes.Lookup | nodes.Cases) -> Code:
        """Put the expression in a decision of its own, and return that one's name."""
        variable = self._variable("lookup", "decision")
        self._define(variable, variable, expression)
        return Code(variable)

    def _shortened(self, code: Code, kind: Kind) -> Code:
        """Return the code if it is short, or else the name of a new decision that computes it."""
        if len(code.text) <= _MAX_REPEATED or code.text in self._ids:
            return code
        variable = self._variable(f"part_{len(self._decisions) + 1}", "decision")
        self._decision(variable, variable, (nodes.Output(variable, kind),), self._formula(variable, code))
        return Code(variable)

    def _formula(self, variable: str, code: Code) -> Element:
        return _with_text(Element("literalExpression", id=f"{self._ids[variable]}_logic"), code.text)

    def _define(self, variable: str, name: str, expression: nodes.Expression) -> None:
        outputs = (nodes.Output(name, expression.kind),)
        if isinstance(expression, nodes.Lookup | nodes.Cases):
            # The table's columns are read through this writer, so the program needs no `let`s.
            table = first_match_table(replace(self._program, lets=(), root=as_tree(expression)))
            logic = self._table(variable, table, outputs)
        else:
            logic = self._formula(variable, self._code(name, expression))
        self._decision(variable, name, outputs, logic)

    def _decision(self, variable: str, name: str, outputs: Sequence[nodes.Output], logic: Element) -> None:
        """Add a decision, which requires every variable that its logic reads."""
        own = self._ids[variable]
        decision = _named(Element("decision", id=own), variable, name)
        typed = {} if len(outputs) > 1 else {"typeRef": self._type(outputs[0].kind)}
        SubElement(decision, "variable", typed, name=variable)
        texts = dict.fromkeys(element.text or "" for element in logic.iter("text"))
        self._needs[own] = list(dict.fromkeys(self._ids[read] for text in texts for read in names_in(text)))
        for source in self._needs[own]:
            requirement = SubElement(decision, "informationRequirement", id=_requirement_id(source, own))
            tag = "requiredInput" if source.startswith("input") else "requiredDecision"
            SubElement(requirement, tag, href=f"#{source}")
        decision.append(logic)
        self._decisions.append(decision)

    def _table(self, variable: str, table: FirstMatchTable, outputs: Sequence[nodes.Output]) -> Element:
        own = self._ids[variable]
        element = Element("decisionTable", id=f"{own}_table", hitPolicy="FIRST")
        rows = [self._cells(row.when.cells, row.when.rest) for row in table.rows]
        used = {name for cells, _ in rows for name in cells}
        columns = [name for name in table.columns if name in used]
        heads = [(name, self._read(name).text, self._program.kinds[name]) for name in columns]
        if has_rest := any(rest for _, rest in rows):
            # A cell matches if its value is the input's, so these cells can hold any condition.
            heads.append(("Other conditions", "true", "boolean"))
        for place, (name, text, kind) in enumerate(heads, 1):
            clause = SubElement(element, "input", id=f"{own}_input_{place}", label=_shown(name.rstrip("'")))
            attributes = {"id": f"{own}_input_{place}_value", "typeRef": self._type(kind)}
            _with_text(SubElement(clause, "inputExpression", attributes), text)
        taken: set[str] = set()
        for place, output in enumerate(outputs, 1):
            clause = SubElement(
                element, "output", id=f"{own}_output_{place}", typeRef=self._type(output.kind)
            )
            _named(clause, _spelled(output.name, taken) if len(outputs) > 1 else variable, output.name)
            if output.values and all(
                isinstance(results(row.rule, place)[place - 1], nodes.Leaf) for row in table.rows
            ):
                _with_text(SubElement(clause, "outputValues"), literals(output.values))
        for number, ((_, rule), (cells, rest)) in enumerate(zip(table.rows, rows, strict=True), 1):
            row = SubElement(element, "rule", id=f"{own}_rule_{number}")
            if rule.reason:
                SubElement(row, "description").text = NOT_IN_XML.sub("\ufffd", rule.reason)
            entries = [("inputEntry", cells.get(name, "-")) for name in columns]
            if has_rest:
                entries.append(("inputEntry", rest or "-"))
            entries += [("outputEntry", self._result(result)) for result in results(rule, len(outputs))]
            for place, (tag, text) in enumerate(entries, 1):
                _with_text(SubElement(row, tag, id=f"{own}_rule_{number}_{place}"), text)
        return element

    def _cells(
        self, cells: Mapping[str, nodes.Condition], rest: Sequence[nodes.Condition]
    ) -> tuple[dict[str, str], str]:
        """Return a row's unary tests by name, and one FEEL condition for all that fits no cell."""
        fitting = {name: cell(condition) for name, condition in cells.items() if fits_a_cell(condition)}
        others = [*(condition for name, condition in cells.items() if name not in fitting), *rest]
        text = self._printer.holds(all_of(others)).text if others else ""
        # At the start of a cell, `not(` would negate a list of tests.
        return fitting, f"({text})" if text.startswith("not(") else text

    def _result(self, result: nodes.Result) -> str:
        if isinstance(result, nodes.Leaf):
            return literal(result.value)
        assert isinstance(result, nodes.ComputedLeaf)
        return "null" if result.expression is None else self._printer.value(result.expression).text


def _is_path(name: str, inputs: Container[str]) -> bool:
    """Whether FEEL can read an input's name as a path to a field. A structure is no input of its own."""
    parts = name.split(".", _MAX_PATH)
    if not 1 < len(parts) <= _MAX_PATH or parts[0] in _CALLED or not all(map(is_plain_name, parts)):
        return False
    return not any(".".join(parts[:end]) in inputs for end in range(1, len(parts)))


def _describe(element: Element, declared: nodes.Input) -> None:
    """Add what an input says besides its name and type."""
    # DMN's own list would make an engine reject a value that the rules answer.
    if declared.values and declared.kind == "text":
        element.set("treegen:values", literals(declared.values))
    if declared.optional:
        element.set("treegen:optional", "true")
    if declared.ask:
        SubElement(element, "description").text = _shown(declared.ask)


def _spelled(name: str, taken: set[str]) -> str:
    """Return an unused name that FEEL can read, and add it to `taken`."""
    if not is_plain_name(name):
        name = re.sub(r"\W+", "_", name).strip("_") or "value"
        name = f"_{name}" if name[0].isnumeric() or name in KEYWORDS else name
    taken.add(name := unused_name(name, taken))
    return name


def _named(element: Element, variable: str, name: str) -> Element:
    """Set the element's FEEL name, and keep the rules' own name beside it if that differs."""
    element.set("name", variable)
    if variable != name:
        element.set("treegen:name", literal(name))
    return element


def _with_text(element: Element, text: str) -> Element:
    SubElement(element, "text").text = text
    return element


def _shown(text: str) -> str:
    return NOT_IN_XML.sub("\ufffd", printable(text))


def _diagram(inputs: Sequence[str], needs: Mapping[str, Sequence[str]]) -> Element:
    """Lay out the inputs at the bottom, and each decision above all that it needs. All are given by id."""
    levels = dict.fromkeys(inputs, 0)
    for node in TopologicalSorter(needs).static_order():
        if node in needs:
            levels[node] = 1 + max((levels[source] for source in needs[node]), default=0)
    rows: list[list[str]] = [[] for _ in range(max(levels.values()) + 1)]
    for node, level in levels.items():
        rows[level].append(node)
    widest = max(map(len, rows))
    root = Element("dmndi:DMNDI")
    diagram = SubElement(root, "dmndi:DMNDiagram", id="diagram")
    tops, bottoms = {}, {}
    for level, row in enumerate(rows):
        width, height = _DECISION_SIZE if level else _INPUT_SIZE
        for place, node in enumerate(row):
            x = _MARGIN + ((2 * place + 1) * widest - len(row)) * _COLUMN // (2 * len(row))
            y = _MARGIN + (len(rows) - 1 - level) * _ROW
            shape = SubElement(diagram, "dmndi:DMNShape", id=f"{node}_shape", dmnElementRef=node)
            SubElement(shape, "dc:Bounds", x=str(x), y=str(y), width=str(width), height=str(height))
            tops[node], bottoms[node] = (x + width // 2, y), (x + width // 2, y + height)
    for decision, sources in needs.items():
        for source in sources:
            requirement = _requirement_id(source, decision)
            edge = SubElement(diagram, "dmndi:DMNEdge", id=f"{requirement}_edge", dmnElementRef=requirement)
            for x, y in (tops[source], bottoms[decision]):
                SubElement(edge, "di:waypoint", x=str(x), y=str(y))
    return root


def _requirement_id(source: str, decision: str) -> str:
    return f"{source}_to_{decision}"
