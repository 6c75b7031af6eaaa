"""The ways in which an op can give floats."""

from enum import Enum, auto


class Rounding(Enum):
    EXACT = auto()
    # It rounds nothing, but common lowerings of it lose the sign of a zero.
    CHOOSES = auto()
    # It rounds once, and IEEE 754 gives the sign of a zero.
    BASIC = auto()
    # The same, unless a loop makes a sum of it.
    ADDS = auto()
    SUMS = auto()
    # In some way of its own, as a function of libm does. So does an op that computes and has no entry here.
    FREE = auto()


ROUNDINGS: dict[str, Rounding] = {}
# Conversions to a narrower float, which round to the nearest, and a tie to even.
NARROWINGS: set[str] = set()
# Loops whose iterations cannot add to each other's results.
NEVER_SUM: set[str] = set()


def enter(dialect: str, names: str, rounding: Rounding) -> None:
    """`names` are separated by spaces."""
    ROUNDINGS.update((f"{dialect}.{name}", rounding) for name in names.split())
