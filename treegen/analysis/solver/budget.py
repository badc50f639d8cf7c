"""The limit on searching. It counts steps, not seconds, so that every machine gives the same verdicts."""

from treegen.errors import option

WORK_LIMIT = 5_000_000
"""Steps of search for one command. A step is about one condition evaluated on one set of inputs."""
_LEAST_SHARE = 200


class OutOfWorkError(Exception):
    """A query has used up its share of the steps, or a walk over many queries has used them all."""


class Work:
    """The steps of search that are left for one command."""

    def __init__(self, limit: int = WORK_LIMIT) -> None:
        self.limit = limit
        self.left = limit
        self._floor = 0

    def begin(self) -> None:
        """Start a query. It may use half of what is left, so that a hard one cannot starve the others."""
        self._floor = self.left - max(self.left // 2, min(self.limit, _LEAST_SHARE))

    def spend_between_queries(self, steps: int) -> None:
        """Charge steps to a walk that makes many queries, which must end when nothing is left."""
        self._floor = 0
        self.spend(steps)

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < self._floor:
            raise OutOfWorkError


def out_of_work(limit: int) -> str:
    """Word the reason why something is undecided when the steps have run out."""
    return f"the search ran into the work limit of {limit:,} steps ({option('work_limit')})"
