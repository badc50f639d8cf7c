"""Saying what was changed in a workbook."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

from treegen.analysis.diff.compare import diff
from treegen.errors import TreegenError, plural
from treegen.exchange.excel.declarations import Declaration, declarations
from treegen.exchange.excel.rule_text import write_note
from treegen.rules.ast.nodes import Program

_MOST_EDITS, _MOST_REGIONS = 40, 10


def changed_cells(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Describe each cell whose text differs, by its heading."""
    return [
        f"{heading}: {_shown(old.get(heading))} → {_shown(new.get(heading))}"
        for heading in {**old, **new}
        if old.get(heading) != new.get(heading)
    ]


def _shown(text: str | None) -> str:
    line = " ".join((text or "(empty)").split())
    return line if len(line) <= 100 else f"{line[:50]} … {line[-45:]}"


def moved_rules(origins: Sequence[int | None]) -> set[int]:
    """Return the fewest rules whose moving explains the order.

    They are those outside a longest increasing subsequence.
    """
    kept = [origin for origin in origins if origin is not None]
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for origin in kept:
        length = bisect_left(ends, origin)
        previous[origin] = ends[length - 1] if length else None
        ends[length : length + 1] = [origin]
    others, last = set(kept), ends[-1] if ends else None
    while last is not None:
        others.remove(last)
        last = previous[last]
    return others


def declaration_edits(old: Program, new: Program) -> Iterator[str]:
    def title(declaration: Declaration) -> str:
        return f"{declaration.role} {_shown(declaration.name or declaration.formula)}"

    def cells(declaration: Declaration) -> dict[str, str]:
        texts = {
            "type": declaration.kind,
            "value": declaration.formula,
            "words": declaration.words,
            "notes": write_note(declaration.comments),
        }
        return {heading: text for heading, text in texts.items() if text}

    before, after = (
        {title(declaration): cells(declaration) for declaration in declarations(side)} for side in (old, new)
    )
    for name in {**before, **after}:
        if name not in before or name not in after:
            yield f"{name} is {'new' if name in after else 'deleted'}"
        elif changes := changed_cells(before[name], after[name]):
            yield f"{name}, {'; '.join(changes)}"


def edit_report(edits: Sequence[str], old: Program, new: Program) -> str:
    """List the edits, and then their effect on the answers."""
    lines = [f"    {edit}" for edit in edits[:_MOST_EDITS]]
    if len(edits) > _MOST_EDITS:
        lines.append(f"    and {plural(len(edits) - _MOST_EDITS, 'more edit')}")
    try:
        difference = diff(old, new)
    except TreegenError as error:
        effect = f"The answers cannot be compared: {error}"
    else:
        is_short = len(difference.changes) <= _MOST_REGIONS
        effect = (
            str(difference) if is_short else " ".join([*difference.summary(), "`treegen diff` lists them."])
        )
    return "\n".join([*lines, "", effect])
