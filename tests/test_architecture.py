"""Imports point one way, as docs/architecture.md says."""

import ast
import tomllib

import pytest

from tests.support.places import ROOT

BASE = {"arguments", "display", "errors", "files", "version", "rules"}
MAY_IMPORT = {
    "rules": BASE,
    "tables": BASE,
    "analysis": {*BASE, "tables"},
    "editor": {*BASE, "analysis"},
    "learn": {*BASE, "analysis", "tables"},
    "emit": {*BASE, "analysis", "tables"},
    "verify": {*BASE, "analysis", "emit", "engines", "scoring", "targets"},
    "engines": {*BASE, "emit"},
    "warehouse": {*BASE, "analysis", "emit", "engines", "learn", "scoring", "tables"},
    "importers": {*BASE, "analysis", "tables"},
    "exchange": {*BASE, "analysis", "emit", "tables"},
    "scoring": {*BASE, "analysis", "emit", "tables"},
}
# An estimator hands out its rules as a Model, and takes tables in a database.
EXCEPTIONS = {("estimators.py", "data"), ("estimators.py", "model"), ("estimators.py", "warehouse")}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom | ast.Import):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                if parts[0] == "treegen":
                    yield parts[1] if parts[1:] else "model"


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    place = ROOT / "treegen" / package
    paths = [place] if place.is_file() else place.rglob("*.py")
    found = {(path.name, part) for path in paths for part in imported_parts(path)}
    assert found
    assert {(name, part) for name, part in found if part not in {package, *MAY_IMPORT[package]}} <= EXCEPTIONS


def test_every_package_ships():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "treegen").rglob("__init__.py")
    }
    assert found <= set(listed)
