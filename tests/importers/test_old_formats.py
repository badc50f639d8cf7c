"""Files that old versions of LightGBM and XGBoost wrote, with those versions' own predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treegen
from treegen import ModelImportError

FILES = Path(__file__).with_name("old_files")


@pytest.mark.parametrize("name", ["lightgbm-2.1.2.txt", "lightgbm-2.2.3.txt", "lightgbm-2.2.3.json"])
def test_lightgbm_format_v2(name):
    rows, model = pd.read_csv(FILES / "predictions.csv"), treegen.import_file(FILES / name)
    version = Path(name).stem.removeprefix("lightgbm-")
    # The later model has the objective xentropy, which predicts a number.
    scores = np.asarray(model.predict_proba(rows))[:, 1] if version == "2.1.2" else model.predict(rows)
    np.testing.assert_allclose(scores, rows[version], atol=1e-12)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lightgbm-2.1.2.json", "does not record its objective; use save_model"),
        ("forest-2.1.2.txt", "forest in format v2"),
        ("xgboost-0.90.model", "old binary format of XGBoost"),
    ],
)
def test_a_refusal_gives_the_true_reason(name, message):
    with pytest.raises(ModelImportError, match=message):
        treegen.import_file(FILES / name)


@pytest.mark.parametrize("end", ["Tree=1", "cat_threshold"])
def test_format_v2_cut_short(end, tmp_path):
    (tmp_path / "model.txt").write_text((FILES / "lightgbm-2.1.2.txt").read_text().partition(end)[0])
    with pytest.raises(ModelImportError, match="cut short"):
        treegen.import_file(tmp_path / "model.txt")
