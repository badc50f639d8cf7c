"""The picture of which inputs and decisions feed which, without which a modeler shows an empty canvas."""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from xml.etree.ElementTree import Element, SubElement

_MARGIN, _COLUMN, _ROW = 80, 220, 170
_DECISION_SIZE, _INPUT_SIZE = (180, 80), (180, 45)


def requirement_id(source: str, decision: str) -> str:
    return f"{source}_to_{decision}"


def draw(inputs: Sequence[str], needs: Mapping[str, Sequence[str]]) -> Element:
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
            requirement = requirement_id(source, decision)
            edge = SubElement(diagram, "dmndi:DMNEdge", id=f"{requirement}_edge", dmnElementRef=requirement)
            for x, y in (tops[source], bottoms[decision]):
                SubElement(edge, "di:waypoint", x=str(x), y=str(y))
    return root
