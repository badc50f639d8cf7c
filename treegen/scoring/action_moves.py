"""What a change of policy does to a table: each action's volume before and after, and the rows that move."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from treegen.analysis.changes import Difference, Flips
from treegen.analysis.edits import ARROW
from treegen.display import Block, Grid, as_json, percentage
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Value
from treegen.rules.options import positive_class
from treegen.scoring.actions import RateColumns, Volume, action_entries, action_volumes
from treegen.scoring.labels import AS_WRITTEN, ClassNames, class_text
from treegen.scoring.summary import Summary


class Move(NamedTuple):
    """The rows that go from one answer to another. None is no answer."""

    old: Value | None
    new: Value | None
    volume: Volume


class ActionChange(NamedTuple):
    """The volumes of two models' answers, and the moves between them, the largest first."""

    labels: tuple[Value, ...]
    positive: Value | None
    old: Mapping[Value | None, Volume]
    new: Mapping[Value | None, Volume]
    moves: tuple[Move, ...]

    @classmethod
    def of(cls, old: Summary, new: Summary, flips: Flips, truth: Sequence[Value | None] | None) -> Self:
        """Compare the summaries of one table. `truth` has the outcome of each row that the flips point to."""
        policy = (new if new.is_policy else old).program
        positive = positive_class(policy, None)
        outcomes: dict[Any, Counter[Value | None]] = defaultdict(Counter)
        sizes = [1] * len(flips.rows) if flips.sizes is None else flips.sizes.tolist()
        for row, size, before, after in zip(flips.rows.tolist(), sizes, flips.old, flips.new, strict=True):
            outcomes[before, after][None if truth is None else truth[row]] += size
        labels = tuple(dict.fromkeys([*queries.outcomes(policy), *new.labels]))
        moves = []
        for (before, after), counts in outcomes.items():
            rows, known = counts.total(), {label: float(counts[label]) for label in labels}
            moves.append(
                Move(before, after, Volume.of(rows, rows / flips.total, rows - counts[None], known, positive))
            )
        moves.sort(key=lambda move: (-move.volume.rows, class_text(move.old), class_text(move.new)))
        return cls(
            labels, positive, action_volumes(old, positive), action_volumes(new, positive), tuple(moves)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "positive": as_json(self.positive),
            "old": action_entries(self.old),
            "new": action_entries(self.new),
            "moves": [
                {"old": as_json(old), "new": as_json(new), **volume.to_dict()}
                for old, new, volume in self.moves
            ],
        }

    def volume_table(self, names: ClassNames = AS_WRITTEN) -> Grid:
        columns = self._columns()
        lines = [
            [side, names.answer(action), f"{volume.rows:,}", percentage(volume.share), *columns.cells(volume)]
            for side, actions in (("old", self.old), ("new", self.new))
            for action, volume in actions.items()
        ]
        return Grid(["model", "answer", "rows", "share", *columns.titles(names)], lines, {0, 1}, "By answer")

    def move_table(self) -> Grid:
        columns = self._columns()
        lines = [
            [
                class_text(old),
                class_text(new),
                f"{volume.rows:,}",
                percentage(volume.share),
                *columns.cells(volume),
            ]
            for old, new, volume in self.moves
        ]
        return Grid(["from", "to", "rows", "share", *columns.titles()], lines, {0, 1}, "Rows that move")

    def _columns(self) -> RateColumns:
        return RateColumns.of(self.labels, self.positive, list(self.new.values()))


@dataclass(frozen=True, eq=False, kw_only=True)
class PolicyDifference(Difference):
    """A difference on a table, where at least one of the models is a policy of actions."""

    actions: ActionChange

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"actions": self.actions.to_dict()}

    def blocks(self, arrow: str = ARROW) -> list[Block]:
        tables = self.actions.volume_table(), self.actions.move_table()
        return [*super().blocks(arrow), *(table for table in tables if table.rows)]
