"""Python's names, literals and syntax."""

import datetime
import keyword
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from treegen.emit.code.nesting import Chain
from treegen.emit.code.printer import CodePrinter, LanguageSyntax
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.precedence import ATOM, COMPARISON, INFIX, NOT, Code, Spelling

# Every other name that the generated functions use begins with an underscore.
RESERVED = (*keyword.kwlist, "isinstance", "str", "datetime")
_SHORT_JUMP_LEAVES = 14
"""About as many leaves as fit in the 255 instructions of a short jump."""


class PythonPrinter(CodePrinter):
    syntax = LanguageSyntax(
        title="Python",
        indent="    ",
        comment="# {}",
        declare="{}: {}",
        assign="{} = {}",
        reassign="{} = {}",
        unpack="{} = {}",
        add="{} += {}",
        return_value="return {}",
        first_branch="if {}:",
        next_branch="elif {}:",
        last_branch="else:",
        end_block=(),
        loop="while True:",
        leave_loop="break",
        either=" or ",
        both=" and ",
        negation=Spelling("not {0}", NOT, (COMPARISON,)),
        operators={},
        membership=("{} in {}", "{} not in {}"),
        has_constant_sets=True,
        lookup=Spelling("{0}.get({1}, {2})"),
        # CPython refuses about 100 nested blocks or parentheses, and recurses once per `elif` or `+`.
        max_blocks=30,
        max_branches=200,
        max_depth=30,
    )
    spellings: ClassVar[Mapping[str, Spelling | None]] = (
        INFIX
        | {op: Spelling(f'_compare({{0}}, "{op}", {{1}})') for op in COMPARISONS}
        # A function with a helper in `rules.portable` is a call of that helper.
        | {
            name: Spelling(f"{function.scalar.__name__}({{all}})")
            for name, function in FUNCTIONS.items()
            if function.scalar.__name__.startswith("_")
        }
    )
    type_names: ClassVar[Mapping[Kind, str]] = {
        "number": "float",
        "text": "str | None",
        "boolean": "bool | None",
        "date": "str | None",
    }
    converters: ClassVar[Mapping[Kind, str]] = {"number": "_as_number", "date": "_as_date"}

    def literal(self, value: Value | None, kind: Kind | None = None) -> str:
        if value is None and kind == "number":
            self.globals.names |= {"_NAN", "math"}
            return "_NAN"
        return literal(value)

    def label(self, value: Value, is_whole: bool) -> str:
        if isinstance(value, datetime.date):
            self.globals.names.add("datetime")
            return repr(value)
        return str(int(value)) if is_whole and isinstance(value, float) else literal(value)

    def sequence(self, items: Sequence[str]) -> str:
        return tuple_literal(items)

    def set_literal(self, values: Sequence[Value]) -> str:
        return f"{{{', '.join(map(literal, values))}}}"

    def map_literal(self, entries: Sequence[tuple[Value, Value]]) -> str:
        return dict_literal((literal(key), literal(value)) for key, value in entries)

    def is_missing(self, subject: str, kind: Kind, negated: bool) -> str:
        if kind == "number":
            return f"{subject} {'==' if negated else '!='} {subject}"
        if kind == "boolean":
            return f"{subject} {'in' if negated else 'not in'} (True, False)"
        return f"{'' if negated else 'not '}isinstance({subject}, str)"

    def opening(self, condition: Code, block: Chain | int) -> list[str]:
        """Put a long block under `else`: CPython 3.11 compares floats faster before a short jump."""
        if isinstance(block, int) or block.leaves <= _SHORT_JUMP_LEAVES:
            return super().opening(condition, block)
        return [f"if not {condition.at_least(ATOM).text}:", "    pass  # decided below", "else:"]


def literal(value: Value | None) -> str:
    if value is None or isinstance(value, bool | float):
        return repr(value)
    return format_value(value)


def tuple_literal(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def dict_literal(pairs: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in pairs) + "}"
