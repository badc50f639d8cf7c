"""What a query's meaning leaves to the types of its columns, and the refusal that asks for them."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from treegen.errors import ModelImportError, option
from treegen.exchange.draft import Expr, TypeInference, refusal
from treegen.exchange.sql.literals import PLAIN_INTEGER
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.sql.storage import Source, Storages, has, is_fraction, of_type
from treegen.rules.syntax.literals import format_name, printable

_MAX_ASKED = 12


class Topic(NamedTuple):
    """A way in which a type matters."""

    choice: str
    types: tuple[str, ...]
    otherwise: str
    """Why rules cannot compute the part, if it is not a column's type that is open."""


DAYS = Topic("a date or a timestamp", ("date", "timestamp"), "rules hold days but no times")
DIVISION = Topic("an integer", ("integer", "number"), "the engine drops the fraction if both are integers")
FRACTION = Topic("a float", ("float", "decimal", "integer"), "the engine keeps few digits of a quotient")
ROUNDING = Topic(
    "a decimal or a float", ("decimal", "float"), "the engine rounds a float otherwise than rules"
)
ORDER = Topic("a number or text", ("number", "text"), "rules order only numbers and dates")
_MIXED = ORDER._replace(otherwise="it compares a number with text")
ANY_TYPE = Topic(
    "a number, a date, a timestamp or text",
    ("number", "date", "timestamp", "text"),
    "nothing shows the type of either side",
)
COLLATION = Topic(
    "plain ASCII, compared by code point, or other text",
    ("ascii", "binary", "text"),
    "the engine ignores case, and may ignore accents and trailing spaces",
)
TRUTH = Topic("a boolean or a number", ("boolean", "number"), "it may be a number other than 0 and 1")


class Doubt(NamedTuple):
    """A part whose meaning depends on the types of these sources. With none, rules cannot compute it."""

    node: Sql
    topic: Topic
    sources: Sequence[Source]

    @property
    def can_be_asked(self) -> bool:
        return bool(self.sources) and all(source.is_column for source in self.sources)


class Use(NamedTuple):
    """An operation that can be judged only once the operands' types in the rules are known."""

    node: Sql
    op: Literal["<", "<=", ">", ">=", "==", "days"]
    """`days` needs all its operands to be days, if they are dates at all."""
    operands: Sequence[Expr]


def doubt_of(file: SqlFile, use: Use, kinds: TypeInference, storages: Storages) -> Doubt | None:
    """Return the doubt that an operation leaves, or None if rules compute it as the engine does."""
    node, op, operands = use
    kind, storage = kinds.of(operands[0]), storages.of(*operands)
    unknown = of_type(storage, None)
    if kind == "date":
        # A time is before a day just if its own day is. Any other test needs both sides at midnight.
        sides = {"<": operands[1:], ">=": operands[1:], ">": operands[:1], "<=": operands[:1]}
        needed = storages.of(*sides.get(op, operands))
        if has(needed, "timestamp"):
            return Doubt(node, DAYS, ())
        return Doubt(node, DAYS, of_type(needed, None)) if has(needed, None) else None
    if op == "days" or file.is_export:
        return None
    if has(storage, "timestamp"):
        return Doubt(node, DAYS, ())
    constants = [operand.value for operand in operands if operand.readings]
    if not kinds.is_shown(operands[0]) and not any(operand.is_null for operand in operands):
        return Doubt(node, ANY_TYPE, unknown)
    is_quoted = any(isinstance(value, str) for value in constants)
    if kind == "number" and is_quoted and file.meaning.parser == "sqlite":
        # There only a table's column turns the text that it meets into a number.
        columns = [source.name for source in storage if source.is_column]
        if any(operand.text not in columns for operand in operands if not operand.readings):
            return Doubt(node, _MIXED, ())
    if kind == "number" and op != "==" and is_quoted and unknown:
        return (
            Doubt(node, ORDER, unknown)
            if all(operand.op in ("name", "constant") for operand in operands)
            else None
        )
    if kind == "boolean" and unknown and any(value == 1 for value in constants):
        is_number = any(value is not True for value in constants) or file.meaning.parser in (
            "sqlite",
            "mysql",
        )
        return Doubt(node, TRUTH, unknown) if is_number else None
    # An engine reads '01' as a number beside one, whereas rules would read the number as the text "1".
    is_plain = all(PLAIN_INTEGER.fullmatch(str(value)) for value in constants) and not is_fraction(storage)
    if kind == "text" and constants and not is_plain and (has(storage, "integer") or is_fraction(storage)):
        return Doubt(node, _MIXED, ())
    is_collated = file.meaning.ignores_case and not has(storage, "binary")
    if kind == "text" and is_collated and sum(operand.op != "constant" for operand in operands) > 1:
        return Doubt(node, COLLATION, ())
    return None


def asking(file: SqlFile, doubts: Iterable[Doubt]) -> ModelImportError:
    """Return the refusal that names each column whose type is needed, with the flags that settle it."""
    lines: list[tuple[str, str]] = []
    asked: set[str] = set()
    for node, topic, sources in doubts:
        if names := [source.name for source in sources if source.name not in asked]:
            asked.update(names)
            subject = f"{' and '.join(map(format_name, names))} {'is' if len(names) == 1 else 'are each'}"
            flags = " or ".join(option("types", dict.fromkeys(names, word)) for word in topic.types)
            cause = f"{file.shown(node)} depends on whether {subject} {topic.choice}; give {flags}"
            lines.append((file.place(node), cause))
    (place, cause), *others = lines[:_MAX_ASKED]
    more = [printable(f"{where}: {what}") for where, what in others]
    if len(lines) > _MAX_ASKED:
        more.append(f"and {len(lines) - _MAX_ASKED} more")
    advice = f"{option('data', placeholder='TABLE')} takes the types from a table"
    return ModelImportError("\n".join([str(refusal(place, cause)), *more, advice]))
