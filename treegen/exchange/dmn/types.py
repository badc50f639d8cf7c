"""DMN's types, as the kinds of value that rules hold."""

from collections.abc import Iterator
from typing import NamedTuple

from treegen.exchange.dmn.document import Element
from treegen.exchange.dmn.feel_parser import listed_texts
from treegen.rules.ast.nodes import Kind

TYPE_REFS: dict[Kind, str] = {"number": "number", "text": "string", "boolean": "boolean", "date": "date"}
_KINDS: dict[str, Kind] = {
    **{name: kind for kind, name in TYPE_REFS.items()},
    **dict.fromkeys(("integer", "int", "long", "double", "decimal", "float"), "number"),
}
_TEMPORAL = ("time", "datetime", "date and time", "duration")


class DmnType(NamedTuple):
    kind: Kind | None = None
    """None where the file does not say."""
    values: tuple[str, ...] | None = None
    fault: str | None = None
    """What it is, if rules cannot hold it."""


class DmnTypes:
    """Resolves type references through the file's item definitions."""

    def __init__(self, definitions: Element) -> None:
        self._items = {item.get("name"): item for item in definitions.all("itemDefinition")}

    def of(self, reference: str) -> DmnType:
        return next(self.fields("", reference))[1]

    def fields(self, name: str, reference: str) -> Iterator[tuple[str, DmnType]]:
        """Yield the type of a variable, and then that of `NAME.PART` for each part of a structure."""
        stack: list[tuple[str, Element | str, tuple[Element, ...]]] = [(name, reference, ())]
        while stack:
            path, item, passed = stack.pop()
            if isinstance(item, str):
                # DMN 1.1 puts a namespace's prefix before it.
                plain = item.rpartition(":")[2]
                item = self._items.get(item) or self._items.get(plain) or plain
            if isinstance(item, str):
                is_temporal = item.lower().endswith(_TEMPORAL)
                fault = f"a {item}" if is_temporal or item in ("list", "context") else None
                yield path, DmnType(_KINDS.get(item.lower()), _allowed(passed), fault)
            elif item.get("isCollection") == "true":
                yield path, DmnType(fault="a list")
            elif parts := list(item.all("itemComponent")):
                yield path, DmnType(fault="a structure")
                if item not in passed:
                    stack += (
                        (f"{path}.{part.get('name')}", part, (*passed, item)) for part in reversed(parts)
                    )
            else:
                base = "" if item in passed else item.text("typeRef") or item.get("typeRef")
                stack.append((path, base, (*passed, item)))


def _allowed(items: tuple[Element, ...]) -> tuple[str, ...] | None:
    texts = (item.text(tag, "text") for item in items for tag in ("typeConstraint", "allowedValues"))
    return listed_texts(next(filter(None, texts), ""))
