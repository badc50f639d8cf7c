"""Imports point one way, as docs/architecture.md says."""

import ast
import graphlib
import tomllib

import pytest

from tests.support.places import ROOT

BASE = {"arguments", "display", "errors", "files", "hyperparameters", "version", "rules"}
CONNECTIONS = {"database.connection", "database.engines", "database.urls"}
TABLES_IN_PLACE = {"database.relation", "database.retyping", "database.table"}
MAY_IMPORT = {
    "rules": BASE,
    "tables": BASE,
    "analysis": {*BASE, "tables"},
    "editor": {*BASE, "analysis"},
    "learn": {*BASE, "analysis", "tables"},
    "emit": {*BASE, "analysis", "tables"},
    "verify": {*BASE, *CONNECTIONS, *TABLES_IN_PLACE, "analysis", "emit", "scoring", "tables", "targets"},
    **{module: {*BASE, *CONNECTIONS, "emit", "tables.column_types"} for module in sorted(CONNECTIONS)},
    "database": {*BASE, "analysis", "emit", "learn", "scoring", "tables"},
    "importers": {*BASE, "analysis", "tables"},
    "exchange": {*BASE, "analysis", "emit", "tables"},
    "scoring": {*BASE, "analysis", "emit", "tables"},
    "web": {*BASE, "analysis", "emit", "shaping", "tables"},
    "shaping": {*BASE, "analysis", "learn", "scoring", "tables"},
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "treegen").rglob("*.py")
}


def imported_modules(module):
    """Name the modules of treegen that this one imports, inside functions and for type checking too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                found.add(submodule if submodule in MODULES else node.module)
        elif isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
    return found & MODULES.keys() - {module}


def is_within(module, parts):
    return any(f"{module}.".startswith(f"treegen.{part}.") for part in parts)


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    pairs = {(own, other) for own in MODULES if is_within(own, [part]) for other in imported_modules(own)}
    assert pairs
    assert {(own, other) for own, other in pairs if not is_within(other, [part, *MAY_IMPORT[part]])} == set()


def test_no_import_makes_a_cycle():
    order = graphlib.TopologicalSorter({module: imported_modules(module) for module in MODULES})
    assert set(order.static_order()) == set(MODULES)


def test_every_package_ships():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "treegen").rglob("__init__.py")
    }
    assert found <= set(listed)
