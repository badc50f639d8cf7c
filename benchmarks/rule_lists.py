"""Generated rule files of any length, in the shapes that long policies and trees have."""

import random
from collections.abc import Callable
from functools import partial

FEATURES = 20
HEADING = "".join(f"input x{n}: number\n" for n in range(FEATURES)) + 'output y: text in {"no", "yes"}\n'
Box = dict[int, tuple[float, float]]


def answer(chance: random.Random) -> str:
    no, yes = chance.randint(1, 999), chance.randint(1, 999)
    return f'return "{"no" if no > yes else "yes"}" counts {{"no": {no}, "yes": {yes}}}'


def split(chance: random.Random, box: Box) -> tuple[str, str, Box, Box]:
    """A test that halves the box, its opposite, and the two halves."""
    feature = chance.randrange(FEATURES)
    low, high = box.get(feature, (0.0, 1000.0))
    cut = float(f"{low + (high - low) * chance.uniform(0.3, 0.7):.9g}")
    return (
        f"x{feature} <= {cut}",
        f"x{feature} > {cut}",
        box | {feature: (low, cut)},
        box | {feature: (cut, high)},
    )


def nested_tree(leaves: int) -> list[str]:
    """As a learner writes it: balanced, with a side for missing values on half of the tests."""
    chance = random.Random(0)

    def grow(count: int, box: Box, indent: str, word: str) -> list[str]:
        if count == 1:
            return (
                [f"{indent}else:", f"{indent}    {answer(chance)}"]
                if word == "elif"
                else [indent + answer(chance)]
            )
        test, _, left, right = split(chance, box)
        gap = chance.choice(["", f" or {test.split()[0]} is missing"])
        taken = grow(count // 2, left, indent + "    ", "if")
        return [f"{indent}{word} {test}{gap}:", *taken, *grow(count - count // 2, right, indent, "elif")]

    return grow(leaves, {}, "", "if")


def as_chain(conditions: list[str]) -> list[str]:
    chance = random.Random(0)
    return [
        *(line for each in conditions for line in (f"if {each}:", f"    {answer(chance)}")),
        answer(chance),
    ]


def lookup_chain(leaves: int) -> list[str]:
    return as_chain([f"x0 == {code}" for code in range(leaves - 1)])


def two_key_chain(leaves: int) -> list[str]:
    return as_chain([f"x0 == {code // 100} and x1 == {code % 100}" for code in range(leaves - 1)])


def flattened_tree(leaves: int) -> list[str]:
    """One arm for each leaf of a tree, with the whole path as its condition."""
    chance = random.Random(0)

    def paths(count: int, box: Box, tests: list[str]) -> list[str]:
        if count == 1:
            return [" and ".join(tests)]
        test, opposite, left, right = split(chance, box)
        return paths(count // 2, left, [*tests, test]) + paths(count - count // 2, right, [*tests, opposite])

    return as_chain(paths(leaves - 1, {}, []))


def text_of(lines: list[str]) -> str:
    return HEADING + "\n".join(lines) + "\n"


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
    "nested-tree": lambda rules: text_of(nested_tree(rules)),
    "one-key": lambda rules: text_of(lookup_chain(rules)),
    "two-keys": lambda rules: text_of(two_key_chain(rules)),
    "flattened-tree": lambda rules: text_of(flattened_tree(rules)),
}
