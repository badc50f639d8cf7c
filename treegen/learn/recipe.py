"""Between the learner's flags and a file's recipe: obeying what is recorded, and recording what is given."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from treegen.errors import LearnError, nearest, option, warn
from treegen.hyperparameters import LearnerParameters
from treegen.learn.data.orders import typed_order
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.settings import Settings
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Setting, Value
from treegen.rules.constraints import recorded_constraints, without_constraint_comment
from treegen.rules.options import find_label
from treegen.rules.recipe import (
    ALLOWED,
    FORMS,
    LISTS,
    OF_THE_FILE,
    columns_of,
    key_of,
    order_of,
    settings_of,
    with_settings,
    without_settings,
)
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.tables.frame import Frame

OF_GROWING = tuple(name for name in FORMS if name not in OF_THE_FILE)
"""The settings that matter only where a tree is grown: its columns, its method and its limits."""
SIZE_LIMITS = ("max_leaves", "max_depth")
_PRUNING = ("prune", "cp", "confidence")
_METHOD = ("algorithm", "criterion", "categories", "missing", "folds", *_PRUNING)
_MAX_RESPELT = 20
"""How many absent columns are compared with the table's. More than that were dropped, and not misspelt."""
_VERBS = {
    "ignore": "leaves out",
    "only": "allows",
    "monotone": "constrains",
    "ordered": "orders",
    "categorical": "takes as categories",
}


class _Names:
    """Columns, whatever their letter case and outer spaces: next quarter's table may be in capitals."""

    def __init__(self, *groups: Iterable[str]) -> None:
        self._folded = {name.strip().casefold() for group in groups for name in group}

    def __contains__(self, name: str) -> bool:
        return name.strip().casefold() in self._folded


def _banned(program: Program, frame: Frame) -> set[str]:
    """Name what the recipe ignores, also as the table spells it. Of `x` beside `X`, a ban takes only one."""
    listed = set(columns_of(program, "ignore"))
    respelt = _Names(listed.difference(frame.names))
    return listed.union(name for name in frame.names if name in respelt)


def following(program: Program, given: Settings, frame: Frame, grows: bool) -> Settings:
    """Add to the flags what the recipe of a program of one output says. Its method counts if it `grows`."""
    settings = _with_columns(program, _with_weights(program, given, frame), frame)
    settings = with_orders_of(program, settings, frame)
    try:
        settings = with_constraints_of(program, settings, frame)
        if grows:
            settings = _with_lines(settings, _for_growing(program, frame))
    except LearnError as error:
        raise LearnError(f"with the model's recipe, {error}") from None
    if not grows:
        return replace(settings, only=())
    ignored = set(settings.ignore)
    allowed = tuple(name for name in settings.only if _table_name(name, frame) not in ignored)
    if settings.only and not allowed:
        raise LearnError(
            f"every column that the model's recipe allows is left out; name others with {option('only')}"
        )
    return replace(settings, only=allowed)


def under_mark(program: Program, given: Settings, lines: Iterable[Setting], frame: Frame) -> Settings:
    """Add a mark's settings to the flags. Its `only` passes over columns that are since banned or gone."""
    settings = _with_lines(given, lines)
    if given.only or not settings.only:
        return settings
    banned = _Names(given.ignore, columns_of(program, "ignore"))
    allowed = [name for name in settings.only if _has(program, frame, name) and name not in banned]
    if not allowed:
        raise LearnError(
            f"a `grown` line allows only {', '.join(map(format_name, settings.only))}, and each is left out "
            f"or not in {frame.origin}; name others there, or with {option('only')}"
        )
    return replace(settings, only=tuple(allowed))


def _with_lines(given: Settings, lines: Iterable[Setting]) -> Settings:
    """Add to the flags those settings for growing that they leave standing."""
    replaced = replaced_by(given)
    return replace(given, **{line.name: flag_value(line) for line in lines if line.name not in replaced})


def replaced_by(given: Settings) -> set[str]:
    """Name the settings for growing that the flags replace. A preset or a way to prune comes whole."""
    names = {name for name in OF_GROWING if _is_given(given, name)}
    if not names.isdisjoint(_PRUNING):
        names.update((*_PRUNING, "folds"))
    if given.algorithm is not None:
        names.update(_METHOD)
    if given.algorithm == "scorecard":
        names.update((*SIZE_LIMITS, "min_split", "min_gain"))
    return names


def _is_given(given: Settings, name: str) -> bool:
    return bool(given.only) if name == "only" else getattr(given, name) is not None


def warn_of_absent_columns(program: Program, given: Settings, frame: Frame, grows: bool) -> None:
    """Warn where the recipe names a column that the table lacks, and the result may not be what was meant."""
    for name in columns_of(program, "weights"):
        if given.weights is None and not frame.has(name):
            warn(f"{frame.origin} lacks the recipe's weights, {format_name(name)}, so each row counts once")
    for setting, verb in _VERBS.items() if grows else ():
        listed = columns_of(program, setting)
        ruled_out = {*listed, *given.ignore, *columns_of(program, "ignore")}
        others = [name for name in frame.names if name not in ruled_out]
        if setting == "ignore":
            accounted_for, in_table = _Names(ruled_out, program.kinds), _Names(frame.names)
            others = [name for name in others if name not in accounted_for]
            listed = tuple(name for name in listed if name not in in_table)
        absent = [name for name in listed if not _has(program, frame, name)]
        for name in absent[:_MAX_RESPELT]:
            if guess := nearest(name, others, cutoff=0.65):
                warn(
                    f"the recipe {verb} {format_name(name)}, which {frame.origin} lacks; "
                    f"did you mean {format_name(guess)}?"
                )


def warn_of_tested_bans(before: Program, after: Program, frame: Frame) -> None:
    """Warn of each banned column that the rules test, if the ban or the test is new."""
    banned_before = _tested_bans(before, frame)
    for name in _tested_bans(after, frame):
        if name not in banned_before:
            when = "still" if name in queries.used_names(before) else "now"
            warn(f"the rules {when} test {format_name(name)}, which the recipe ignores")


def _tested_bans(program: Program, frame: Frame) -> list[str]:
    banned = _banned(program, frame)
    return (
        sorted(name for name in queries.used_names(program) if _table_name(name, frame) in banned)
        if banned
        else []
    )


def with_orders_of(program: Program, given: Settings, frame: Frame) -> Settings:
    """Add to the flags the recipe's orders, for the columns that the table has."""
    overridden = _Names(given.categorical, given.ordered or ())
    orders = {
        name: order_of(program, name) or ()
        for name in columns_of(program, "ordered")
        if _has(program, frame, name) and name not in overridden
    }
    return replace(given, ordered=orders | (given.ordered or {})) if orders else given


def _has(program: Program, frame: Frame, name: str) -> bool:
    """Whether a name is a column of the table, or a `let`."""
    return frame.has(name) or any(let.name == name for let in program.lets)


def flag_value(line: Setting) -> Any:
    """Return a setting for growing as its flag takes it."""
    if line.columns:
        return line.columns
    value = line.values[0]
    return int(value) if ALLOWED[line.name].flag_type is int and isinstance(value, float) else value


def _with_columns(program: Program, given: Settings, frame: Frame) -> Settings:
    """Add the recipe's lists of columns. No flag lifts a ban."""
    banned = _banned(program, frame)
    for flag, names in (("keep", given.keep), ("only", given.only)):
        if name := next((name for name in names if _table_name(name, frame) in banned), None):
            raise LearnError(
                f"{option(flag)} names {format_name(name)}, which the model's recipe leaves out; "
                "to use it, remove it from `recipe ignore`"
            )

    def listed(name: str, but: _Names) -> Iterator[str]:
        return (each for each in columns_of(program, name) if _has(program, frame, each) and each not in but)

    ignore = (
        *_table_names(given.ignore, frame),
        *(name for name in sorted(banned) if _has(program, frame, name)),
    )
    ordered = _Names(given.ordered or (), columns_of(program, "ordered"))
    return replace(
        given,
        ignore=tuple(dict.fromkeys(ignore)),
        keep=(*given.keep, *listed("keep", but=_Names(ignore))),
        categorical=(*given.categorical, *listed("categorical", but=ordered)),
    )


def _with_weights(program: Program, given: Settings, frame: Frame) -> Settings:
    """Add the recipe's weights of rows and of classes, where the flags give none."""
    settings = given
    if given.weights is None:
        settings = replace(settings, weights=next(filter(frame.has, columns_of(program, "weights")), None))
    if given.class_weight is None and (lines := settings_of(program, "class_weight")):
        values = lines[0].values
        weights: Any = "balanced" if len(values) == 1 else dict(zip(values[::2], values[1::2], strict=True))
        settings = replace(settings, class_weight=weights)
    return settings


def _for_growing(program: Program, frame: Frame) -> Iterator[Setting]:
    """Yield the recipe's settings for growing, with the allowed columns that the table has."""
    algorithms = [line.values[0] for line in settings_of(program, "algorithm")]
    # Beside the scorecard that the recipe has made, a node can only grow into a tree.
    skipped = ("algorithm", "max_leaves") if algorithms == ["scorecard"] and program.scores else ()
    for line in program.recipe:
        if line.name == "only":
            present = tuple(name for name in line.columns if _has(program, frame, name))
            yield replace(line, columns=present or line.columns)
        elif line.name in OF_GROWING and line.name not in skipped:
            yield line


def with_constraints_of(program: Program, given: Settings, frame: Frame) -> Settings:
    """Add the recorded monotone constraints to any that are given. An empty mapping drops them."""
    if given.monotone == {}:
        return given
    directions, positive = _recorded_for(program, given.positive)
    overridden = _Names(given.monotone or ())
    usable = {
        name: way
        for name, way in directions.items()
        if (name in program.kinds or (frame.has(name) and _has_order(name, given, frame)))
        and name not in overridden
    }
    if not usable:
        return given
    return replace(given, monotone=usable | (given.monotone or {}), positive=positive)


def _has_order(name: str, settings: Settings, frame: Frame) -> bool:
    # Format 2 records no orders.
    return name in _Names(settings.ordered or ()) or frame.column(name).kind != "text"


def _recorded_for(program: Program, wanted: object) -> tuple[dict[str, str], Any]:
    """Return the recorded directions and their class, turned round if the other class is `wanted`."""
    directions, positive = recorded_constraints(program)
    if wanted is None:
        return directions, positive
    if positive is None:
        return directions, wanted
    labels = queries.outcomes(program) or (False, True)
    new, old = (find_label("positive", label, labels, LearnError) for label in (wanted, positive))
    if new != old:
        directions = {name: "up" if way == "down" else "down" for name, way in directions.items()}
    return directions, wanted


def growing_lines(given: Settings, frame: Frame, names: Iterable[str] = OF_GROWING) -> list[Setting]:
    """Write those of the settings for growing that the flags give."""
    lines = []
    for name in names:
        value = getattr(given, name)
        if name == "only" and value:
            derived = (formula.partition("=")[0].strip().strip("`") for formula in given.derive)
            lines.append(Setting(name, tuple(dict.fromkeys([*_table_names(value, frame), *derived]))))
        elif _needs_line(given, name):
            lines.append(Setting(name, (), (value if isinstance(value, str) else float(value),)))
    return lines


def _needs_line(given: Settings, name: str) -> bool:
    """Whether a flag says anything but what holds without it."""
    return _is_given(given, name) and bool(getattr(given, name) != getattr(LearnerParameters, name))


def with_growing_recorded(program: Program, output: str, given: Settings, lines: list[Setting]) -> Program:
    """Put settings for growing in the recipe, in place of those that the flags replace."""
    dropped = {name for name in replaced_by(given) if not _needs_line(given, name)}
    owners = {output} if len(program.outputs) > 1 else {None}
    program = without_settings(program, lambda line: line.name in dropped and line.output in owners)
    return with_settings(program, lines, output)


def with_columns_recorded(
    program: Program, output: str, given: Settings, training: TrainingSet, frame: Frame
) -> Program:
    """Record the flags that hold for the whole file: those on columns, weights and constraints."""
    program = _in_inputs_spelling(program, training, frame)
    lines = [Setting(name, _table_names(getattr(given, name), frame)) for name in LISTS]
    ranked = _Names(line.columns[0] for line in training.orders)
    for name, values in (given.ordered or {}).items():
        if frame.has(name) and name not in ranked:
            lines.append(
                Setting("ordered", (frame.find(name),), typed_order(name, frame.column(name), values))
            )
    lines += training.orders
    if given.weights is not None:
        lines.append(Setting("weights", (frame.find(given.weights),)))
    if given.class_weight is not None:
        lines.append(Setting("class_weight", (), _class_weights(given)))
    lines += _constraint_lines(queries.for_output(program, output), given, training)

    def is_lifted(line: Setting) -> bool:
        if line.name == "monotone":
            return given.monotone == {} and line.output in (None, output)
        return line.name == "ordered" and line.columns[0] in _Names(given.categorical)

    program = without_settings(program, is_lifted)
    outputs = (without_constraint_comment(each) if each.name == output else each for each in program.outputs)
    return with_settings(replace(program, outputs=tuple(outputs)), lines, output)


def _in_inputs_spelling(program: Program, training: TrainingSet, frame: Frame) -> Program:
    """Spell the columns of orders and constraints as their inputs are, since `check` goes by those names."""
    if not program.recipe:
        return program
    spellings = {frame.find(known.name): known.name for known in training.inputs if frame.has(known.name)}

    def spelt(name: str) -> str:
        is_column = name not in program.kinds and frame.has(name)
        return spellings.get(frame.find(name), name) if is_column else name

    recipe: list[Setting] = []
    for line in program.recipe:
        if line.name == "monotone":
            names = (spelt(name) if spelt(name) in program.kinds else name for name in line.columns)
            directions = dict(zip(names, line.values, strict=True))
            recipe.append(replace(line, columns=tuple(directions), values=tuple(directions.values())))
        elif line.name == "ordered":
            order = replace(line, columns=(spelt(line.columns[0]),))
            if not any((key_of(other), other.output) == (key_of(order), order.output) for other in recipe):
                recipe.append(order)
        else:
            recipe.append(line)
    return replace(program, recipe=tuple(recipe))


def _table_names(names: Iterable[str], frame: Frame) -> tuple[str, ...]:
    return tuple(_table_name(name, frame) for name in names)


def _table_name(name: str, frame: Frame) -> str:
    return frame.find(name) if frame.has(name) else name


def _class_weights(given: Settings) -> tuple[Value, ...]:
    if not isinstance(given.class_weight, dict):
        return ("balanced",)
    return tuple(
        part for label, weight in given.class_weight.items() for part in (plain_value(label), weight)
    )


def _constraint_lines(program: Program, given: Settings, training: TrainingSet) -> list[Setting]:
    """Write the constraints, if the flags add any or only a comment of format 2 has them."""
    monotone = training.monotone
    if given.monotone == {} or (given.monotone is None and settings_of(program, "monotone")):
        return []
    directions, positive = _recorded_for(program, monotone and monotone.positive)
    directions |= monotone.directions if monotone else {}
    label = float(positive) if type(positive) is int else positive
    return [Setting("monotone", tuple(directions), tuple(directions.values()), label)] if directions else []
