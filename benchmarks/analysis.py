"""`check` and `diff` beside the time to parse the same files, at 1,000 and 10,000 leaves.

Run: python -m benchmarks.analysis
"""

import random
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from benchmarks.measure import best_time, report
from treegen.analysis.changes import Difference
from treegen.analysis.check import check
from treegen.analysis.diff import diff
from treegen.errors import plural
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import Source
from treegen.rules.syntax.parser import parse_program

SIZES = (1_000, 10_000)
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


def flip_an_answer(lines: list[str]) -> list[str]:
    place = next(n for n in range(len(lines) // 2, len(lines)) if 'return "no"' in lines[n])
    return [*lines[:place], lines[place].replace('return "no"', 'return "yes"'), *lines[place + 1 :]]


def add_an_override(lines: list[str]) -> list[str]:
    return ["if x0 < 180:", '    return "no" because "policy"', *lines]


def move_a_threshold(lines: list[str], depth: int) -> list[str]:
    """Lower the first threshold at that depth by one per cent."""
    place = next(n for n, line in enumerate(lines) if line.startswith("    " * depth + "if "))
    cut = lines[place].split()[3].rstrip(":")
    return [*lines[:place], lines[place].replace(cut, f"{float(cut) * 0.99:.9g}"), *lines[place + 1 :]]


def text_of(lines: list[str]) -> str:
    return HEADING + "\n".join(lines) + "\n"


@lru_cache(maxsize=4)
def parsed(text: str) -> tuple[Program, float]:
    """The program, and the time that it took to parse."""
    programs: list[Program] = []
    took = best_time(lambda: programs.append(parse_program(text)), 1)
    return programs[0], took


class Timing(NamedTuple):
    seconds: float
    parsing: float
    outcome: str
    is_complete: bool


def time_check(lines: list[str]) -> Timing:
    text = text_of(lines)
    (program, parsing), source = parsed(text), Source("model", text)
    found = check(program, source)
    is_complete = not any("could not decide" in each.message for each in found)
    took = best_time(lambda: check(program, source), 2)
    return Timing(took, parsing, plural(len(found), "warning"), is_complete)


def time_diff(edit: Callable[[list[str]], list[str]], lines: list[str]) -> Timing:
    """The time includes writing the report."""
    (old, parsing_old), (new, parsing_new) = parsed(text_of(lines)), parsed(text_of(edit(lines)))
    found: list[Difference] = []

    def run() -> str:
        found.append(diff(old, new))
        return str(found[0])

    took = best_time(run, 1)
    outcome = plural(len(found[0].changes), "region")
    return Timing(took, parsing_old + parsing_new, outcome, not found[0].undecided)


def main() -> None:
    shapes = {
        "nested tree": nested_tree,
        "one-key chain": lookup_chain,
        "two-key chain": two_key_chain,
        "flattened tree": flattened_tree,
    }
    for shape, build in shapes.items():
        jobs: dict[str, Callable[[list[str]], Timing]] = {
            "check": time_check,
            "diff, one answer changed": partial(time_diff, flip_an_answer),
            "diff, override on top": partial(time_diff, add_an_override),
        }
        if build is nested_tree:
            jobs["diff, inner threshold moved"] = partial(time_diff, partial(move_a_threshold, depth=5))
            jobs["diff, root threshold moved"] = partial(time_diff, partial(move_a_threshold, depth=0))
        for job, measure in jobs.items():
            small, large = (measure(build(size)) for size in SIZES)
            what, ratio = f"{shape}: {job} / parsing", large.seconds / large.parsing
            detail = f"{large.seconds:.2f} s; {large.outcome}"
            if large.is_complete:
                growth = f"{large.seconds / small.seconds:.1f}x the time of {SIZES[0]:,} leaves"
                report(what, ratio, at_most=3, detail=f"{detail}; {growth}")
            else:
                report(what, ratio, detail=f"{detail}; UNFINISHED at the work limit, so no verdict")


if __name__ == "__main__":
    main()
