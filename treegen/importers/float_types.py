"""Settling which of a pipeline's columns are float32, on which a scaler rounds differently."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from treegen.errors import ModelImportError, option
from treegen.importers.float32_signs import FloatType, ScaledFeature, infer_float_type
from treegen.importers.lowering.source_features import InputColumn, Matrix
from treegen.importers.sklearn.pipelines import FeatureBlock
from treegen.importers.source import SourceModel, SourceSplit
from treegen.rules.syntax.literals import format_name


def settle_float_types(
    source: SourceModel, columns: Sequence[InputColumn], follow: Callable[[], FeatureBlock]
) -> tuple[str, ...]:
    """Set `is_float32` on each column, and return a sentence for the summary if a scaler makes it matter.

    `follow` gives the model's features, for the columns as they are then.
    """
    scaled = _scaled_features(source, columns, follow)
    matrices = dict.fromkeys(column.matrix for column in columns if column.matrix)
    for matrix in matrices:
        if _is_float32(matrix, source, scaled.get(matrix, [])):
            for column in matrix.columns:
                column.is_float32 = True
        elif not matrix.is_in_numpy:
            for column in matrix.columns:
                column.is_float32 = False
    types = {"float32" if all(column.is_float32 for column in m.columns) else "float64" for m in scaled}
    return (f"Its numbers are scaled as {' and '.join(sorted(types))}.",) if types else ()


def _is_float32(matrix: Matrix, source: SourceModel, scaled: list[ScaledFeature]) -> bool:
    """Whether the matrix is float32: by a NumPy table, else the step's record, else the thresholds.

    An Arrow table comes last: scikit-learn widens its float32, but not that of its `to_numpy`.
    """
    dtypes = [column.dtype for column in matrix.columns if column.dtype is not None]
    is_typed = len(dtypes) == len(matrix.columns)
    table_is_float32 = is_typed and np.result_type(*dtypes) == np.float32
    if matrix.is_in_numpy:
        return table_is_float32
    if matrix.fitted_dtype is not None:
        return matrix.fitted_dtype == np.float32
    inferred: FloatType | None = infer_float_type(source, scaled) if scaled else "either"
    if inferred is None and source.splits_at_values and not is_typed:
        name = format_name(scaled[0].in_float64.column.name)
        raise ModelImportError(
            f"rows on its thresholds go one way if {name} is scaled as float32 and another as float64, and "
            f"the pipeline does not show which it was; pass {option('float32', True)} if it is fed float32, "
            f"or else {option('float32', False)}"
        )
    return inferred == "float32" or (inferred != "float64" and table_is_float32)


def _scaled_features(
    source: SourceModel, columns: Sequence[InputColumn], follow: Callable[[], FeatureBlock]
) -> dict[Matrix, list[ScaledFeature]]:
    """Return the tested features that the type changes, by the matrix that they come from."""
    narrow = _followed_as(True, columns, follow)
    wide = _followed_as(False, columns, follow)
    cuts: dict[int, set[float]] = defaultdict(set)
    for tree in source.trees:
        for node in tree.nodes:
            if isinstance(node, SourceSplit):
                cuts[node.feature].update(node.going_left.cuts)
    scaled: dict[Matrix, list[ScaledFeature]] = {}
    for index, (in_float32, in_float64) in enumerate(zip(narrow, wide, strict=True)):
        matrix = in_float64.column.matrix
        if matrix and cuts[index] and len(in_float32.steps) > len(in_float64.steps):
            scaled.setdefault(matrix, []).append(ScaledFeature(in_float32, in_float64, sorted(cuts[index])))
    return scaled


def _followed_as(
    is_float32: bool, columns: Sequence[InputColumn], follow: Callable[[], FeatureBlock]
) -> FeatureBlock:
    """Return the model's features as they would be if all columns had this type."""
    own = {column: column.is_float32 for column in columns}
    for column in own:
        column.is_float32 = is_float32
    block = follow()
    for column, was_float32 in own.items():
        column.is_float32 = was_float32
    return block
