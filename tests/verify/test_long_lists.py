"""A long list, whose module is asked to go down its rules only once for all its functions."""

import pytest

from treegen import parse
from treegen.emit.code.python import to_python
from treegen.verify import verify

RULES = "".join(f'if x == {code}:\n    return "r{code % 3}"\n' for code in range(210))
LIST = f'input x: number\noutput y: text\n{RULES}if x > 300:\n    return "high"\nreturn "low"\n'


def test_a_long_list_with_guards_and_lets_passes():
    head = "output y: text\nlet twice = x * 2\nrequire x > -9\nrequire twice < 900\n"
    assert verify(parse(LIST.replace("output y: text\n", head)).program).agrees


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x > 300.0", "x >= 300.0"),
        ('else "high"', 'else "low"'),
        ('Rule(211, "high"', 'Rule(211, "low"'),
        ("step = step[0].after", "step = step[9].after"),
    ],
)
def test_a_fault_in_a_long_lists_module_is_caught(old, new):
    program = parse(LIST).program
    module = to_python(program)
    assert old in module
    assert not verify(program, python=module.replace(old, new)).agrees
