"""Importing a dbt model: SQL with Jinja in it."""

import re

import jinja2
import pytest

from tests.support import engines
from tests.support.commands import treegen as run
from tests.support.places import optional
from treegen import ModelImportError

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

BAND = "case when x > 1 then 'a' else 'b' end as band"


@pytest.mark.parametrize(
    "sql",
    [
        "{{ config(materialized='incremental', tags=['a']) }} {# it's a comment #}\n"
        "select @ from {{ ref('t') }}",
        "select @ from {{ source('s', 't') }} {% if is_incremental() %} "
        "where d > (select max(d) from {{ this }}) {% endif %}",
        "select {{ dbt_utils.star(ref('t')) }}, @, {{ cents('y') }} as y from t",
        "select @ {{ pass_through_columns() }} from t {{ dbt_utils.group_by(2) }}",
        "select\n{{ key_columns() }}\nid, @ from t",
        "select @ {% for c in columns() %}, sum({{ c }}) as {{ c }}_sum {% endfor %} from t",
        "select @ {% if var('more') %}, y {% elif target.name == 'dev' %}, z {% endif %} from t",
        "{{ setup() }} with a as ({{ union_all(['t', 'u']) }}), b as (select * from a) select @ from b",
        "with t as (select 0 as x) select @ from {{ ref('t') }}",
        "{% set l = [] %}{% do l.append(1) %}{% macro m() %}1{% endmacro %} "
        "select @, cast(y as {{ m() }}) from t",
        "select @, rank() over (partition by y {{ more() }} order by z) from t",
    ],
)
@pytest.mark.parametrize("dialect", ["postgres", "bigquery"])
def test_jinja_outside_the_case_is_no_obstacle(sql, dialect, imported):
    assert imported(sql.replace("@", BAND), dialect=dialect) == imported(BAND, dialect=dialect)


SHAPED = """{% set limits = {'low': 1, 'high': var('top', 5)} %}
select x, case
  {% for name, limit in limits.items() if limit > 0 -%}
  when x <= {{ limit * 2 }} {% if not loop.last %} and x > 0 {% endif %} then '{{ name | upper }}'
  {% endfor %}
  {% if var('strict') and target.type == 'duckdb' %} else '{{ var("home") }}' {% endif %}
end as band from (select unnest([0, 1, 2, 3, 10, 11, 15, null]) as x) as rows_"""


@pytest.mark.parametrize("variables", [{"strict": True, "home": "NL"}, {"strict": False, "top": 7}])
def test_jinja_that_shapes_the_case_is_rendered_as_dbt_does(variables, imported):
    compiled = jinja2.Template(SHAPED).render(var=variables.get, target={"type": "duckdb"})
    model = imported(SHAPED, dialect="duckdb", vars=variables)
    for x, wanted in engines.database("duckdb").query(compiled).rows:
        assert model.predict_one({model.inputs[0]: x}) == wanted


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            "select case when x > 1 then 1\n{% if var('a') %} else 2 {% endif %} end",
            ":2: what prediction computes depends on `var('a')`; give vars=",
        ),
        (
            "select case when x > {% if is_incremental() %} 1 {% else %} 2 {% endif %} then 1 end",
            "dbt compile",
        ),
        (
            "select case {% for v in listed() %} when x = {{ v }} then 1 {% endfor %} end",
            "the loop over listed()",
        ),
        ("select if(n > 1, 1, 0) from (select x {% if a %} + 1 {% endif %} as n from t)", "depends on `a`"),
        (
            "{% set n = 1 %}{% if a %}{% else %}{% set n = 2 %}{% endif %} select if(x > {{ n }}, 1, 0)",
            "on `a`",
        ),
        (
            "{% set l = [1] %}{% set m = l %}{% do m.append(2) %} "
            "select case {% for v in l %} when x = {{ v }} then 1 {% endfor %} end",
            "the loop",
        ),
        ("select case when x > 1 then 1 {{ more_whens() }} end", "{{ more_whens() }} writes part of it"),
        ("select case {{ first_whens() }} when x > 1 then 1 end", "cannot import"),
        ("select case when x > 1 then 1 end {{ times() }} as y", "writes part of it"),
        ("select 1,\n{% if %}", "query.sql:2: this is not Jinja"),
        ("{% include 'x.sql' %}", "this Jinja statement is not read"),
        ("{% for i in range(999) %}{% for j in range(999) %}{% endfor %}{% endfor %}", "loops too long"),
    ],
)
def test_jinja_that_may_shape_the_case_is_refused(sql, message, imported):
    with pytest.raises(ModelImportError, match=re.escape(message)):
        imported(sql, dialect="duckdb")


HOME = 'select case when country = \'{{ var("home", "DE") }}\' then 1 else 0 end as y from t'


def test_a_variable_is_never_compared_as_its_template(imported, tmp_path):
    def is_home(country, **options):
        return imported(HOME, **options).predict_one({"country": country})

    open_inputs = ("country", "'{{ var('home', 'DE') }}'")
    assert imported(HOME).inputs == open_inputs
    assert imported("case country when '{{ var('home', 'DE') }}' then 1 end").inputs == open_inputs
    assert is_home("NL", vars={"home": "NL"}) == is_home("NL", vars='{"home": "NL"}') == 1
    # The default counts once something shows that nothing overrides it.
    assert is_home("DE", vars={}) == 1
    (tmp_path / "dbt_project.yml").write_text("name: shop\n")
    assert is_home("DE") == 1
    (tmp_path / "dbt_project.yml").write_text("name: shop\nvars:\n  home: FR\n")
    assert imported(HOME).inputs == imported(HOME, vars={}).inputs == open_inputs


def test_the_command_takes_variables_in_yaml(tmp_path):
    optional("yaml")
    (tmp_path / "q.sql").write_text(HOME)
    assert 'country == "NL"' in run("import", "q.sql", "--vars", "{home: NL}", cwd=tmp_path).stdout
    for wrong in ("home=NL", "{home:NL}", "{"):
        assert (
            "--vars takes a mapping" in run("import", "q.sql", "--vars", wrong, cwd=tmp_path, expect=2).stderr
        )


@pytest.mark.parametrize(
    ("condition", "inputs"),
    [
        ('{{ cents( "amount" ) }} > 1', ["{{ cents('amount') }}"]),
        (
            "{% set c = 'a' %}{{ cents(c) }} > 1{% set c = 'b' %} or {{ cents(c) }} > 2",
            ["{{ cents('a') }}", "{{ cents('b') }}"],
        ),
        # A macro writes text, which an operator beside it can cut in two.
        ("{{ total() }} * 2 > 1", ["{{ total() }} * 2"]),
        ("x > 1 and {{ either() }} or y > 1", ["x > 1 AND {{ either() }}", "y"]),
        ("x in ({{ codes() }})", ["x IN ({{ codes() }})"]),
        ("{{ dbt.datediff('a', 'b', 'day') }} * 2 > 1", ["{{ dbt.datediff('a', 'b', 'day') }}"]),
        ("s like '{{ prefix }}%'", ["s LIKE '{{ prefix }}%'"]),
        ("s = '{{1,2},{3,4}}' or s like '{%'", ["s"]),
        ("x > {{ 9 ** 9999999999 }}", ["x > {{ (9 ** 9999999999) }}"]),
    ],
)
def test_a_macro_inside_the_case_becomes_an_input(condition, inputs, imported):
    assert (
        list(imported(f"select case when {condition} then 1 end from t", dialect="postgres").inputs) == inputs
    )


def test_a_template_cannot_reach_python(imported):
    model = imported("select case when s = '{{ range.__globals__ }}' then 1 end")
    assert model.inputs == ("s", "'{{ range.__globals__ }}'")


def test_a_column_that_only_some_settings_have_is_imported_or_named(imported):
    sql = "select {% if a %} if(x > 1, 1, 0) as p {% else %} if(x > 2, 1, 0) as q {% endif %} from t"
    assert "line 1: q, which its Jinja writes under other settings" in imported(sql).summary


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_places_are_those_of_the_users_file(ending, imported):
    sql = (
        "{{\nconfig(a=1)\n}}\nselect {% for i in [1, 2] %}\n{{ i }} as c{{ i }},\n{%- endfor %}\n"
        "{{ m() }}, case when x > 1e999 then 1 end"
    )
    with pytest.raises(ModelImportError, match=r"query\.sql:7:26: "):
        imported(sql.replace("\n", ending))
