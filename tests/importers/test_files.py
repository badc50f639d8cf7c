"""Damaged and unreasonable model files give a diagnostic, and pickles load only on trust."""

import json
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import joblib
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegen
from tests.importers.mutations import gives_a_model, mutated, valid_files, valid_ubjson
from treegen.errors import ModelImportError
from treegen.importers import from_file
from treegen.importers.lowering import trees
from treegen.importers.options import ImportOptions
from treegen.rules.ast.nodes import same_program


def read(content):
    content = content if isinstance(content, bytes | str) else json.dumps(content)
    return from_file.from_native(
        content.encode() if isinstance(content, str) else content, ImportOptions()
    ).program


def xgboost_document(**tree):
    """A regression of one tree on one feature, in the oldest JSON layout."""
    count = len(tree.get("left_children", "abc"))
    tree = {
        "tree_param": {"num_nodes": str(count)},
        "left_children": [1, -1, -1],
        "right_children": [2, -1, -1],
        "split_conditions": [0.5] * count,
        "split_indices": [0] * count,
        "default_left": [False] * count,
    } | tree
    forest = {"gbtree_model_param": {}, "tree_info": [0], "trees": [tree]}
    learner = {
        "attributes": {},
        "objective": {"name": "reg:squarederror"},
        "learner_model_param": {"base_score": "5E-1", "num_class": "0", "num_feature": "1"},
        "gradient_booster": {"name": "gbtree", "model": forest},
    }
    return {"learner": learner}


def chain(length):
    """Each split has a leaf on its left."""
    count = 2 * length + 1
    lefts = [-1 if place % 2 or place == count - 1 else place + 1 for place in range(count)]
    rights = [-1 if left < 0 else left + 1 for left in lefts]
    return {"left_children": lefts, "right_children": rights, "split_conditions": list(range(count))}


@pytest.mark.slow
def test_mutated_files_give_a_model_or_a_diagnostic():
    models = sum(gives_a_model(mutated(seed)) for seed in range(1500))
    assert 250 < models < 1250


@pytest.mark.parametrize("name", ["lightgbm binary", "dump binary", "xgboost binary", "catboost symmetric"])
def test_a_file_cut_short_is_never_another_model(name):
    text = valid_files()[name].rstrip()
    # A file that ends after its parameters is what LightGBM's own command line writes.
    cuts = [
        text[:end] for end in range(0, len(text), 3) if not text[:end].rstrip().endswith("end of parameters")
    ]
    for cut in cuts:
        with pytest.raises(ModelImportError):
            read(cut)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"left_children": [0, -1, -1]}, "in tree 0, two paths lead to node 0"),
        ({"right_children": [1, -1, -1]}, "two paths lead to node 1"),
        ({"right_children": [7, -1, -1]}, "node 7, which it does not have"),
        ({"right_children": [-1, -1, -1]}, "node -1, which it does not have"),
        ({"split_indices": [4, 0, 0]}, "tests feature 4"),
        ({"split_indices": [-1, 0, 0]}, "tests feature -1"),
        ({"split_indices": [0.5, 0, 0]}, "`split_indices` of tree 0 must hold only whole numbers"),
        ({"split_conditions": [float("nan"), 0, 0]}, "holds NaN"),
        ({"split_conditions": [0, float("inf"), 0]}, "leaf 1 holds inf"),
        ({"split_conditions": [0, 1e308, 0]}, "add up to less than"),
        ({"split_conditions": {}}, "must be a list"),
        ({"tree_param": {"num_nodes": str(10**15)}}, "has 3 entries where 1,000,000,000,000,000 are needed"),
        (chain(trees.DEPTH_LIMIT + 1), "deeper than the limit of 10,000 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faulty_trees(tree, message):
    with pytest.raises(ModelImportError, match=message):
        read(xgboost_document(**tree))


def test_huge_counts_take_no_memory():
    document = xgboost_document(split_indices=[10**12 - 1, 0, 0])
    sizes = document["learner"]["learner_model_param"]
    tracemalloc.start()
    try:
        sizes["num_feature"] = str(10**12)
        assert list(read(document).kinds) == ["x999999999999"]
        sizes["num_class"], document["learner"]["objective"]["name"] = str(10**12), "multi:softprob"
        with pytest.raises(ModelImportError, match="num_class"):
            read(document)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_the_work_on_category_lists_is_bounded(monkeypatch):
    monkeypatch.setattr(trees, "_FREE_WORK", 50_000)
    tree = chain(100)
    tree |= {"split_type": [1] + [0] * 200, "categories": list(range(0, 4000, 2))}
    tree |= {"categories_nodes": [0], "categories_segments": [0], "categories_sizes": [2000]}
    with pytest.raises(ModelImportError, match="too many categories"):
        read(xgboost_document(**tree))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a LightGBM"),
        (b"age,home\n1,2\n", "not a LightGBM"),
        (b'{"a": "\xff"}', "not UTF-8"),
        (b"[" * 200_000, "nests too deeply"),
        (b'{"learner": ' + b"9" * 10_000 + b"}", "not valid JSON"),
        (b'[{"nodeid": 0}]', "dump_model"),
        (b"binf\0\0\0?", "old binary format of XGBoost"),
        (b'{"treegen": 1}', "neither XGBoost's"),
        (b'{"learner": 3}', "`learner` of the model must be an object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files(content, message, tmp_path):
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelImportError, match=f"model: .*{message}"):
        treegen.import_file(tmp_path / "model")


def test_a_file_past_the_size_limit(monkeypatch):
    monkeypatch.setattr(from_file, "MAX_FILE_BYTES", 100)
    with pytest.raises(ModelImportError, match="larger than the limit"):
        read(xgboost_document())


def test_native_files_need_no_library(tmp_path):
    for name, text in valid_files().items():
        (tmp_path / name).write_text(text)
    (tmp_path / "binary").write_bytes(valid_ubjson()[0])
    script = (
        "import pathlib, sys; from treegen import import_file\n"
        "print(len([import_file(path) for path in pathlib.Path(sys.argv[1]).iterdir()]))\n"
        "print({'lightgbm', 'xgboost', 'catboost', 'sklearn', 'pandas'} & set(sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["9", "set()"]


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["model.pkl", "model.json", "model"])
@pytest.mark.parametrize("protocol", range(6))
def test_no_pickle_runs_without_trust(name, protocol, tmp_path):
    (tmp_path / name).write_bytes(pickle.dumps(LeavesAMark(tmp_path / "mark"), protocol))
    with pytest.raises(ModelImportError, match="trust_pickle=True" if protocol > 1 else "pickle"):
        treegen.import_file(tmp_path / name)
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize("compress", [0, 3, ("gzip", 1), ("bz2", 1), ("xz", 1), ("lzma", 1)], ids=str)
def test_trusted_joblib_files(compress, tmp_path):
    model = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    joblib.dump(model, tmp_path / "model", compress)
    with pytest.raises(ModelImportError, match="trust_pickle=True"):
        treegen.import_file(tmp_path / "model")
    assert same_program(
        treegen.import_file(tmp_path / "model", trust_pickle=True).program, treegen.from_model(model).program
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"model": 1}), "dict is not a model"),
        (pickle.dumps(list(range(99)))[:30], "cannot be loaded as a pickle"),
        (b"\x80\x02cno_such_library\nModel\n.", "needs the module no_such_library"),
    ],
    ids=["other object", "cut short", "absent module"],
)
def test_trusted_pickles_that_hold_no_model(content, message, tmp_path):
    (tmp_path / "model.pkl").write_bytes(content)
    with pytest.raises(ModelImportError, match=message):
        treegen.import_file(tmp_path / "model.pkl", trust_pickle=True)


def test_a_model_from_another_version():
    model = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    del model.n_features_in_
    with pytest.raises(ModelImportError, match="library version"):
        treegen.from_model(model)


def test_a_cbm_file_without_catboost(monkeypatch):
    monkeypatch.setattr("treegen.importers.catboost.find_spec", lambda name: None)
    with pytest.raises(ModelImportError, match=r"pip install catboost, or save the model as JSON"):
        read(b"CBM1" + bytes(20))
