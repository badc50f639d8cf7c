"""Putting the grammar's complaints about a statement into words."""

import re

import lark

from treegen.errors import nearest
from treegen.rules.diagnostics import Fix, StatementError, Suggestion
from treegen.rules.syntax import grammar
from treegen.rules.syntax.grammar import Syntax
from treegen.rules.syntax.habits import foreign_syntax_at, statement_advice
from treegen.rules.syntax.literals import RESERVED
from treegen.rules.syntax.statements import Line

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


def parse_line(line: Line, start: str = "statement") -> Syntax:
    """Parse one statement. Raises a `StatementError` that says what to write."""
    try:
        return grammar.parse(line.text, start)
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
    expected = grammar.acceptable(text[:offset], start)

    # One pass finds each kind of quote, so that a mark inside one kind opens no other.
    outside_quotes = QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)
    if mistaken := look_alike(line, 0, outside_quotes):
        return mistaken
    if hint := foreign_syntax_at(line, offset):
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
    if advice := statement_advice(word):
        return advice
    if keyword := nearest(word, KEYWORDS, cutoff=0.7):
        return Suggestion(f"did you mean `{keyword}`?", keyword)
    return "start with if, elif, else, return, input, let or output"


def _advice(text: str, offset: int, word: str, expected: set[str]) -> Fix:
    """Suggest a fix for an unexpected word within a statement."""
    keywords = [name.strip("_").lower() for name in expected if name.startswith("_")]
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
