"""Small DMN files, and other people's tools for running them."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.sax.saxutils import escape

from tests.support.places import absent

MODEL = "https://www.omg.org/spec/DMN/20191111/MODEL/"


def definitions(*elements, inputs=None, namespace=MODEL):
    declared = (
        f'<inputData name="{name}"><variable name="{name}" typeRef="{kind}"/></inputData>'
        for name, kind in (inputs or {}).items()
    )
    lines = [f'<definitions xmlns="{namespace}" name="test">', *elements, *declared, "</definitions>"]
    return "\n".join(lines)


def decision(name, logic, *needs):
    required = "".join(
        f'<informationRequirement><requiredDecision href="#{each}"/></informationRequirement>'
        for each in (name.replace(" ", "_") for name in needs)
    )
    return f'<decision id="{name.replace(" ", "_")}" name="{name}">{required}{logic}</decision>'


def text(tag, content):
    return f"<{tag}><text>{escape(content)}</text></{tag}>"


def formula(content):
    return text("literalExpression", content)


def table(inputs, *rules, policy="FIRST", outputs=("<output/>",)):
    """A rule is its entries with `|` between them. `policy` may end in an aggregation."""
    policy, _, aggregation = policy.partition(":")
    head = f'<decisionTable hitPolicy="{policy}"' + f' aggregation="{aggregation}"' * bool(aggregation) + ">"
    columns = (
        each if "<input>" in each else f"<input>{text('inputExpression', each)}</input>" for each in inputs
    )
    lines = [head + "".join([*columns, *outputs])]
    for rule in rules:
        entries = enumerate(rule.split("|"))
        cells = (
            text("inputEntry" if place < len(inputs) else "outputEntry", each) for place, each in entries
        )
        lines.append(f"<rule>{''.join(cells)}</rule>")
    return "\n".join([*lines, "</decisionTable>"])


def modules():
    folder = os.environ.get("TREEGEN_DMN_MODULES")
    return Path(folder or absent("TREEGEN_DMN_MODULES does not name a node_modules with dmn-js and feelin"))


def run_on_feelin(node, folder, jobs, decimal=False):
    """For each file and its rows, the answers: a list for several outputs, and a date as text.

    With `decimal`, arithmetic is done as FEEL defines it, and not in feelin's floats.
    """
    (folder / "node_modules").symlink_to(modules())
    shutil.copy(Path(__file__).with_name("feel_decimals.mjs"), folder)
    script = shutil.copy(Path(__file__).with_name("feel_engine.mjs"), folder)
    request = json.dumps(
        [{"xml": xml, "rows": rows, "decimal": decimal} for xml, rows in jobs],
        default=lambda day: {"$date": str(day)},
    )
    done = subprocess.run([node, script], input=request, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def answers(model, rows):
    """The model's, in the form of `run_on_feelin`."""
    given = (each["prediction"] for each in model.explain(rows))
    listed = [list(each.values()) if isinstance(each, dict) else each for each in given]
    return json.loads(json.dumps(listed, default=str))
