"""What the modules that translate SQL expressions share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from treegen.exchange.sql import questions
from treegen.exchange.sql.questions import Doubt, Use
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.sql.storage import (
    Source,
    Storages,
)

NO_MEANING = "rules have nothing with this meaning"
MACRO = "only dbt can tell what its Jinja writes"
INFINITY = "a division by zero gives an infinity there; write NULLIF(divisor, 0) for a missing value"
SINGLE = "the engine computes it in float32"
SPARKS = ("spark", "databricks")


class UncomputableError(Exception):
    """Rules cannot compute the node at hand. If `spreads`, the input has to be a larger part."""

    def __init__(self, cause: str = NO_MEANING, spreads: bool = False) -> None:
        self.cause, self.spreads = cause, spreads


@dataclass
class Findings:
    """What translating one node has brought up. It counts only if the rules come to hold that node."""

    node: Sql
    uses: list[Use] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    warnings: list[tuple[str, str]] = field(default_factory=list)
    needs_dialect: str = ""
    """How engines differ on it, if none was named."""


class Context:
    """What the translation of a node can consult, and where it notes its findings."""

    def __init__(self, file: SqlFile) -> None:
        self.file, self.meaning = file, file.meaning
        self.storages = Storages(file.meaning.parser)
        self.found = Findings(exp.Null())
        """Those of the node at hand."""

    def doubt(self, node: Sql, topic: questions.Topic, sources: Sequence[Source]) -> None:
        """Note that the node's meaning hangs on these sources, or give it up if they are not columns."""
        doubt = Doubt(node, topic, sources)
        if not doubt.can_be_asked:
            raise UncomputableError(topic.otherwise)
        self.found.doubts.append(doubt)

    def need_dialect(self, cause: str) -> None:
        """Note that engines differ on the node at hand, so that one has to be named."""
        if not (self.meaning.parser or self.file.is_export):
            self.found.needs_dialect = cause
