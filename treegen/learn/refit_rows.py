"""Preparing a table for rules that are already written, once for as many edits of them as it suits."""

from dataclasses import dataclass, field, fields, replace

from treegen.errors import LearnError, option
from treegen.learn.answers import in_order_of_risk
from treegen.learn.data.orders import with_order
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import class_costs, with_notes
from treegen.learn.data.value_lists import is_as_inferred
from treegen.learn.learner import TrainingRows, training_rows
from treegen.learn.recipe import following, warn_of_absent_columns
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import hole_indices
from treegen.rules.notes import noted_weighting
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.tables.frame import Frame
from treegen.tables.outcomes import may_act, require_outcome, with_likely_outcome
from treegen.tables.text import clean

_APART_FROM_ROWS = {
    "costs",
    "cutoff",
    "actions",
    "positive",
    *(each.name for each in fields(ResolvedParameters)),
}
"""The settings that change neither the rows nor their features."""


@dataclass(frozen=True, eq=False)
class RefitRows:
    """A table made ready for fitting one output of a program."""

    whole: Program
    """The program, with its outcome declared if the table shows its answers to be actions."""
    output: str
    frame: Frame
    rows: TrainingRows
    settings: Settings
    """Those that were given, with what the file adds to them."""
    target: str | None
    grows: bool
    """Whether the rows have every column that may be split on."""
    _is_inferred: dict[str, bool] = field(default_factory=dict)

    @property
    def training(self) -> TrainingSet:
        return self.rows.training

    def under(self, settings: Settings) -> "RefitRows":
        """Return the table as other settings read it."""
        return self.for_edited(self.whole, settings) or prepare_rows(
            self.whole, self.frame, settings, self.target, grows=self.grows
        )

    def for_edited(self, whole: Program, settings: Settings) -> "RefitRows | None":
        """Return the same rows for other rules and settings, or None if those would read them otherwise."""
        if self.output not in (output.name for output in whole.outputs):
            return None
        program, settings = _to_learn(whole, self.output, self.frame, settings, self.grows)
        old, params = self.training, _parameters(settings.resolve(program.output.is_regression))
        if (
            _row_settings(settings) != _row_settings(self.settings)
            or (old.monotone is not None and settings.positive != self.settings.positive)
            or params.break_ties_by != old.params.break_ties_by
            or not _reads_alike(old, program)
            or not self._reads_alike_undeclared(program)
            or _outcome_name(whole, self.output) != _outcome_name(self.whole, self.output)
        ):
            return None
        labels = old.data.labels
        output = program.output if program.output.values is None else replace(program.output, values=labels)
        output = with_notes(output, noted_weighting(old.output, labels))
        derived = old.lets[len(old.declared.lets) :] if old.declared else ()
        if derived and old.declared and old.declared.lets != program.lets:
            return None
        training = replace(
            old,
            params=params,
            inputs=_inputs(old, program),
            lets=(*program.lets, *derived),
            output=replace(output, costs=old.output.costs),
            declared=program,
        )
        if labels:
            training = training.with_costs(class_costs(settings, labels) or output.costs)
        return replace(self, whole=whole, rows=self.rows.with_training(training), settings=settings)

    def _reads_alike_undeclared(self, program: Program) -> bool:
        """Tell whether each column whose declaration the program has dropped is inferred to be the same."""
        dropped = [known for known in self.whole.inputs if known.name not in program.kinds]
        for known in dropped:
            if known.name not in self._is_inferred:
                self._is_inferred[known.name] = is_as_inferred(self.frame, known)
        return all(self._is_inferred[known.name] for known in dropped)


def prepare_rows(
    whole: Program,
    frame: Frame,
    settings: Settings,
    target: str | None = None,
    *,
    learns_answers: bool = False,
    grows: bool | None = None,
) -> RefitRows:
    """Prepare the table, and declare its column as the outcome if the rules' answers prove to be actions.

    The columns that the rules do not use are read only if the caller `grows`: by default, if there is a hole.
    """
    output, column = choose_output(whole, frame, target)
    program = queries.for_output(whole, output)
    has_holes = bool(hole_indices(program.root))
    reads_all = has_holes if grows is None else grows
    warn_of_absent_columns(program, settings, frame, reads_all)

    def prepared(declared: Program) -> RefitRows:
        program, full = _to_learn(declared, output, frame, settings, reads_all)
        rows = training_rows(frame, column, full, program, reads_all)
        rows = rows.with_training(replace(rows.training, params=_parameters(rows.training.params)))
        return RefitRows(declared, output, frame, rows, full, target, reads_all)

    # A draft's few answers say nothing of the classes that it is yet to learn.
    is_draft = (
        (learns_answers or has_holes) and len(program.output.values or ()) < 2 and settings.actions is None
    )
    if may_act(program) and not is_draft:
        policy = with_likely_outcome(program, frame, frame.find(column))
        if (outcome := policy.output.outcome) is not None:
            found = prepared(_declaring(whole, policy))
            # Of a table in a database, only the first rows were seen so far.
            if set(labels := found.training.data.labels).isdisjoint(policy.output.values or ()):
                require_outcome(program, replace(outcome, values=labels), labels, frame.origin)
                if program.output.values is None:
                    policy = replace(policy, outputs=(in_order_of_risk(policy, found.rows, settings),))
                return replace(found, whole=_declaring(whole, policy))
    return prepared(whole)


def choose_output(program: Program, frame: Frame, target: str | None) -> tuple[str, str]:
    """Return the output to fit, and the column of its true values."""
    names = [output.name for output in program.outputs]
    if len(names) == 1:
        return names[0], queries.target(program).name if target is None else target
    columns = {output.name: (output.outcome or output).name for output in program.outputs}
    if target is None:
        choices = [(name, column) for name, column in columns.items() if frame.has(column)]
    else:
        choices = [(name, columns[name]) for name in names if target == name]
        choices += [
            (name, target.removeprefix(f"{name}=")) for name in names if target.startswith(f"{name}=")
        ]
    if len(choices) != 1:
        raise LearnError(
            f"the model has several outputs ({', '.join(map(format_name, names))}); choose one with "
            f"{option('target', names[0])}, or {option('target', f'{names[0]}=COLUMN')} "
            "if its column has another name"
        )
    return choices[0]


def _declaring(whole: Program, policy: Program) -> Program:
    """Return the whole program, with one output as `policy` declares it."""
    outputs = tuple(policy.output if each.name == policy.output.name else each for each in whole.outputs)
    return policy if len(outputs) == 1 else replace(whole, outputs=outputs)


def _to_learn(
    whole: Program, output: str, frame: Frame, settings: Settings, grows: bool
) -> tuple[Program, Settings]:
    """Return the rules with what is learned as their only output, and the settings with the file's own."""
    program = queries.for_output(whole, output)
    # No output is known when the rules run, even if the true values are in another column.
    names = (each.name for declared in whole.outputs for each in (declared, declared.outcome) if each)
    predicted = [name for name in names if frame.has(name) and name not in whole.kinds]
    if (outcome := program.output.outcome) is not None:
        if settings.cutoff and settings.actions is None:
            settings = replace(settings, actions=tuple(map(plain_value, queries.labels(program))))
        program = replace(program, outputs=(replace(outcome, comments=program.output.comments),))
    settings = following(program, settings, frame, grows)
    return program, replace(settings, ignore=(*settings.ignore, *predicted))


def _parameters(params: ResolvedParameters) -> ResolvedParameters:
    """Drop the folds if they would choose nothing, since no score is reported."""
    return replace(params, folds=0) if params.prune == "size" and params.max_leaves else params


def _row_settings(settings: Settings) -> dict[str, object]:
    return {name: value for name, value in vars(settings).items() if name not in _APART_FROM_ROWS}


def _outcome_name(whole: Program, output: str) -> str | None:
    return next(each.outcome.name if each.outcome else None for each in whole.outputs if each.name == output)


def _reads_alike(training: TrainingSet, program: Program) -> bool:
    """Tell whether the program's declarations would read the target and each column in the same way."""
    before = training.declared
    assert before is not None
    output, labels = program.output, training.data.labels
    if (output.kind, output.is_regression) != (before.output.kind, before.output.is_regression):
        return False
    if output.values not in (before.output.values, labels) or _named_lets(program) != _named_lets(before):
        return False
    if {score.name for score in program.scores} != {score.name for score in before.scores}:
        return False
    if not all(used.name in training.table.columns for used in queries.used_inputs(program)):
        return False
    features = {feature.name for feature in training.data.features}
    readings = {(known.name, _reading(known)) for known in before.inputs}
    readings |= {(known.name, _reading(known)) for known in training.inputs if known.name in features}
    return all((known.name, _reading(known)) in readings for known in program.inputs)


def _named_lets(program: Program) -> list[nodes.Let]:
    """List the named `let`s that bear on a column's values. A constant that only rules read does not."""
    read = set(names_read(*(let.expression for let in program.lets)))
    named = (let for let in program.lets if not let.anonymous)
    return [let for let in named if let.name in read or not isinstance(let.expression, nodes.Constant)]


def _reading(declared: nodes.Input) -> object:
    """Return all about an input that decides how its column is read and split."""
    values = declared.values
    if declared.kind != "text":
        return declared.kind, declared.optional, values is not None
    unclean = frozenset(value for value in values or () if clean(str(value)) != value)
    return declared.kind, declared.optional, unclean


def _inputs(training: TrainingSet, program: Program) -> tuple[nodes.Input, ...]:
    """Return the program's inputs with their columns' levels, and then those of the other columns."""
    inputs = {declared.name: declared for declared in program.inputs}
    for feature in training.data.features:
        if (declared := inputs.get(feature.name)) is None or not feature.levels or feature.kind == "boolean":
            continue
        if declared.values is not None:
            declared = replace(declared, values=tuple(dict.fromkeys((*declared.values, *feature.levels))))
        inputs[feature.name] = with_order(declared, feature.levels) if feature.is_ranked else declared
    return (*inputs.values(), *(other for other in training.inputs if other.name not in inputs))
