"""The work in the editor: the rules as they stand, their history, and their file."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from treegen.errors import TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Output, Program, Score, Span
from treegen.rules.diagnostics import LINE_END, Diagnostic, RuleError, Source
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.shaping import effects
from treegen.shaping.scores import Scores, scores
from treegen.shaping.workbench import Workbench
from treegen.web.history import History, Step
from treegen.web.model_file import FileChangedError, Version

_PROGRAMS_KEPT = 8


class Reading(NamedTuple):
    """What a text comes to: a program that runs on the table, or else the problems."""

    program: Program | None
    problems: tuple[Diagnostic, ...] = ()
    scores: Scores | None = None


@dataclass(frozen=True)
class SetAside:
    """A version that lost its place in the file to another."""

    label: str
    name: str
    """For its download."""
    content: str
    text: str


class Session:
    """One model's file, open beside a table. Every tab of the browser shows the same session.

    Args:
        text: The rules to start from, which for a new file are not yet in `saved`.
        tables: Names the tables, for the header.
        warnings: Those from reading the tables.
    """

    def __init__(self, bench: Workbench, saved: Version, text: str, tables: str, warnings: list[str]) -> None:
        self.bench, self.tables, self.warnings = bench, tables, warnings
        self.saved = saved
        """The file as it was opened, or last saved or loaded."""
        self.saved_text = None if saved.content is None else text
        self.history = History(Step("Open", text, text))
        self.set_aside: dict[int, SetAside] = {}
        self.read: Callable[[str], Reading] = lru_cache(_PROGRAMS_KEPT)(self._read)
        self._numbers = count(1)
        self._first_text = text
        self._last_result: dict[str, Program] = {}
        """That of the last action, by its text."""

    def _read(self, text: str) -> Reading:
        source = Source(self.saved.path.name, text)
        try:
            program = parse_program(text, source.name)
        except RuleError as error:
            return Reading(None, error.diagnostics)
        try:
            refuse_ensemble(program)
            if text in self._last_result:
                # The action has just sent every row through these rules.
                self.bench.routes_alike(self._last_result[text], program)
            self.bench.nodes(program)
            return Reading(program, scores=scores(self.bench, program))
        except TreegenError as error:
            at = _place_of(str(error), program)
            return Reading(None, (source.report("error", "not-in-data", at, str(error)),))

    @property
    def text(self) -> str:
        return self.history.current.text

    @property
    def held(self) -> frozenset[int]:
        return self.history.current.held

    @property
    def problems(self) -> tuple[Diagnostic, ...]:
        return self.read(self.text).problems

    @property
    def program(self) -> Program:
        """The rules that the tree shows: those of the text or, if it has errors, the last without."""
        return self._usable()[0]

    @property
    def scores(self) -> Scores:
        return self._usable()[1]

    def _usable(self) -> tuple[Program, Scores]:
        program, problems, scored = self.read(self.history.current.usable_text)
        if program is None or scored is None:
            raise RuleError(problems)
        return program, scored

    @property
    def saved_scores(self) -> Scores | None:
        """None if there is no file yet, or if it has errors."""
        return None if self.saved_text is None else self.read(self.saved_text).scores

    @property
    def is_saved(self) -> bool:
        return self.text == self.saved_text

    def program_to_change(self) -> Program:
        """Return the current rules. Raises if the text has errors, since an action would replace it."""
        if self.problems:
            raise TreegenError(f"line {self.problems[0].line} of the rule text has an error; fix it, or undo")
        return self.program

    def type(self, text: str, label: str = "Edit the text") -> None:
        """Take a text as it stands, with or without errors."""
        text = LINE_END.sub("\n", text)
        usable, held = self.history.current.usable_text, self.held
        if (program := self.read(text).program) is not None:
            usable, held = text, effects.still_held(self.program, program, held)
        self.history.add(Step(label, text, usable, held=held))

    def change(self, program: Program, held: frozenset[int], label: str, node: str | None) -> None:
        """Take the result of an action."""
        text = format_program(program)
        self._last_result = {text: program}
        if problems := self.read(text).problems:
            raise RuleError(problems)
        self.history.add(Step(label, text, text, node, held))

    # The file.

    def on_disk(self) -> Version:
        return Version.read(self.saved.path)

    def has_file_changed(self) -> bool:
        """Whether the file is no longer as it was opened, or last saved or loaded."""
        try:
            return self.on_disk() != self.saved
        except (TreegenError, OSError):
            return True

    def is_foreign(self, disk: Version) -> bool:
        """Whether the file holds someone else's work, which saving would replace."""
        return disk.content not in (None, self.saved.content, self._as_file(disk).content)

    def _as_file(self, disk: Version) -> Version:
        """Return the current rules in the file's format."""
        if self.is_saved:
            return self.saved
        like = self.saved if disk.content is None else disk
        program = self.read(self.text).program
        return Version(disk.path, self.text) if program is None else like.revised(self.text, program)

    def save(self, fingerprint: str, replaces_theirs: bool) -> None:
        """Write the rules over the version of the file that has this fingerprint."""
        self.program_to_change()
        disk = self._unchanged_disk(fingerprint)
        is_foreign = self.is_foreign(disk)
        if is_foreign and not replaces_theirs:
            raise FileChangedError(f"{disk.path} has changed since it was opened")
        mine = self._as_file(disk)
        if mine != disk:
            disk.replace_with(mine)
        self.saved, self.saved_text = mine, self.text
        self.set_aside = {number: kept for number, kept in self.set_aside.items() if kept.text != self.text}
        if is_foreign:
            self._put_aside("The version that you replaced", "theirs", disk, disk.editable_text())

    def load(self, fingerprint: str) -> None:
        """Take the file's version in place of the current rules, which are set aside."""
        disk = self._unchanged_disk(fingerprint)
        if disk.content is None:
            raise FileChangedError(f"{disk.path} is gone")
        mine, my_text = self._as_file(disk), self.text
        self.type(disk.editable_text(), "Load the file")
        self.saved, self.saved_text = disk, self.text
        self._put_aside("Your earlier version", "mine", mine, my_text)

    def _unchanged_disk(self, fingerprint: str) -> Version:
        disk = self.on_disk()
        if disk.fingerprint != fingerprint:
            raise FileChangedError(f"{disk.path} has changed again")
        return disk

    def _put_aside(self, label: str, whose: str, version: Version, text: str) -> None:
        name = f"{version.path.stem}.{whose}{version.path.suffix}"
        self.set_aside[next(self._numbers)] = SetAside(label, name, version.content or "", text)

    def unsaved_versions(self) -> list[tuple[str, str]]:
        """List the label and the content of each version that would be lost if the session ended now."""
        versions = [(kept.label, kept.content) for kept in list(self.set_aside.values())]
        is_untouched = self.saved_text is None and self.text == self._first_text
        if not self.is_saved and not is_untouched:
            versions.append(("Your latest version", self.text))
        return versions


def _place_of(message: str, program: Program) -> Span:
    """Find the declaration that an error about the table names first, since such an error has no line."""
    declared: list[Input | Output | Score] = [*program.inputs, *program.outputs, *program.scores]
    named = [(each.name, each.at) for each in declared]
    named += [(column, setting.at) for setting in program.recipe for column in setting.columns]
    mentions = (
        (re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w/]|\.\w)", message), at) for name, at in named
    )
    return min(((found.start(), at) for found, at in mentions if found), default=(0, Span(1, 1)))[1]


def refuse_ensemble(program: Program) -> None:
    """Raise for a model whose answers come from many trees, unless they are a scorecard's."""
    for score in queries.used_ensembles(program):
        if not queries.characteristics(score):
            raise TreegenError(
                f"the score {format_name(score.name)} is an ensemble, and the editor shapes one tree or a "
                "scorecard; make one that imitates it with `treegen distill`"
            )
