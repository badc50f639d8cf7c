"""What an editor offers at the cursor: completions, and a description in Markdown of a name or a rule.

Completion goes by the text before the cursor, since that statement is unfinished.
"""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from treegen.analysis.solver.describe import Describer, RegionSummary
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.editor.document import Document, Occurrence
from treegen.rules.ast import queries
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import Guard, Hole, Kind, Leaf, Program, Span, Terminal, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import WORD_CHARACTER, format_name, format_value, parse_name
from treegen.rules.syntax.syntax_errors import KEYWORDS, NAMED_FUNCTIONS
from treegen.rules.syntax.typecheck import usage

_WORDS = rf"{WORD_CHARACTER}(?:{WORD_CHARACTER}|\.)*+"
_NAME = rf"(`(?:[^`]|``)*+`|{_WORDS})"
_TEXT = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
# What is finished, then the word, the quoted text or the comment that is being typed.
_BEFORE_CURSOR = re.compile(rf"""((?:{_TEXT}|`[^`]*+`|{_WORDS}(?!$)|(?!{WORD_CHARACTER})[^"'`#])*+)(.*)""")
_BEFORE_VALUE = re.compile(rf"{_NAME}\s*(?:[=!]?=|(?:not\s+)?\bin\s*\{{(?:{_TEXT}|[^}}\"'])*+)\s*$")
_BEFORE_TYPE = re.compile(rf"(input|output)\s+{_NAME}\s*:\s*")
_AFTER_INPUT_TYPE = re.compile(rf"input\s+{_NAME}\s*:\s*\w+\s[^{{]*(?:\{{.*\}}[^{{]*)?")
_INNER_WORDS = ("and", "or", "not", "in", "is", "missing", "true", "false", "because", "when")
_LONGEST_BEFORE_CURSOR = 2_000

_LONGEST_HOVER_LINE = 2_000


class Completion(NamedTuple):
    text: str
    role: Literal["Keyword", "Variable", "Function", "Value"]
    detail: str | None = None


def completions(document: Document, line: int, column: int) -> tuple[list[Completion], Span]:
    """List what can be typed at the cursor, with the range of text that a choice replaces."""
    text = document.source.line(line)
    found = _BEFORE_CURSOR.match(text[: column - 1])
    assert found is not None
    before, typed = found[1].lstrip()[-_LONGEST_BEFORE_CURSOR:], found[2]
    # An editor adds the closing quote as the opening one is typed.
    is_closed = typed[:1] in ('"', "'", "`") and text[column - 1 : column] == typed[0]
    at = Span(line, column - len(typed), line, column + is_closed)
    return ([] if typed.startswith("#") else list(_choices(document, before, typed))), at


def _choices(document: Document, before: str, typed: str) -> Iterator[Completion]:
    yield from (Completion(format_value(value), "Value") for value in _values(document, before))
    if typed.startswith(('"', "'")):
        return
    if not before:
        yield from (Completion(word, "Keyword") for word in KEYWORDS)
    elif _BEFORE_TYPE.fullmatch(before):
        yield from (Completion(kind, "Keyword") for kind in get_args(Kind))
    elif _AFTER_INPUT_TYPE.fullmatch(before):
        yield from (Completion(word, "Keyword") for word in ("optional", "in", "ask"))
    else:
        domains = document.parsed.domains
        for namespace, name in document.declarations:
            if namespace == "value":
                yield Completion(
                    format_name(name), "Variable", domains[name].kind if name in domains else None
                )
            elif before.startswith(("return", "expect")):
                yield Completion(format_name(name), "Variable", "output")
        for name in NAMED_FUNCTIONS:
            yield Completion(name, "Function", usage(name) if name in FUNCTIONS else "lookup(KEY, {…})")
        yield from (Completion(word, "Keyword") for word in _INNER_WORDS)


def _values(document: Document, before: str) -> list[Value]:
    """List the known values of the name that is being compared or set."""
    parsed = document.parsed
    if before.strip() in ("return", "expect") and len(parsed.outputs) == 1:
        (domain,) = parsed.outputs.values()
        return list(domain.known or ())
    if (found := _BEFORE_VALUE.search(before)) is None:
        return []
    name = parse_name(found[1])
    is_output = name in parsed.outputs and before.startswith(("return", "expect"))
    if (named := (parsed.outputs if is_output else parsed.domains).get(name)) is None:
        return []
    tested = queries.known_texts(parsed.program).get(name, ()) if parsed.program else ()
    return list(dict.fromkeys([*(named.known or ()), *tested]))


def hover(document: Document, line: int, column: int) -> tuple[str, Span] | None:
    """Describe the name or the rule at this place, and return its range too."""
    if (found := document.occurrence_at(line, column)) and (text := _describe_name(document, found)):
        return text, found.at
    if (program := document.parsed.program) is None:
        return None
    rules = [end for end in terminals(program.root) if not isinstance(end, Guard | Hole)]
    for number, rule in enumerate(rules, 1):
        if rule.at.line <= line <= rule.at.end_line:
            return _describe_rule(program, rules, number), rule.at
    return None


def _fenced(*lines: str) -> str:
    """Put lines in a code fence, longer than any run of backticks, so that no text becomes Markdown."""
    text = "\n".join(
        line if len(line) <= _LONGEST_HOVER_LINE else f"{line[:_LONGEST_HOVER_LINE]} …" for line in lines
    )
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}treegen\n{text}\n{fence}"


def _describe_name(document: Document, found: Occurrence) -> str | None:
    if found.namespace == "function":
        return _fenced(usage(found.name)) if found.name in FUNCTIONS else None
    if (declaration := document.declarations.get(found.key)) is None:
        return None
    statement, domain = declaration.statement, document.parsed.domains.get(found.name)
    lines = [*statement.line.comments.above, statement.line.text]
    if statement.keyword in ("let", "score") and domain and domain.kind:
        lines.insert(0, f"{format_name(found.name)}: {domain.kind}")
    return _fenced(*lines)


def _describe_rule(program: Program, rules: Sequence[Terminal], number: int) -> str:
    rule, space = rules[number - 1], Space(program)
    region = next(end.region for end in rule_regions(space, program.root) if end.rule is rule)
    summary = RegionSummary.of(region)
    lines = ["# no input gets here" if summary is None else f"when {Describer(space).text(summary)}"]
    if isinstance(rule, Leaf) and rule.support:
        total = math.fsum(other.support or 0 for other in rules if isinstance(other, Leaf))
        lines.append(f"# {rule.support:,.10g} of {total:,.10g} rows ({rule.support / total:.1%})")
        lines += [
            f"# {format_value(label)}: {count / rule.support:.1%}" for label, count in rule.counts or ()
        ]
    return f"**Rule {number}**\n\n{_fenced(*lines)}"
