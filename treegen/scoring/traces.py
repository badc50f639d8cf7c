"""The values of the named `let`s that each row of a table used."""

from treegen.rules.ast.nodes import Program, Value
from treegen.rules.portable.traces import _used_values
from treegen.rules.runtime.evaluator import Evaluator, Outcome
from treegen.rules.runtime.table import Column, Table
from treegen.rules.runtime.trace import Trace


class Tracer:
    """A program made ready to trace its outcomes."""

    def __init__(self, program: Program) -> None:
        self._inputs = [declared.name for declared in program.inputs]
        self._trace = Trace(program)
        self._evaluator = Evaluator(self._trace.program)

    def run(self, outcome: Outcome) -> "UsedValues":
        columns = outcome.calculator.columns
        inputs = Table({name: columns[name] for name in self._inputs if name in columns}, len(outcome.rule))
        lets = self._evaluator.run(inputs).calculator.columns
        return UsedValues(self._trace, outcome.rule.tolist(), lets)


class UsedValues:
    """The `let`s of a table's rows, and the rule that each row reached."""

    def __init__(self, trace: Trace, rules: list[int], lets: dict[str, Column]) -> None:
        self._trace, self._rules = trace, rules
        self._values: dict[str | int, list[Value | None]] = {
            step.name: _as_predictions(lets[step.name]) for step in trace.steps if isinstance(step.name, str)
        }
        self._branches = {
            step.branch: lets[step.branch].data.astype(int).tolist() for step in trace.steps if step.branch
        }
        self._by_way: dict[tuple[int, ...], dict[str, list[Value | None]]] = {}
        """The columns that rows use, by their rule and their branch in each named decision."""

    def of_row(self, row: int) -> dict[str, Value | None]:
        """Return the value of each `let` that the row used, in computing order."""
        if not self._values:
            return {}
        way = (self._rules[row], *(branches[row] for branches in self._branches.values()))
        if way not in self._by_way:
            lets = [
                (name, self._values.get(name), reads[self._branches[branch][row] if branch else 0])
                for name, reads, branch in self._trace.steps
            ]
            self._by_way[way] = _used_values(lets, self._trace.rules[self._rules[row]])
        return {name: values[row] for name, values in self._by_way[way].items()}


def _as_predictions(column: Column) -> list[Value | None]:
    # Adding zero takes the sign off a zero.
    return Column(column.kind, column.data + 0.0, column.levels).to_values()
