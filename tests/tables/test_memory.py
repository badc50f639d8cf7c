"""Tables that Python callers hold."""

import collections
import datetime
import decimal
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import dataset

import treegen
from tests.tables.samples import ANSWERS, COLUMNS, MODEL, ROWS, declared, inferred, notices, refusal
from treegen.data import read_inputs
from treegen.tables.frame import as_frame
from treegen.tables.input_reader import typed_inputs

Member = collections.namedtuple("Member", list(COLUMNS))
TABLES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[9, 3, 3, 0, 1]),
    "pandas objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas on Arrow": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Arrow": lambda: pa.table(COLUMNS),
    "Arrow in chunks": lambda: pa.Table.from_batches(pa.table(COLUMNS).to_batches(2)),
    "Arrow batch": lambda: pa.record_batch(COLUMNS),
    "Arrow reader": lambda: pa.table(COLUMNS).to_reader(2),
    "Arrow stream": lambda: SimpleNamespace(__arrow_c_stream__=pa.table(COLUMNS).__arrow_c_stream__),
    "Arrow dataset": lambda: dataset.dataset(pa.table(COLUMNS)),
    "Arrow scanner": lambda: dataset.dataset(pa.table(COLUMNS)).scanner(),
    "Polars lazy": lambda: pl.LazyFrame(COLUMNS),
    "DuckDB": lambda: duckdb.from_arrow(pa.table(COLUMNS)),
    "mappings": lambda: ROWS,
    "generator": lambda: iter(ROWS),
    "mapping of lists": lambda: COLUMNS,
    "named tuples": lambda: [Member(**row) for row in ROWS],
    "record array": lambda: pd.DataFrame(COLUMNS).to_records(index=False),
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_container_gives_the_same_values(kind):
    with notices() as told:
        assert declared(TABLES[kind]()) == inferred(TABLES[kind]()) == COLUMNS
        assert MODEL.predict(TABLES[kind]()).tolist() == ANSWERS
    assert told == []


@pytest.mark.parametrize("wrap", [list, pd.DataFrame, lambda rows: np.array(rows, object)])
def test_columns_without_names_are_the_inputs_in_order(wrap):
    rows = [list(row.values()) for row in ROWS]
    assert declared(wrap(rows)) == COLUMNS
    assert "in this order: city, income" in refusal(declared, wrap([row[1:] for row in rows]))


def test_a_query_computes_only_the_columns_that_the_rules_use():
    odd = '^a "b".*$'
    model = treegen.parse(f"input `{odd}`: number\ninput c: number\noutput y: number\nreturn `{odd}` + 1")
    table = pa.table({"c": ["x", "y"], odd: [1, 2]})
    for query in (
        duckdb.from_arrow(table).project("* REPLACE (error(c) AS c)"),
        pl.from_arrow(table).lazy().with_columns(pl.col("c").cast(int)),
        dataset.dataset(table, table.schema.set(0, pa.field("c", pa.string()))),
        table.to_reader(1),
    ):
        assert model.predict(query).tolist() == [2, 3]
    assert "did you mean Zip?" in refusal(declared, pl.LazyFrame(COLUMNS).rename({"zip": "Zip"}))


@pytest.mark.parametrize("kind", ["Arrow reader", "Arrow stream", "Arrow dataset", "Polars lazy", "DuckDB"])
def test_estimators_take_queries_and_streams(kind):
    with notices() as told:
        tree = treegen.TreeClassifier(prune="none", min_leaf=1).fit(TABLES[kind](), "member")
        assert tree.predict(TABLES[kind]()).tolist() == COLUMNS["member"]
        assert tree.score(TABLES[kind](), "member") == tree.rules_.evaluate(TABLES[kind]()).accuracy == 1
    assert told == []


def test_one_mapping_is_one_row_and_no_rows_get_no_answers():
    assert MODEL.predict(ROWS[1]).tolist() == ["b"]
    for empty in ([], pd.DataFrame(COLUMNS)[:0], pa.table(COLUMNS)[:0], pl.DataFrame(COLUMNS)[:0]):
        assert MODEL.predict_proba(empty).shape == (0, 5)


DAY = datetime.date(2024, 1, 31)
MIDNIGHT = datetime.datetime(2024, 1, 31)
SERIES = {
    **{
        dtype: (pd.Series([1, 0], dtype=dtype), [1.0, 0.0])
        for dtype in ("int8", "uint64", "float16", "float32", "longdouble")
    },
    **{
        dtype: (pd.Series([1, None], dtype=dtype), [1.0, None])
        for dtype in ("Int8", "UInt64", "Float32", "int64[pyarrow]", "double[pyarrow]", "Sparse[float]", "O")
    },
    **{
        f"{dtype} text": (pd.Series(["b", None, "", " a", "a\0b", "a\0c"], dtype=dtype), None)
        for dtype in ("O", "string[python]", "string[pyarrow]", "large_string[pyarrow]")
    },
    **{
        f"{dtype} flags": (pd.Series([True, None, False], dtype=dtype), [True, None, False])
        for dtype in ("boolean", "bool[pyarrow]", "O")
    },
    **{
        dtype: (pd.Series([MIDNIGHT, None], dtype=dtype), [DAY, None])
        for dtype in ("datetime64[s]", "datetime64[ns, Asia/Tokyo]", "timestamp[us][pyarrow]")
    },
    "bool": (pd.Series([True, False]), [True, False]),
    "ISO strings": (pd.Series(["2024-01-31", None]), [DAY, None]),
    "category": (pd.Series(pd.Categorical(["b", None, "a"], ["z", "b", "a"])), ["b", None, "a"]),
    "category of numbers": (pd.Series([3, 1], dtype="category"), ["3", "1"]),
    "category of long numbers": (pd.Categorical.from_codes([0, -1], [2**62 + 1]), [str(2**62 + 1), None]),
    "pd.cut": (pd.cut(pd.Series([1, 7, None]), [0, 5, 10]), ["(0, 5]", "(5, 10]", None]),
    "period": (pd.Series(["2024-01", None], dtype="period[M]"), ["2024-01", None]),
    "decimals": ([decimal.Decimal("0.1"), decimal.Decimal("NaN")], [0.1, None]),
    "every missing value": ([1, None, np.nan, pd.NA, pd.NaT], [1.0, None, None, None, None]),
    "huge integer": ([10**400, -(10**400)], [np.inf, -np.inf]),
    "float32 is widened": (np.array([0.1], np.float32), [float(np.float32(0.1))]),
    "big-endian": (np.array([1.5, 2], ">f8"), [1.5, 2.0]),
    "masked": (np.ma.array([1.0, 2.0], mask=[False, True]), [1.0, None]),
    "NumPy text": (np.array(["b", "a"]), ["b", "a"]),
    "NumPy strings": (np.array(["b", "a"], "T"), ["b", "a"]),
    "NumPy days": (np.array([DAY, "NaT"], "datetime64[D]"), [DAY, None]),
    "Arrow NaN and null": (pa.array([1.0, np.nan, None]), [1.0, None, None]),
    "Arrow halves": (pa.array(np.array([1.5], np.float16)), [1.5]),
    "Arrow nulls": (pa.nulls(2), [None, None]),
    "Arrow decimal": (pa.array([decimal.Decimal("0.1"), None]), [0.1, None]),
    "Arrow string view": (pa.array(["b", None], pa.string_view()), ["b", None]),
    "Arrow dictionaries": (
        pa.chunked_array([pa.array(part).dictionary_encode() for part in ([3, None], [1, 3])]),
        ["3", None, "1", "3"],
    ),
    "Polars integers": (pl.Series([1, None]), [1.0, None]),
    "Polars long integers": (pl.Series([1], dtype=pl.Int128), [1.0]),
    "Polars categories": (pl.Series(["b", None], dtype=pl.Categorical), ["b", None]),
    "Polars times": (pl.Series([MIDNIGHT, None]), [DAY, None]),
}


@pytest.mark.parametrize("kind", SERIES)
def test_every_dtype(kind):
    cells, expected = SERIES[kind]
    expected = expected or ["b", None, "", " a", "a\0b", "a\0c"]
    found = inferred({"x": cells})["x"]
    assert found == expected
    assert list(map(type, found)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("name", "cells", "words"),
    [
        ("income", "5000", '"5000" is not a number: it is text'),
        ("income", 1j, "is not a number"),
        ("income", pd.Timedelta(days=1), "is not a number"),
        ("income", np.timedelta64(1, "D"), "is not a number"),
        ("member", 2, "is not true or false"),
        ("member", "no", "is not true or false"),
        ("joined", "2024-01-31 25:00", "YYYY-MM-DD"),
        ("joined", "31/01/2024", "YYYY-MM-DD"),
        ("joined", np.datetime64("12024-01-31"), "is not a date"),
        ("zip", 7, "7 is not text, such as '007'"),
        ("city", 7, "is not text"),
        ("city", b"Oslo", "is not text"),
        ("city", ["Oslo"], "is not text"),
    ],
)
def test_a_wrong_type_is_refused_with_its_place(name, cells, words):
    message = refusal(declared, [ROWS[0], ROWS[1] | {name: cells}])
    assert f"row 2, column {name}" in message
    assert words in message


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (7, "a table must be"),
        (pd.Series([1]), "a table must be"),
        (pl.Series([1]), "a table must be"),
        (pa.chunked_array([[1]]), "cannot be read as a table"),
        (np.zeros(5), "2 dimensions"),
        ([[1, 2], [3]], "row 2 has 1 value"),
        ([ROWS[0], 7], "all mappings or all lists"),
        (COLUMNS | {"zip": ["1"]}, "column zip has 1 value"),
        (COLUMNS | {"zip": "12345"}, "column zip must be a list"),
        (pd.DataFrame(COLUMNS).rename(columns={"zip": "city"}), "city twice"),
        (pd.DataFrame(COLUMNS).rename(columns={"zip": "Zip"}), "did you mean Zip?"),
    ],
)
def test_what_is_no_usable_table(data, words):
    assert words in refusal(declared, data)


def test_a_stray_word_never_turns_numbers_into_categories():
    assert "row 3, column x" in refusal(inferred, {"x": [1, 2, "oops", 4]})
    with pytest.warns(match="strings that look like numbers"):
        inferred({"x": [str(number) for number in range(20)]})


def test_categories_match_by_name_not_by_code():
    frame = pd.DataFrame(COLUMNS)
    frame["city"] = pd.Categorical(frame["city"], ["Zürich", "Oslo", "New York", "Köln"])
    with notices() as told:
        assert MODEL.predict(frame).tolist() == ANSWERS
    assert told == []


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
def test_long_integers_are_exact_as_text(wrap):
    codes = [12345678901234567, None]
    data = wrap({"id": pd.array(codes) if wrap is pd.DataFrame else codes})
    assert as_frame(data).column("id", "text").to_values() == ["12345678901234567", None]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda array: pd.DataFrame(array, columns=["a", "b"], copy=False)]
)
def test_doubles_are_not_copied(wrap, order):
    model = treegen.parse(
        "input a: number\ninput b: number\noutput y: number\nif b > 3:\n return 1\nreturn 0"
    )
    array = np.array([[1.0, 2.0], [3.0, 4.0]], order=order)
    array.flags.writeable = False
    assert np.shares_memory(read_inputs(model.program, wrap(array)).columns["b"].data, array)
    assert model.predict(wrap(array)).tolist() == [0, 1]


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame])
@pytest.mark.parametrize(
    "rules",
    [
        "if a <= 0.1:\n return 1\nelif b == 0.5 or b is missing:\n return 2",
        "if a == 0.1 or a < 1e-50 or b > 1e300:\n return 1\nelif b >= 0.10000000149011612:\n return 2",
        "let c = a * b\nif c > 0.0100000005:\n return 1",
    ],
)
def test_float32_is_scored_as_the_double_that_it_equals(wrap, rules):
    model = treegen.parse(f"input a: number\ninput b: number\noutput y: number\n{rules}\nreturn 0")
    values = [0.1, 0.5, 0, 1e-45, np.inf, np.nan]
    array = np.array([[a, b] for a in values for b in values], np.float32)
    assert model.predict(wrap(array)).tolist() == model.predict(array.astype(np.float64)).tolist()


def test_float32_reaches_the_evaluator_uncopied():
    model = treegen.parse("input x0: number\noutput y: number\nif x0 > 3:\n return 1\nreturn 0")
    array = np.ones((4, 2), np.float32)
    assert np.shares_memory(
        typed_inputs(as_frame(array), model.program, keep_float32=True).columns["x0"].data, array
    )
    assert read_inputs(model.program, array).columns["x0"].data.dtype == np.float64
