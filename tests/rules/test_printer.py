import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.programs import deep_program, programs
from treegen.rules.ast.nodes import same_program
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

HEAD = "treegen 1\n\ninput x: number\ninput b: boolean\noutput y: number\n\n"


def reads_back(program):
    text = format_program(program)
    again = parse_program(text)
    assert same_program(again, program)
    assert format_program(again) == text
    return text


@pytest.mark.slow
@given(programs() | programs(scores=True) | programs(names=st.text(max_size=3), texts=st.text(max_size=5)))
def test_print_then_parse_is_the_same_program(program):
    reads_back(program)


def test_a_thousand_levels_read_back():
    reads_back(deep_program())


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("x = 1.0", "x == 1"),
        ("x<+1.50e3", "x < 1500"),
        ("x < 1e-07", "x < 1e-7"),
        ("x < -0.0", "x < -0"),
        ("b or x > 1 and not b", "b or (x > 1 and not b)"),
        ("x > 1 and x <= 2", "1 < x <= 2"),
        ("not x > 3", "not (x > 3)"),
        ("not not ((b))", "b"),
        ("`x` in {1, 2, 1,}", "x in {1, 2}"),
    ],
)
def test_canonical_conditions(written, printed):
    text = reads_back(parse_program(f"{HEAD}if {written}:\n\treturn 1\nreturn 2"))
    assert text == f"{HEAD}if {printed}:\n    return 1\nelse:\n    return 2\n"


@pytest.mark.parametrize(
    "formula", ["x - (x - 1)", "x / (x * 2)", "-(x + 1) * -2", "x + 1 + 2", "x + (1 + 2)", "--x"]
)
def test_formulas_keep_their_order(formula):
    assert f"let z = {formula}\n" in reads_back(parse_program(f"{HEAD}let z = {formula}\nreturn 1"))


def test_helpful_parentheses_never_pass_the_limit():
    condition = "b"
    for _ in range(100):
        condition = f"b or not x > 1 and not ({condition})"
    reads_back(parse_program(f"{HEAD}if {condition}:\n return 1\nreturn 2"))


def test_comments_stay_beside_their_rules():
    written = """# heading
treegen 1 # version
# about x
input x: number # metres
output y: number
# first
if x in { # opening
  1, # one
  2 }: # closing
  # above answer
  return 1 # beside answer
  # under answer
# above else
else: # beside else
  if x > 5:
    return 2
  return 3
# example
expect 3 # empty row
# the end"""
    assert reads_back(parse_program(written)) == (
        """# heading
treegen 1  # version

# about x
input x: number  # metres
output y: number

# first
# opening
# one
if x in {1, 2}:  # closing
    # above answer
    return 1  # beside answer
    # under answer
# above else
# beside else
elif x > 5:
    return 2
else:
    return 3

# example
expect 3  # empty row

# the end
"""
    )


def test_long_lists_break_over_lines():
    levels = ", ".join(f'"level {index}"' for index in range(100))
    text = reads_back(parse_program(f"input c: text in {{{levels}}}\noutput y: number\nreturn 1"))
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("one", "other"), [("0", "-0"), ("1", "1 rows 2"), ("1", '1 because "a"'), ("0.1", "0.10000000000000002")]
)
def test_equality_sees_every_bit(one, other):
    assert not same_program(parse_program(f"{HEAD}return {one}"), parse_program(f"{HEAD}return {other}"))
