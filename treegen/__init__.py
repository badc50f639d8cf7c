"""Decision trees as rule files that people can read, correct and run anywhere."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treegen.errors import ExportError, LearnError, ModelImportError, TableError, TreegenError, TreegenWarning
from treegen.pickles import register_former_modules
from treegen.version import __version__

if TYPE_CHECKING:
    from treegen.analysis.changes import Change, Difference
    from treegen.database.table import DatabaseTable
    from treegen.estimators import TreeClassifier, TreeRegressor
    from treegen.importing import ImportedModel, from_model, import_file
    from treegen.learn.distill import Fidelity
    from treegen.learn.refit_summary import RefitSummary
    from treegen.learn.validation import SizeScore
    from treegen.model import DistilledModel, Model, RefittedModel, SimplifiedModel, load, parse
    from treegen.rules.diagnostics import Diagnostic, RuleError
    from treegen.rules.syntax.formatting import format_text
    from treegen.scoring.actions import PolicyEvaluation
    from treegen.scoring.drift import Drift
    from treegen.scoring.evaluation import ClassifierEvaluation, Evaluation, RegressionEvaluation
    from treegen.scoring.explanations import Counterfactual, Counterfactuals
    from treegen.scoring.report.page import ModelReport
    from treegen.tables.options import ReadOptions
    from treegen.verify.report import Report

__all__ = [
    "Change",
    "ClassifierEvaluation",
    "Counterfactual",
    "Counterfactuals",
    "DatabaseTable",
    "Diagnostic",
    "Difference",
    "DistilledModel",
    "Drift",
    "Evaluation",
    "ExportError",
    "Fidelity",
    "ImportedModel",
    "LearnError",
    "Model",
    "ModelImportError",
    "ModelReport",
    "PolicyEvaluation",
    "ReadOptions",
    "RefitSummary",
    "RefittedModel",
    "RegressionEvaluation",
    "Report",
    "RuleError",
    "SimplifiedModel",
    "SizeScore",
    "TableError",
    "TreeClassifier",
    "TreeRegressor",
    "TreegenError",
    "TreegenWarning",
    "__version__",
    "format_text",
    "from_model",
    "import_file",
    "load",
    "parse",
]

# Imported on first use, so that a command loads only what it needs.
_HOMES = {
    "Change": "treegen.analysis.changes",
    "ClassifierEvaluation": "treegen.scoring.evaluation",
    "Counterfactual": "treegen.scoring.explanations",
    "Counterfactuals": "treegen.scoring.explanations",
    "DatabaseTable": "treegen.database.table",
    "Diagnostic": "treegen.rules.diagnostics",
    "Difference": "treegen.analysis.changes",
    "DistilledModel": "treegen.model",
    "Drift": "treegen.scoring.drift",
    "Evaluation": "treegen.scoring.evaluation",
    "Fidelity": "treegen.learn.distill",
    "ImportedModel": "treegen.importing",
    "Model": "treegen.model",
    "ModelReport": "treegen.scoring.report.page",
    "PolicyEvaluation": "treegen.scoring.actions",
    "ReadOptions": "treegen.tables.options",
    "RefitSummary": "treegen.learn.refit_summary",
    "RefittedModel": "treegen.model",
    "RegressionEvaluation": "treegen.scoring.evaluation",
    "Report": "treegen.verify.report",
    "RuleError": "treegen.rules.diagnostics",
    "SimplifiedModel": "treegen.model",
    "SizeScore": "treegen.learn.validation",
    "TreeClassifier": "treegen.estimators",
    "TreeRegressor": "treegen.estimators",
    "format_text": "treegen.rules.syntax.formatting",
    "from_model": "treegen.importing",
    "import_file": "treegen.importing",
    "load": "treegen.model",
    "parse": "treegen.model",
}

register_former_modules()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'treegen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
