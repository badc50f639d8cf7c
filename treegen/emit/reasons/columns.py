"""The columns that hold a row's reasons."""

from treegen.errors import TreegenError, option

_MAX_REASONS = 100


def reason_columns(count: int, positive: object, prefix: str = "") -> list[str]:
    """Check the options `reasons` and `positive`, and name the columns that they add."""
    if not 0 <= count <= _MAX_REASONS:
        raise TreegenError(f"{option('reasons')} takes a number up to {_MAX_REASONS}, not {count}")
    if positive is not None and not count:
        raise TreegenError(f"{option('positive')} goes with {option('reasons', placeholder='N')}")
    return [f"{prefix}reason_{number}" for number in range(1, count + 1)]
