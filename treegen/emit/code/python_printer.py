"""Python's names, literals and syntax."""

import keyword
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from treegen.emit.code.nesting import Chain
from treegen.emit.code.printer import CodePrinter, Syntax
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.precedence import ATOM, COMPARISON, INFIX, NOT, Code, Spelling

# Every other name that the generated functions use begins with an underscore.
_RESERVED = (*keyword.kwlist, "isinstance", "str", "datetime")
_SHORT_JUMP_LEAVES = 14
"""About as many leaves as fit in the 255 instructions of a short jump."""


class PythonPrinter(CodePrinter):
    syntax = Syntax(
        title="Python",
        indent="    ",
        comment="# {}",
        declare="{}: {}",
        assign="{} = {}",
        reassign="{} = {}",
        add="{} += {}",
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

    def literal(self, value: Value | None, kind: Kind | None = None) -> str:
        return "_NAN" if value is None and kind == "number" else literal(value)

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
        """CPython 3.11 has a fast path for comparing floats only where the jump that follows is short."""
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


def variable_names(names: Iterable[str], reserved: Iterable[str] = _RESERVED) -> dict[str, str]:
    """A distinct, readable variable for each name. JavaScript takes the same letters as Python."""

    def usable(character: str) -> bool:
        # An older Python does not know the newest letters.
        return f"a{character}".isidentifier() and unicodedata.ucd_3_2_0.category(character) != "Cn"

    variables: dict[str, str] = {}
    taken = set(reserved)
    for name in names:
        letters = "".join(each if usable(each) else " " for each in unicodedata.normalize("NFKC", name))
        stem = unicodedata.normalize("NFKC", "_".join(letters.split()).lstrip("_"))
        variable = stem = stem if stem.isidentifier() else f"column_{stem}".rstrip("_")
        copy = 1
        while variable in taken:
            copy += 1
            variable = f"{stem}_{copy}"
        taken.add(variable)
        variables[name] = variable
    return variables
