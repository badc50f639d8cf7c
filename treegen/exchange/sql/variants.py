"""Choosing among the renderings of a template, which must agree on the columns that are imported."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from treegen.errors import ModelImportError, option
from treegen.exchange.draft import refusal
from treegen.exchange.remainder import Clause
from treegen.exchange.sql.clauses import ClauseLister
from treegen.exchange.sql.column_types import ColumnTypes
from treegen.exchange.sql.outputs import Chooser, Output, cases_inside
from treegen.exchange.sql.parts import Speller
from treegen.exchange.sql.scopes import Scopes
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.rules.syntax.literals import format_name


class Variant(NamedTuple):
    """A rendering that has been parsed."""

    file: SqlFile
    statements: list[Sql]
    scopes: Scopes
    chooser: Chooser
    choices: list[list[Output]]

    def meanings(self, outputs: Sequence[Output]) -> dict[str, set[str]]:
        """Spell out what each column computes. A join that only some renderings have makes no difference."""
        speller = Speller(self.file, self.scopes, None, has_paths=False)
        meanings = defaultdict(set)
        for output in outputs:
            meanings[output.column.alias or output.name].add(speller.of_node(output.column, ()))
        return meanings

    def clauses(self, stand_ins: Mapping[int, str], has_other_columns: bool) -> list[Clause]:
        """List what the SQL says outside the columns that have a stand-in, by their `id`."""
        file, home = self.file, self.choices[0][0].column.root()
        found = file.gaps()
        for statement in self.statements:
            final = statement.find(exp.Select, exp.Update, exp.SetOperation)
            if statement is home and final is not None:
                found += ClauseLister(file, self.scopes, final, stand_ins).clauses(has_other_columns)
            else:
                found.append(Clause(file.place(statement), file.written(statement)))
        return found


class Variants:
    """The renderings of one file. `fullest` is the first that has the most columns to import."""

    def __init__(self, files: Iterable[SqlFile], targets: Sequence[str], types: ColumnTypes) -> None:
        self._variants: list[Variant] = []
        self._unparsed: list[tuple[SqlFile, ModelImportError]] = []
        self._without_outputs: list[SqlFile] = []
        errors, seen = [], set()
        for file in files:
            if (text := file.rendering.restored(file.text)) in seen:
                continue
            seen.add(text)
            try:
                statements = file.statements()
            except ModelImportError as error:
                self._unparsed.append((file, error))
                continue
            scopes = Scopes(file, types)
            chooser = Chooser(file, statements, scopes)
            try:
                choices = list(chooser.choices(targets))
                self._variants.append(Variant(file, statements, scopes, chooser, choices))
            except ModelImportError as error:
                self._without_outputs.append(file)
                errors.append(error)
        if not self._variants:
            raise next(iter([*(error for _, error in self._unparsed), *errors]))
        self.fullest = max(self._variants, key=lambda variant: len(variant.choices[0]))

    def check(self, outputs: Sequence[Output]) -> list[tuple[str, str]]:
        """Refuse if the renderings differ on these outputs. List the columns that only others have."""
        others = [variant for variant in self._variants if variant is not self.fullest]
        known = self.fullest.meanings(outputs) if others else {}
        elsewhere = {output.column.alias for choice in self.fullest.choices for output in choice}
        position = next(index for index, choice in enumerate(self.fullest.choices) if choice is outputs)
        left_out = {}
        for variant in others:
            theirs = variant.choices[min(position, len(variant.choices) - 1)]
            for name, texts in variant.meanings(theirs).items():
                if name in known and not texts <= known[name]:
                    raise self._disagreement(variant.file, format_name(name))
            for output in theirs:
                if output.column.alias not in elsewhere and not output.is_derived:
                    what = f"{output.name}, which its Jinja writes under other settings"
                    left_out[output.name] = variant.file.place(output.column), what
        if self._unparsed:
            # Open conditions may exclude each other, and SQL with no CASE of its own need not be read.
            cases = set().union(*(variant.file.case_texts() for variant in self._variants))
            for file, error in self._unparsed:
                if not file.case_texts() <= cases:
                    raise error
        return list(left_out.values())

    def clauses(self, compared: Sequence[Output], has_other_columns: bool) -> list[Clause] | None:
        """List what every rendering says outside the compared columns. None if the SQL is only rules."""
        if self.fullest.file.is_export or compared[0].column.parent is None:
            return None
        # A lone output may have another name in the other query.
        words = {output.name: f"<{output.name if len(compared) > 1 else 'output'}>" for output in compared}
        stand_ins = {id(output.column): words[output.name] for output in compared}
        found = self.fullest.clauses(stand_ins, has_other_columns)
        if self.fullest.file.rendering.denied:
            found.insert(0, _setting(self.fullest.file))
        known = {_identity(self.fullest, output): words[output.name] for output in compared}
        for variant in self._variants:
            if variant is not self.fullest:
                outputs = [each for choice in variant.choices for each in choice]
                outputs += [case for each in outputs for case in cases_inside(variant.file, each)]
                theirs = {id(each.column): _identity(variant, each) for each in outputs}
                stand_ins = {key: known[identity] for key, identity in theirs.items() if identity in known}
                found += [_setting(variant.file), *variant.clauses(stand_ins, has_other_columns)]
        for file in [*self._without_outputs, *(file for file, _ in self._unparsed)]:
            found += [_setting(file), Clause(file.name, " ".join(file.rendering.restored(file.text).split()))]
        return found

    def _disagreement(self, other: SqlFile, name: str) -> ModelImportError:
        one, two = self.fullest.file.rendering, other.rendering
        conditions = one.conditions | two.conditions
        key = next(key for key in conditions if key in one.denied ^ two.denied)
        offset, variables = conditions[key]
        advice = "import the SQL that `dbt compile` writes"
        if variables:
            wanted = ", ".join(f"{variable}: VALUE" for variable in variables)
            advice = f"give {option('vars', f'{{{wanted}}}')}"
        elif "target.type" in key and not other.meaning.parser:
            advice = f"name the engine with {option('dialect', placeholder='NAME')}"
        place = other.place_at(offset).rpartition(":")[0]
        return refusal(place, f"what {name} computes depends on `{key[:80]}`; {advice}")


def _identity(variant: Variant, output: Output) -> tuple[str, ...]:
    return tuple(text for name, texts in variant.meanings([output]).items() for text in (name, *texts))


def _setting(file: SqlFile) -> Clause:
    return Clause(
        file.name, f"the SQL for {' and '.join(f'not {key}' for key in sorted(file.rendering.denied))}"
    )
