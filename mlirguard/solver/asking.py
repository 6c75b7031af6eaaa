"""Asks z3, within a budget that counts its steps. The answer is the same on every machine."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto

import z3

from mlirguard.solver.integers import Term, Truth
from mlirguard.solver.whole_numbers import WholeNumbers

# Setting a question up takes about as long as this many steps.
_WORK_OF_ASKING = 10_000
_INT_BLASTING = 2
_EASY = 100_000


class NoModel(Enum):
    IMPOSSIBLE = auto()
    # The budget ran out.
    UNDECIDED = auto()


def _on_bits(context: z3.Context) -> z3.Solver:
    return z3.SolverFor("QF_UFBV", ctx=context)


def _on_whole_numbers(context: z3.Context) -> z3.Solver:
    """With each quotient and remainder a variable, most can be eliminated before any search."""
    return z3.Then("simplify", "purify-arith", "simplify", "solve-eqs", "smt", ctx=context).solver()


def _by_int_blasting(context: z3.Context) -> z3.Solver:
    solver = z3.SimpleSolver(context)
    solver.set("bv.solver", _INT_BLASTING)
    return solver


class Solver:
    """All its questions share `work`. A million steps take a few tenths of a second."""

    def __init__(self, work: int, work_per_question: int | None = None, as_integers: bool = False) -> None:
        """`as_integers` reasons with numbers in place of bits, which suits divisions by constants."""
        self.work_left, self._as_integers = work, as_integers
        self._work_per_question = work_per_question or work

    def solve(self, conditions: Sequence[Truth], wanted: Sequence[Term] = ()) -> list[int] | NoModel:
        """Values of `wanted`, read as signed, under which all the conditions hold."""
        return self._ask(
            _by_int_blasting if self._as_integers else _on_bits, conditions, wanted, self._work_per_question
        )

    def solve_either_way(self, conditions: Sequence[Truth], wanted: Sequence[Term]) -> list[int] | NoModel:
        """As `solve`, but what is not easy for bits is also asked of whole numbers."""
        found = self._ask(_on_bits, conditions, wanted, _EASY)
        if found is not NoModel.UNDECIDED or self.work_left <= 0:
            return found
        whole = WholeNumbers()
        stated, numbers = whole.restated(z3.And(*conditions)), list(map(whole.restated, wanted))
        found = self._ask(_on_whole_numbers, [stated, *whole.facts], numbers, self._work_per_question // 4)
        if found is NoModel.IMPOSSIBLE:
            return found
        if not isinstance(found, NoModel):
            confirmed = self.solve([*conditions, *map(operator.eq, wanted, found)], wanted)
            if not isinstance(confirmed, NoModel):
                return confirmed
        return self.solve(conditions, wanted)

    def _ask(
        self,
        new_solver: Callable[[z3.Context], z3.Solver],
        conditions: Sequence[Truth],
        wanted: Sequence[Term],
        work: int,
    ) -> list[int] | NoModel:
        if self.work_left <= 0:
            return NoModel.UNDECIDED
        # In a context of its own, the search does not depend on what was asked before.
        context = z3.Context()
        solver = new_solver(context)
        solver.set("rlimit", min(self.work_left, work))
        solver.add(z3.And(*conditions).translate(context))
        answer = solver.check()
        self.work_left -= _WORK_OF_ASKING + solver.statistics().get_key_value("rlimit count")
        if answer != z3.sat:
            return NoModel.IMPOSSIBLE if answer == z3.unsat else NoModel.UNDECIDED
        model = solver.model()
        values = (model.eval(term.translate(context), True) for term in wanted)
        return [value.as_signed_long() if z3.is_bv(value) else value.as_long() for value in values]

    def smallest(self, conditions: Sequence[Truth], wanted: Sequence[Term]) -> list[int] | NoModel:
        """As `solve`, with each value in turn as small as the budget lets it become, read without a sign."""
        best = self.solve(conditions, wanted)
        if isinstance(best, NoModel):
            return best
        conditions = list(conditions)
        for position, term in enumerate(wanted):
            low = 0
            while low < (high := best[position] % (1 << term.size())) and self.work_left > 0:
                # Most answers are small, so the bound grows before it bisects.
                bound = min((low + high) // 2, 16 * low + 3)
                found = self.solve([*conditions, z3.ULE(term, bound)], wanted)
                best, low = (best, bound + 1) if isinstance(found, NoModel) else (found, low)
            conditions.append(term == best[position])
        return best
