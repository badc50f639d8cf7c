"""An error in an expression has its range, its code, and a fix that works."""

import pytest

import treegen

HEAD = "input t: text\ninput x: number\ninput d: date\ninput e: date\ninput b: boolean\n"


def deciding_by(condition):
    return f"{HEAD}output o: number\nif {condition}:\n    return 1\nreturn 2"


def only_error(text):
    with pytest.raises(treegen.RuleError) as caught:
        treegen.parse(text)
    (error,) = caught.value.diagnostics
    assert error.end_line == error.line
    return error, error.excerpt[error.column - 1 : error.end_column - 1]


@pytest.mark.parametrize(
    ("habit", "rest", "instead"),
    [
        ('t.startswith("a")', "", 'starts_with(t, "a")'),
        ("t.lower()", ' == "a"', "lower(t)"),
        ("t.length", " > 2", "length(t)"),
        ("d.year", " == 2020", "year(d)"),
        ('t like "a%"', "", 'starts_with(t, "a")'),
        ('t not like "%a"', "", 'not ends_with(t, "a")'),
        ('t ilike "%A%"', "", 'contains(lower(t), "a")'),
        ('t contains "a"', "", 'contains(t, "a")'),
        ('"a" in t', "", 'contains(t, "a")'),
        ("x ** 2", " > 1", "x * x"),
        ("x ^ 0.5", " > 1", "sqrt(x)"),
        ("x % 2", " == 0", "x - 2 * floor(x / 2)"),
        ("x // 2", " == 0", "floor(x / 2)"),
        ("x between 1 and 3", "", "1 <= x <= 3"),
        ("d - e", " > 3", "days(e, d)"),
    ],
)
def test_a_habit_of_another_language_gets_its_translation(habit, rest, instead):
    error, _ = only_error(deciding_by(habit + rest))
    assert (error.line, error.fix) == (7, f"write {instead}")
    assert treegen.parse(deciding_by(instead + rest)).inputs


@pytest.mark.parametrize(
    ("condition", "code", "marked", "advice"),
    [
        ("today() > d", "unknown-function", "today", "`input today: date`"),
        ("len(t) > 3", "unknown-function", "len", "did you mean length?"),
        ("ABS(x) > 1", "unknown-function", "ABS", "did you mean abs?"),
        ("log(x) > 1", "unknown-function", "log", "give it as an input"),
        ('left(t, 1) == "a"', "unknown-function", "left", "starts_with"),
        ("abs(x, x) > 1", "wrong-arguments", "abs", "abs(NUMBER)"),
        ("max(x) > 1", "wrong-arguments", "max", "max(NUMBER, NUMBER, …)"),
        ("round(1.5, x) > 1", "wrong-arguments", "x", "round(x, 2)"),
        ("starts_with(t, 1)", "wrong-type", "1", 'quotes: "1"'),
        ("coalesce(x, t) > 1", "wrong-type", "t", "lookup(t, "),
        ('days(d, "2024-13-01") > 1', "wrong-type", '"2024-13-01"', '"2024-01-31"'),
        ('lookup(t, {"a": 1, "b": "c"}) > 1', "wrong-type", '"c"', "a number"),
        ('lookup(t, {"a": 1, "a": 2}) > 1', "duplicate", '"a"', "keep one"),
        ('Job == "a"', "unknown-name", "Job", "input Job: text"),
        ('Job in {"a", "b"}', "unknown-name", "Job", "input Job: text"),
        ('starts_with(Job, "a")', "unknown-name", "Job", "input Job: text"),
        ('lookup(Job, {"a": 1}) > 1', "unknown-name", "Job", "input Job: text"),
        ('hiring < "2024-01-31"', "unknown-name", "hiring", "input hiring: date"),
        ("hiring < d", "unknown-name", "hiring", "input hiring: date"),
        ("not working", "unknown-name", "working", "input working: boolean"),
        ("salary > 1", "unknown-name", "salary", "input salary: number"),
        ('lookup(t, {"a": x}) > 1', "unknown-name", "x", "a `let` that is just a value"),
        ("x == null", "unknown-name", "null", "is missing"),
        ('t === "a"', "syntax", "=", "`==`"),
    ],
)
def test_a_faulty_expression(condition, code, marked, advice):
    error, text = only_error(deciding_by(condition))
    assert (error.line, error.code, text) == (7, code, marked)
    assert advice in error.fix


@pytest.mark.parametrize("quote", "'\"")
def test_a_dash_inside_quotes_is_not_blamed(quote):
    error, _ = only_error(deciding_by(f"t == {quote}18–25{quote}").replace(":\n    return", "\n    return"))
    assert error.fix == "add `:`"


@pytest.mark.parametrize(
    ("body", "line", "code", "words"),
    [
        ("let a = c + 1\nlet c = a\noutput o: number\nreturn a", 7, "cycle", "a reads c, which reads a"),
        ("output o: number\noutput p: text\nreturn o = 1", 8, "incomplete", "add `, p = missing`"),
        ('include "other.rules"\noutput o: number\nreturn 1', 6, "syntax", "a rule file stands alone"),
        ("output o: number\nlet z = x + 1\nreturn z\nexpect x = 2", 9, "unknown-name", "expect a value of o"),
        ("output o: number\nreturn t", 7, "wrong-type", "make the output text"),
        ('output o: number\nlet z:\n if b:\n  return 1\n return "a"\nreturn z', 10, "wrong-type", "one type"),
        ("output o: number\nlet z:\n if b:\n  return 1\nreturn z", 8, "incomplete", "add `else:`"),
        ("output o: number\nlet s = {1, 2}\nreturn s", 8, "wrong-type", "after `in`"),
        ("output o: number\nif b:\n require b\n return 1\nreturn 2", 8, "misplaced", "left margin"),
        ("output o: number\nreturn x + 1 rows 2", 7, "misplaced", "only a constant"),
        ('output o: number costs {"a": 1}\nreturn 1', 6, "wrong-type", "remove `costs`"),
    ],
)
def test_a_faulty_statement(body, line, code, words):
    error, _ = only_error(HEAD + body)
    assert (error.line, error.code) == (line, code)
    assert words in f"{error.message} {error.fix}"


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("old.sql", b"SELECT CASE WHEN x > 1 THEN 1 END\nFROM t", "treegen import old.sql -o old.rules"),
        ("model.pkl", b"\x80\x04N.", "treegen import model.pkl"),
        ("model.txt", b"tree\nversion=v4\n", "treegen import model.txt"),
        ("rows.csv", b"x,y\n1,2\n", "treegen fit rows.csv"),
    ],
)
def test_a_file_of_another_kind_gets_the_command_that_reads_it(name, content, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(treegen.RuleError) as caught:
        treegen.load(name)
    (error,) = caught.value.diagnostics
    assert words in error.fix
    (tmp_path / name).write_text("output y: number\nreturn 1")
    assert treegen.load(name).output == "y"
