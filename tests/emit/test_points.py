"""The table of points of a scorecard."""

import treegen
from treegen.emit.points import points_tables
from treegen.emit.words.wording import Wording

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


GRADES = """
input grade: text in {"low", "fair", "high", "top"}
output price: number
score points = sum:
    tree:
        if grade == "low":
            return 1
        elif grade == "top":
            return 3
        return 2
return points
"""


def tables_of(text):
    return points_tables(Wording(treegen.parse(text).program, "en"))


def test_the_trees_of_one_input_are_merged_and_add_up_as_on_paper():
    (grid,) = (table.grid() for table in tables_of(SEVERAL_TREES))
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
    assert tables_of("input x: number\noutput y: number\nreturn x") == []


def test_a_scale_keeps_its_order_but_a_script_lists_something_else_last():
    (table,) = tables_of(GRADES)
    bands = [band.text for band in table.characteristics[0].bands]
    assert bands == [
        "low",
        "fair, high, something else or unknown",
        "top",
    ]
    assert "- top → +3 points\n- fair, high or something else → +2" in treegen.parse(GRADES).to_questions()


def test_a_score_called_points_is_titled_by_the_output():
    assert [table.title for table in tables_of(GRADES)] == ["Scorecard for price"]
