"""The checksum comments that end a rule file, which show what a person has changed since treegen wrote it.

One covers the whole text, and one only the conditions by which the rows were counted. They are comments in
the file itself, so that they travel through copies and version control.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal, TypeAlias, TypeVar

from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read, results
from treegen.rules.ast.nodes import Leaf, Node, Program, Score, Statement, Terminal
from treegen.rules.ast.walk import conditions, leaves_of, terminals, visit_branches
from treegen.rules.diagnostics import LINE_END
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.printer import format_let, format_program, quote_dotted_names

Origin: TypeAlias = Literal["learned", "imported"]
S = TypeVar("S", bound=Statement)

_TEXT_STAMP = re.compile(r"# Checksum as \w+: [0-9a-f]{12}\. ")
_COUNTS_STAMP = re.compile(r"# Conditions as counted: [0-9a-f]{12}\. ")


def stamped(program: Program, origin: Origin) -> Program:
    """Add both checksums to a program that has just been learned or imported."""
    program = counted(program)
    return replace(program, closing=(*program.closing, _text_stamp(origin, format_program(program))))


def unstamped(program: Program) -> Program:
    """Remove the checksum of the text from a program that now holds a person's work."""
    return _without_comments(program, _TEXT_STAMP)


def is_stamped(text: str, *origins: Origin) -> bool:
    """Whether the text ends in a checksum that shows it to be just as one of the `origins` wrote it."""
    body, _, last = _plain(text).rpartition("\n")
    return any(last == _text_stamp(origin, body) for origin in origins)


def is_edited(text: str) -> bool | None:
    """Whether the text has changed since it was learned or imported. None if it has no checksum to tell."""
    return not is_stamped(text, "learned", "imported") if _TEXT_STAMP.search(text) else None


def counted(program: Program) -> Program:
    """Give a program whose rules have just been counted a checksum of its conditions alone."""
    program = _without_comments(unstamped(program), _COUNTS_STAMP)
    if not _has_counts(program):
        return program
    return replace(program, closing=(*program.closing, _counts_stamp(program)))


def is_counted(program: Program) -> bool:
    """Whether a checksum shows that the rules were counted under the conditions that they have now."""
    stamps = _counts_stamps(program)
    # In formats 1 and 2 the checksum leaves out every score.
    return bool(stamps) and (
        _counts_stamp(program) in stamps or _counts_stamp(replace(program, scores=())) in stamps
    )


@queries.weakly_cached
def has_stale_counts(program: Program) -> bool:
    """Whether the conditions have changed since the rules were counted. With no checksum, that is unknown."""
    return bool(_counts_stamps(program)) and _has_counts(program) and not is_counted(program)


def has_support(terminal: Terminal) -> bool:
    """Whether a rule has `counts` or `rows`."""
    return any(isinstance(result, Leaf) and result.support is not None for result in results(terminal))


def _text_stamp(origin: Origin, text: str) -> str:
    writing = "Importing" if origin == "imported" else "Training"
    promise = f"{writing} will not overwrite this file once it is edited."
    return f"# Checksum as {origin}: {checksum_of(text)}. {promise}"


def _counts_stamp(program: Program) -> str:
    checksum = checksum_of("\n".join(_routing(program)))
    return f"# Conditions as counted: {checksum}. If you change them, `treegen refit` renews the counts."


def _routing(program: Program) -> Iterator[str]:
    """Yield lines of text for all that decides which rule a row reaches: conditions, scorecards and `let`s.

    Dotted names always have their backticks, so that the checksum is the same in every version.
    """
    scorecards = _counted_scorecards(program)
    roots = [program.root, *(tree.root for score in scorecards for tree in score.trees)]
    for visit in chain.from_iterable(map(visit_branches, roots)):
        condition = visit.branch.condition
        text = "else" if condition is None else format_expression(condition, program.anonymous)
        yield f"{visit.depth} {quote_dotted_names(text)}"
    for score in scorecards:
        if not set(number_names(score)).isdisjoint(_names_tested(program, [program.root])):
            bands = (band for tree in score.trees for band in leaves_of(tree.root))
            yield " ".join(map(format_value, [*score.start, *(band.value for band in bands)]))
    names = _names_tested(program, roots)
    lets = (let for let in program.lets if let.name in names and not let.anonymous)
    yield from sorted(quote_dotted_names(format_let(program, let)) for let in lets)
    for named in sorted(program.sets, key=lambda named: named.name):
        if named.name in names:
            yield " ".join([named.name, *map(format_value, named.values)])


def _names_tested(program: Program, roots: list[Node]) -> set[str]:
    tests = chain.from_iterable(map(conditions, roots))
    return queries.with_operands(program.lets, names_read(*tests))


def _counted_scorecards(program: Program) -> list[Score]:
    """List the scorecards whose bands have their rows."""
    return list(filter(queries.has_counted_bands, program.scores))


def _has_counts(program: Program) -> bool:
    return any(map(has_support, terminals(program.root))) or bool(_counted_scorecards(program))


def _counts_stamps(program: Program) -> list[str]:
    """Find the checksums of the conditions. One closes the file, unless statements were added below it."""
    statements: list[Statement] = [*program.expects, *program.inputs, *program.lets, *program.sets]
    lines = [*program.closing, *(line for statement in statements for line in statement.comments.above)]
    return [line for line in lines if _COUNTS_STAMP.match(line)]


def _without_comments(program: Program, stamp: re.Pattern[str]) -> Program:
    def others(lines: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(line for line in lines if not stamp.match(line))

    def cleared(statement: S) -> S:
        if not statement.comments.above:
            return statement
        return replace(
            statement, comments=statement.comments._replace(above=others(statement.comments.above))
        )

    return replace(
        program,
        expects=tuple(map(cleared, program.expects)),
        inputs=tuple(map(cleared, program.inputs)),
        lets=tuple(map(cleared, program.lets)),
        sets=tuple(map(cleared, program.sets)),
        closing=others(program.closing),
    )


def _plain(text: str) -> str:
    """Remove what an editor or a checkout changes by itself: line ends and a byte-order mark."""
    return LINE_END.sub("\n", text.removeprefix("\ufeff")).rstrip()


def checksum_of(text: str) -> str:
    """Return a short checksum of a text, whatever its line ends."""
    return hashlib.sha256(_plain(text).encode()).hexdigest()[:12]
