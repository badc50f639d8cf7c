"""What people write out of habit from other languages, and what to write here instead."""

import re
from collections.abc import Callable

from treegen.errors import nearest
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.diagnostics import Fix, Suggestion, did_you_mean
from treegen.rules.syntax.statements import Line

NAMED_FUNCTIONS = [*(name for name in FUNCTIONS if name.isalpha() or "_" in name), "lookup"]
NAMED_FUNCTIONS.remove("negate")

_OTHER_NAMES = {
    other: ours
    for ours, others in {
        "starts_with": "startswith startwith hasprefix begins_with",
        "ends_with": "endswith endwith hassuffix",
        "contains": "includes instr strpos find",
        "length": "len char_length strlen size",
        "lower": "tolower tolowercase lcase casefold",
        "upper": "toupper touppercase ucase",
        "trim": "strip btrim",
        "coalesce": "ifnull nvl fillna",
        "max": "greatest maximum",
        "min": "least minimum",
        "ceil": "ceiling roundup",
        "floor": "rounddown",
        "days": "datediff date_diff days_between",
        "years": "age",
        "weekday": "dayofweek isoweekday dow",
        "lookup": "vlookup xlookup get",
    }.items()
    for other in (*others.split(), ours)
}
_LEFT_OUT = {
    "today now current_date getdate": "declare the day as an input, `input today: date`, and write `today`",
    "pow power": "multiply, as in `x * x`, or use sqrt(x); engines do not agree on powers",
    "log ln log10 log2 exp": "compute it beforehand and give it as an input; engines do not agree on it",
    "match matches regexp regexp_like like": "use starts_with, ends_with or contains",
    "iif case switch": "write a decision: `let NAME:` over a block of `if` and `return`",
    "isnull isna is_null isnan isblank": "write `NAME is missing`",
    "left right substr substring mid": "test a part of a text with starts_with, ends_with or contains",
    "mod": "write x - n * floor(x / n)",
    "int trunc": "use floor, ceil or round",
    "sum": "add with `+`",
    "date": 'write a date as text, like "2024-01-31"',
}
_OTHER_STATEMENTS = {
    "include import use extends": "a rule file stands alone; copy in the declarations that it needs",
    "select with case": "if this is SQL, `treegen import FILE.sql` turns it into rules",
    "def function const var set": "name a value with `let NAME = …`, or a decision with `let NAME:`",
    "assert test": "write an example with `expect`, or a guard with `require`",
}
_NO_POWERS = _LEFT_OUT["pow power"]
_OPERAND = r"`[^`]*`|[\w.]*\([^()]*\)|[\w.]+"


def function_advice(name: str) -> Fix:
    """Say what to write in place of a function that the language does not have."""
    for names, advice in _LEFT_OUT.items():
        if name.lower() in names.split():
            return advice
    guess = _OTHER_NAMES.get(name.lower()) or nearest(name, NAMED_FUNCTIONS, cutoff=0.7)
    return did_you_mean(guess) if guess else f"use one of {', '.join(NAMED_FUNCTIONS)}"


def statement_advice(word: str) -> str | None:
    """Say what to write in place of another language's statement that starts with this word."""
    for words, advice in _OTHER_STATEMENTS.items():
        if word.lower() in words.split():
            return advice
    return None


def _method(operand: str, found: re.Match[str]) -> str:
    name = _OTHER_NAMES.get(found[1].lower(), found[1])
    if name not in NAMED_FUNCTIONS:
        return f"if {operand}.{found[1]} is one name, put it in backticks; values have no methods"
    return f"write {name}({', '.join(filter(None, [operand, found[2]]))})"


def _like(operand: str, found: re.Match[str]) -> str:
    negation, word, before, text, after = found.groups()
    if word.lower() == "ilike":
        operand, text = f"lower({operand})", text.lower()
    if "%" in text or "_" in text:
        return 'use starts_with, ends_with and contains, in which % and _ are ordinary: contains(t, "a")'
    function = "contains" if before and after else "ends_with" if before else "starts_with"
    test = f'{function}({operand}, "{text}")' if before or after else f'{operand} == "{text}"'
    return f"write not {test}" if negation else f"write {test}"


def _power(operand: str, found: re.Match[str]) -> str:
    if found[1] in ("2", "3", "4"):
        return f"write {' * '.join([operand] * int(found[1]))}"
    return f"write sqrt({operand})" if found[1] in ("0.5", ".5") else _NO_POWERS


# A pattern for the text that follows an operand, and the advice for that operand and that match.
_AFTER_OPERAND: tuple[tuple[str, Callable[[str, re.Match[str]], str]], ...] = (
    (r"\.([^\W\d]\w*)(?:\(([^()]*)\))?", _method),
    (r"(?i)(not\s+)?(i?like)\s*[\"'](%?)([^\"']*?)(%?)[\"']", _like),
    (r"(?:\*\*|\^)\s*([\w.]*)", _power),
    (r"(?i)between\s+(\S+)\s+and\s+([^\s:)]+)", lambda x, found: f"write {found[1]} <= {x} <= {found[2]}"),
    (rf"%\s*(?!(?:and|or|because)\b)({_OPERAND})", lambda x, n: f"write {x} - {n[1]} * floor({x} / {n[1]})"),
    (r"//\s*([0-9][0-9.]*)", lambda x, found: f"write floor({x} / {found[1]})"),
    (r"(\w+)\s+(\"[^\"]*\")", lambda x, found: _method(x, found) if found[1].lower() in _OTHER_NAMES else ""),
)
_DECISION = _LEFT_OUT["iif case switch"]
# A pattern for the text at the error, and what to write instead.
_AT_ERROR = (
    (r"&", "write `and`"),
    (r"\|", "write `or`"),
    (r"!(?!=)", "write `not`"),
    (r"(?<=[=!]=)=", "write `==` or `!=`"),
    (r"(?<=<)>", "write `!=`"),
    (r"(?<==)[<>]", "write `<=` or `>=`"),
    (r"(?<=else )if\b", "write `elif` for `else if`"),
    (r"(?<=.)if\b(?!\s*:)|\?|(?<=(?i:case ))(?i:when)\b", _DECISION),
    (r"(?i:null|none|nan|na)\b", "write `NAME is missing` or `NAME is not missing`"),
    (r"//|(?<=/)[/*]|--", "a comment starts with `#`"),
    (r"(?<=[0-9]),[0-9]|(?<=[0-9])[_%]|(?<=[0-9],)[0-9]", "write numbers like 12500.75, with no other marks"),
    (r"(?<=[0-9]{4})-[0-9]{2}-[0-9]{2}", 'put a date in quotes, like "2024-01-31"'),
    (r"(?<=in )[\[(]|(?<=in )[\"'0-9]|(?<== )\[", 'put the values in braces, like {"a", "b"}'),
    (r"(?<=\{)\s*\}", "list at least one value"),
)


def foreign_syntax_at(line: Line, offset: int) -> tuple[int, Fix] | None:
    """Find another language's syntax behind an error at the offset, and return its start and its fix."""
    text = line.text
    # The parser gets past the first half of `**`, `//` and `not like`.
    half = re.search(r"([*/]|\bnot\s+)$", text[max(0, offset - 20) : offset])
    start = offset - len(half[0]) if half else offset
    if operand := re.compile(rf"({_OPERAND})\s*$").search(text, max(0, start - 200), start):
        for pattern, advise in _AFTER_OPERAND:
            if (found := re.compile(pattern).match(text, start)) and (fix := advise(operand[1], found)):
                # Beside other arithmetic, the new text might bind otherwise than the old.
                beside = text[: operand.start()].rstrip()[-1:] + text[found.end() :].lstrip()[:1]
                if not fix.startswith("write ") or re.search("[-+*/.]", beside):
                    return start, fix
                return start, Suggestion(
                    fix, fix.removeprefix("write "), line.span(operand.start(), found.end())
                )
    for pattern, fix in _AT_ERROR:
        if re.compile(pattern).match(text, offset):
            return offset, fix
    return None
