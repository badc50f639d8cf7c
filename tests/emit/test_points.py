"""The table of points of a scorecard."""

import treegen
from treegen.emit.points import points_grids

SEVERAL_TREES = """
input age: number
input home: text in {"owner", "parents", "rent"}
output risk: number

score points = sum from 0.1:
    tree:
        if age > 60:
            return 0.2 rows 10 because "Retired"
        else:
            return 0 rows 90
    tree:
        return 0.2
    tree:
        if home == "rent":
            return 1 rows 40
        elif home in {"owner", "parents"}:
            return -1 rows 55
        else:
            return 0 rows 5
    tree:
        if age is missing:
            return 2 rows 4
        elif age >= 25:
            if age < 20:
                return 9
            return 0.1 rows 70
        else:
            return 0.7 rows 26

return points
"""


def test_the_trees_of_one_input_are_merged_and_add_up_as_on_paper():
    (grid,) = points_grids(treegen.parse(SEVERAL_TREES).program)
    assert [grid.header, *grid.rows] == [
        ["Input", "Band", "Points", "Cases", "Reason"],
        ["Start with", "", "+0.3", "", ""],
        ["age", "less than 25", "+0.7", "26", ""],
        ["", "from 25 to 60 inclusive", "+0.1", "", ""],
        ["", "more than 60", "+0.3", "10", "Retired"],
        ["", "unknown", "+2.0", "4", ""],
        ["home", "owner or parents", "-1.0", "55", ""],
        ["", "rent", "+1.0", "40", ""],
        ["", "something else or unknown", "0.0", "5", ""],
    ]


def test_a_tree_has_no_table_of_points():
    assert points_grids(treegen.parse("input x: number\noutput y: number\nreturn x").program) == []
