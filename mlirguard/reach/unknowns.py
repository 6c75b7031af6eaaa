"""The variables of a question: what the caller chooses, and what is not followed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import z3

from mlirguard.solver import integers
from mlirguard.solver.integers import Term, Truth

# No memory holds more elements.
_SIZE_BITS = 48


class Input(NamedTuple):
    """An integer argument, the size of one of an argument's axes, or one of its elements."""

    position: int
    term: Term
    axis: int | None = None
    indices: tuple[Term, ...] | None = None


class Unknowns:
    def __init__(self) -> None:
        # By the name of the variable.
        self.inputs: dict[str, Input] = {}
        # These hold in every run.
        self.facts: list[Truth] = []
        # These hold in the first iteration of each loop, where a model is most likely to be a real run.
        self.wishes: list[Truth] = []
        self._numbers = itertools.count()

    def fresh(self, width: int) -> Term:
        return integers.variable(f"free {next(self._numbers)}", width)

    def fresh_size(self) -> Term:
        return integers.resized(self.fresh(_SIZE_BITS), 64, signed=False)

    def scalar(self, position: int, width: int) -> Term:
        name = f"argument {position}"
        return self.inputs.setdefault(name, Input(position, integers.variable(name, width))).term

    def size(self, position: int, axis: int) -> Term:
        name = f"size {axis} of {position}"
        term = integers.resized(integers.variable(name, _SIZE_BITS), 64, signed=False)
        return self.inputs.setdefault(name, Input(position, term, axis)).term

    def element(self, position: int, indices: Iterable[Term], width: int) -> Term:
        """A new variable each time, since the element may have been written meanwhile."""
        term = self.fresh(width)
        self.inputs[str(term)] = Input(position, term, indices=tuple(indices))
        return term


def variables_of(term: Term) -> set[str]:
    names, seen, pending = set(), set(), [term]
    while pending:
        if (each := pending.pop()).get_id() not in seen:
            seen.add(each.get_id())
            pending += each.children()
            if z3.is_const(each) and each.decl().kind() == z3.Z3_OP_UNINTERPRETED:
                names.add(each.decl().name())
    return names
