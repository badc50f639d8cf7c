"""Print a table of loan applications. It is synthetic: no row describes a real person or a real lender.

Many inputs each add a little to the risk, and the worst grades are rare, as in a lender's own table.
`past` has outcomes. `month` has none yet, and its applicants use more of their credit.

Run: python examples/make_applications.py past > past.csv
"""

import math
import random
import sys

GRADES = "ABCDEFG"
ROWS = {"past": 9000, "month": 1000}


def application(chance: random.Random, is_past: bool) -> dict[str, object]:
    grade = chance.choices(range(len(GRADES)), [22, 30, 25, 13, 7, 2.5, 0.5])[0]
    income = round(chance.lognormvariate(10.7, 0.45), -2)
    debt = round(income * chance.betavariate(2, 6), -2)
    used = min(100, round(chance.betavariate(2, 3) * 100 + (0 if is_past else 15)))
    inquiries = chance.choices(range(6), [50, 25, 12, 7, 4, 2])[0]
    years = min(30, int(chance.expovariate(1 / 6)))
    home = chance.choices(["mortgage", "owner", "rent"], [45, 15, 40])[0]
    is_stated = chance.random() > 0.06
    odds = -4.6 + 0.3 * grade + 3 * debt / income + 0.018 * used + 0.3 * inquiries - 0.1 * min(years, 8)
    odds += 0.5 * (home == "rent") + 0.7 * (not is_stated)
    row = {
        "grade": GRADES[grade],
        "income": f"{income:.0f}",
        "debt": f"{debt:.0f}",
        "credit_used": used,
        "inquiries": inquiries,
        "years_in_job": years if is_stated else "",
        "home": home,
    }
    is_bad = chance.random() < 1 / (1 + math.exp(-odds - 0.6))
    return {**row, "status": "bad" if is_bad else "good"} if is_past else row


if __name__ == "__main__":
    (period,) = sys.argv[1:]
    chance = random.Random(period)
    rows = [application(chance, period == "past") for _ in range(ROWS[period])]
    print(*rows[0], sep=",")
    for row in rows:
        print(*row.values(), sep=",")
