"""Putting the grammar's complaints into words, with hints for the syntax of other languages."""

import re
from collections.abc import Callable, Container

import lark

from treegen.errors import nearest
from treegen.rules.ast.functions import WRITTEN_FUNCTIONS
from treegen.rules.diagnostics import Fix, StatementError, Suggestion, did_you_mean
from treegen.rules.syntax import statements
from treegen.rules.syntax.literals import RESERVED, format_name
from treegen.rules.syntax.statements import Line, Syntax

KEYWORDS = (
    "if",
    "elif",
    "else",
    "return",
    "input",
    "output",
    "let",
    "expect",
    "require",
    "learn",
    "recipe",
    "grown",
    "score",
    "tree",
    "treegen",
)
_TERMINALS = {
    "NAME": "a name",
    "QUOTED_NAME": "a name",
    "STRING": "text in quotes",
    "NUMBER": "a number",
    "UNSIGNED": "a number",
    "BOOLEAN": "true or false",
    "OP": "a comparison",
    "FLAG": "one of the learner's flags, such as `ignore`",
    "$END": "the end of the line",
    "COLON": "`:`",
    "COMMA": "`,`",
    "EQUAL": "`=`",
    "LPAR": "`(`",
    "RPAR": "`)`",
    "LBRACE": "`{`",
    "RBRACE": "`}`",
    "PLUS": "`+`",
    "MINUS": "`-`",
    "TIMES": "`*`",
    "OVER": "`/`",
}
_LOOK_ALIKES = {
    **dict.fromkeys("“”„‟«»‘’‚「」", 'use straight quotes: "like this"'),
    **dict.fromkeys("\u00a0\u2009\u202f\u3000", "replace this special space with an ordinary one"),
    **dict.fromkeys("−–—", "write a minus sign as `-`"),
    **{
        wide: f"write `{plain}`"
        for wide, plain in zip("≤≥≠：，（）", ("<=", ">=", "!=", *":,()"), strict=True)
    },
}
QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#[^\r\n]*""")
_OPERATORS = {"OP", "EQUAL", "PLUS", "MINUS", "TIMES", "OVER", "LPAR", "_AND", "_OR", "_NOT", "_IN", "_IS"}
_WORD = re.compile(r"\w+|\S")

NAMED_FUNCTIONS = [*WRITTEN_FUNCTIONS, "lookup"]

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

_OPTIONAL = "write `optional` after the type, as in `input coupon: text optional`"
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
    (r"(?<=\w)\?(?=\s*(?:$|in\b|ask\b|:))", _OPTIONAL),
    (r"(?<=.)if\b(?!\s*:)|\?|(?<=(?i:case ))(?i:when)\b", _DECISION),
    (r"(?i:null|none|nan|na)\b", "write `NAME is missing` or `NAME is not missing`"),
    (
        r"(?<=[^\s0-9])\.|(?<=[^\W\d][0-9])\.",
        "join a name's words by single dots, or put the whole name in backticks",
    ),
    (r"//|(?<=/)[/*]|--", "a comment starts with `#`"),
    (r"(?<=[0-9]),[0-9]|(?<=[0-9])[_%]|(?<=[0-9],)[0-9]", "write numbers like 12500.75, with no other marks"),
    (r"(?<=[0-9]{4})-[0-9]{2}-[0-9]{2}", 'put a date in quotes, like "2024-01-31"'),
    (r"(?<=in )[\[(]|(?<=in )[\"'0-9]|(?<== )\[", 'put the values in braces, like {"a", "b"}'),
    (r"(?<=\{)\s*\}", "list at least one value"),
)


def parse_line(line: Line, start: str = "statement") -> Syntax:
    """Parse one statement. Raises a `StatementError` that says what to write."""
    try:
        return statements.parse(line.text, start)
    except lark.UnexpectedInput as error:
        raise _explain(error, line, start) from None


def look_alike(line: Line, offset: int, text: str) -> StatementError | None:
    """Return an error if `text` holds a character that word processors put in place of ours."""
    for index, character in enumerate(text):
        if character in _LOOK_ALIKES:
            message = f"the character {character} (U+{ord(character):04X}) is not part of the language"
            return StatementError(
                "syntax", line.span(offset + index, offset + index + 1), message, _LOOK_ALIKES[character]
            )
    return None


def _explain(error: lark.UnexpectedInput, line: Line, start: str) -> StatementError:
    """Turn Lark's error into one with a cause and a fix."""
    text = line.text
    ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
    offset = len(text) if ended else error.pos_in_stream or 0
    word = found[0] if (found := _WORD.match(text, offset)) else text[offset : offset + 1]
    at = line.span(offset, offset + len(word))
    expected = statements.acceptable(text[:offset], start)

    # One pass finds each kind of quote, so that a mark inside one kind opens no other.
    outside_quotes = QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)
    if mistaken := look_alike(line, 0, outside_quotes):
        return mistaken
    if hint := _foreign_syntax_at(line, offset):
        begin, advice = hint
        end = offset + len(word)
        return StatementError(
            "syntax", line.span(begin, end), f"`{text[begin:end]}` is not understood here", advice
        )
    if word in ('"', "'") and "STRING" in expected:
        return StatementError(
            "syntax", at, "the text has no closing quote", f"end it with {word} on the same line"
        )
    if word == "`" and not re.match(r"`[^`]*`", text[offset:]):
        return StatementError("syntax", at, "the name has no closing backtick", "end it with `")
    if offset == 0 and start == "statement":
        return StatementError(
            "syntax", at, f"a statement cannot start with `{word[:40]}`", _opening_advice(word)
        )
    after_operand = "TIMES" in expected
    listed = expected - _OPERATORS if after_operand else expected
    wanted = sorted({_TERMINALS.get(name) or f"`{name.strip('_').lower()}`" for name in listed})
    if after_operand:
        wanted.append("an operator")
    choices = " or ".join(filter(None, [", ".join(wanted[:-1]), wanted[-1]]))
    if ended or text[offset:] == ":":
        for terminal, step in (("RBRACE", "close the list"), ("RPAR", "close the parenthesis")):
            if terminal in expected:
                return StatementError(
                    "syntax", at, f"expected {_TERMINALS[terminal]}", f"{step} with {_TERMINALS[terminal]}"
                )
    if ended:
        if "COLON" in expected:
            return StatementError(
                "syntax", at, "expected `:` at the end of the line", Suggestion("add `:`", ":")
            )
        return StatementError("syntax", at, "the line ends too early", f"add {choices}")
    return StatementError(
        "syntax", at, f"expected {choices}, not `{word[:40]}`", _advice(text, offset, word, expected)
    )


def _opening_advice(word: str) -> Fix:
    """Suggest a fix for a word that cannot start a statement."""
    if advice := _statement_advice(word):
        return advice
    if keyword := nearest(word, KEYWORDS, cutoff=0.7):
        return Suggestion(f"did you mean `{keyword}`?", keyword)
    return "start with if, elif, else, return, input, let or output"


def _advice(text: str, offset: int, word: str, expected: set[str]) -> Fix:
    """Suggest a fix for an unexpected word within a statement."""
    keywords = [name.strip("_").lower() for name in expected if name.startswith("_") or name == "OPTIONAL"]
    if re.fullmatch(r"input\s(?:.*:)?\s*optional\s+", text[:offset]):
        return _OPTIONAL
    if word in RESERVED and "NAME" in expected:
        return f"if `{word}` is a name, put it in backticks; otherwise something is missing before it"
    if word.isidentifier() and (keyword := nearest(word, keywords, cutoff=0.7)):
        return Suggestion(f"did you mean `{keyword}`?", keyword)
    if text[:offset].rstrip().endswith(":") and "$END" in expected:
        return "move this to the next line, indented"
    if word == ":" and "{" in text[:offset] and "RBRACE" in expected:
        return 'write the entries where they are used: let rate = lookup(zone, {"a": 1, "b": 2})'
    if word == "{":
        return "a set stands after `in`, or alone in a `let`"
    if text.startswith("else"):
        return "`else` takes no condition; write `elif`"
    if word.isidentifier() and re.search(r"\w\s+$", text[max(0, offset - 20) : offset]):
        return 'put a name with spaces in `backticks`, and text in "quotes"'
    return "correct or remove it"


def function_advice(name: str) -> Fix:
    """Say what to write in place of a function that the language does not have."""
    for names, advice in _LEFT_OUT.items():
        if name.lower() in names.split():
            return advice
    guess = _OTHER_NAMES.get(name.lower()) or nearest(name, NAMED_FUNCTIONS, cutoff=0.7)
    return did_you_mean(guess) if guess else f"use one of {', '.join(NAMED_FUNCTIONS)}"


def _statement_advice(word: str) -> str | None:
    """Say what to write in place of another language's statement that starts with this word."""
    for words, advice in _OTHER_STATEMENTS.items():
        if word.lower() in words.split():
            return advice
    return None


def property_advice(name: str, declared: Container[str]) -> Fix | None:
    """Say what to write in place of an unknown name such as `code.length`, if `code` is declared."""
    operand, _, word = name.rpartition(".")
    function = _OTHER_NAMES.get(word.lower(), word)
    if operand not in declared or function not in NAMED_FUNCTIONS:
        return None
    call = f"{function}({format_name(operand)})"
    return Suggestion(f"write {call}", call)


def _method(operand: str, found: re.Match[str]) -> str:
    name = _OTHER_NAMES.get(found[1].lower(), found[1])
    if name not in NAMED_FUNCTIONS and found[2] is not None:
        return f"values have no methods; use one of the functions {', '.join(NAMED_FUNCTIONS)}"
    if name not in NAMED_FUNCTIONS:
        return "write a dotted name with no spaces, or put the whole of it in backticks"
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


def _foreign_syntax_at(line: Line, offset: int) -> tuple[int, Fix] | None:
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
