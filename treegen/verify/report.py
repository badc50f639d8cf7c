"""The outcome of a verification, and its wording."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from treegen.display import Block, Displayed
from treegen.errors import plural
from treegen.rules.runtime.table import Row
from treegen.rules.syntax.literals import format_row

_SHOWN_DISAGREEMENTS = 20
_SHOWN_RULES = 20


@dataclass(frozen=True)
class Disagreement:
    """A row on which an export differs from the rules."""

    origin: str
    """Which probe row or data row it is."""
    row: Row
    rule: int
    """The number of the rule that the row reaches."""
    faults: tuple[str, ...]
    """Each wrong part of the target's result, in words."""

    def __str__(self) -> str:
        text = f"{self.origin}, rule {self.rule}: gave {'; '.join(self.faults)}"
        if self.row:
            text += f"\n  when {format_row(self.row.items())}"
        return text


@dataclass(frozen=True)
class TargetResult:
    """How one export did against the rules."""

    name: str
    rows: int = 0
    disagreements: list[Disagreement] = field(default_factory=list)
    failure: str | None = None
    """Why the export did not run at all."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Rows that were not put to the engine, by reason."""
    unchecked: str | None = None
    """Any part of the export that was not run."""
    table: str | None = None
    """The database's table that the rows are from, if the export ran there."""
    unlisted: int = 0
    """Disagreements that were only counted."""
    causes: tuple[str, ...] = ()
    """Each column whose type changes a result or stops the query, and what to do."""

    @property
    def agrees(self) -> bool:
        return self.failure is None and not self.disagreements

    def followed_by(self, batch: "TargetResult", most: int) -> "TargetResult":
        """Add the result on further rows, and list at most so many disagreements."""
        found = [*self.disagreements, *batch.disagreements]
        return replace(
            self,
            rows=self.rows + batch.rows,
            disagreements=found[:most],
            failure=self.failure or batch.failure,
            unlisted=self.unlisted + len(found[most:]),
        )

    def lines(self, most: int | None, noun: str = "row") -> Iterator[str]:
        rows = (
            plural(self.rows, noun) if self.table is None else f"{plural(self.rows, 'row')} of {self.table}"
        )
        if self.failure is not None:
            place = "" if self.table is None else f" on {self.table}"
            yield f"{self.name} failed to run{place}: {self.failure}"
        elif self.agrees:
            yield f"{self.name} agrees with the rules on {rows}."
        else:
            count = len(self.disagreements) + self.unlisted
            yield f"{self.name} disagrees with the rules on {count:,} of {rows}:"
            shown = self.disagreements[:most]
            for disagreement in shown:
                for line in str(disagreement).split("\n"):
                    yield f"  {line}"
            if hidden := count - len(shown):
                listed = f"the first {len(self.disagreements):,}" if self.unlisted else "every one"
                yield f"  and {hidden:,} more; `treegen verify --all` lists {listed}"
        for cause in self.causes:
            yield f"  {cause}"
        for reason, count in self.left_out.items():
            yield f"  {plural(count, 'row')} left out: {reason}."
        if self.unchecked:
            yield f"  Not checked: {self.unchecked}."


@dataclass(frozen=True)
class Report(Displayed):
    """What `Model.verify` found. `agrees` sums it up, and printing it gives the full report."""

    targets: tuple[TargetResult, ...]
    probe_rows: int
    data_rows: int | None
    rules: int
    unreachable: tuple[int, ...]
    """The numbers of the rules that no input can reach."""
    unreached: tuple[int, ...]
    """The numbers of any other rules that no row reached."""
    guards: int = 0
    guards_failed: int = 0
    """How many of the `require` lines stopped some row."""
    table: str | None = None
    """The database's table on which the SQL ran."""
    table_rows: int | None = None
    """The number of rows in that table. `data_rows` of them were checked."""

    @property
    def agrees(self) -> bool:
        return all(target.agrees for target in self.targets)

    @property
    def covered(self) -> int:
        return self.rules - len(self.unreachable) - len(self.unreached)

    def describe(self, most: int | None = _SHOWN_DISAGREEMENTS) -> str:
        """Return the report, with a limit on the disagreements listed for each target."""
        rows = plural(self.probe_rows, "probe row")
        if self.table_rows is not None and self.table_rows != self.data_rows:
            rows += (
                f" and a random sample of {self.data_rows:,} of the {self.table_rows:,} rows of {self.table}"
            )
        elif self.table_rows is not None:
            rows += f" and the {plural(self.table_rows, 'row')} of {self.table}"
        elif self.data_rows is not None:
            rows += f" and {plural(self.data_rows, 'data row')}"
        guards = f" and {self.guards_failed:,} of {plural(self.guards, 'guard')}" if self.guards else ""
        lines = [f"Covered {self.covered:,} of {plural(self.rules, 'rule')}{guards} with {rows}."]
        if self.unreachable:
            lines.append(f"  No input can reach {_listed(self.unreachable)}.")
        if self.unreached:
            lines.append(f"  No row was found for {_listed(self.unreached)}.")
        for target in self.targets:
            lines += target.lines(most, "row" if self.table is None else "probe row")
        return "\n".join(lines)

    def blocks(self) -> list[Block]:
        return [self.describe()]


def _listed(rules: tuple[int, ...]) -> str:
    more = f" and {len(rules) - _SHOWN_RULES:,} more" if len(rules) > _SHOWN_RULES else ""
    return f"{'rule' if len(rules) == 1 else 'rules'} {', '.join(map(str, rules[:_SHOWN_RULES]))}{more}"
