"""What was edited in the text of a model, whatever that does to its predictions."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

from treegen.analysis.listing import REASON, TOKEN, Listing, Piece, Section, find_renames
from treegen.analysis.matching import Origins, in_order, match_equal, match_in_place, moved
from treegen.errors import plural
from treegen.rules.ast.nodes import Program

ARROW = "→"
_MAX_LISTED = 40
_LONGEST_TEXT = 100
_SHORT_TEXT = 60
"""A text of up to this length is read at a glance, so it is shown whole."""
_CONTEXT = 18

_Noun: TypeAlias = Literal["rule", "band", "tree", "require"]


class Edit(NamedTuple):
    """One edit: its place in words, and the rule text before and after, where there is any."""

    where: str
    kind: Literal["changed", "added", "removed", "moved", "renamed"]
    old: str | None = None
    new: str | None = None

    def describe(self, arrow: str = ARROW) -> str:
        """Return the edit as one short line."""
        if self.kind == "changed":
            old, new = contrasted(self.old or "", self.new or "")
            return f"{self.where}: {old} {arrow} {new}"
        if self.kind == "renamed":
            return f"{self.where} is renamed to {self.new}"
        text = self.old or self.new
        return f"{self.where} is {self.kind}" + (f": {shortened(text)}" if text else "")

    def __str__(self) -> str:
        return self.describe()


def shortened(text: str, most: int = _LONGEST_TEXT) -> str:
    """Leave out the middle of a long text."""
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[5 - most // 2 :]}"


def contrasted(old: str, new: str) -> tuple[str, str]:
    """Shorten two versions of a long text to the part in which they differ, with some of its context."""
    if max(len(old), len(new)) <= _SHORT_TEXT:
        return old, new
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    before, after = old[:start], old[len(old) - end :]
    if len(before) > 2 * _CONTEXT:
        before = "... " + before[-_CONTEXT:].split(" ", 1)[-1]
    if len(after) > 2 * _CONTEXT:
        after = after[:_CONTEXT].rsplit(" ", 1)[0] + " ..."
    old, new = (shortened(before + text[start : len(text) - end] + after) for text in (old, new))
    return old, new


def _common_start(old: str, new: str) -> int:
    """Count the characters with which both texts start."""
    differences = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differences, min(len(old), len(new)))


def indented(edits: Sequence[str]) -> list[str]:
    """Return the lines that list the first edits, and count the others."""
    lines = [f"    {edit}" for edit in edits[:_MAX_LISTED]]
    if len(edits) > _MAX_LISTED:
        lines.append(f"    and {plural(len(edits) - _MAX_LISTED, 'more edit')}")
    return lines


def find_edits(old: Program, new: Program) -> Iterator[Edit]:
    """Yield the edits that turn one model into another, in file order. Old texts have the new names."""
    has_one_output = len(old.outputs) == len(new.outputs) == 1
    shared = {output.name for output in old.outputs} & {output.name for output in new.outputs}
    outputs = None if has_one_output else shared
    contents: dict[Hashable, int] = {}
    before, after = Listing(old, outputs, contents, {}), Listing(new, outputs, contents, {})
    old_names = [section.name for section in before.sections]
    if renames := find_renames(before, after):
        before = Listing(old, outputs, contents, renames)

    def key(section: Section) -> Hashable:
        return section.role, "" if has_one_output and section.role == "output" else section.name

    origins: Origins = [None] * len(after.sections)
    match_equal(origins, list(map(key, before.sections)), list(map(key, after.sections)))
    for origin, index in in_order(origins, len(before.sections)):
        if index is None:
            assert origin is not None
            was = before.sections[origin]
            yield Edit(f"{was.role} {was.name}", "removed", old=was.piece.texts.get(""))
            continue
        now = after.sections[index]
        if origin is None:
            yield Edit(f"{now.role} {now.name}", "added", new=now.piece.texts.get(""))
            continue
        if old_names[origin] != now.name:
            yield Edit(f"{now.role} {old_names[origin]}", "renamed", old_names[origin], now.name)
        yield from _section_edits(before.sections[origin], now)


def _section_edits(old: Section, new: Section) -> Iterator[Edit]:
    match new.role:
        case "input" | "output":
            yield from _text_edits(f"{new.role} {new.name}", old.piece, new.piece)
        case "let":
            yield from _tree_edits(new.name, "band", old.piece, new.piece)
        case "rules":
            yield from _tree_edits("", "rule", old.piece, new.piece)
        case "require":
            for step in _part_edits("", "require", old.piece.parts, new.piece.parts):
                if isinstance(step, Edit):
                    yield step
                else:
                    yield from _text_edits(_place("", "require", step[1]), *step)
        case "score":
            yield from _text_edits(new.name, old.piece, new.piece)
            for step in _part_edits(new.name, "tree", old.piece.parts, new.piece.parts):
                if isinstance(step, Edit):
                    yield step
                else:
                    yield from _tree_edits(_place(new.name, "tree", step[1]), "band", *step)


def _tree_edits(owner: str, noun: _Noun, old: Piece, new: Piece) -> Iterator[Edit]:
    """Yield the edits of a decision, or of the lone answer or formula that stands for one."""
    if not old.parts and not new.parts:
        yield from _text_edits(owner or _place(owner, noun, new), old, new)
        return
    stack = [_part_edits(owner, noun, _branches(old), _branches(new))]
    while stack:
        step = next(stack[-1], None)
        if step is None:
            stack.pop()
        elif isinstance(step, Edit):
            yield step
        elif step[0].parts or step[1].parts:
            stack.append(_part_edits(owner, noun, *map(_branches, step)))
        else:
            condition = shortened(step[1].condition or "else", _SHORT_TEXT)
            yield from _text_edits(f"{_place(owner, noun, step[1])} ({condition})", *step)


def _branches(piece: Piece) -> list[Piece]:
    """Return the branches of a decision. An answer is a decision with nothing but an `else`."""
    return piece.parts or [replace(piece, condition=None)]


def _part_edits(
    owner: str, noun: _Noun, old: Sequence[Piece], new: Sequence[Piece]
) -> Iterator[Edit | tuple[Piece, Piece]]:
    """Yield the edits of a list of parts and of their conditions, and each pair whose content differs."""
    origins = _match_parts(old, new, noun)
    elsewhere = moved(origins)
    for origin, index in in_order(origins, len(old)):
        if index is None:
            assert origin is not None
            yield Edit(
                _place(owner, noun, old[origin], is_old=True), "removed", old=_opening(old[origin], noun)
            )
            continue
        now = new[index]
        if origin is None:
            yield Edit(_place(owner, noun, now), "added", new=_opening(now, noun))
            continue
        was = old[origin]
        if origin in elsewhere:
            yield Edit(_place(owner, noun, now), "moved", new=_opening(now, noun))
        if was.condition != now.condition:
            yield from _changes(_place(owner, noun, now), was.condition, now.condition)
        if was.content != now.content:
            yield was, now


def _match_parts(old: Sequence[Piece], new: Sequence[Piece], noun: _Noun) -> Origins:
    """Match parts that are the same, then by their condition, and then by their place."""
    origins: Origins = [None] * len(new)
    if noun in ("rule", "band"):
        origins[-1] = len(old) - 1  # The `else`.
    old_keys, new_keys = ([(part.condition, part.content) for part in side] for side in (old, new))
    # Of two parts that are the same, each prefers the one at its own place.
    match_equal(origins, list(enumerate(old_keys)), list(enumerate(new_keys)))
    match_equal(origins, old_keys, new_keys)
    conditions = ([part.condition for part in side] for side in (old, new))
    if noun == "tree":
        match_in_place(origins, list(map(_first_test, old)), list(map(_first_test, new)))
        match_in_place(origins, *conditions)
        return origins
    match_equal(origins, *conditions)
    match_in_place(origins, [part.content for part in old], [part.content for part in new])
    match_in_place(origins, [None] * len(old), [None] * len(new))
    return origins


def _first_test(tree: Piece) -> Hashable:
    """Return a tree's label and the first word that it tests, which in a scorecard is its input."""
    return tree.condition, (_branches(tree)[0].condition or "").partition(" ")[0]


def _place(owner: str, noun: _Noun, part: Piece, is_old: bool = False) -> str:
    first, last = part.numbers[0], part.numbers[-1]
    word = f"old {noun}" if is_old else noun
    place = f"{word} {first}" if first == last else f"the branch of {word}s {first} to {last}"
    return f"{owner}, {place}" if owner else place


def _opening(part: Piece, noun: _Noun) -> str | None:
    """Return the rule text by which to know a part: its first line, and its answer if it has just one."""
    if noun == "require":
        return part.condition
    if noun == "tree":
        return _opening(_branches(part)[0], "band")
    answers = [
        f"{title.removeprefix('output ')} = {text}" if title else text
        for title, text in part.texts.items()
        if not title or title.startswith("output ")
    ]
    words = [f"if {part.condition}:"] if part.condition else []
    words.append(f"return {', '.join(answers)}" if answers else "...")
    if REASON in part.texts:
        words.append(f"because {part.texts[REASON]}")
    return " ".join(words)


def _text_edits(where: str, old: Piece, new: Piece) -> Iterator[Edit]:
    for title in old.texts | new.texts:
        before, after = old.texts.get(title), new.texts.get(title)
        if before == after:
            continue
        place = f"{where}, {title}" if title else where
        if title == "labels" and before and after:  # Their order has a meaning.
            yield Edit(place, "changed", before, after)
        else:
            yield from _changes(place, before, after)


def _changes(where: str, old: str | None, new: str | None) -> list[Edit]:
    """Return the edits of one text: entry by entry if only its lookups and sets differ, or else whole."""
    if old is None or new is None:
        return [Edit(where, "added" if old is None else "removed", old, new)]
    (old_rest, old_lists), (new_rest, new_lists) = _split_lists(old), _split_lists(new)
    has_lookup = any(value is not None for entries in new_lists for value in entries.values())
    is_hard_to_read = has_lookup or new_rest == "{}" or max(len(old), len(new)) > _SHORT_TEXT
    edits: list[Edit] = []
    if old_rest == new_rest and is_hard_to_read:
        for number, lists in enumerate(zip(old_lists, new_lists, strict=True), 1):
            edits += _entry_edits(f"{where}, list {number}" if len(new_lists) > 1 else where, *lists)
    return edits or [Edit(where, "changed", old, new)]


def _entry_edits(where: str, old: dict[str, str | None], new: dict[str, str | None]) -> Iterator[Edit]:
    for key in old | new:
        before, after = old.get(key), new.get(key)
        place = f"{where}, entry {shortened(key, _SHORT_TEXT)}"
        if key not in old or key not in new:
            kind: Literal["added", "removed"] = "added" if key in new else "removed"
            yield Edit(place, kind, before, after)
        elif before != after:
            yield Edit(place, "changed", before, after)


def _split_lists(text: str) -> tuple[str, list[dict[str, str | None]]]:
    """Return the text with its braces emptied, and what each pair held. A set's entries have no value."""
    rest: list[str] = []
    lists: list[dict[str, str | None]] = []
    entry: list[str] | None = None
    key = None
    for token in TOKEN.findall(text):
        if entry is None:
            rest.append("{}" if token == "{" else token)
            if token == "{":
                lists.append({})
                entry = []
        elif token == ":":
            key, entry = "".join(entry), []
        elif token in (",", "}"):
            value = "".join(entry)
            lists[-1] |= {value: None} if key is None else {key: value}
            key, entry = None, [] if token == "," else None
        elif token != " ":
            entry.append(token)
    return "".join(rest), lists
