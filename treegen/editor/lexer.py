"""Highlighting for Pygments, which finds this lexer by its entry point."""

from pygments import token
from pygments.lexer import RegexLexer, words

# Most keywords can also be names, so each is known by where it stands.
STATEMENTS = (
    "treegen",
    "input",
    "let",
    "output",
    "score",
    "tree",
    "require",
    "return",
    "learn",
    "expect",
    "recipe",
    "grown",
)
RESERVED = ("if", "elif", "else", "and", "or", "not", "in", "is")
CLAUSES = ("ask", "costs", "of", "from", "for", "counts", "rows", "sd", "because", "when", "with")
MODIFIERS = ("optional",)
CONSTANTS = ("true", "false", "missing")
_AFTER_TYPE = r"""(?:(?<=number )|(?<=text )|(?<=boolean )|(?<=date )|(?<=[}"'] ))"""


class RulesLexer(RegexLexer):
    name = "treegen"
    aliases = ("treegen", "rules")
    filenames = ("*.rules",)
    tokens = {  # noqa: RUF012
        "root": [
            (r"#.*", token.Comment.Single),
            (rf"^[ \t]*(?:{'|'.join(STATEMENTS)})\b", token.Keyword),
            (r"\n|[^\S\n]+", token.Whitespace),
            (r""""(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?""", token.String),
            (r"`[^`]*`", token.Name),
            (r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?", token.Number),
            (r"[^\W\d]\w*(?:\.[^\W\d]\w*)+", token.Name),
            (words(MODIFIERS, prefix=_AFTER_TYPE, suffix=r"\b"), token.Keyword),
            (words(RESERVED, suffix=r"\b"), token.Keyword),
            (words(CONSTANTS, suffix=r"\b"), token.Keyword.Constant),
            (
                words(CLAUSES, suffix=rf"(?= +(?!(?:{'|'.join(RESERVED)})\b)(?:[\w\"'`{{]|-[0-9]))"),
                token.Keyword,
            ),
            (r"(?<=: )(?:number|text|boolean|date)\b", token.Keyword.Type),
            (r"\w+(?=\()", token.Name.Function),
            (r"\w+", token.Name),
            (r"[-+*/<>=!]+", token.Operator),
            (r"[(){},:]", token.Punctuation),
            (r".", token.Text),
        ]
    }
