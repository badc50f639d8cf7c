"""Signs in T-SQL, which bind more loosely than `*` and `/`: `a / -2 * b` is `a / -(2 * b)`.

sqlglot parses them as other engines do, so its tree is corrected here.
"""

from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

_PRODUCTS = (exp.Mul, exp.Div, exp.Mod)
_PRODUCT_TOKENS = (TokenType.STAR, TokenType.SLASH, TokenType.MOD)


def with_plus_as_two_minuses(tokens: list[Token]) -> list[Token]:
    """Respell a plus sign after `*`, `/` or `%`. It binds as a minus does, but sqlglot would drop it."""
    respelled: list[Token] = []
    for token in tokens:
        if token.token_type == TokenType.PLUS and respelled and respelled[-1].token_type in _PRODUCT_TOKENS:
            place = token.line, token.col, token.start, token.end
            respelled += [
                Token(TokenType.DASH, "-", *place, token.comments),
                Token(TokenType.DASH, "-", *place),
            ]
        else:
            respelled.append(token)
    return respelled


def bind_loosely(statement: exp.Expr) -> None:
    """Give each sign inside a product the rest of that product."""
    # The inner operators of a chain come first.
    for product in reversed(list(statement.find_all(*_PRODUCTS))):
        left = product.this
        if (sign := _last_sign(left)) is not None:
            product.replace(left)
            product.set("this", sign.this)
            sign.set("this", product)


def _last_sign(node: exp.Expr) -> exp.Neg | None:
    """Return the innermost sign whose operand ends a product. Parentheses end its reach."""
    sign = None
    while isinstance(node, _PRODUCTS) and isinstance(node.expression, exp.Neg):
        node = node.expression
        while isinstance(node, exp.Neg):
            sign, node = node, node.this
    return sign
