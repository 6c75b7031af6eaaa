"""Asks z3, within a budget that counts its steps. The answer is the same on every machine."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto

import z3

from mlirguard.solver.integers import Term, Truth

# Setting a question up takes about as long as this many steps.
_WORK_OF_ASKING = 10_000
_INT_BLASTING = 2


class NoModel(Enum):
    IMPOSSIBLE = auto()
    # The budget ran out.
    UNDECIDED = auto()


class Solver:
    """All its questions share `work`. A million steps take a few tenths of a second."""

    def __init__(self, work: int, work_per_question: int | None = None, as_integers: bool = False) -> None:
        """`as_integers` reasons with numbers in place of bits, which suits divisions by constants."""
        self.work_left, self._as_integers = work, as_integers
        self._work_per_question = work_per_question or work

    def solve(self, conditions: Sequence[Truth], wanted: Sequence[Term] = ()) -> list[int] | NoModel:
        """Values of `wanted`, read as signed, under which all the conditions hold."""
        if self.work_left <= 0:
            return NoModel.UNDECIDED
        # In a context of its own, the search does not depend on what was asked before.
        context = z3.Context()
        solver = z3.SimpleSolver(context) if self._as_integers else z3.SolverFor("QF_UFBV", ctx=context)
        if self._as_integers:
            solver.set("bv.solver", _INT_BLASTING)
        solver.set("rlimit", min(self.work_left, self._work_per_question))
        solver.add(z3.And(*conditions).translate(context))
        answer = solver.check()
        self.work_left -= _WORK_OF_ASKING + solver.statistics().get_key_value("rlimit count")
        if answer != z3.sat:
            return NoModel.IMPOSSIBLE if answer == z3.unsat else NoModel.UNDECIDED
        model = solver.model()
        return [model.eval(term.translate(context), True).as_signed_long() for term in wanted]
