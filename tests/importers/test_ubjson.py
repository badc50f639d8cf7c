"""XGBoost's binary files give the rules that its JSON gives."""

import json

import pytest
import xgboost

import treegen
from tests.importers.fidelity import as_categories, assert_reproduces, training
from tests.importers.mutations import valid_ubjson
from treegen.errors import ModelImportError
from treegen.importers.fields import parse_ubjson
from treegen.rules.ast.nodes import same_program


@pytest.mark.filterwarnings("ignore:.*UBJSON")
@pytest.mark.parametrize(
    ("kind", "task", "name"),
    [
        (xgboost.XGBClassifier, "binary", "model.ubj"),
        (xgboost.XGBClassifier, "multiclass", "model"),
        (xgboost.XGBRegressor, "regression", "model.pkl"),
    ],
)
def test_a_saved_model_under_any_name(kind, task, name, tmp_path):
    frame, target = training(task=task)
    frame = as_categories(frame)
    model = kind(n_estimators=3, max_depth=3, enable_categorical=True).fit(frame, target)
    model.save_model(tmp_path / name)
    model.save_model(tmp_path / "model.json")
    assert (tmp_path / name).read_bytes().startswith(b"{L")
    program = treegen.import_file(tmp_path / name).program
    assert same_program(program, treegen.import_file(tmp_path / "model.json").program)
    assert_reproduces(model, frame, unseen=False, targets=False, program=program)


def test_the_document_is_that_of_the_json():
    for content in valid_ubjson():
        text = xgboost.Booster(model_file=bytearray(content)).save_raw("json")
        assert parse_ubjson(content) == json.loads(text)


def test_each_form_of_container():
    content = b"{i\1a[ZTFU\xffI\1\0]i\1b[#i\1Si\2\xc3\xa9i\1c{$i#i\1i\1k\xffi\1d[$d#i\1\x3d\xcc\xcc\xcd}"
    assert parse_ubjson(content) == {
        "a": [None, True, False, 255, 256],
        "b": ["é"],
        "c": {"k": -1},
        "d": [0.1],
    }


def test_a_file_cut_short():
    content = valid_ubjson()[0]
    for end in range(2, len(content), 37):
        with pytest.raises(ModelImportError, match="not valid UBJSON"):
            parse_ubjson(content[:end])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"[$Z#L\x7f\0\0\0\0\0\0\0", "no count or no content"),
        (b"[$d#L\x7f\0\0\0\0\0\0\0", "cut short"),
        (b"[#i\xff", "0 or more"),
        (b"[" * 5000, "nests too deeply"),
        (b"Si\1\xff}", "not UTF-8"),
        (b"?}", "does not start a value, at byte 5"),
        (b"Z}Z", "more follows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faulty_files(value, message, tmp_path):
    (tmp_path / "model.ubj").write_bytes(b"{i\1a" + value)
    with pytest.raises(ModelImportError, match=f"model.ubj: it is not valid UBJSON: .*{message}"):
        treegen.import_file(tmp_path / "model.ubj")
