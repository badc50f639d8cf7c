"""Print loans.csv. The table is synthetic: no row describes a real person or a real lender's policy.

Run: python examples/make_loans.py > examples/loans.csv
"""

import random

chance = random.Random(7)
print("id,age,income,debt,home,employed,late_payments,status")
for number in range(1, 601):
    age = int(chance.triangular(18, 75, 27))
    income = round(chance.lognormvariate(10.5, 0.4), -2)
    debt = round(income * chance.betavariate(2, 5), -2)
    home = chance.choices(["owner", "rent", "parents"], [age, 35, max(2, 45 - age)])[0]
    employed = chance.random() < 0.85
    late = chance.choices([0, 1, 2, 3, 4], [62, 19, 10, 6, 3])[0]
    if debt / income > 0.45:
        risk = 0.25 if home == "owner" else 0.9
    else:
        risk = 0.8 if late >= 3 else 0.05 if employed else 0.3
    status = "bad" if chance.random() < risk else "good"
    stated_income = "" if chance.random() < 0.03 else f"{income:.0f}"
    print(f"L{number:04},{age},{stated_income},{debt:.0f},{home},{str(employed).lower()},{late},{status}")
