"""Reading rule text into the AST."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from treegen.errors import nearest
from treegen.rules.ast.limits import MAX_FILE_BYTES, MAX_LOOKUP_ENTRIES, VERSION
from treegen.rules.ast.nodes import Condition, Constant, Input, Let, NamedSet, Program, Span
from treegen.rules.diagnostics import Diagnostic, ErrorLog, RuleError, Source, StatementError
from treegen.rules.syntax.binder import Binder
from treegen.rules.syntax.indentation import Item, nest
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.scope import Domain, Scope
from treegen.rules.syntax.statements import Line, Syntax, attach_comments, cut_lines, shape
from treegen.rules.syntax.syntax_errors import KEYWORDS, QUOTED, parse_line
from treegen.rules.syntax.typecheck import TypeChecker

T = TypeVar("T")


def parse_program(text: str, name: str = "<text>") -> Program:
    """Parse a rule file. Raises `RuleError` with every error that can be found."""
    log, closing = ErrorLog(Source(name, text.removeprefix("\ufeff"))), list[str]()
    return Binder(log).program(_statements(log, closing), tuple(closing))


class Partial(NamedTuple):
    """As much as can be read of a file. It has a `program` or `errors`."""

    statements: list[Item]
    domains: dict[str, Domain]
    outputs: dict[str, Domain]
    program: Program | None
    errors: tuple[Diagnostic, ...] = ()


def parse_partial(source: Source) -> Partial:
    """Parse as much of a file as can be read, for an editor."""
    binder, top, closing = Binder(log := ErrorLog(source)), [], list[str]()
    try:
        top = _statements(log, closing)
        return Partial(top, binder.domains, binder.outputs, binder.program(top, tuple(closing)))
    except RuleError as error:
        return Partial(top, binder.domains, binder.outputs, None, error.diagnostics)


def _statements(log: ErrorLog, closing: list[str]) -> list[Item]:
    """Return the statements at the left margin, each with its block.

    Comments after the last go to `closing`.
    """
    text = log.source.text
    check_size(len(text), log.source.name)
    if not text.isascii() and (half := re.search("[\ud800-\udfff]", text)):
        at = Span(text.count("\n", 0, half.start()) + 1, 1)
        log.stop("bad-value", at, "the text holds half of a surrogate pair")
    return nest(_items(attach_comments(cut_lines(text, log), closing), log), log)


def check_size(size: int, name: str) -> None:
    if size > MAX_FILE_BYTES:
        message = f"the file is larger than {MAX_FILE_BYTES >> 20} MB, which is the limit"
        raise RuleError([Source(name, "").report("error", "limit", Span(1, 1), message, "prune the model")])


def _check_version(line: Line, log: ErrorLog) -> None:
    """Stop at a later version of the language, whose syntax would only give misleading errors."""
    stated = re.fullmatch(r"treegen\s+([-+.0-9]\S*)", line.text)
    if stated and stated[1] not in map(str, range(1, VERSION + 1)):
        found = f"the file is in version {stated[1][:20]} of the rule language"
        fix = f"upgrade treegen, or write `treegen {VERSION}` if it is a typo"
        log.stop("version", line.span(*stated.span(1)), f"{found}; this treegen reads up to {VERSION}", fix)


def _check_lookups(line: Line, log: ErrorLog) -> None:
    """Stop at a lookup with too many entries, before parsing it, which would take long."""
    for call in re.finditer(r"lookup\s*\([^{]*\{([^}]*)", QUOTED.sub("", line.text)):
        if call[1].count(":") > MAX_LOOKUP_ENTRIES:
            message = f"a lookup has more than {MAX_LOOKUP_ENTRIES:,} entries, which is the limit"
            log.stop(
                "limit", line.span(0, 1), message, "join that table to your data, and make the value an input"
            )


def _items(lines: Iterable[Line], log: ErrorLog) -> Iterator[Item]:
    """Parse each statement. One with an error is kept, with a guess at its kind."""
    # The lines of a large model differ in little but their numbers.
    parsed: dict[str, Syntax] = {}
    for line in lines:
        if line.text.startswith("treegen"):
            _check_version(line, log)
        if (syntax := parsed.get(key := shape(line.text))) is None:
            if len(line.text) > MAX_LOOKUP_ENTRIES:
                _check_lookups(line, log)
            try:
                syntax = parsed[key] = parse_line(line)
            except StatementError as error:
                log.add(*error.details)
                word = re.split(r"\W", line.text, maxsplit=1)[0]
                yield Item(line, nearest(word, KEYWORDS, cutoff=0.6) or "unknown", None)
                continue
        yield Item(line, syntax.kind, syntax)


def parse_condition(
    text: str, inputs: Iterable[Input], lets: Iterable[Let] = (), sets: Iterable[NamedSet] = ()
) -> tuple[Condition, list[Let]]:
    """Parse one condition. Also return `lets`, followed by the anonymous ones that it needs."""
    return _parse_part(text, "expression", "condition", inputs, lets, TypeChecker.condition, sets)


def parse_let(
    text: str, inputs: Iterable[Input], lets: Iterable[Let] = (), sets: Iterable[NamedSet] = ()
) -> list[Let]:
    """Parse `NAME = EXPRESSION`. Return `lets`, the anonymous ones that it needs, and lastly itself."""

    def read(types: TypeChecker, syntax: Syntax) -> Any:
        part, definition = syntax.children
        name = types.scope.name(part)
        if types.scope.is_declared(name):
            types.scope.error("duplicate", part, f"the name {format_name(name)} is taken", "choose another")
        if definition.kind == "values":
            raise StatementError(
                "wrong-type", types.scope.at(definition), "a set has no value", "write it after `in`"
            )
        expression = types.expression(definition)
        return expression and Let(name, expression)

    let, before = _parse_part(text, "formula", "formula", inputs, lets, read, sets)
    return [*before, let]


def _parse_part(
    text: str,
    start: str,
    what: str,
    inputs: Iterable[Input],
    lets: Iterable[Let],
    read: Callable[[TypeChecker, Syntax], T],
    sets: Iterable[NamedSet] = (),
) -> tuple[T, list[Let]]:
    """Parse one line from the grammar's rule `start`, in the scope of these declarations."""
    log, known = ErrorLog(Source(f"<{what}>", text)), list(lets)
    scope = Scope(log)
    named = [let for let in known if not let.anonymous]
    scope.domains |= {
        declared.name: Domain.of(declared.name, declared.kind, declared.values) for declared in inputs
    }
    scope.domains |= {let.name: Domain(let.name, let.expression.kind) for let in named}
    scope.constants |= {
        let.name: let.expression.value for let in named if isinstance(let.expression, Constant)
    }
    scope.sets |= {named_set.name: named_set.values for named_set in sets}
    lines = [line for line in cut_lines(text, log) if line.text]
    if len(lines) != 1:
        log.stop("syntax", Span(1, 1), f"expected one {what} on one line")
    scope.line = lines[0]
    try:
        result = read(TypeChecker(scope, known), parse_line(scope.line, start))
    except StatementError as error:
        log.stop(*error.details)
    log.raise_if_any()
    return result, known
