"""`from_model` and `import_file`: a `Model` from another library's model, or a file of another format."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from treegen.arguments import Keyword, checked, takes_keywords
from treegen.errors import ModelImportError, option, plural
from treegen.files import StrPath
from treegen.importers.options import ImportOptions
from treegen.model import Model
from treegen.rules.ast.nodes import Program

if TYPE_CHECKING:
    from treegen.analysis.changes import Difference
    from treegen.exchange.remainder import Remainder
    from treegen.importers.lowering.assemble import Imported

# None stands for the default of any option.
_KEYWORDS = [
    Keyword(field.name, f"{str(field.type).removesuffix(' | None')} | None", None, field.metadata["help"])
    for field in fields(ImportOptions)
]
_FOR_SQL_OR_DMN = ("dialect", "types", "vars")


class ImportedModel(Model):
    """What an import returns, with a `summary` in words. A saved or pickled copy is a plain `Model`."""

    def __init__(
        self,
        program: Program,
        summary: str,
        exported: Program | None = None,
        remainder: Callable[[Sequence[str]], Remainder] | None = None,
    ) -> None:
        super().__init__(program)
        self.summary = summary
        self.exported = None if exported is None else Model(exported)
        """Of a workbook, the model as it was exported, before any edit."""
        self._remainder = remainder

    @checked
    def for_output(self, output: str) -> Model:
        """Return the same rules with just one of their outputs."""
        if self._remainder is not None and output not in self._by_output:
            program = super().for_output(output).program
            self._by_output[output] = ImportedModel(program, self.summary, remainder=self._remainder)
        return super().for_output(output)

    def diff(self, new: Model, *arguments: Any, output: str | None = None, **options: Any) -> Difference:
        """As `Model.diff`. Two queries are equivalent only if they are also the same outside their rules."""
        from treegen.analysis.changes import Undecided
        from treegen.analysis.solver.describe import EVERYWHERE

        difference = super().diff(new, *arguments, output=output, **options)
        if self._remainder is None or not isinstance(new, ImportedModel) or new._remainder is None:
            return difference
        before = self._remainder(self._narrowed(output).outputs)
        after = new._remainder(new._narrowed(output).outputs)
        doubts = [Undecided(EVERYWHERE, reason) for reason in before.differences(after)]
        return replace(difference, undecided=[*difference.undecided, *doubts])


@checked
@takes_keywords([keyword for keyword in _KEYWORDS if keyword.name not in _FOR_SQL_OR_DMN])
def from_model(fitted: Any, **options: Any) -> ImportedModel:
    """Import a fitted model, and check the rules against it. Raises `ModelImportError` if they differ.

    Args:
        fitted: A scikit-learn, LightGBM, XGBoost or CatBoost model, or one of treegen's estimators.
        {keywords}

    Examples:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> fitted = DecisionTreeClassifier().fit([[1], [3]], ["low", "high"])
        >>> from_model(fitted, names=["x"]).predict([{"x": 0}]).tolist()
        ['low']
    """
    from treegen.importers.from_object import from_fitted

    return _as_model(from_fitted(fitted, _import_options(options)))


@checked
@takes_keywords(_KEYWORDS)
def import_file(path: StrPath, *, trust_pickle: bool = False, **options: Any) -> ImportedModel:
    """Import a saved model.

    Args:
        path: A LightGBM, XGBoost or CatBoost file, a pickle, a workbook from `to_xlsx`, DMN or SQL.
        trust_pickle: Load a pickle or joblib file, which can run any code as it loads.
        {keywords}

    Examples:
        >>> import pathlib, pickle
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> fitted = DecisionTreeClassifier().fit([[1], [3]], ["low", "high"])
        >>> _ = pathlib.Path("tree.pickle").write_bytes(pickle.dumps(fitted))
        >>> import_file("tree.pickle", trust_pickle=True, names=["x"]).inputs
        ('x',)
    """
    from treegen.exchange.readers import READERS, find_reader
    from treegen.importers.from_file import from_file

    given = _import_options(options)
    if reader := find_reader(path):
        read = reader.read(path, {**vars(given), "trust_pickle": trust_pickle})
        return ImportedModel(read.program, read.report, read.exported, read.remainder)
    for name in ("types", "vars"):
        if getattr(given, name):
            formats = " and ".join(each.title for each in READERS.values() if name in each.options)
            cause = f"{option(name)} is for {formats}, and does not go with a trained model"
            raise ModelImportError(f"{os.fspath(path)}: {cause}")
    return _as_model(from_file(path, trust_pickle, given))


def _import_options(options: dict[str, Any]) -> ImportOptions:
    return ImportOptions(**{name: value for name, value in options.items() if value is not None})


def _as_model(imported: Imported) -> ImportedModel:
    program = imported.program
    trees = sum(len(score.trees) for score in program.scores) or 1
    counts = f"{plural(trees, 'tree')}, {plural(len(program.inputs), 'input')}"
    headline = f"Imported the {imported.description}: {counts}."
    if imported.checked_rows:
        headline += f" It was checked against the model on {plural(imported.checked_rows, 'row')}."
    return ImportedModel(program, "\n".join([headline, *imported.notes]))
