"""Reading a statement's names and values against what the file declares."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from treegen.errors import nearest
from treegen.rules.ast.nodes import Constant, Kind, Span, Value, kind_of
from treegen.rules.diagnostics import Code, ErrorLog, Fix, StatementError, Suggestion, did_you_mean
from treegen.rules.syntax.literals import (
    format_name,
    format_value,
    is_plain_name,
    parse_date,
    parse_name,
    plain_value,
)
from treegen.rules.syntax.statements import Line, Syntax
from treegen.rules.syntax.syntax_errors import look_alike, property_advice

NAMES = ("NAME", "QUOTED_NAME")
A_VALUE: dict[Kind, str] = {
    "number": "a number",
    "text": "text",
    "boolean": "true or false",
    "date": "a date",
}
EXAMPLE: dict[Kind, str] = {"number": "18", "text": '"owner"', "boolean": "true", "date": '"2024-01-31"'}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Domain(NamedTuple):
    """The type and any listed values of a name. `kind` is None where it is unknown, as after an error."""

    name: str
    kind: Kind | None
    known: dict[Value, None] | None = None
    other_fix: str = "add it to the declaration's list"
    """What to do about an unlisted value that is no slip."""

    @classmethod
    def of(cls, name: str, kind: Kind | None, values: Iterable[Value] | None = None) -> "Domain":
        return cls(name, kind, None if values is None else dict.fromkeys(values))

    @property
    def is_regression(self) -> bool:
        return self.kind == "number" and self.known is None


class Scope:
    """The declared names, and the reading of the current statement's parts against them.

    Logs each error and carries on with a stand-in value, so that one line can report several.
    """

    def __init__(self, log: ErrorLog) -> None:
        self.log = log
        self.domains: dict[str, Domain] = {}
        self.constants: dict[str, Value] = {}
        self.sets: dict[str, tuple[Value, ...]] = {}
        self.line = Line(0, "", "")
        self.unreadable_declarations: list[str] = []
        self.has_bare_dots = False
        """Whether a dotted name has been read that had no backticks."""

    def text(self, part: Syntax) -> str:
        return self.line.text[part.start : part.end]

    def at(self, part: Syntax) -> Span:
        return self.line.span(part.start, part.end)

    def error(self, code: Code, part: Syntax, message: str, fix: Fix) -> None:
        self.log.add(code, self.at(part), message, fix)

    def name(self, part: Syntax) -> str:
        text = self.text(part)
        if part.kind == "QUOTED_NAME":
            return parse_name(text)
        if not text.isidentifier() and not is_plain_name(text):
            raise look_alike(self.line, part.start, text) or StatementError(
                "syntax", self.at(part), f"{text} is not a plain name", f"write it in backticks: `{text}`"
            )
        if "." in text:
            self.has_bare_dots = True
        return text

    def is_declared(self, name: str) -> bool:
        """Whether a name is declared, if only in a line that could not be read, which has its own error."""
        if name in self.domains or name in self.sets:
            return True
        return any(
            re.search(rf"(?<!\w){re.escape(name)}(?!\w)", line) for line in self.unreadable_declarations
        )

    def choice(self, part: Syntax, what: str, choices: Sequence[str]) -> Any:
        """Read one of a few fixed words. Any other is an error, and gives None."""
        if (word := self.text(part)) in choices:
            return word
        guess = nearest(word, choices, cutoff=0.6)
        fix = did_you_mean(guess) if guess else f"use {', '.join(choices)}"
        self.error("unknown-name", part, f"unknown {what} {word}", fix)
        return None

    def lookup(self, part: Syntax, used_as: Kind = "number") -> Domain:
        """Return the domain of a name. `used_as` is the type to suggest if it is not declared."""
        name = self.name(part)
        if name in self.domains:
            return self.domains[name]
        shown = format_name(name)
        if name in self.sets:
            self.error("wrong-type", part, f"{shown} is a set", f"put it after `in`, as in `NAME in {shown}`")
        elif not self.is_declared(name):
            shares = (other for other in self.domains if other.startswith(f"{name}_"))
            guess = nearest(name, self.domains, cutoff=0.6) or next(shares, None)
            fix = property_advice(name, self.domains) or (
                f"declare it: input {shown}: {used_as}" if guess is None else did_you_mean(format_name(guess))
            )
            self.error("unknown-name", part, f"unknown name {shown}", fix)
        return Domain(name, None)

    def number(self, part: Syntax) -> float:
        number = float(self.text(part))
        if math.isinf(number):
            message = f"the number {self.text(part)[:40]} is too large"
            self.error("bad-value", part, message, "numbers must be finite: below 1.8e308")
            return 0.0
        return number

    def amount(self, part: Syntax, what: str = "a count") -> float:
        """Read a number that may not be negative."""
        amount = self.number(part)
        if amount < 0:
            self.error("bad-value", part, f"{what} cannot be negative", "write 0 or more")
        return abs(amount)

    def string(self, part: Syntax) -> str:
        body = self.text(part)[1:-1]
        if "\\" not in body:
            return body
        escaped = re.sub(r"\\.|\"", lambda found: {"\\'": "'", '"': '\\"'}.get(found[0], found[0]), body)
        try:
            text: str = json.loads(f'"{escaped}"', strict=False)
        except json.JSONDecodeError:
            fix = r"write a backslash as \\"
            raise StatementError("bad-value", self.at(part), "unknown escape in the text", fix) from None
        if _SURROGATE.search(text):
            message = "the text holds half of a surrogate pair"
            raise StatementError("bad-value", self.at(part), message, "write the character itself")
        return text

    def literal(self, part: Syntax) -> Value:
        if part.kind == "BOOLEAN":
            return self.text(part) == "true"
        return self.string(part) if part.kind == "STRING" else self.number(part)

    def value(self, part: Syntax, domain: Domain, listed: bool = True) -> Value:
        """Read a literal of the domain's type which, if `listed`, must be one of its known values."""
        if part.kind in NAMES:
            return self.not_a_value(part, domain)
        return self.checked(self.literal(part), part, domain, listed)

    def constant(self, part: Syntax, domain: Domain) -> Constant:
        """Read a literal as `value` does, or the name of a constant."""
        if part.kind in NAMES and (name := self.name(part)) in self.constants:
            return Constant(self.checked(self.constants[name], part, domain), name)
        return Constant(self.value(part, domain))

    def checked(self, value: Value, part: Syntax, domain: Domain, listed: bool = True) -> Value:
        """Check a value against the domain, and return it. Text that spells a date becomes one."""
        if domain.kind == "date" and isinstance(value, str):
            value = parse_date(value) or value
        if domain.kind not in (None, kind_of(value)):
            self._wrong_type(part, value, domain)
        elif listed and domain.known is not None and value not in domain.known:
            guess = nearest(format_value(value), map(format_value, domain.known), cutoff=0.6)
            some = ", ".join(map(format_value, list(domain.known)[:8]))
            if len(domain.known) > 8:
                some += ", …"
            other = domain.other_fix
            fix = did_you_mean(guess, f" If not, {other}") if guess else f"use one of {some}, or {other}"
            message = f"{format_value(value)} is not a listed value of {format_name(domain.name)}"
            self.error("unlisted-value", part, message, fix)
        return value

    def values(self, listing: Syntax, domain: Domain) -> tuple[Value, ...]:
        return tuple(dict.fromkeys([self.value(part, domain) for part in listing.children]))

    def like_the_first(self, name: str, parts: Sequence[Syntax]) -> Domain:
        """Make a domain with the type of the first value, for values that no declaration gives a type."""
        first = self.constants.get(self.name(parts[0])) if parts[0].kind in NAMES else self.literal(parts[0])
        return Domain(name, None if first is None else kind_of(first))

    def pairs(self, listing: Syntax, keys: Domain) -> dict[Value, Syntax]:
        """Read the keys of `{KEY: …, …}`, each with what stands after its colon."""
        pairs: dict[Value, Syntax] = {}
        for part, other in zip(listing.children[::2], listing.children[1::2], strict=True):
            if (key := self.value(part, keys)) in pairs:
                self.error("duplicate", part, f"{format_value(key)} is listed twice", "keep one")
            pairs[key] = other
        return pairs

    def is_missing_word(self, part: Syntax) -> bool:
        return part.kind == "NAME" and self.text(part) == "missing"

    def not_a_value(self, part: Syntax, domain: Domain) -> str:
        """Report a name that stands where a value must."""
        word = self.name(part)
        fix: Fix
        if word.lower() in ("missing", "null", "none", "nan") and word not in (domain.known or ()):
            fix = "test for a missing value with `NAME is missing`; to give none, write `return missing`"
        elif word in self.domains and word not in (domain.known or ()):
            fix = "write the value itself; a lookup also takes a `let` that is just a value"
        elif domain.kind in ("text", None):
            quoted = format_value(nearest(word, map(str, domain.known or ())) or word)
            fix = Suggestion(f"put text in quotes: {quoted}", quoted)
        else:
            fix = f"write {A_VALUE[domain.kind]}, like {EXAMPLE[domain.kind]}"
        self.error("unknown-name", part, f"{self.text(part)} is not a value", fix)
        return word

    def _wrong_type(self, part: Syntax, value: Value, domain: Domain) -> None:
        assert domain.kind is not None
        fix: Fix = f"write {A_VALUE[domain.kind]}, like {EXAMPLE[domain.kind]}"
        if domain.kind == "text":
            fix = Suggestion(f'put it in quotes: "{plain_value(value)}"', f'"{plain_value(value)}"')
        elif (
            domain.kind != "date" and isinstance(value, str) and re.fullmatch(r"-?[0-9.]+|true|false", value)
        ):
            fix = Suggestion(f"remove the quotes: {value}", value)
        subject = format_name(domain.name) if domain.name in self.domains else domain.name
        message = f"{subject} is {A_VALUE[domain.kind]}, and {format_value(value)} is not"
        self.error("wrong-type", part, message, fix)
