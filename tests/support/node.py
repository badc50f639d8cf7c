"""Calling an exported JavaScript module on Node, as a service does."""

import json
import subprocess


def evaluated(folder, model, *expressions):
    """The value of each, or its error, with the module as `m`."""
    (folder / "predict.mjs").write_text(model.to_javascript(), encoding="utf-8")
    calls = ", ".join(f"() => {each}" for each in expressions)
    script = f"""import * as m from "./predict.mjs";
        const tried = (call) => {{ try {{ return call(); }} catch (error) {{ return String(error); }} }};
        console.log(JSON.stringify([{calls}].map(tried)));"""
    done = subprocess.run(
        ["node", "--input-type=module"], input=script.encode(), cwd=folder, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def parsed(payload):
    """The code for a payload as `JSON.parse` gives it, where even `__proto__` is an ordinary key."""
    return f"JSON.parse({json.dumps(json.dumps(payload, default=str))})"
