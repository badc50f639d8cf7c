"""The branches of a decision as formulas, indexed so that a long `elif` chain does not cost its square."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property

from treegen.analysis.solver.domains import MISSING_BIT, Axis, lowest_bit
from treegen.analysis.solver.formulas import Box, Formula, Junction, hull

_SHORT = 16


class ElifIndex:
    """A decision's conditions in order, without the `else`. A set of branches is a bit mask."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        self.formulas = formulas
        self.is_long = len(formulas) > _SHORT

    def is_indexed(self, branch: int) -> bool:
        """Whether to leave the branch's negation to `meeting`, as it fits no box and few regions need it."""
        formula = self.formulas[branch]
        return self.is_long and isinstance(formula, Junction) and (formula.is_and or bool(hull(formula)))

    def meeting(self, box: Box, branches: int) -> int:
        """Return those of the branches that may hold somewhere in the box. The others certainly do not."""
        if self.is_long:
            for axis, mask in box.items():
                if (index := self._indexes.get(axis)) is not None:
                    branches &= ~index.apart_from(mask)
        return branches

    @cached_property
    def _indexes(self) -> dict[Axis, "_AxisIndex"]:
        masks: dict[Axis, list[tuple[int, int]]] = {}
        for branch, formula in enumerate(self.formulas):
            for axis, mask in hull(formula).items():
                masks.setdefault(axis, []).append((branch, mask))
        return {axis: _AxisIndex(tests) for axis, tests in masks.items()}


class _AxisIndex:
    """The branches that confine one name, by the first and last cell that they allow."""

    def __init__(self, tests: list[tuple[int, int]]) -> None:
        self._confining = sum(1 << branch for branch, _ in tests)
        self._allowing_missing = sum(1 << branch for branch, mask in tests if mask & MISSING_BIT)
        present = [(branch, mask >> 1) for branch, mask in tests if mask >> 1]
        self._by_first = _PrefixSets((lowest_bit(cells), branch) for branch, cells in present)
        self._by_last = _PrefixSets((-cells.bit_length(), branch) for branch, cells in present)

    def apart_from(self, mask: int) -> int:
        """Return the branches that certainly allow none of these values."""
        meeting = self._allowing_missing if mask & MISSING_BIT else 0
        if cells := mask >> 1:
            starting_in_time = self._by_first.up_to(cells.bit_length() - 1)
            ending_late_enough = self._by_last.up_to(-lowest_bit(cells) - 1)
            meeting |= starting_in_time & ending_late_enough
        return self._confining ^ meeting


class _PrefixSets:
    """Finds, for any key, the set of branches whose key is no greater."""

    def __init__(self, keyed_branches: Iterable[tuple[int, int]]) -> None:
        sets, branches = {}, 0
        for key, branch in sorted(keyed_branches):
            branches = sets[key] = branches | 1 << branch
        self._keys, self._sets = list(sets), [0, *sets.values()]

    def up_to(self, key: int) -> int:
        return self._sets[bisect_right(self._keys, key)]
