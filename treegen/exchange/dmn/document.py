"""The XML of a DMN file, as elements that know their line."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from treegen.errors import ModelImportError
from treegen.exchange.untyped.nodes import refusal
from treegen.files import StrPath
from treegen.rules.syntax.parser import check_size

EXTENSION = "urn:treegen:dmn"
"""The namespace of attributes for what DMN cannot say, such as a name that FEEL cannot spell."""
_MODEL = re.compile(r"https?://www\.omg\.org/spec/DMN/\d{8}(/|/MODEL/?|/dmn\d*\.xsd)?")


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

    def all(self, *tags: str) -> Iterator["Element"]:
        return (child for child in self.children if child.tag in tags)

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
