"""One row at a time, as a service calls a rule engine, beside GoRules ZEN on the same rules.

Run as `python -m benchmarks.rule_engine`.
"""

import datetime
import json
import math
import random
from pathlib import Path

import pandas
import zen

import treegen
from benchmarks.measure import best_times, report

RULES = 100
ROWS = 2_000
REGIONS = [f"region {number}" for number in range(10)]


def zen_graph(*nodes):
    """A decision that runs the nodes in turn. Each is its type and its content."""
    chain = [("inputNode", None), *nodes, ("outputNode", None)]
    return {
        "nodes": [
            {"id": str(place), "name": f"node {place}", "type": kind, "position": {"x": 0, "y": 0}}
            | ({"content": content} if content else {})
            for place, (kind, content) in enumerate(chain)
        ],
        "edges": [
            {"id": f"edge {place}", "type": "edge", "sourceId": str(place), "targetId": str(place + 1)}
            for place in range(len(chain) - 1)
        ],
    }


def zen_engine(*nodes):
    """Its one decision is called "rules"."""
    content = zen.ZenDecisionContent(json.dumps(zen_graph(*nodes)))
    return zen.ZenEngine({"loader": lambda _: content})


def zen_table(inputs, outputs, rows):
    """A first-match table. An input with no field takes whole conditions."""
    names = [*inputs, *outputs]
    content = {
        "hitPolicy": "first",
        "inputs": [
            {"id": name, "name": name} | ({"field": name} if name != "when" else {}) for name in inputs
        ],
        "outputs": [{"id": name, "name": name, "field": name} for name in outputs],
        "rules": [{"_id": str(n), **dict(zip(names, row, strict=True))} for n, row in enumerate(rows)],
    }
    return "decisionTableNode", content


def emitted(model):
    module = {"__name__": "predict"}
    exec(model.to_python(script=False), module)
    return module


def compare(name, rows, theirs, *ours):
    """`ours` are each a title, a function of a row and a target."""
    works = [theirs, *(function for _, function, _ in ours)]
    slow, *times = best_times(*(lambda work=work: list(map(work, rows)) for work in works), repeats=5)
    for (title, _, target), time in zip(ours, times, strict=True):
        detail = f"{time / len(rows) * 1e6:.1f} µs a row against {slow / len(rows) * 1e6:.0f}"
        report(f"{name}: {title}, rows/s over ZEN's", slow / time, at_least=target, detail=detail)


def rule_table():
    """The same rules as a model and as a ZEN table, and rows for them."""
    chance = random.Random(0)
    rules = [
        (REGIONS[n % 10], 10 * (n // 10 + 1), chance.randrange(50), f"plan {n}") for n in range(RULES - 1)
    ]
    model = treegen.parse(
        "input region: text\ninput kg: number\ninput value: number\noutput plan: text\n"
        + "".join(
            f'if region == "{region}" and kg < {kg} and value >= {value}:\n    return "{plan}"\n'
            for region, kg, value, plan in rules
        )
        + 'return "none"'
    )
    cells = [(f'"{region}"', f"< {kg}", f">= {value}", f'"{plan}"') for region, kg, value, plan in rules]
    table = zen_table(["region", "kg", "value"], ["plan"], [*cells, ("", "", "", '"none"')])
    rows = [
        {"region": chance.choice(REGIONS), "kg": chance.randrange(1000) / 10, "value": chance.randrange(200)}
        for _ in range(ROWS)
    ]
    return model, table, rows


def decision_table():
    model, table, rows = rule_table()
    decision, predict = zen_engine(table).get_decision("rules"), emitted(model)["predict"]
    plans = [decision.evaluate(row)["result"]["plan"] for row in rows]
    assert plans == list(map(predict, rows)) == list(map(model.predict_one, rows))
    ours = ("Model.predict_one", model.predict_one, 60), ("the emitted predict", predict, None)
    compare(f"{RULES} rules", rows, decision.evaluate, *ours)


def zen_expressions(**formulas):
    listed = [{"id": name, "key": name, "value": formula} for name, formula in formulas.items()]
    return "expressionNode", {"expressions": listed, "passThrough": True}


def by_zone(home, island, near, far):
    return f"($.zone == 'home' ? {home} : $.zone == 'island' ? {island} : $.zone == 'near' ? {near} : {far})"


def zen_shipping():
    """examples/shipping.rules for complete rows, as one node of formulas and one table."""
    lets = zen_expressions(
        area="upper(trim(postcode))",
        island="country == 'GB' and (startsWith($.area, 'HS') or startsWith($.area, 'ZE')"
        " or startsWith($.area, 'IM'))",
        zone="$.island ? 'island' : country == 'GB' ? 'home'"
        " : country in ['BE', 'DE', 'DK', 'FR', 'IE', 'LU', 'NL'] ? 'near' : 'far'",
        billed_kg="ceil(max([kg, length_cm * width_cm * height_cm / 5000]) * 2) / 2",
        base=by_zone(3.2, 6.5, 7.9, 14.5),
        per_kg=by_zone(0.55, 1.2, 1.35, 4.8),
        handling="contents == 'fragile' ? 2.5 : contents == 'batteries' ? 4 : 0",
        discount="startsWith(lower(coupon), 'staff-') ? 0.5 : member ? 0.1 : 0",
        tariff="($.base + $.per_kg * $.billed_kg + $.handling) * (1 - $.discount)",
        wait="d(ordered).weekday() >= 5 ? 8 - d(ordered).weekday() : 0",
        usual_days=f"$.wait + {by_zone(2, 5, 4, 9)}",
        urgent="d(due).diff(d(ordered), 'day') < $.usual_days",
    )
    quicker = "wait + ceil((usual_days - wait) / 3)"
    nothing, refused = ("null",) * 3, ("'none'", "null", "null")
    rules = [
        ("len(country) != 2 or country in ['AQ', 'BV', 'HM']", *nothing),
        ("kg <= 0 or kg > 500", *nothing),
        ("value < 0", *nothing),
        ("value > cover", *refused),
        ("contents == 'perishable' and zone != 'home'", *refused),
        ("contents == 'batteries' and zone == 'far'", *refused),
        ("billed_kg > 30", "'freight'", "round(max([45, tariff * 1.25]), 2)", "usual_days + 3"),
        ("island", "'ferry'", "round(max([9, tariff]), 2)", "usual_days"),
        ("urgent or contents == 'perishable'", "'express'", "round(tariff * 1.8, 2)", quicker),
        ("zone == 'home' and value >= 75", "'post'", "0", "usual_days"),
        ("", "'post'", "round(tariff, 2)", "usual_days"),
    ]
    return zen_engine(lets, zen_table(["when"], ["carrier", "price", "days"], rules))


def parcel(chance):
    ordered = datetime.date(2025, 1, 1) + datetime.timedelta(chance.randrange(365))
    return {
        "country": chance.choice(["GB", "GB", "GB", "DE", "FR", "JP", "US", "AQ"]),
        "postcode": chance.choice(["N1 9GU", " ze1 0aa", "M1 1AE", "10115"]),
        "kg": chance.randrange(1, 400) / 10,
        **{side: float(chance.randrange(5, 60)) for side in ("length_cm", "width_cm", "height_cm")},
        "value": chance.randrange(2_000) / 10,
        "cover": chance.choice([100.0, 500.0]),
        "contents": chance.choice(["general"] * 5 + ["fragile", "batteries", "perishable"]),
        "member": chance.random() < 0.3,
        "coupon": chance.choice(["", "", "STAFF-7"]),
        "ordered": str(ordered),
        "due": str(ordered + datetime.timedelta(chance.randrange(1, 20))),
    }


def shipping():
    model = treegen.load(Path(__file__).parents[1] / "examples" / "shipping.rules")
    engine, predict, chance = zen_shipping(), emitted(model)["predict"], random.Random(0)
    decision = engine.get_decision("rules")
    rows = [parcel(chance) for _ in range(ROWS)]
    for row in rows:
        theirs, ours = decision.evaluate(row)["result"], predict(row)
        assert (theirs.get("carrier"), theirs.get("days")) == (ours["carrier"], ours["days"]), row
        assert math.isclose(theirs.get("price") or 0, ours["price"] or 0), row
    ours = ("the emitted predict", predict, 20), ("Model.predict_one", model.predict_one, None)
    compare("shipping", rows, decision.evaluate, *ours)

    batch, requests = pandas.DataFrame(rows * 10), [{"key": "rules", "context": row} for row in rows * 10]
    assert all(each["success"] for each in engine.evaluate_batch(requests[:ROWS]))
    slow, quick = best_times(lambda: engine.evaluate_batch(requests), lambda: model.predict(batch))
    detail = f"{quick / len(batch) * 1e6:.2f} µs a row against {slow / len(batch) * 1e6:.0f}"
    report(f"shipping: Model.predict on {len(batch):,} rows, rows/s over ZEN's", slow / quick, detail=detail)


if __name__ == "__main__":
    decision_table()
    shipping()
