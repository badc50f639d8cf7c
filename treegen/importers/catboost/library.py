"""What needs the catboost package: a model's JSON, and the hashes of categories."""

import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from treegen.errors import ModelImportError, require
from treegen.importers.fields import ModelField, parse_json

_TEXT_OR_EMBEDDING = (
    "it has text or embedding features, which rules cannot compute; "
    "train without text_features and embedding_features"
)


def as_json(model: Any, pool: Any = None) -> bytes:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise ModelImportError(_TEXT_OR_EMBEDDING)
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return path.read_bytes()


def cbm_as_json(content: bytes) -> bytes:
    """Convert a `.cbm` file to JSON. That runs in another process, as a damaged file can crash CatBoost."""
    if find_spec("catboost") is None:
        raise ModelImportError(
            "a .cbm file needs catboost: pip install catboost, or save the model as JSON with "
            'save_model("model.json", format="json", pool=POOL)'
        )
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, input=content, capture_output=True, env=environment)
    if done.returncode == 0:
        return done.stdout
    if _TEXT_OR_EMBEDDING.encode() in done.stderr:
        raise ModelImportError(_TEXT_OR_EMBEDDING)
    cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] if done.returncode == 1 else ""
    raise ModelImportError(f"CatBoost cannot read it ({cause or 'it crashed'!a:.200})")


def hash_table(texts: Sequence[str]) -> list[ModelField]:
    """Return the hashes of the texts. CatBoost shows them only in a model's file, so a stub is saved."""
    catboost = require("catboost", "naming the categories of a CatBoost model that was saved without pool=")
    stub = catboost.CatBoostRegressor(iterations=1, silent=True, allow_writing_files=False, thread_count=1)
    stub.fit([[0, "a"], [1, "a"]], [0, 1], cat_features=[1])
    saved = as_json(stub, catboost.Pool([[0, text] for text in texts], cat_features=[1]))
    document = ModelField(parse_json(saved.decode(), "the hashes"), "the hashes")
    return document["features_info"]["cat_features_hash"].listed()


if __name__ == "__main__":
    loaded = require("catboost", "a .cbm file").CatBoost().load_model(blob=sys.stdin.buffer.read())
    sys.stdout.buffer.write(as_json(loaded))
