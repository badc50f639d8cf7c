"""The commands `check`, `simplify` and `build` on long `elif` lists, start-up and child processes included.

Run: python -m benchmarks.long_lists [RULES [SHAPE...]]. A list has RULES rules, then ten times as many.
"""

import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import analysis
from benchmarks.measure import report, run_process, treegen_command

USUAL_RULES = 200
ABOUT_LINEAR = 15
BUILD_OVER_CHECK = 5
COMMANDS = {
    "check": ("check", "list.rules"),
    "simplify": ("simplify", "list.rules", "-o", "shorter.rules"),
    "build": ("build", "list.rules", "--out", "built"),
}


def as_list(numbers: list[str], texts: list[str], conditions: list[str]) -> str:
    chance = random.Random(1)
    lines = [f"input {name}: number" for name in numbers] + [f"input {name}: text" for name in texts]
    lines.append("output y: text")
    for condition in conditions:
        lines += [f"if {condition}:", f'    return "r{chance.randrange(5)}"']
    return "\n".join([*lines, 'return "none"', ""])


def threshold(chance: random.Random, name: str) -> str:
    return f"{name} {chance.choice('<>')} {chance.randrange(1000)}"


def overlapping(inputs: int, rules: int) -> str:
    """Three random thresholds a rule. With few inputs, most of the later rules are shadowed."""
    chance, names = random.Random(0), [f"x{number}" for number in range(inputs)]
    conditions = [
        " and ".join(threshold(chance, name) for name in chance.sample(names, 3)) for _ in range(rules)
    ]
    return as_list(names, [], conditions)


def rate_table(rules: int) -> str:
    """For each region, ten bands of age by ten of amount."""
    conditions = []
    for rule in range(rules):
        region, age, amount = rule // 100, 20 + 5 * (rule // 10 % 10), 1000 * (1 + rule % 10)
        conditions.append(f'region == "R{region}" and age < {age} and amount < {amount}')
    return as_list(["age", "amount"], ["region"], conditions)


def with_sets(rules: int) -> str:
    chance, names = random.Random(0), [f"x{number}" for number in range(5)]
    conditions = []
    for _ in range(rules):
        codes = ", ".join(f'"c{code}"' for code in chance.sample(range(200), 3))
        kind, limit = chance.randrange(20), threshold(chance, chance.choice(names))
        conditions.append(f'code in {{{codes}}} and kind == "k{kind}" and {limit}')
    return as_list(names, ["code", "kind"], conditions)


SHAPES: dict[str, Callable[[int], str]] = {
    "overlapping-5": partial(overlapping, 5),
    "overlapping-20": partial(overlapping, 20),
    "rate-table": rate_table,
    "sets": with_sets,
    "nested-tree": lambda rules: analysis.text_of(analysis.nested_tree(rules)),
    "one-key": lambda rules: analysis.text_of(analysis.lookup_chain(rules)),
    "two-keys": lambda rules: analysis.text_of(analysis.two_key_chain(rules)),
    "flattened-tree": lambda rules: analysis.text_of(analysis.flattened_tree(rules)),
}


def seconds(text: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "list.rules").write_text(text)
        return {
            name: run_process(treegen_command(*words), folder).seconds for name, words in COMMANDS.items()
        }


def main() -> None:
    rules = int(sys.argv[1]) if len(sys.argv) > 1 else USUAL_RULES
    for shape in sys.argv[2:] or SHAPES:
        few, many = seconds(SHAPES[shape](rules)), seconds(SHAPES[shape](10 * rules))
        for name in COMMANDS:
            what, detail = (
                f"{shape}: {name}, ten times {rules:,} rules",
                f"{few[name]:.2f} s to {many[name]:.2f} s",
            )
            report(what, many[name] / few[name], at_most=ABOUT_LINEAR, detail=detail)
        for size, took in ((rules, few), (10 * rules, many)):
            report(
                f"{shape}: build / check, {size:,} rules",
                took["build"] / took["check"],
                at_most=BUILD_OVER_CHECK,
            )


if __name__ == "__main__":
    main()
