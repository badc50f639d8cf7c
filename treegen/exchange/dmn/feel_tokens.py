"""Cutting FEEL into tokens. A name may hold spaces and signs, so the declared names guide it."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Literal, NamedTuple

KEYWORDS = frozenset(
    [
        "and",
        "or",
        "not",
        "if",
        "then",
        "else",
        "in",
        "between",
        "true",
        "false",
        "null",
        "for",
        "return",
        "some",
        "every",
        "satisfies",
        "instance",
        "of",
        "function",
        "external",
    ]
)
_WORD = r"[^\W\d]\w*"
_MORE_WORDS = rf"(?:\s+(?!(?:{'|'.join(sorted(KEYWORDS))})\b)\w+)*"
_FUNCTIONS_WITH_KEYWORDS = "date and time|years and months duration|get or else|\\w+ of \\w+".replace(
    " ", r"\s+"
)
# Single quotes and these spellings are Flowable's. None is valid FEEL, so no other file changes its meaning.
_FLOWABLE = {"==": "=", "date:toDate": "date"}
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<function>(?:{_FUNCTIONS_WITH_KEYWORDS}|date:toDate)(?=\s*\())
    |(?P<sign>(?:{"|".join(sorted(KEYWORDS))})\b|\.\.|\*\*|[<>!=]=)
    |(?P<name>{_WORD}{_MORE_WORDS})
    |`(?P<quoted>[^`]+)`
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_BLANK = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(0[0-9a-fA-F]{5}|10[0-9a-fA-F]{4})|(['"\\nrt]))""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


class Token(NamedTuple):
    kind: Literal["number", "string", "function", "name", "sign", "end"]
    text: str


END = Token("end", "")


def normal_name(name: str) -> str:
    """Normalise the spaces between a name's words and round its dots, which FEEL does not count."""
    return re.sub(r" ?\. ?", ".", " ".join(name.split()))


class Tokenizer:
    """Splits FEEL into tokens. A declared name is one token, whatever signs it holds."""

    def __init__(self, names: Iterable[str]) -> None:
        # The pattern for a name covers those that are only words.
        odd = (name for name in names if not is_plain_name(name))
        patterns = (
            r"\s+".join(map(re.escape, name.split())).replace(r"\.", r"\s*\.\s*")
            for name in sorted(odd, key=len, reverse=True)
        )
        self._declared = re.compile(rf"(?:{'|'.join(patterns) or '(?!)'})(?!\w)")

    def tokens(self, text: str) -> list[Token]:
        tokens, at = [], 0
        while (blank := _BLANK.match(text, at)) and (found := _TOKEN.match(text, blank.end())):
            declared = self._declared.match(text, blank.end())
            if declared and declared.end() > found.end():
                token, at = Token("name", normal_name(declared[0])), declared.end()
            else:
                token, at = _token(found, text), found.end()
            tokens.append(token)
        return [*tokens, END]


_PLAIN = Tokenizer(())


def names_in(text: str) -> list[str]:
    """Return the variables that the text reads, given that all have plain names.

    A name after a dot is a part of a date.
    """
    pairs = pairwise([END, *_PLAIN.tokens(text)])
    return [token.text for before, token in pairs if token.kind == "name" and before != ("sign", ".")]


def is_plain_name(name: str) -> bool:
    """Whether FEEL reads the name without a declaration: it has only words, and no keyword."""
    words = name.split(" ")
    return bool(re.fullmatch(rf"{_WORD}( \w+)*", name)) and KEYWORDS.isdisjoint(words)


def _token(found: re.Match[str], text: str) -> Token:
    match found.lastgroup:
        case "number":
            return Token("number", found[0])
        case "string":
            return Token("string", _unescaped(found[0][1:-1]))
        case "quoted":
            return Token("name", normal_name(found["quoted"]))
        case "name" | "function":
            is_called = text[found.end() : found.end() + 20].lstrip().startswith("(")
            return Token("function" if is_called else "name", _FLOWABLE.get(found[0], normal_name(found[0])))
    return Token("sign", _FLOWABLE.get(found[0], found[0]))


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        return _ESCAPED.get(found[3], found[3]) if found[3] else chr(int(found[1] or found[2], 16))

    # Two escapes may be the halves of one character.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
