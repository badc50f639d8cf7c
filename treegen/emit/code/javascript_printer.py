"""JavaScript's names, literals and syntax."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from treegen.emit.code.printer import CodePrinter, LanguageSyntax
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.functions import COMPARISONS
from treegen.rules.ast.nodes import Call, Constant, Kind, Let, Value
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.precedence import ATOM, INFIX, PRODUCT, Spelling

# Every other name that the generated functions use begins with an underscore.
RESERVED = re.findall(
    r"\w+",
    """arguments await break case catch class const continue debugger default delete do else enum eval export
    extends false finally for function if implements import in instanceof interface let new null package
    private protected public return static super switch this throw true try typeof var void while with yield
    undefined NaN Math Number""",
)
_FUNCTIONS_WITH_HELPERS = """round min max coalesce contains starts_with ends_with lower upper trim length
days years year month day weekday"""


class JavaScriptPrinter(CodePrinter):
    # Variables are `any`, or TypeScript would refuse a test that an earlier one has settled.
    syntax = LanguageSyntax(
        title="JavaScript",
        indent="  ",
        comment="// {}",
        declare="/** @type {{{1}}} */ let {0};",
        assign="/** @type {{any}} */ let {} = {};",
        reassign="{} = {};",
        unpack="/** @type {{any[]}} */ const {} = {};",
        add="{} += {};",
        return_value="return {};",
        first_branch="if ({}) {{",
        next_branch="}} else if ({}) {{",
        last_branch="} else {",
        end_block=("}",),
        loop="for (;;) {",
        leave_loop="break;",
        either=" || ",
        both=" && ",
        negation=Spelling("!{0}", ATOM, (ATOM,)),
        operators={"==": "===", "!=": "!=="},
        membership=("{1}.has({0})", "!{1}.has({0})"),
        has_constant_sets=False,
        lookup=Spelling("_lookup({0}, {1}, {2})"),
        # Parsers recurse once per block, `else if` and operator.
        max_blocks=30,
        max_branches=200,
        max_depth=30,
    )
    spellings: ClassVar[Mapping[str, Spelling | None]] = (
        INFIX
        # Two minus signs in a row would be a decrement.
        | {"negate": Spelling("-{0}", PRODUCT, (ATOM,)), "/": Spelling("_divide({all})")}
        | {op: Spelling(f'_compare({{0}}, "{op}", {{1}})') for op in COMPARISONS}
        | {name: Spelling(f"Math.{name}({{0}})") for name in ("abs", "floor", "ceil", "sqrt")}
        | {name: Spelling(f"_{name}({{all}})") for name in _FUNCTIONS_WITH_HELPERS.split()}
    )
    type_names: ClassVar[Mapping[Kind, str]] = dict.fromkeys(("number", "text", "boolean", "date"), "any")
    converters: ClassVar[Mapping[Kind, str]] = {"number": "_as_number"}

    def can_inline(self, let: Let) -> bool:
        # TypeScript refuses `1 === 2`, so a `let` that reads only constants gets a variable.
        return let.anonymous and not all(isinstance(part, Constant | Call) for part in parts(let.expression))

    def literal(self, value: Value | None, kind: Kind | None = None) -> str:
        return "NaN" if value is None and kind == "number" else literal(value)

    def sequence(self, items: Sequence[str]) -> str:
        return array(items)

    def set_literal(self, values: Sequence[Value]) -> str:
        return f"new Set({array(map(literal, values))})"

    def map_literal(self, entries: Sequence[tuple[Value, Value]]) -> str:
        return f"new Map({array(array(map(literal, entry)) for entry in entries)})"

    def is_missing(self, subject: str, kind: Kind, negated: bool) -> str:
        if kind == "number":
            return f"{'!' if negated else ''}Number.isNaN({subject})"
        return f"{subject} {'!==' if negated else '==='} null"


def literal(value: Value | None) -> str:
    """Write a value so that it is safe in a comment and in a page's script element too."""
    if value is None:
        return "null"
    return re.sub("<(?=[/!sS])", r"\\u003c", format_value(value)).replace("*/", r"*\/")


def array(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"
