"""The rows of an edited sheet of points beside the exported scorecard.

A tree whose bands are unedited stays as it was written. Any other becomes one chain of `if` and `elif`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.exchange.excel import layout
from treegen.exchange.excel.bands import Band, ListedBand, Spelling, bands_of, list_bands, new_axis
from treegen.exchange.excel.edits import RuleWords, changed_cells, match_rules
from treegen.exchange.excel.grid import Faults, read_note
from treegen.exchange.excel.ladders import Rung, in_order, ladder, partition
from treegen.exchange.excel.layout import BAND, INPUT, NOTES, PART, POINTS, Evidence
from treegen.exchange.excel.points_sheet import PointsRow
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import atoms, map_atoms
from treegen.rules.ast.nodes import NO_COMMENTS, Comments, Program, Value
from treegen.rules.ast.walk import comment_lines, conditions, decision, fold_tree, map_tree, with_lines_above
from treegen.rules.syntax.literals import format_name, format_value, parse_date


class _Entry(NamedTuple):
    """A row of the sheet, as the parser has read it."""

    row: PointsRow
    name: str | None
    condition: nodes.Condition | None
    leaf: nodes.Leaf
    origin: int | None = None
    """The index of the band that it was."""

    @property
    def part(self) -> str:
        return self.row.text(PART) or "1"


class _Characteristic(NamedTuple):
    """The rows of one tree, as a chain of `if` and `elif` and, if its bands are unedited, as it was."""

    rebuilt: nodes.Tree
    kept: nodes.Tree | None
    exported: nodes.Tree | None


class PointsRevision:
    """The rows of one sheet of points, each beside the band that it was."""

    def __init__(
        self,
        new: Program,
        score: nodes.Score,
        rows: tuple[PointsRow, Sequence[PointsRow]],
        old: Program | None,
        faults: Faults,
    ) -> None:
        """`rows` are the start and the bands. `score` is in `new`, and has a tree for each band."""
        self._new, self._faults = new, faults
        self._start, bands = rows
        notes = read_note(self._start.text(NOTES) or "").above
        self._score = replace(score, comments=with_lines_above(notes, score.comments))
        self._old = old or new
        self._old_score = _counterpart(score.name, new, old)
        self._listed = list_bands(self._old, self._old_score) if self._old_score else []
        self._constants = _constants(new)

        entries = list(map(self._entry, bands, score.trees))
        self._before = [
            _words(self._old, was.name, str(was.part), was.text, was.band.leaf) for was in self._listed
        ]
        self._after = [_words(new, each.name, each.part, each.row.band, each.leaf) for each in entries]
        origins = match_rules(self._before, self._after, [row.text(layout.NUMBER) or "" for row in bands])
        self._entries = list(map(self._revised, entries, origins))
        faults.raise_if_any()

        self._exported: dict[nodes.Tree, list[ListedBand]] = defaultdict(list)
        for listed in self._listed:
            self._exported[listed.tree].append(listed)
        groups: dict[tuple[str, str] | int, list[_Entry]] = defaultdict(list)
        for entry in self._entries:
            groups[entry.row.row if entry.name is None else (entry.name, entry.part)].append(entry)
        self._characteristics = list(map(self._characteristic, groups.values()))
        # Floats add up differently in another order, so sorting the rows must not change it.
        places = {tree: place for place, tree in enumerate(self._exported)}
        self._characteristics.sort(key=lambda each: places[each.exported] if each.exported else len(places))

    def score(self, keeps_conditions: bool) -> nodes.Score:
        """Return the scorecard. Unless it `keeps_conditions`, all of them come from the cells."""
        trees = (
            each.kept if each.kept and keeps_conditions else each.rebuilt for each in self._characteristics
        )
        return replace(self._score, trees=tuple(trees))

    def _entry(self, row: PointsRow, tree: nodes.Tree) -> _Entry:
        if isinstance(tree.root, nodes.Leaf):
            return _Entry(row, None, None, tree.root)
        assert isinstance(tree.root, nodes.Decision)
        leaf, names = tree.root.branches[-1].body, [test.name for test in queries.tests_in(tree.root)]
        assert isinstance(leaf, nodes.Leaf)
        if len(set(names)) > 1:
            message = "this is a condition; name it as a definition, or move the test to the column Band"
            self._faults.add(row.cells[INPUT].place, message)
        condition = list(conditions(tree.root))[1] if row.test else None
        return _Entry(row, names[0], condition, replace(leaf, at=condition.at if condition else leaf.at))

    def _revised(self, entry: _Entry, origin: int | None) -> _Entry:
        """Give a row its origin, and its leaf the sheet's cases, or the exact old ones if not edited."""
        row, source, number = entry.row, origin, entry.row.text(layout.NUMBER) or ""
        if source is None and number.isdecimal() and 0 < float(number) <= len(self._listed):
            source = int(number) - 1
        cases = row.cases
        if source is not None:
            was = self._listed[source].band.leaf
            if layout.ROWS not in row.cells or Evidence(cases, None).is_like(Evidence.of(was)):
                # The cases in a copied row are those of another band.
                cases = None if origin is None else was.rows
        return entry._replace(leaf=replace(entry.leaf, rows=cases), origin=origin)

    def _origin(self, entry: _Entry) -> ListedBand | None:
        return None if entry.origin is None else self._listed[entry.origin]

    def _has_old_note(self, entry: _Entry) -> bool:
        was = self._origin(entry)
        return was is not None and entry.row.text(NOTES) in (None, was.note)

    def _characteristic(self, entries: Sequence[_Entry]) -> _Characteristic:
        """Join the rows of one tree, and report any gap or overlap between them."""
        name, last = entries[0].name, len(self._listed)
        # Lists keep their exported order, however the rows were sorted.
        entries = sorted(entries, key=lambda entry: last if entry.origin is None else entry.origin)
        was = self._origin(entries[0])
        exported = was.tree if was else None
        current = self._with_new_constants(was) if was and was.name == name else None

        tests = [test for entry in entries if entry.condition for test in atoms(entry.condition)]
        old_tests = queries.tests_in(current) if current else ()
        axis = new_axis(name, self._new, [*tests, *old_tests])
        cells = [(entry.row.cells[BAND], entry.condition) for entry in entries]
        sets = partition(_title(self._new, name), axis, Spelling(axis, tests), cells, self._faults)
        if self._faults.has_any:
            return _Characteristic(nodes.Tree(entries[0].leaf), None, exported)

        before = bands_of(current, axis) if current else []
        rungs = in_order(axis, list(map(self._rung, entries, sets)), [band.values for band in before])
        comments = self._tree_comments(entries, exported)
        kept = None
        if exported and current and self._keeps_bands(entries, sets, exported, before):
            kept = nodes.Tree(self._with_leaves(exported.root, entries), comments=comments)
        return _Characteristic(nodes.Tree(ladder(axis, rungs), comments=comments), kept, exported)

    def _with_new_constants(self, was: ListedBand) -> nodes.Node | None:
        """Return a band's tree under today's named constants. None if one is gone or a type has changed."""
        root, name = was.tree.root, was.name
        if name is None:
            return root
        kind = self._old.kinds[name]
        if self._new.kinds[name] != kind:
            return None
        renewed: dict[nodes.Atom, nodes.Atom] = {}
        for test in queries.tests_in(root):
            if isinstance(test, nodes.IsMissing) or test.alias is None:
                continue
            values = [_as_kind(value, kind) for value in self._constants.get(test.alias, ())]
            if not values or nodes.kind_of(values[0]) != kind:
                return None
            if isinstance(test, nodes.Member):
                renewed[test] = replace(test, values=tuple(values))
            else:
                renewed[test] = replace(test, value=values[0])
        return map_tree(root, condition=lambda whole: map_atoms(whole, lambda test: renewed.get(test, test)))

    def _keeps_bands(
        self, entries: Sequence[_Entry], sets: Sequence[int], exported: nodes.Tree, before: Sequence[Band]
    ) -> bool:
        """Whether the rows say what the exported tree does, whose bands are now those `before`."""
        listed = self._exported[exported]
        if len(entries) != len(listed) or any(
            self._origin(entry) is not was or _aliases(entry.condition) != _aliases(was.condition)
            for entry, was in zip(entries, listed, strict=True)
        ):
            return False
        wanted = [(values, id(was.band.leaf)) for values, was in zip(sets, listed, strict=True)]
        if wanted == [(band.values, id(band.leaf)) for band in before]:
            return True
        if [entry.row.band for entry in entries] == [was.text for was in listed]:
            self._refuse_hidden_change(entries[0], exported)
        return False

    def _refuse_hidden_change(self, first: _Entry, exported: nodes.Tree) -> None:
        """Report a constant that has changed, where the cells could only show its old value."""
        shown = _aliases(*(was.condition for was in self._exported[exported]))
        old = _constants(self._old)
        for alias in sorted(_aliases(*conditions(exported.root)) - shown):
            if old[alias] != self._constants[alias]:
                self._faults.add(
                    first.row.cells[BAND].place,
                    f"the bands of {_title(self._new, first.name)} spell out {format_name(alias)}, "
                    "which has changed; change them too",
                )

    def _tree_comments(self, entries: Sequence[_Entry], exported: nodes.Tree | None) -> Comments:
        """Return a tree's own comments, unless the note that showed them was edited and so has them now."""
        for entry in entries:
            if (was := self._origin(entry)) and was.is_first:
                return was.tree.comments if self._has_old_note(entry) else NO_COMMENTS
        return exported.comments if exported else NO_COMMENTS

    def _rung(self, entry: _Entry, values: int) -> Rung:
        was = self._origin(entry)
        if was is None or not self._has_old_note(entry):
            return Rung(entry.condition, values, entry.leaf, read_note(entry.row.text(NOTES) or ""))
        *outer, own = [branch.comments for branch in was.band.branches] or [NO_COMMENTS]
        comments = with_lines_above([line for each in outer for line in comment_lines(each)], own)
        return Rung(entry.condition, values, replace(entry.leaf, comments=was.band.leaf.comments), comments)

    def _with_leaves(self, root: nodes.Node, entries: Sequence[_Entry]) -> nodes.Node:
        """Put each row's points, and its note if that was edited, in the tree that it came from."""
        leaves: dict[int, nodes.Node] = {}
        notes: dict[nodes.Branch, Comments] = {}
        for entry in entries:
            assert entry.origin is not None
            band, note = self._listed[entry.origin].band, read_note(entry.row.text(NOTES) or "")
            if self._has_old_note(entry):
                note = band.leaf.comments
            elif band.branches:
                notes |= dict.fromkeys(band.branches, NO_COMMENTS) | {band.branches[-1]: note}
                note = NO_COMMENTS
            leaves[id(band.leaf)] = replace(entry.leaf, comments=note)

        def rebuilt(node: nodes.Decision, bodies: list[nodes.Node]) -> nodes.Node:
            return decision(
                replace(branch, body=body, comments=notes.get(branch, branch.comments))
                for branch, body in zip(node.branches, bodies, strict=True)
            )

        return fold_tree(root, lambda leaf: leaves.get(id(leaf), leaf), rebuilt)

    def edits(self) -> Iterator[str]:
        """Describe the start if it has changed, and each band that is new, changed or deleted."""
        if self._old_score and self._old_score.start != self._score.start:
            before, after = ({POINTS: format_value(each.start[0])} for each in (self._old_score, self._score))
            yield f"row {self._start.row}, the start: {changed_cells(before, after)[0]}"
        for entry, words in zip(self._entries, self._after, strict=True):
            if entry.origin is None:
                yield f"row {entry.row.row} is a new band: {_sentence(words)}"
            elif changes := self._changes(
                entry, self._listed[entry.origin], self._before[entry.origin], words
            ):
                yield f"row {entry.row.row}, {_band_title(self._before[entry.origin])}: {'; '.join(changes)}"
        origins = {entry.origin for entry in self._entries}
        for index, words in enumerate(self._before):
            if index not in origins:
                yield f"a band is deleted: {_sentence(words)}"

    def _changes(self, entry: _Entry, was: ListedBand, before: RuleWords, after: RuleWords) -> list[str]:
        note = was.note if self._has_old_note(entry) else entry.row.text(NOTES) or ""
        changes = changed_cells(
            {**before.when, **before.then, layout.REASON: was.band.leaf.reason or "", NOTES: was.note},
            {**after.when, **after.then, layout.REASON: entry.leaf.reason or "", NOTES: note},
        )
        return changes if entry.leaf.rows == was.band.leaf.rows else [*changes, "other evidence"]


def _counterpart(name: str, new: Program, old: Program | None) -> nodes.Score | None:
    """Find the exported scorecard of this name, or else the only one whose name is gone."""
    scorecards = [score for score in old.scores if queries.characteristics(score)] if old else []
    names = {score.name for score in new.scores}
    found = [score for score in scorecards if score.name == name]
    found = found or [score for score in scorecards if score.name not in names]
    return found[0] if len(found) == 1 else None


def _constants(program: Program) -> Mapping[str, Sequence[Value]]:
    """Map each named constant and list to its values."""
    values = {named.name: named.values for named in program.sets}
    for let in program.lets:
        if isinstance(let.expression, nodes.Constant):
            values[let.name] = (let.expression.value,)
    return values


def _as_kind(value: Value, kind: nodes.Kind) -> Value:
    """Read a named constant as its test does. A rule file writes a date as text."""
    return (parse_date(value) or value) if kind == "date" and isinstance(value, str) else value


def _aliases(*tested: nodes.Condition | None) -> set[str]:
    tests = (test for condition in tested if condition for test in atoms(condition))
    return {test.alias for test in tests if not isinstance(test, nodes.IsMissing) and test.alias}


def _title(program: Program, name: str | None) -> str:
    return layout.CONSTANT if name is None else layout.heading(program, name)


def _words(program: Program, name: str | None, part: str, band: str, leaf: nodes.Leaf) -> RuleWords:
    when = {INPUT: _title(program, name), PART: "" if name is None or part == "1" else part, BAND: band}
    return RuleWords(when, {POINTS: format_value(leaf.value)})


def _band_title(words: RuleWords) -> str:
    return f"{words.when[INPUT]}, part {words.when[PART]}" if words.when[PART] else words.when[INPUT]


def _sentence(words: RuleWords) -> str:
    band = f": {words.when[BAND]}" if words.when[BAND] else ""
    return f"{_band_title(words)}{band}, with {words.then[POINTS]} points"
