"""A DMN file's XML, as elements that know their line, and the types that it declares."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.parsers import expat

from treegen.errors import ModelImportError
from treegen.exchange.dmn.feel_parser import listed_texts, normal_name
from treegen.exchange.draft import refusal
from treegen.files import StrPath
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.parser import check_size

EXTENSION = "urn:treegen:dmn"
"""The namespace of attributes for what DMN cannot say, such as a name that FEEL cannot spell."""
_MODEL = re.compile(r"https?://www\.omg\.org/spec/DMN/\d{8}(/|/MODEL/?|/dmn\d*\.xsd)?")

TYPE_REFS: dict[Kind, str] = {"number": "number", "text": "string", "boolean": "boolean", "date": "date"}
_KINDS: dict[str, Kind] = {
    **{name: kind for kind, name in TYPE_REFS.items()},
    **dict.fromkeys(("integer", "int", "long", "double", "decimal", "float"), "number"),
}
_TEMPORAL = ("time", "datetime", "date and time", "duration")


@dataclass(slots=True, eq=False)
class Element:
    """An XML element, with its place in the file."""

    tag: str
    """Without its namespace if that is DMN's, of any version."""
    attributes: dict[str, str]
    place: str
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)

    def get(self, attribute: str) -> str:
        return self.attributes.get(attribute, "").strip()

    def extension(self, attribute: str) -> str:
        return self.get(f"{EXTENSION} {attribute}")

    @property
    def name(self) -> str:
        """Its name in the rules."""
        original = listed_texts(self.extension("name"))
        return original[0] if original else self.get("name") or self.get("id")

    @property
    def variable(self) -> str:
        """Its name in FEEL."""
        return normal_name((self.first("variable") or self).get("name") or self.get("name"))

    @property
    def type_reference(self) -> str:
        return (self.first("variable") or self).get("typeRef")

    def all(self, *tags: str) -> Iterator["Element"]:
        return (child for child in self.children if child.tag in tags)

    def below(self, tag: str) -> Iterator["Element"]:
        """Yield the elements with this tag at any depth."""
        stack = [self]
        while stack:
            stack += (element := stack.pop()).children
            if element.tag == tag:
                yield element

    def first(self, *tags: str) -> "Element | None":
        return next(self.all(*tags), None)

    def text(self, *path: str) -> str:
        """Return the text of the element at this path below this one. Empty if there is none."""
        element: Element | None = self
        for tag in path:
            element = element and element.first(tag)
        return "" if element is None else "".join(element.pieces).strip()


def read_definitions(path: StrPath) -> Element:
    """Parse the file and return its root. A DOCTYPE is refused."""
    name = os.fspath(path)
    check_size(Path(path).stat().st_size, name)
    parser = expat.ParserCreate(namespace_separator=" ")
    stack = [Element("", {}, name)]
    tags: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag not in tags:
            namespace, _, local = tag.rpartition(" ")
            tags[tag] = local if _MODEL.fullmatch(namespace) else f"{{{namespace}}}{local}"
        element = Element(tags[tag], attributes, f"{name}:{parser.CurrentLineNumber}")
        stack[-1].children.append(element)
        stack.append(element)

    def doctype(*_: object) -> None:
        # Entities can be declared nowhere else, so none is ever expanded.
        raise refusal(
            f"{name}:{parser.CurrentLineNumber}", "it has a DOCTYPE, which DMN never needs; remove it"
        )

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].pieces.append(text)
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(Path(path).read_bytes(), True)
    except expat.ExpatError as error:
        cause = f"it is not well-formed XML: {expat.ErrorString(error.code)}"
        raise refusal(f"{name}:{error.lineno}:{error.offset + 1}", cause) from None
    except ModelImportError:
        raise
    except (LookupError, ValueError):
        raise refusal(name, "its encoding cannot be read; save it as UTF-8") from None
    if (root := stack[0].first("definitions")) is None:
        raise refusal(name, "it is XML, but its root is not the `definitions` of DMN 1.1 to 1.5")
    return root


class DmnType(NamedTuple):
    kind: Kind | None = None
    """None where the file does not say."""
    values: tuple[str, ...] | None = None
    fault: str | None = None
    """What it is, if rules cannot hold it."""
    component: Element | None = None
    """For a field of a structure, its declaration."""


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
                component = next((part for part in reversed(passed) if part.tag == "itemComponent"), None)
                yield path, DmnType(_KINDS.get(item.lower()), _allowed(passed), fault, component)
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
