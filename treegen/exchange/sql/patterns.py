"""Matching SQL against a pattern, which is SQL with stand-ins."""

from sqlglot import exp

COLUMN, KEPT, ANY = "_tg_column", "_tg_kept", "_tg_any"
"""In a pattern, these stand for a column, for the part that is kept, and for anything."""


def match(pattern: exp.Expr, root: exp.Expr) -> dict[str, exp.Expr] | None:
    """Return what the pattern's stand-ins are in `root`, or None if that is not of this form."""
    parts: dict[str, exp.Expr] = {}
    pending: list[tuple[object, object]] = [(pattern, root)]
    while pending:
        wanted, found = pending.pop()
        if isinstance(wanted, list) and isinstance(found, list):
            if len(wanted) == len(found):
                pending += zip(wanted, found, strict=True)
            elif wanted != [exp.column(ANY)]:
                return None
        elif not (isinstance(wanted, exp.Expr) and isinstance(found, exp.Expr)):
            if (wanted or None) != (found or None):
                return None
        elif isinstance(wanted, exp.Column) and wanted.name in (COLUMN, KEPT, ANY):
            first = parts.setdefault(wanted.name, found)
            if wanted.name != ANY and found is not first and found != first:
                return None
            if wanted.name == COLUMN and not isinstance(found, exp.Column):
                return None
        elif isinstance(wanted, exp.Literal) and wanted.is_number:
            if number_in(wanted) != number_in(found):
                return None
        elif type(wanted) is type(found):
            pending += [(wanted.args.get(key), found.args.get(key)) for key in {*wanted.args, *found.args}]
        else:
            return None
    return parts


def number_in(node: exp.Expr) -> float | None:
    """Return the number that a literal spells, in any dialect's way."""
    literal = node.this if isinstance(node, exp.Cast) else node
    if not isinstance(literal, exp.Literal) or (literal is node and node.is_string):
        return None
    try:
        return float(literal.name)
    except ValueError:
        return None
