"""The methods of `Model` that write it in other forms, and run those."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treegen.arguments import annotations_of, check_argument, checked, takes_keywords
from treegen.errors import ExportError, TreegenError
from treegen.files import StrPath, write_file
from treegen.model.base import ModelBase
from treegen.rules.syntax.printer import format_program
from treegen.targets import SQL_KEYWORDS, find_target

if TYPE_CHECKING:
    from treegen.tables.options import ReadOptions
    from treegen.verify import Report

SAMPLE_ROWS = 100_000
"""The rows of a database's table that `verify` checks, unless it is told otherwise."""


class Exporting(ModelBase):
    """Files, code, questions and pictures."""

    def __str__(self) -> str:
        return self.to_text()

    def _repr_svg_(self) -> str | None:
        """Return the picture that a notebook shows, for a model that is one finished tree."""
        try:
            return self.to_svg()
        except TreegenError:
            return None

    def _repr_html_(self) -> str | None:
        """Return the same tree in a form that a narrow notebook wraps, and does not shrink."""
        from treegen.emit.html_tree import notebook_tree

        try:
            return notebook_tree(self.program)
        except TreegenError:
            return None

    @checked
    def verify(
        self,
        data: Any = None,
        db: str | None = None,
        options: ReadOptions | None = None,
        *,
        also: str | Sequence[str] = (),
        output: str | None = None,
        exports: Mapping[str, str] | None = None,
        name_case: str | None = None,
        sample: int | None = SAMPLE_ROWS,
    ) -> Report:
        """Run the exported Python and SQL, and compare them with the rules.

        Args:
            data: Rows to check besides the probe rows, which reach each rule and each side of each test.
                The SQL runs on a `DatabaseTable` itself, unless `db` names another database.
            db: Where the SQL runs: "duckdb", "spark", "clickhouse" or a URL. The default is the database
                of `data`, or else "sqlite".
            options: How to read a table file.
            also: Optional targets to run too, such as `["javascript"]`, which needs Node.
            output: The output to test in SQL, if the model has several.
            exports: Your own copies to run in place of fresh exports, such as `{"sql": text}`.
            name_case: The case of plain names in the SQL, as `to_sql` takes it.
            sample: How many random rows of a `DatabaseTable` to check, or None for all.

        Examples:
            >>> load("examples/golf.rules").verify("examples/golf.csv").agrees
            True
        """
        from treegen.database.table import DatabaseTable
        from treegen.verify import verify

        also = [also] if isinstance(also, str) else also
        exports = exports or {}
        for name in exports:
            if find_target(name).runner is None:
                raise ExportError(f"the target {name} is no code, so there is nothing to run")
        if isinstance(data, DatabaseTable) and (db is None or data.is_in(db)):
            from treegen.verify.table import verify_table

            return verify_table(self.program, data, options, sample, output, also, name_case, exports)
        return verify(self.program, self._inputs_of(data, options), db, output, also, name_case, **exports)

    @checked
    def save(self, path: StrPath) -> None:
        """Write the model, replacing any file of that name.

        Args:
            path: A name that ends in `.json` gets JSON, and any other the rule file.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.save("golf.json")
            >>> load("golf.json") == model
            True
        """
        write_file(path, file_text(self, path))

    @checked
    def export(self, name: str, **options: object) -> str | bytes:
        """Export to the named target, as `treegen export --to NAME` does.

        Args:
            name: The target, such as "python" or "sql".
            options: The parameters of that target's own `to_` method.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.export("sql", dialect="duckdb") == model.to_sql("duckdb")
            True
        """
        # Each option is checked as the target's own method checks it.
        method = getattr(self, f"to_{name}", None)
        annotations = {} if method is None else annotations_of(method)
        for key, value in options.items():
            check_argument(key, value, annotations.get(key, ""))
        return find_target(name).emit(self.program, self.source, **options)

    def to_text(self) -> str:
        """Return the rule file, in its canonical layout.

        Examples:
            >>> parse("output y:number\\nreturn 1.50").to_text().splitlines()[-1]
            'return 1.5'
        """
        return format_program(self.program)

    def to_json(self) -> str:
        """Return the whole model as JSON, which `parse` and `load` read back.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> parse(model.to_json()) == model
            True
        """
        from treegen.rules.json_writer import to_json

        return to_json(self.program)

    @checked
    def to_python(self, script: bool = True) -> str:
        """Return the source of a module that needs only the standard library.

        Args:
            script: Include the code that scores CSV when the module is run as a script.

        Examples:
            >>> "def predict(" in load("examples/golf.rules").to_python(script=False)
            True
        """
        from treegen.emit.code.python import to_python

        return to_python(self.program, self.source, script=script)

    def to_javascript(self) -> str:
        """Return the source of an ES module for browsers and Node, which imports nothing.

        Examples:
            >>> "export function predict(" in load("examples/golf.rules").to_javascript()
            True
        """
        from treegen.emit.code.javascript import to_javascript

        return to_javascript(self.program, self.source)

    @checked
    @takes_keywords([option.as_keyword() for option in SQL_KEYWORDS])
    def to_sql(self, dialect: str = "sqlite", table: str | None = None, **options: Any) -> str:
        """Return a bare SQL expression or, with `table`, a SELECT of that table's columns and the prediction.

        With several outputs, a SELECT has a column for each, unless `output` picks one.

        Args:
            dialect: The engine, such as "postgres".
            table: The table to read. The parameters below require it, except `name_case` and `output`.
            {keywords}

        Examples:
            >>> '"proba_yes"' in load("examples/golf.rules").to_sql("postgres", "games", proba=True).lower()
            True
        """
        from treegen.emit.sql import to_sql

        return to_sql(self.program, dialect, table, source=self.source, **options)

    @checked
    def to_questions(self, lang: str = "en") -> str:
        """Return a Markdown script of questions to follow on paper.

        Args:
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_questions().splitlines()[0]
            '# Play?'
        """
        from treegen.emit.questions.markdown import to_questions

        return to_questions(self.program, lang)

    @checked
    def to_html(self, lang: str = "en") -> str:
        """Return the question game and the tree, as one page that works offline.

        Args:
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_html().splitlines()[0]
            '<!DOCTYPE html>'
        """
        from treegen.emit.questions.html import to_html

        return to_html(self.program, lang)

    @checked
    def to_svg(self, depth: int | None = None, lang: str = "en") -> str:
        """Return an SVG picture of the tree. For a scorecard, it also shows the points.

        Args:
            depth: Collapse the nodes below this many levels.
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_svg(depth=1)[:4]
            '<svg'
        """
        from treegen.emit.svg import to_svg

        return to_svg(self.program, depth, lang)

    @checked
    def to_table(self, raw: bool = False) -> str:
        """Return a decision table: CSV with one self-contained rule a row.

        Args:
            raw: Do not escape text that a spreadsheet would run as a formula.

        Examples:
            >>> load("examples/golf.rules").to_table().splitlines()[0]
            'rule,when,prediction,support,confidence,reason'
        """
        from treegen.emit.disjoint_table import to_table

        return to_table(self.program, raw)

    def to_xlsx(self) -> bytes:
        """Return an Excel workbook with a row for each rule, which `import_file` reads back once edited.

        Examples:
            >>> from pathlib import Path
            >>> from treegen import import_file
            >>> model = load("examples/golf.rules")
            >>> _ = Path("golf.xlsx").write_bytes(model.to_xlsx())
            >>> import_file("golf.xlsx") == model
            True
        """
        from treegen.exchange.excel.writer import to_xlsx

        return to_xlsx(self.program)

    def to_dmn(self) -> str:
        """Return DMN 1.3: a first-match decision table, and a decision for each `let`.

        Examples:
            >>> load("examples/golf.rules").to_dmn().count("<rule ")
            5
        """
        from treegen.exchange.dmn.writer import to_dmn

        return to_dmn(self.program)


def file_text(model: Exporting, path: StrPath | None) -> str:
    """Return the model as a file of this name holds it."""
    is_json = path is not None and Path(path).suffix.lower() == ".json"
    return model.to_json() if is_json else model.to_text()
