"""The registry of targets, which drives `export`, `build`, `verify` and the conformance tests.

A new target is an emitter, its template, a runner and one row of `TARGETS`. Rows name their code as
"module:attribute", so that listing the targets imports none of it.
"""

from collections.abc import Callable, Collection
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from treegen.arguments import Keyword
from treegen.errors import ExportError, option
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import Source

if TYPE_CHECKING:
    from treegen.database.connection import Database
    from treegen.verify.runner import Runner


class Option(NamedTuple):
    """A keyword argument of an emitter, which is also a flag of `export`."""

    name: str
    type: type
    help: str | Callable[[], str]
    metavar: str | None = None
    default: object = None
    """As in the emitter. A switch that has none is off, and the flag of one that is on turns it off."""
    in_build: bool = False
    """Whether `build` has the flag too."""
    is_label: bool = False
    """Whether it names a class, which Python callers may give as a value of any type."""

    @property
    def is_on(self) -> bool:
        return self.default is True

    @property
    def description(self) -> str:
        return self.help if isinstance(self.help, str) else self.help()

    def as_keyword(self) -> Keyword:
        """Return the option as a parameter of the target's method on `Model`."""
        default = self.is_on if self.type is bool else self.default
        annotation = self.type.__name__ + (" | None" if default is None else "")
        return Keyword(self.name, "Any" if self.is_label else annotation, default, self.description)


class Target(NamedTuple):
    """A form to which a model can be exported."""

    name: str
    title: str
    suffix: str
    emitter: str
    """A function from a program and the `options` to text, or to bytes."""
    options: tuple[Option, ...] = ()
    supports_ensembles: bool = False
    names_source: bool = False
    """Whether the emitter also takes the `Source` that the model was read from."""
    is_model: bool = False
    """Whether treegen reads the output back, so that it may be the only copy of a model."""
    build_stem: str | None = None
    """`build` writes the target under this name and the suffix."""
    is_optional: bool = False
    """Whether `build` and `verify` leave it out unless asked, since running it needs another program."""
    runner: str | None = None
    """The `Runner` class with which `verify` runs it. Targets that people read have theirs in the tests."""

    @property
    def build_name(self) -> str | None:
        return self.build_stem and self.build_stem + self.suffix

    def takes(self, name: str) -> bool:
        return any(known.name == name for known in self.options)

    def check_options(self, *names: str) -> None:
        """Refuse any option that this target does not take."""
        for name in names:
            if not self.takes(name):
                takers = " or ".join(other.name for other in TARGETS.values() if other.takes(name))
                known = f"goes with the target {takers}, not" if takers else "is not an option of the target"
                raise ExportError(f"{option(name)} {known} {self.name}")

    def emit(self, program: Program, source: Source | None, /, **options: object) -> str | bytes:
        self.check_options(*options)
        if self.names_source:
            options["source"] = source
        emitted: str | bytes = resolve_name(self.emitter)(program, **options)
        return emitted

    def new_runner(self, database: "Database") -> "Runner":
        assert self.runner is not None
        runner: Runner = resolve_name(self.runner)(database)
        return runner


def _dialect_help() -> str:
    from treegen.emit.sql.dialects import DIALECTS

    return f"One of {', '.join(DIALECTS)}. The default is sqlite."


_LANG = Option("lang", str, "The language of the fixed words: en or ja.", "CODE", in_build=True)
_DIALECT = Option("dialect", str, _dialect_help, "NAME", in_build=True)
_TABLE = Option("table", str, "Write a SELECT over this table, not a bare expression.", "NAME", in_build=True)
SQL_KEYWORDS = (
    Option("proba", bool, "Add a proba_LABEL column for each class.", in_build=True),
    Option("explain", bool, "Add the columns rule and reason."),
    Option("why", bool, "Add the column why: each row's conditions in words."),
    Option("reasons", int, "Add reason_1 to reason_N: each row's adverse inputs, worst first.", "N", 0),
    Option("positive", str, "For --reasons: the adverse class, or high or low.", "LABEL", is_label=True),
    Option("alias", str, "The name of the prediction's column.", "NAME", "prediction", in_build=True),
    Option("prefix", str, "Put this before proba_LABEL, rule, reason and several outputs.", "TEXT", ""),
    Option("view", str, "Wrap the SELECT in CREATE VIEW.", "NAME"),
    Option("dbt", bool, "Write a dbt model. The table is a model's name, or source('NAME', 'TABLE')."),
    Option(
        "name_case",
        str,
        "Column names' case: keep, upper (Snowflake's default) or lower.",
        "CASE",
        in_build=True,
    ),
    Option("output", str, "The output to use, if the model has several.", "NAME", in_build=True),
)
"""The options of SQL that `Model.to_sql` takes only by keyword."""

_ROWS = (
    Target(
        "python",
        "Python",
        ".py",
        "treegen.emit.code.python:to_python",
        options=(Option("script", bool, "Leave out the code that scores CSV.", default=True, in_build=True),),
        supports_ensembles=True,
        names_source=True,
        build_stem="predict",
        runner="treegen.verify.code_runners:PythonRunner",
    ),
    Target(
        "sql",
        "SQL",
        ".sql",
        "treegen.emit.sql:to_sql",
        options=(_DIALECT, _TABLE, *SQL_KEYWORDS),
        supports_ensembles=True,
        names_source=True,
        build_stem="model",
        runner="treegen.verify.sql_runner:SqlRunner",
    ),
    Target(
        "javascript",
        "JavaScript",
        ".mjs",
        "treegen.emit.code.javascript:to_javascript",
        supports_ensembles=True,
        names_source=True,
        build_stem="predict",
        is_optional=True,
        runner="treegen.verify.code_runners:JavaScriptRunner",
    ),
    Target(
        "questions",
        "Question script",
        ".md",
        "treegen.emit.questions.markdown:to_questions",
        options=(_LANG,),
        build_stem="questions",
    ),
    Target(
        "html",
        "Page",
        ".html",
        "treegen.emit.questions.html:to_html",
        options=(_LANG,),
        build_stem="questions",
    ),
    Target(
        "svg",
        "Picture",
        ".svg",
        "treegen.emit.svg:to_svg",
        options=(_LANG, Option("depth", int, "Show only the top N levels.", "N")),
        build_stem="tree",
    ),
    Target(
        "json",
        "JSON",
        ".json",
        "treegen.rules.json_writer:to_json",
        supports_ensembles=True,
        is_model=True,
    ),
    Target(
        "table",
        "Decision table",
        ".csv",
        "treegen.emit.disjoint_table:to_table",
        options=(Option("raw", bool, "Do not escape text that a spreadsheet would run."),),
    ),
    Target(
        "xlsx",
        "Excel workbook",
        ".xlsx",
        "treegen.exchange.excel.writer:to_xlsx",
    ),
    Target(
        "dmn",
        "DMN",
        ".dmn",
        "treegen.exchange.dmn.writer:to_dmn",
    ),
)
TARGETS = {target.name: target for target in _ROWS}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise ExportError(f"there is no target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def chosen_targets(also: Collection[str] = ()) -> list[Target]:
    """Return the targets of `build` and `verify`: the usual ones, and the optional ones that are named."""
    known = [target.name for target in TARGETS.values() if target.build_name]
    for name in also:
        if name not in known:
            optional = " or ".join(other for other in known if TARGETS[other].is_optional)
            raise ExportError(f"{option('also')} takes {optional}, not {name!r}")
    return [TARGETS[name] for name in known if name in also or not TARGETS[name].is_optional]
