"""The command `diff` on a scorecard of 20 inputs in 6 bands, beside `check` on a plain tree of as many rules.

Run: python -m benchmarks.scorecards. Start-up is included.
"""

import random
import re
import tempfile
from pathlib import Path

from benchmarks import analysis
from benchmarks.measure import report, run_process, treegen_command

INPUTS, CUTS = 20, (10, 20, 30, 40, 50)
DIFF_OVER_CHECK = 5
EDITS = {
    "a band moved": ("x7 < 30", "x7 < 25"),
    "a band's points": (r"(x7 < 30:\s+return) [\d.]+", r"\1 31"),
    "the cut-off": ("total >= 330", "total >= 320"),
}


def scorecard(decimals: int, as_score: bool) -> str:
    """Points with so many decimals, as named decisions or as the trees of a score."""
    chance, names = random.Random(0), [f"x{number}" for number in range(INPUTS)]
    lines = [f"input {name}: number" for name in names] + ["output y: text"]
    lines += ["score total = sum:"] if as_score else []
    for name in names:
        *points, last = sorted(round(chance.uniform(0, 30), decimals) for _ in range(len(CUTS) + 1))
        bands = [f"if {name} < {cut}:\n    return {gain}" for cut, gain in zip(CUTS, points, strict=True)]
        body = "\n".join([*bands, f"return {last}"]).replace("\n", "\n    ")
        block = f"tree:\n    {body}" if as_score else f"let {name}_points:\n    {body}"
        lines.append("  " + block.replace("\n", "\n  ") if as_score else block)
    lines += [] if as_score else [f"let total = {' + '.join(f'{name}_points' for name in names)}"]
    return "\n".join([*lines, "if total >= 330:", '    return "yes"', 'return "no"', ""])


def seconds(folder: str, *words: str, status: int = 0) -> float:
    return min(run_process(treegen_command(*words), folder, status).seconds for _ in range(3))


def main() -> None:
    cards = {
        "whole points": scorecard(0, as_score=False),
        "two decimals": scorecard(2, as_score=False),
        "a score's trees": scorecard(12, as_score=True),
    }
    with tempfile.TemporaryDirectory() as folder:
        tree = analysis.nested_tree(INPUTS * (len(CUTS) + 1))
        Path(folder, "tree.rules").write_text(analysis.text_of(tree))
        checking = seconds(folder, "check", "tree.rules")
        for card, text in cards.items():
            Path(folder, "old.rules").write_text(text)
            for edit, (old, new) in EDITS.items():
                Path(folder, "new.rules").write_text(re.sub(old, new, text))
                took = seconds(folder, "diff", "old.rules", "new.rules", status=1)
                detail = f"{took:.2f} s against {checking:.2f} s"
                report(
                    f"{card}: diff of {edit} / check", took / checking, at_most=DIFF_OVER_CHECK, detail=detail
                )


if __name__ == "__main__":
    main()
