"""The model's file, which others may change while it is being edited."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from treegen.errors import TreegenError
from treegen.files import atomic_output, write_all
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import LINE_END
from treegen.rules.json_writer import to_json
from treegen.rules.loader import as_source, is_json, read_rules

_BYTE_ORDER_MARK = "\ufeff"


class FileChangedError(TreegenError):
    """The file is no longer the version that was to be replaced."""


@dataclass(frozen=True)
class Version:
    """What the file held at one moment."""

    path: Path
    content: str | None
    """Exactly as it stood, or None if there was no file."""

    @classmethod
    def read(cls, path: Path) -> "Version":
        try:
            return cls(path, read_rules(path))
        except FileNotFoundError:
            return cls(path, None)

    @property
    def fingerprint(self) -> str:
        return "" if self.content is None else hashlib.sha256(self.content.encode()).hexdigest()

    @property
    def is_json(self) -> bool:
        return is_json(self.content) if self.content else self.path.suffix.lower() == ".json"

    def rule_text(self) -> str:
        """Return the rules with plain line ends, as a browser holds text. Raises for JSON with errors."""
        return LINE_END.sub("\n", as_source(self.content or "", str(self.path)).text)

    def editable_text(self) -> str:
        """Return the rules or, of JSON with errors, the JSON as it stands."""
        try:
            return self.rule_text()
        except TreegenError:
            return LINE_END.sub("\n", self.content or "")

    def revised(self, text: str, program: Program) -> "Version":
        """Return the version that holds these rules, in this one's format and with its line ends."""
        old = self.content or ""
        line_ends = Counter(LINE_END.findall(old)) or Counter("\n")
        content = (to_json(program) if self.is_json else text).replace("\n", line_ends.most_common(1)[0][0])
        return Version(self.path, _BYTE_ORDER_MARK * old.startswith(_BYTE_ORDER_MARK) + content)

    def replace_with(self, new: "Version") -> None:
        """Write the new version whole, provided that the file still holds this one."""
        with atomic_output(self.path) as stream:
            write_all(stream, new.content or "")
            stream.flush()
            # Asked last, so that only the rename lies between the question and the change.
            if Version.read(self.path) != self:
                raise FileChangedError(f"{self.path} has changed again")
