"""Parsing SQL that has a template's holes in it.

A hole is first read as a name. Where no name can stand, as for a macro that writes `GROUP BY 1, 2`, it takes
another form or is dropped.
"""

from collections.abc import Callable
from typing import NamedTuple

from sqlglot import TokenType, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token

from treegen.exchange.sql.templates import HOLE

_NAME, _NOTHING, _COLUMN, _QUERY = "?", "", "? ,", "SELECT * FROM ?"
_FORMS = (_NOTHING, _NAME, _COLUMN, _QUERY, "? AS ( SELECT ? )", "VARCHAR ( ? )", "? AS ( SELECT ? ) ,")
_WORDS = {
    ",": TokenType.COMMA,
    "(": TokenType.L_PAREN,
    ")": TokenType.R_PAREN,
    "*": TokenType.STAR,
    "FROM": TokenType.FROM,
    "AS": TokenType.ALIAS,
    "SELECT": TokenType.SELECT,
    "VARCHAR": TokenType.VARCHAR,
}
_POSITIONED = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.NUMBER)
_ENDS = (*_POSITIONED, TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.END, TokenType.NULL)
_BEFORE_COLUMNS = (TokenType.SELECT, TokenType.DISTINCT, TokenType.COMMA)
_SUSPECTS = 3
"""How many of the holes before a syntax error may have caused it."""


class Gap(NamedTuple):
    """A hole that was dropped. A column whose text spans one of the `offsets` is not what it seems."""

    hole: str
    offsets: tuple[int, ...]


def parse_around_holes(
    tokens: list[Token], parse: Callable[[list[Token]], list[exp.Expr]]
) -> tuple[list[exp.Expr], list[Gap]]:
    """Return the statements and their gaps, or raise the error that no form of a hole gets past."""
    forms = {index: _likeliest_form(tokens, index) for index in range(len(tokens)) if _is_hole(tokens, index)}

    def attempt(chosen: dict[int, str]) -> list[exp.Expr] | ParseError:
        try:
            return parse(
                [part for index, token in enumerate(tokens) for part in _written(token, chosen.get(index))]
            )
        except ParseError as error:
            return error

    result = attempt(forms)
    while isinstance(result, ParseError):
        reached = _position(result)
        suspects = [index for index in forms if (tokens[index].line, tokens[index].col) <= reached]
        suspects = [*reversed(suspects[-_SUSPECTS:]), *list(forms)[len(suspects) : len(suspects) + 1]]
        trials = (forms | {index: form} for index in suspects for form in _FORMS if form != forms[index])
        for trial in trials:
            outcome = attempt(trial)
            if not isinstance(outcome, ParseError) or _position(outcome) > reached:
                forms, result = trial, outcome
                break
        else:
            raise result
    return result, [_gap(tokens, index) for index, form in forms.items() if form == _NOTHING]


def case_texts(tokens: list[Token]) -> set[str]:
    """Return the text of each outermost CASE, which needs no parsing."""
    texts: list[list[str]] = []
    depth = 0
    for token in tokens:
        if token.token_type == TokenType.CASE:
            texts += [] if depth else [[]]
            depth += 1
        if depth:
            texts[-1].append(token.text)
            depth -= token.token_type == TokenType.END
    return set(map(" ".join, texts))


def _is_hole(tokens: list[Token], index: int) -> bool:
    is_name = tokens[index].token_type == TokenType.VAR and HOLE.fullmatch(tokens[index].text) is not None
    return is_name and TokenType.DOT not in (_type_at(tokens, index - 1), _type_at(tokens, index + 1))


def _type_at(tokens: list[Token], index: int) -> TokenType | None:
    return tokens[index].token_type if 0 <= index < len(tokens) else None


def _likeliest_form(tokens: list[Token], index: int) -> str:
    before, after = _type_at(tokens, index - 1), _type_at(tokens, index + 1)
    if before is None and after in (TokenType.WITH, TokenType.SELECT, TokenType.VAR):
        return _NOTHING
    if (_type_at(tokens, index - 2), before, after) == (
        TokenType.ALIAS,
        TokenType.L_PAREN,
        TokenType.R_PAREN,
    ):
        return _QUERY
    if before in _BEFORE_COLUMNS and after in (*_POSITIONED, TokenType.CASE):
        return _COLUMN if tokens[index + 1].line > tokens[index].line else _NAME
    is_star = before == TokenType.STAR and _type_at(tokens, index - 2) in (*_BEFORE_COLUMNS, TokenType.DOT)
    if is_star or (before in _ENDS and tokens[index - 1].text.upper() != "ZONE"):
        if _is_in_window(tokens, index):
            return ", ?"
        follows_a_column = _is_hole(tokens, index - 1) and _type_at(tokens, index - 2) in _BEFORE_COLUMNS
        return _NAME if follows_a_column and tokens[index].line > tokens[index - 1].line else _NOTHING
    return _NAME


def _is_in_window(tokens: list[Token], index: int) -> bool:
    """Whether the token stands right inside `OVER (…)`, where a macro adds to the list of columns."""
    depth = 0
    for position in reversed(range(index)):
        depth += {TokenType.R_PAREN: 1, TokenType.L_PAREN: -1}.get(tokens[position].token_type, 0)
        if depth < 0:
            return _type_at(tokens, position - 1) == TokenType.OVER
    return False


def _written(token: Token, form: str | None) -> list[Token]:
    if form is None:
        return [token]
    place = token.line, token.col, token.start, token.end
    return [token if word == "?" else Token(_WORDS[word], word, *place) for word in form.split()]


def _position(error: ParseError) -> tuple[int, int]:
    first = error.errors[0] if error.errors else {}
    return first.get("line") or 0, first.get("col") or 0


def _gap(tokens: list[Token], index: int) -> Gap:
    """Place a dropped hole. CASE and END have no positions, so between them its neighbours' count too."""
    offsets = [tokens[index].start]
    kinds = [token.token_type for token in tokens[:index]]
    if kinds.count(TokenType.CASE) > kinds.count(TokenType.END):
        for side in (reversed(tokens[:index]), tokens[index + 1 :]):
            neighbours = (
                token for token in side if token.token_type in _POSITIONED and not HOLE.match(token.text)
            )
            offsets += [token.start for token in [next(neighbours, None)] if token is not None]
    return Gap(tokens[index].text, tuple(offsets))
