"""Which lines keep every input away from a branch."""

from collections.abc import Iterator
from typing import NamedTuple

from treegen.analysis.solver.budget import OutOfWorkError, Work
from treegen.analysis.solver.domains import bits
from treegen.analysis.solver.formulas import Formula, hull, negation
from treegen.analysis.solver.regions import Reach, Region, Space
from treegen.analysis.solver.search import Search
from treegen.rules.ast.nodes import Branch

_MAX_NAMED = 6
_STEPS_PER_LINE = 10


class Obstacle(NamedTuple):
    """A branch that the dead one lies inside, or else one that takes its inputs first."""

    branch: Branch
    encloses: bool
    demand: Formula


class Shadowing:
    """Finds the lines that keep every input away from a branch.

    It has a work limit of its own, so that explaining one verdict cannot cost another.
    """

    def __init__(self, space: Space, work_limit: int) -> None:
        self._search = Search(space, Work(work_limit // 2))
        self._work = Work(work_limit // 2)

    def causes(self, dead: Reach) -> list[Obstacle] | None:
        """Return a minimal set of obstacles that together rule the branch out, in file order.

        The list is empty if the condition can never be true. None means too many, or too hard to find.
        """
        found: list[Obstacle] = []
        region = Region().narrow(dead.formula)
        self._work.begin()
        try:
            while not self._search.is_empty(region):
                cause = self._first_decisive(region, dead)
                if cause is None or len(found) == _MAX_NAMED:
                    return None
                found.append(cause)
                region = region.narrow(cause.demand)
        except OutOfWorkError:
            return None
        return found[::-1]

    def _first_decisive(self, region: Region, dead: Reach) -> Obstacle | None:
        """Return the obstacle at which the region runs empty, applying them from the top of the file."""
        for obstacle in _obstacles(dead):
            self._work.spend(_STEPS_PER_LINE)
            region = region.narrow(obstacle.demand)
            if self._search.is_empty(region):
                return obstacle
        return None


def _obstacles(dead: Reach) -> Iterator[Obstacle]:
    """Yield the branches above and around a dead one that may stand in its way, in file order."""
    path = [dead]
    while parent := path[-1].parent:
        path.append(parent)
    around = hull(dead.formula)
    for reach in reversed(path):
        for place in bits(reach.chain.meeting(around, (1 << reach.place) - 1)):
            yield Obstacle(reach.decision.branches[place], False, negation(reach.chain.formulas[place]))
        if reach is not dead:
            yield Obstacle(reach.branch, True, reach.formula)
