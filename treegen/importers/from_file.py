"""Importing a model from a file, whose format is recognised by its content."""

import os
import pickle
import re
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from treegen.errors import ModelImportError, option, require
from treegen.files import StrPath
from treegen.importers.catboost import CatBoostFile, cbm_as_json
from treegen.importers.fields import parse_json, parse_ubjson
from treegen.importers.lightgbm import read_lightgbm_dump, read_lightgbm_text
from treegen.importers.lowering.assemble import Imported, lower
from treegen.importers.lowering.columns import SourceFeatures
from treegen.importers.options import ImportOptions
from treegen.importers.source import SourceModel
from treegen.importers.xgboost import XGBoostFile
from treegen.rules.ast.limits import MAX_FILE_BYTES

_NATIVE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:tree\r?\n|[{\[])|CBM1")
_UBJSON = re.compile(rb"\{[iUIlL]")
# A mark, or else 136 bytes of settings and then the objective and the booster, each after its length.
_OLD_XGBOOST = re.compile(rb"binf|.{137}\0{7}[\w:]+.\0{7}(?:gbtree|dart|gblinear)", re.DOTALL)
# Pickle protocols 2 to 5, then the compressors of joblib.dump: zlib, gzip, bzip2, xz, lzma and lz4.
_PICKLE = re.compile(
    rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\x00|\x04\x22\x4d\x18"
)
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib")


def from_file(path: StrPath, trust_pickle: bool, options: ImportOptions) -> Imported:
    """Import a library's own file, or a pickle if it is trusted. Errors start with the path."""
    try:
        if options.dialect is not None:
            raise ModelImportError(f"{option('dialect')} is for a file whose name ends in .sql")
        with open(path, "rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if _is_pickle(content, Path(path)):
            return _from_pickle(path, trust_pickle, options)
        return from_native(content, options)
    except ModelImportError as error:
        raise ModelImportError(f"{os.fspath(path)}: {error}") from error.__cause__


def from_native(content: bytes, options: ImportOptions) -> Imported:
    """Import the bytes of a library's own file. Only CatBoost's `.cbm` needs the library."""
    source = _read_native(content, options)
    return lower(source, SourceFeatures.of_table(source, options))


def looks_like_model(content: bytes, path: Path) -> bool:
    """Whether a file starts as a pickle or a library's own file does. Any JSON may be one."""
    return bool(_NATIVE.match(content) or _OLD_XGBOOST.match(content)) or _is_pickle(content, path)


def _is_pickle(content: bytes, path: Path) -> bool:
    return not _NATIVE.match(content) and (bool(_PICKLE.match(content)) or path.suffix in _PICKLE_SUFFIXES)


def _read_native(content: bytes, options: ImportOptions) -> SourceModel:
    if _OLD_XGBOOST.match(content):
        raise ModelImportError(
            "it is in the old binary format of XGBoost; "
            'load it with XGBoost 1.0 to 3.0, and call save_model("model.json")'
        )
    if not _NATIVE.match(content):
        raise ModelImportError("it is not a LightGBM, XGBoost or CatBoost model, or a pickle")
    if len(content) > MAX_FILE_BYTES:
        raise ModelImportError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MB")
    if _UBJSON.match(content):
        return XGBoostFile(parse_ubjson(content), options).model()
    try:
        text = (cbm_as_json(content) if content.startswith(b"CBM1") else content).decode("utf-8-sig").lstrip()
    except UnicodeDecodeError as error:
        raise ModelImportError(f"it is not UTF-8 text, at byte {error.start:,}") from None
    if text.startswith("tree"):
        source = read_lightgbm_text(text)
    elif not isinstance(document := parse_json(text, "it"), dict):
        raise ModelImportError(
            "it is a JSON list, as from XGBoost's dump_model, which omits the intercept; use save_model"
        )
    elif "learner" in document:
        return XGBoostFile(document, options).model()
    elif "tree_info" in document:
        source = read_lightgbm_dump(document)
    elif "features_info" in document:
        source = CatBoostFile(document).model()
    else:
        raise ModelImportError(
            "it is JSON, but neither XGBoost's (with `learner`), LightGBM's (with `tree_info`) "
            "nor CatBoost's (with `features_info`)"
        )
    options.refuse_xgboost_settings(source.description)
    return source


def _from_pickle(path: StrPath, trust_pickle: bool, options: ImportOptions) -> Imported:
    if not trust_pickle:
        raise ModelImportError(
            "it looks like a pickle or joblib file, and loading one can run any code; "
            f"if you trust where it came from, pass {option('trust_pickle', True)}"
        )
    from treegen.importers.from_object import from_fitted
    from treegen.importers.wrappers import refuse_changed_calibration

    # Only a warning tells which version of scikit-learn saved an estimator.
    with warnings.catch_warnings(record=True, action="always") as caught:
        fitted = _unpickled(path)
    for notice in {str(notice.message): notice for notice in caught}.values():
        refuse_changed_calibration(notice.message)
        warnings.warn_explicit(notice.message, notice.category, notice.filename, notice.lineno)
    return from_fitted(fitted, options)


def _unpickled(path: StrPath) -> Any:
    # joblib reads plain pickles too. Unpickling runs other people's code, which may raise anything.
    load = require("joblib", "a joblib file").load if find_spec("joblib") else pickle.load
    try:
        with open(path, "rb") as stream:
            return load(stream)
    except ModuleNotFoundError as error:
        raise ModelImportError(f"loading it needs the module {error.name}, which is not installed") from error
    except Exception as error:
        raise ModelImportError(
            f"it cannot be loaded as a pickle ({type(error).__name__}: {error})"
        ) from error
