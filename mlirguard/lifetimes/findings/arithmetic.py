"""Puts the proof's conditions to z3, together with the arithmetic that the diagrams take for unknown."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import z3

from mlirguard.lifetimes.domain.bdd import Condition
from mlirguard.lifetimes.domain.values import Formula, Logic, Symbol, Term
from mlirguard.ops.folding import PREDICATES
from mlirguard.solver import integers
from mlirguard.solver.asking import NoModel, Solver
from mlirguard.solver.integers import Truth

_WORK = 6_000_000
_WORK_PER_QUESTION = 1_000_000


class ConditionSolver:
    def __init__(self, logic: Logic) -> None:
        self._solver = Solver(_WORK, _WORK_PER_QUESTION)
        self._logic = logic
        self._variables: dict[Symbol, integers.Term] = {}
        self._facts: dict[Symbol, Truth] = {}
        self._truth: Callable[[Condition], Truth] = logic.translator(
            z3.BoolVal, lambda variable, then, otherwise: z3.If(z3.Bool(f"b{variable}"), then, otherwise)
        )

    def may_hold(self, condition: Condition, symbols: Sequence[Symbol], given: Sequence[Truth] = ()) -> bool:
        """False only if it cannot. `symbols` are all that it rests on."""
        return self._solver.solve([*self._stated(condition, symbols), *given]) is not NoModel.IMPOSSIBLE

    def smallest_example(
        self, condition: Condition, symbols: Sequence[Symbol], shown: Sequence[Symbol], given: Sequence[Truth]
    ) -> dict[Symbol, int] | None:
        """Values of `shown` under which it holds and all the arithmetic is defined."""
        defined = [z3.Not(self._computed(one.formula)[1]) for one in symbols if one.formula]
        stated = [*self._stated(condition, symbols), *given, *defined]
        numbers = self._solver.smallest(stated, [self._variable(symbol) for symbol in shown])
        return None if isinstance(numbers, NoModel) else dict(zip(shown, numbers, strict=True))

    def within(self, symbol: Symbol, low: int, high: int) -> Truth:
        variable = self._variable(symbol)
        return z3.And(max(low, symbol.low) <= variable, variable <= min(high, symbol.high))

    def _stated(self, condition: Condition, symbols: Sequence[Symbol]) -> list[Truth]:
        return [self._truth(condition), *map(self._all_known_of, symbols)]

    def _all_known_of(self, symbol: Symbol) -> Truth:
        if symbol not in self._facts:
            variable = self._variable(symbol)
            facts = [self.within(symbol, symbol.low, symbol.high)]
            for cut in symbol.cuts:
                if symbol.low <= cut < symbol.high:
                    facts.append(self._truth(symbol.at_most[cut]) == (variable <= cut))
            if symbol.formula:
                value, is_undefined = self._computed(symbol.formula)
                facts.append(z3.Or(is_undefined, variable == integers.resized(value, variable.size(), True)))
            self._facts[symbol] = z3.And(facts)
        return self._facts[symbol]

    def _variable(self, symbol: Symbol) -> integers.Term:
        if symbol not in self._variables:
            width = 1 + max(max(bound, ~bound).bit_length() for bound in (symbol.low, symbol.high))
            self._variables[symbol] = integers.variable(f"s{len(self._variables)}", width)
        return self._variables[symbol]

    def _computed(self, formula: Formula) -> tuple[integers.Term, Truth]:
        """Its value, and when it has none."""
        operands = [self._term(term, formula.width) for term in formula.operands]
        if len(operands) == 1:
            return operands[0], z3.BoolVal(False)
        if formula.name in PREDICATES:
            return integers.as_bit(integers.compare(formula.name, *operands)), z3.BoolVal(False)
        return integers.binary(formula.name, *operands), integers.is_undefined(formula.name, *operands)

    def _term(self, term: Term, width: int) -> integers.Term:
        symbol, offset = term
        if symbol is None:
            return integers.constant(offset, width)
        return integers.resized(self._variable(symbol), width, signed=True) + offset
