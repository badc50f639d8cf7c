"""The values of Jinja expressions in a dbt model. They are computed in Jinja's sandbox, or else unknown."""

import hashlib
import json
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from jinja2 import StrictUndefined, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from treegen.errors import option, require
from treegen.exchange.draft import refusal

Names: TypeAlias = ChainMap[str, Any]
_MAX_REPEATS = 10_000
_CHANGING = re.compile(r"append|extend|insert|pop|popitem|remove|clear|update|setdefault|sort|reverse|add")
_TYPES = {
    "type_string": "TEXT",
    "type_int": "INTEGER",
    "type_bigint": "BIGINT",
    "type_float": "FLOAT",
    "type_numeric": "NUMERIC(28, 6)",
    "type_boolean": "BOOLEAN",
    "type_timestamp": "TIMESTAMP",
}
_BIGQUERY_TYPES = {"type_string": "STRING", "type_float": "FLOAT64", "type_numeric": "NUMERIC"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "notin": "not in"}


class _Sandbox(ImmutableSandboxedEnvironment):
    """Jinja's sandbox, without the operations that give huge or random values."""

    intercepted_binops = frozenset(("*", "**"))

    def __init__(self) -> None:
        super().__init__(extensions=["jinja2.ext.do"], undefined=StrictUndefined, optimized=False)
        self.globals = {"range": self.globals["range"]}
        del self.filters["random"]
        # dbt has these only to mark a type in YAML.
        self.filters |= dict.fromkeys(("as_bool", "as_number", "as_native", "as_text"), _unless_text)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        are_numbers = isinstance(left, int | float) and isinstance(right, int | float)
        if operator == "**" and not (are_numbers and abs(left) <= _MAX_REPEATS and abs(right) <= 64):
            raise OverflowError("too large a power")
        if operator == "*" and not are_numbers:
            sizes = [side if isinstance(side, int) else len(side) for side in (left, right)]
            if sizes[0] * sizes[1] > _MAX_REPEATS:
                raise OverflowError("too many repeats")
        return super().call_binop(context, operator, left, right)


def _unless_text(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError(value)
    return value


ENVIRONMENT = _Sandbox()


@dataclass(frozen=True, repr=False)
class Unknown:
    """A value that only dbt can compute."""

    text: str
    """Its expression, normalised, with the values of the template's own names filled in."""
    variables: tuple[str, ...] = ()
    """The variables without a value that it reads."""
    table: str = ""
    """The name of the table, if it is one."""
    sql: str | None = None
    """What it prints as, if that is known but for some holes."""

    def __repr__(self) -> str:
        return self.text

    def item(self, index: int) -> "Unknown":
        return Unknown(f"{self.text}[{index}]", self.variables)


class Values:
    """Evaluates expressions, with the variables that the user gave and the dialect as dbt's `target.type`."""

    def __init__(self, file: str, variables: Mapping[str, Any] | str | None, dialect: str | None) -> None:
        self._file, self._dialect = file, dialect
        self.given = _parsed(file, variables) if isinstance(variables, str) else variables
        self._project = _project_text(Path(file))
        self._compiled: dict[int, tuple[nodes.Node, Any]] = {}
        """By a node's `id`. The node is held too, so that no other gets that `id`."""
        self._unset: list[str] = []

    def of(self, node: nodes.Node, names: Names) -> Any:
        """Return an expression's value, or an `Unknown`."""
        if isinstance(node, nodes.Name) and node.name in names:
            return names[node.name]
        called = _dotted(node.node) if isinstance(node, nodes.Call) else ""
        if called in ("config", "log", "print"):
            return ""
        self._unset = []
        try:
            return self._computed(node, names)
        except Exception:  # A template can make Jinja raise anything, and then only dbt knows the value.
            variables = list(self._unset)
        for name in _names_in(node):
            if isinstance(value := names.get(name), Unknown):
                variables += value.variables
        unknown = Unknown(
            self.spelled(node, names), tuple(dict.fromkeys(variables)), self._table(node, names)
        )
        for call in (node, *node.find_all(nodes.Call)):
            method = call.node if isinstance(call, nodes.Call) else None
            if isinstance(method, nodes.Getattr) and _CHANGING.fullmatch(method.attr):
                for name in _names_in(method):
                    self.change(name, unknown, names)
        return unknown

    def change(self, name: str, change: Unknown, names: Names) -> None:
        """Make a name's value unknown, since it is changed in place, and any other that may share it."""
        if name not in names:
            return
        changed = names[name]
        for level in names.maps:
            for other, value in level.items():
                if value is changed or _holds(value, changed) or _holds(changed, value):
                    level[other] = Unknown(f"{other} #{digest(f'{value!r} {change!r}')}", change.variables)

    def opaque(self, title: str, node: nodes.Node, names: Names) -> Unknown:
        """Return the value of a block that is not run, under a text that depends on all of it."""
        read = [names.get(name) for name in _names_in(node)]
        return Unknown(f"{title} #{digest(repr((node, read)))}")

    def spelled(self, node: nodes.Node, names: Names) -> str:
        """Return an expression's normalised text, with the value in place of each part that has one."""

        def spell(part: nodes.Node) -> str:
            if isinstance(part, nodes.Name):
                return repr(names[part.name]) if part.name in names else part.name
            try:
                return repr(self._computed(part, names))
            except Exception:
                return self.spelled(part, names)

        match node:
            case nodes.Name():
                return spell(node)
            case nodes.Getattr():
                return f"{spell(node.node)}.{node.attr}"
            case nodes.Getitem() if not isinstance(node.arg, nodes.Slice):
                return f"{spell(node.node)}[{spell(node.arg)}]"
            case nodes.List():
                return f"[{', '.join(map(spell, node.items))}]"
            case nodes.Concat():
                return f"({' ~ '.join(map(spell, node.nodes))})"
            case nodes.BinExpr():
                return f"({spell(node.left)} {node.operator} {spell(node.right)})"
            case nodes.Compare():
                tests = (f"{_COMPARISONS.get(test.op, test.op)} {spell(test.expr)}" for test in node.ops)
                return f"({spell(node.expr)} {' '.join(tests)})"
            case nodes.Call() | nodes.Filter() if node.node and not (node.dyn_args or node.dyn_kwargs):
                keywords = (f"{keyword.key}={spell(keyword.value)}" for keyword in node.kwargs)
                name = f" | {node.name}" if isinstance(node, nodes.Filter) else ""
                return f"{spell(node.node)}{name}({', '.join([*map(spell, node.args), *keywords])})"
        variables = {name: value for name, value in (self.given or {}).items() if name in repr(node)}
        return self.opaque(f"expression {variables or ''}".strip(), node, names).text

    def _computed(self, node: nodes.Node, names: Names) -> Any:
        known = {"var": self._variable, "execute": True}
        if self._dialect is not None:
            known["target"] = _Partial(type=self._dialect)
        types = _TYPES | (_BIGQUERY_TYPES if self._dialect == "bigquery" else {})
        known["dbt"] = _Partial(**{name: text.__str__ for name, text in types.items()})
        context = {}
        for name in _names_in(node):
            # An undefined name would pass `is defined` and `default`, though dbt may well know it.
            value = names[name] if name in names else (ENVIRONMENT.globals | known)[name]
            if isinstance(value, Unknown):
                raise LookupError(name)
            context[name] = value
        if id(node) not in self._compiled:
            assignment = nodes.Assign(nodes.Name("result", "store"), node, lineno=1)
            self._compiled[id(node)] = node, ENVIRONMENT.from_string(nodes.Template([assignment], lineno=1))
        result = self._compiled[id(node)][1].make_module(context).result
        result = list(result) if isinstance(result, Iterator) else result
        if isinstance(result, Undefined | _Partial) or callable(result) or "Undefined" in repr(result):
            raise LookupError("no plain value")
        return result

    def _variable(self, name: str, *default: Any, **named: Any) -> Any:
        """Return a variable's value. Its default counts only if nothing that dbt reads can override it."""
        given, defaults = self.given, [*default, *named.values()]
        if given is not None and name in given and not re.search(r"\{[{%]", repr(given[name])):
            return given[name]
        if self._project is None:
            is_unset = given is not None
        else:
            is_unset = not re.search(rf"(?<![\w.]){re.escape(name)}[\"']?\s*:", self._project)
        if is_unset and defaults and name not in (given or ()):
            return defaults[0]
        self._unset.append(name)
        raise LookupError(name)

    def _table(self, node: nodes.Node, names: Names) -> str:
        if isinstance(node, nodes.Call) and _dotted(node.node) in ("ref", "source") and node.args:
            name = self.of(node.args[-1], names)
            return name if isinstance(name, str) and name.isascii() and name.isidentifier() else ""
        return "this" if _dotted(node) == "this" else ""


class _Partial:
    """An object of dbt's, of which only some attributes are known. The others are unknown, not undefined."""

    def __init__(self, **attributes: Any) -> None:
        vars(self).update(attributes)

    def __getattr__(self, name: str) -> Any:
        raise RuntimeError(name)

    def __repr__(self) -> str:
        raise RuntimeError("no plain value")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def _names_in(node: nodes.Node) -> list[str]:
    return [part.name for part in (node, *node.find_all(nodes.Name)) if isinstance(part, nodes.Name)]


def _dotted(node: nodes.Node) -> str:
    if isinstance(node, nodes.Getattr):
        return f"{_dotted(node.node)}.{node.attr}"
    return node.name if isinstance(node, nodes.Name) else ""


def _holds(container: Any, part: Any) -> bool:
    """Whether a list or a mapping has this very list or mapping in it, at any depth."""
    pending = [container]
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple | dict):
            if value is part:
                return True
            pending += value.values() if isinstance(value, dict) else value
    return False


def _parsed(file: str, text: str) -> Mapping[str, Any]:
    try:
        variables = json.loads(text)
    except (ValueError, RecursionError):
        yaml = require("yaml", f"{option('vars')} in YAML, and not JSON,", "pyyaml")
        try:
            variables = yaml.safe_load(text)
        except (yaml.YAMLError, ValueError, RecursionError):
            variables = None
    if not isinstance(variables, dict) or any(
        value is None and ":" in str(name) for name, value in variables.items()
    ):
        raise refusal(file, f"{option('vars')} takes a mapping such as '{{home: NL}}', not {text!r}")
    return variables


def _project_text(path: Path) -> str | None:
    """Return the settings of the dbt project that holds the file, without their comments."""
    for folder in path.absolute().parents:
        try:
            text = (folder / "dbt_project.yml").read_text(encoding="utf-8", errors="replace")
            if (folder / "vars.yml").is_file():
                text += "\n" + (folder / "vars.yml").read_text(encoding="utf-8", errors="replace")
        except OSError:
            continue
        return re.sub(r"(?m)^\s*#.*", "", text)
    return None
