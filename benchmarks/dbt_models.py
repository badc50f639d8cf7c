"""How many dbt models with a CASE import, and whether the rules answer as an engine does.

    python -m benchmarks.dbt_models FOLDER --dialect postgres --dialect tuva=duckdb [--engine trino] [--list]

Each subfolder of FOLDER holds dbt projects. A model counts if it has a CASE outside any aggregate or window.
It is imported with only its dialect. A request for types gets the first type that it offers.

Each CASE of an imported model is then cut from the file's own text and run on an engine, over rows made from
its constants, with NULLs and times of day. The engine also computes the parts that became inputs. Its answers
are compared with the rules of that CASE alone. They are also compared with the whole model's, where the CASE
is an output that reads no computed column. PostgreSQL, DuckDB and each `--engine` run their own dialects; for
any other, DuckDB runs sqlglot's translation. The engines are started as in the tests.
"""

import argparse
import ast
import datetime
import hashlib
import logging
import math
import random
import re
import tempfile
import warnings
from collections import Counter
from decimal import Decimal
from pathlib import Path

import sqlglot
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

import treegen
from tests.support import engines

AGGREGATE = re.compile(
    r"sum|count|count_?if|min|max|avg|median|mode|over|filter|lag|lead|\w*_value|\w*_?agg|(min|max)_by|bool\w+|logical_\w+"
)
NOT_CODE = re.compile(
    r"\{#.*?#\}|\{\{.*?\}\}|\{%.*?%\}|--[^\n]*|/\*.*?\*/|'(?:[^'\\]|\\.)*'|\"[^\"]*\"", re.DOTALL
)
TYPES = {
    "integer": "BIGINT",
    "decimal": "DECIMAL(18, 3)",
    "float": "DOUBLE",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "text": "TEXT",
    "boolean": "BOOLEAN",
}
BY_KIND = {
    "number": ["integer", "decimal"],
    "date": ["timestamp", "date"],
    "text": ["text"],
    "boolean": ["boolean"],
}
BY_NAME = {
    "timestamp": r".*(_at|time|timestamp|_ts|tstamp|_on)",
    "date": r".*(date|_dt|day|month_start).*",
    "boolean": r"(.*__)?(is|has|was)_.*",
    "integer": r".*(amount|count|num|total|year|age|days|minute|price|rate|qty|quantity|value|index|rank).*",
}
DBT_TYPES = {"string": "TEXT", "int": "INT", "bigint": "BIGINT", "float": "FLOAT", "timestamp": "TIMESTAMP"}
ROWS, TRIES = 120, 30
SLOW_ROWS, SLOW_TRIES = 40, 4
"""For an `--engine`, which takes about a second for a query."""


def case_columns(text):
    """List the text and alias of each outermost CASE outside aggregates. No parser takes part."""
    code = NOT_CODE.sub(lambda found: " " * len(found[0]), text).lower()
    calls, found, depth, previous = [], [], 0, ""
    for token in re.finditer(r"[\w.]+|\S", code):
        word = token[0]
        if word == "(":
            calls.append(previous)
        elif word == ")" and calls:
            calls.pop()
        elif word == "case":
            if not depth:
                start, is_plain, lead = token.start(), not any(map(AGGREGATE.fullmatch, calls)), previous
            depth += 1
        elif word == "end" and depth:
            depth -= 1
            if not depth and is_plain:
                alias = re.match(r"\s+as\s+(\w+)", code[token.end() :]) if lead in (",", "select") else None
                found.append((text[start : token.end()], alias and alias[1]))
        previous = word
    return found


def imported(path, dialect, choice=0, **options):
    """Import a file, and answer each request for types. Return the model and the types that it was given."""
    types = {}
    while True:
        try:
            return treegen.import_file(path, dialect=dialect, types=types, **options), types
        except treegen.ModelImportError as error:
            offers = [re.findall(r"types=(\{.*?\})", line) for line in str(error).splitlines()]
            answers = {}
            for offer in filter(None, offers):
                answers |= ast.literal_eval(offer[choice])
            if answers.keys() <= types.keys():
                raise
            types |= answers


class Macro:
    """Whatever dbt would compute. It prints as a column, whose name depends on how it was called."""

    def __init__(self, text):
        self._text = text

    def __getattr__(self, name):
        if name.startswith(("_", "unsafe_", "alters_", "jinja_")):
            raise AttributeError(name)
        return Macro(f"{self._text}.{name}")

    def __call__(self, *arguments, **keywords):
        if self._text.startswith("dbt.type_"):
            return DBT_TYPES.get(self._text[9:], "BOOLEAN" if "bool" in self._text else "NUMERIC(28, 6)")
        if self._text == "var" and len(arguments) == 2:
            return arguments[1]
        return Macro(f"{self._text}({arguments}, {keywords})")

    def __repr__(self):
        return "macro_" + hashlib.sha256(self._text.encode()).hexdigest()[:8]


def rendered(text, dialect):
    names = {name: Macro(name) for name in re.findall(r"[A-Za-z_]\w*", text)}
    return SandboxedEnvironment().from_string(text).render(names | {"target": {"type": dialect}})


def parsed(text, dialect):
    """Parse SQL, with each qualified column as one plain name."""
    tree = exp.Paren(this=sqlglot.parse_one(rendered(text, dialect), read=dialect))
    for column in list(tree.find_all(exp.Column)):
        column.replace(exp.column(column_name(".".join(part.name for part in column.parts))))
    return tree.this


def column_name(name):
    return "c_" + re.sub(r"\W", "_", name.lower().replace(".", "__"), flags=re.ASCII)


def values_for(column, sql_type, tree):
    """List the values to try: the constants near the column, what lies beside them, and a few more."""
    tests = [
        each.find_ancestor(exp.Predicate, exp.Case) or tree
        for each in tree.find_all(exp.Column)
        if each.name == column
    ]
    constants = [literal.name for test in tests for literal in test.find_all(exp.Literal)][:80]
    if sql_type == "boolean":
        return [True, False]
    if sql_type == "text":
        texts = [text.replace("%", filler) for text in constants for filler in ("", "x")]
        return [*texts, *texts, *(text.swapcase() for text in texts[:6]), "", "É", "1", " 1"]
    if sql_type in ("date", "timestamp"):
        days = [text[:10] for text in constants if re.match(r"[12]\d{3}-\d\d-\d\d", text)] or ["2024-03-31"]
        steps = (-24, 0, 24, 24 * 400) if sql_type == "date" else (-24, -1, 0, 0, 12, 24, 24 * 400)
        moments = [
            datetime.datetime.fromisoformat(day) + datetime.timedelta(hours=n) for day in days for n in steps
        ]
        return [moment.date() for moment in moments] if sql_type == "date" else moments
    numbers = [Decimal(text) for text in constants if re.fullmatch(r"\d{1,9}(\.\d{1,3})?", text)]
    steps = (-1, 0, 0, 1) if sql_type == "integer" else (Decimal("-0.5"), 0, 0, Decimal("0.005"))
    near = [number + step for number in [*numbers, 0, 1, 7, -7] for step in steps]
    return list(map(int, near)) if sql_type == "integer" else near


class Oracle:
    """Runs expressions of one dialect over a table that is written out in the query."""

    def __init__(self, dialect, real):
        self.dialect = dialect
        own = {"athena": "trino"}.get(dialect, dialect)
        self.engine = own if own in real else "duckdb"
        self.is_real = self.engine == own
        is_slow = self.engine in ("trino", "bigquery")
        self.rows, self.tries = (SLOW_ROWS, SLOW_TRIES) if is_slow else (ROWS, TRIES)
        self.database = engines.database(self.engine)

    def run(self, expressions, types, rows):
        def cell(name, value):
            literal = (
                exp.Null()
                if value is None
                else exp.Literal.string(str(value).lower() if isinstance(value, bool) else value)
            )
            return exp.cast(literal, TYPES[types[name]]).sql(self.engine)

        if not self.is_real:
            # Those engines stop at a zero divisor, where DuckDB would give an infinity.
            expressions = [exp.Paren(this=each.copy()) for each in expressions]
            for quotient in [found for each in expressions for found in each.find_all(exp.Div)]:
                quotient.set(
                    "expression", exp.Nullif(this=quotient.expression, expression=exp.Literal.number(0))
                )
        cells = [
            [str(number), *(cell(name, value) for name, value in row.items())]
            for number, row in enumerate(rows)
        ]
        names = ["n", *types]
        if self.engine == "bigquery":
            fields = (
                ", ".join(f"{value} AS {name}" for value, name in zip(row, names, strict=True))
                for row in cells
            )
            table = f"UNNEST([{', '.join(f'STRUCT({row})' for row in fields)}])"
        else:
            table = (
                f"(VALUES {', '.join('(' + ', '.join(row) + ')' for row in cells)}) AS t({', '.join(names)})"
            )
        columns = ", ".join(expression.sql(self.engine, comments=False) for expression in expressions)
        groups = (
            f" GROUP BY {', '.join(names)}" if any(each.find(exp.AggFunc) for each in expressions) else ""
        )
        return [
            row[1:]
            for row in self.database.query(f"SELECT n, {columns} FROM {table}{groups} ORDER BY n").rows
        ]


def kinds_of(model):
    return {declared.name: declared.kind for declared in model.program.inputs}


def sql_of_inputs(model):
    """Return the SQL of each input: its name, or for a long part what the summary gives."""
    parts = re.findall(r"(?m)^  line \d+: `?((?:[^`\n]|``)*?)`?(?: is (.*?))?(?:  -- .*)?$", model.summary)
    texts = {name.replace("``", "`"): sql or name.replace("``", "`") for name, sql in parts}
    return {name: texts.get(name) for name in model.inputs}


def fits(value, kind):
    wanted = {"number": int | float | Decimal, "boolean": bool, "date": datetime.date, "text": object}[kind]
    return value is None or isinstance(value, wanted)


def as_input(value, kind):
    if value is None:
        return None
    if kind == "text":
        return str(value)
    return float(value) if kind == "number" else value


def agrees(answer, wanted):
    if answer is None or wanted is None:
        return answer is wanted
    if isinstance(wanted, int | float | Decimal) and not isinstance(wanted, bool):
        number = {"True": 1, "False": 0}.get(str(answer), answer)
        return math.isclose(float(number), float(wanted), rel_tol=1e-9, abs_tol=1e-9)
    if isinstance(wanted, bool) and isinstance(answer, float):
        return answer == wanted
    # A day is the timestamp at its midnight.
    return re.sub(r" 00:00:00\S*$", "", str(answer)) == re.sub(r" 00:00:00\S*$", "", str(wanted))


def bare(name):
    """Return an input's name without aliases and without the name of its WITH."""
    return re.sub(r"\b[a-z_]\w*\.(?=[a-z_\"])| in [\w.]+$", "", name.lower())


def check_case(text, oracle, whole, output, folder, choice):
    """Return "agrees", "agrees whole", "differs: …" or "unchecked: …" for one CASE."""
    path = folder / "case.sql"
    path.write_text(f"SELECT {text} AS answer FROM rows_", encoding="utf-8")
    try:
        model, stated = imported(path, oracle.dialect, choice, vars={})
    except treegen.ModelImportError:
        return "unchecked: it is an input, or does not import alone"
    if choice and not stated:
        return None
    try:
        case, texts = parsed(text, oracle.dialect), sql_of_inputs(model)
        inputs = {
            name: parsed(sql, oracle.dialect) if sql else exp.column(column_name(name))
            for name, sql in texts.items()
        }
    except Exception:
        return "unchecked: its Jinja needs the rest of the project"
    kinds, chance = kinds_of(model), random.Random(text)
    columns = sorted(
        {column.name for tree in (case, *inputs.values()) for column in tree.find_all(exp.Column)}
    )
    given = {column_name(name): [{"number": "decimal"}.get(word, word)] for name, word in stated.items()}
    typed = {tree.name: BY_KIND[kinds[name]] for name, tree in inputs.items() if isinstance(tree, exp.Column)}
    for attempt in range(oracle.tries):
        types = {}
        for name in columns:
            guess = next((word for word, form in BY_NAME.items() if re.fullmatch(form, name[2:])), "text")
            choices = given.get(name) or typed.get(name)
            if choices is None or (choices == ["text"] and attempt > TRIES // 2):
                choices = (
                    [guess]
                    if attempt == 0
                    else [[*TYPES][attempt - 1]]
                    if attempt <= len(TYPES)
                    else [guess, guess, *TYPES]
                )
            types[name] = choices[0] if attempt == 0 and choices[0] == "timestamp" else chance.choice(choices)
        pools = {name: values_for(name, types[name], case) for name in columns}
        if attempt % 2:
            # An engine may refuse a zero divisor, or a text that is no number.
            pools = {
                name: [value for value in pool if value not in (0, "", "É") or value is False]
                for name, pool in pools.items()
            }
        rows = [
            {name: None if chance.random() < 0.15 else chance.choice(pools[name]) for name in columns}
            for _ in range(oracle.rows)
        ]
        try:
            results = oracle.run([case, *inputs.values()], types, rows)
        except Exception:
            continue
        # A guessed type may give a part another type than the CASE needs of it.
        if all(
            fits(cell, kinds[name]) for _, *cells in results for name, cell in zip(inputs, cells, strict=True)
        ):
            break
    else:
        return "unchecked: the engine could not run it"
    by_bare = {bare(name): name for name in inputs}
    is_whole = (
        output
        and not choice
        and len(by_bare) == len(inputs)
        and by_bare.keys() <= set(map(bare, whole.inputs))
    )
    # Alone, a CASE may leave a column to be tried as text that the rest of the model shows to be a number.
    numbers = {bare(name) for name, kind in kinds_of(whole).items() if kind == "number"}
    is_whole = is_whole and not any(kinds[name] == "text" and bare(name) in numbers for name in inputs)
    for row, (wanted, *cells) in zip(rows, results, strict=True):
        values = dict(zip(inputs, cells, strict=True))
        answers = [model.predict_one({name: as_input(value, kinds[name]) for name, value in values.items()})]
        if is_whole:
            try:
                fed = {
                    name: as_input(values.get(by_bare.get(bare(name))), kind)
                    for name, kind in kinds_of(whole).items()
                }
                answer = whole.predict_one(fed | {name: True for name in fed if name.endswith(" is joined")})
                answers.append(answer[output] if isinstance(answer, dict) else answer)
            except (treegen.TreegenError, ValueError, TypeError):
                is_whole = False  # The rest of the model shows another type for some column.
        if not all(agrees(answer, wanted) for answer in answers):
            return f"differs: {answers} for {wanted!r} on {row}"
    return "agrees whole" if is_whole else "agrees"


def check_model(text, model, oracle, folder):
    cases = case_columns(text)
    aliases = Counter(re.findall(r"\bas\s+\"?(\w+)", text.lower()))
    outputs = {output.name.lower(): output.name for output in model.program.outputs}
    for case, alias in cases:
        reads_computed = any(word in aliases for word in re.findall(r"\w+", NOT_CODE.sub(" ", case).lower()))
        output = None if reads_computed or aliases[alias] != 1 else outputs.get(alias)
        for choice in (0, 1):
            if verdict := check_case(case, oracle, model, output, folder, choice):
                yield verdict, case


def is_model(path, project):
    """Whether a file is in a `models` folder of a dbt project. A repository may hold other SQL too."""
    folders = [folder for folder in path.parents if folder.is_relative_to(project)]
    has_project = any((folder / "dbt_project.yml").is_file() for folder in folders)
    return has_project and "models" in path.relative_to(project).parts


def reason(error):
    """Return the kind of a refusal, without its place and names."""
    cause = str(error).partition(": ")[2].splitlines()[0]
    return re.sub(r"`.*`|\{.*\}|what \S+|\S+ is .*, but .*", "…", cause)[:90]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dialect", action="append", default=[], metavar="[PROJECT=]DIALECT")
    parser.add_argument("--engine", action="append", default=[], choices=["trino", "bigquery"])
    parser.add_argument("--no-oracle", action="store_true", help="only count the imports")
    parser.add_argument("--list", action="store_true", help="print each refusal")
    arguments = parser.parse_args()
    dialects = {
        project: dialect for project, _, dialect in (pair.rpartition("=") for pair in arguments.dialect)
    }
    warnings.simplefilter("ignore")
    logging.getLogger("sqlglot").disabled = True
    total, reasons, verdicts = Counter(), Counter(), Counter()
    scratch = tempfile.TemporaryDirectory()
    for project in sorted(path for path in arguments.folder.iterdir() if path.is_dir()):
        dialect, counts = dialects.get(project.name, dialects.get("")), Counter()
        oracle = None if arguments.no_oracle else Oracle(dialect, {"postgres", "duckdb", *arguments.engine})
        for path in sorted(project.rglob("*.sql")):
            text = path.read_text(encoding="utf-8", errors="replace")
            if not (is_model(path, project) and case_columns(text)):
                continue
            counts["models"] += 1
            try:
                model, types = imported(path, dialect)
            except treegen.ModelImportError as error:
                reasons[reason(error)] += 1
                if arguments.list:
                    print(error, flush=True)
                continue
            counts["import with types"] += 1
            counts["import at once"] += not types
            counts["have parts as inputs"] += "so each is an input" in model.summary
            counts["leave out a CASE"] += "are left out" in model.summary
            found = [] if oracle is None else list(check_model(text, model, oracle, Path(scratch.name)))
            for verdict, case in found:
                engine = oracle.engine if oracle.is_real else f"duckdb for {dialect}"
                verdicts[engine, verdict.partition(":")[0] if verdict.startswith("differs") else verdict] += 1
                if verdict.startswith("differs"):
                    print(f"{path}: {verdict}\n    {' '.join(case.split())[:600]}")
            counts["checked"] += any(not verdict.startswith("unchecked") for verdict, _ in found)
            counts["wrong"] += any(verdict.startswith("differs") for verdict, _ in found)
        total += counts
        print(
            f"{project.name} ({dialect}): {', '.join(f'{count} {what}' for what, count in counts.items())}",
            flush=True,
        )
    print(f"\nAll: {total['models']} models")
    for what in (
        "import at once",
        "import with types",
        "have parts as inputs",
        "leave out a CASE",
        "checked",
        "wrong",
    ):
        print(f"  {total[what]:5} {total[what] / max(1, total['models']):6.1%} {what}")
    print("Refused:", *(f"  {count:5} {cause}" for cause, count in reasons.most_common()), sep="\n")
    print(
        "CASEs:",
        *(f"  {count:5} {engine}: {what}" for (engine, what), count in sorted(verdicts.items())),
        sep="\n",
    )


if __name__ == "__main__":
    main()
