"""The commands `check`, `simplify` and `build` on long `elif` lists, start-up and child processes included.

Run: python -m benchmarks.long_lists [RULES [SHAPE...]]. A list has RULES rules, then ten times as many.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import report, run_process, treegen_command
from benchmarks.rule_lists import SHAPES

USUAL_RULES = 200
ABOUT_LINEAR = 15
BUILD_OVER_CHECK = 5
COMMANDS = {
    "check": ("check", "list.rules"),
    "simplify": ("simplify", "list.rules", "-o", "shorter.rules"),
    "build": ("build", "list.rules", "--out", "built"),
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
