"""Decides how sure a fault is, and finds arguments that bring it about."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING

from mlirguard.ir.bindings import ir
from mlirguard.lifetimes.domain.bdd import Condition
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.scalars import LARGEST_COUNT, Scalars, limits
from mlirguard.lifetimes.domain.values import Freedom, Symbol
from mlirguard.lifetimes.findings.faults import Doubt, Fault, Log
from mlirguard.model.program import Program

if TYPE_CHECKING:
    from mlirguard.lifetimes.findings.arithmetic import ConditionSolver

_MOST_ARGUMENTS_SHOWN = 6


class Judge:
    def __init__(self, program: Program, scalars: Scalars) -> None:
        self._program = program
        self._scalars = scalars
        self.logic = logic = scalars.logic
        self._for_some_unknown = logic.eliminator(lambda symbol: symbol.freedom is not Freedom.INPUT)
        self._for_some_outcome = logic.eliminator(lambda symbol: symbol.freedom is Freedom.OUTCOME)

    def weigh(self, fault: Fault, log: Log) -> bool:
        """Set the fault's certainty, and narrow its condition to match. False if it is not worth keeping."""
        logic = self.logic
        possible = unbounded = logic.both(fault.when, fault.running)
        counts = [symbol for symbol in dict.fromkeys(logic.support(possible)) if self._is_count(symbol)]
        for symbol in counts:
            possible = logic.both(possible, self._scalars.within((symbol, 0), 0, LARGEST_COUNT, 64))
            if not possible and log.is_complete(fault):
                self._assume_count(symbol, log)
                return False
        if not possible:
            # Later repeats of this fault were not kept, and may need no such arguments.
            fault.certainty = Certainty.DOUBTFUL
            return True
        avoided = logic.unless(fault.running, fault.when)
        fault.when, certainty = self._grade(possible, avoided)
        if certainty is not Certainty.CERTAIN:
            fault.doubt = Doubt(unbounded, possible, avoided, fault.certainty)
        fault.certainty = max(fault.certainty, certainty)
        return True

    def _grade(self, possible: Condition, avoided: Condition) -> tuple[Condition, Certainty]:
        """A fault is certain for the inputs on which no value of the other unknowns avoids it."""
        logic = self.logic
        if sure := logic.unless(self._for_some_unknown(possible), self._for_some_unknown(avoided)):
            return sure, Certainty.CERTAIN
        if likely := logic.unless(self._for_some_outcome(possible), self._for_some_outcome(avoided)):
            return likely, Certainty.POSSIBLE
        return possible, Certainty.DOUBTFUL

    def solve(self, fault: Fault, log: Log) -> bool:
        """Weigh again with z3, where the fault rests on arithmetic. False if that rules it out."""
        if fault.doubt is None:
            return True
        logic, (unbounded, possible, avoided, at_best) = self.logic, fault.doubt
        symbols = _with_operands([*logic.support(unbounded), *logic.support(avoided)])
        if not any(symbol.formula for symbol in symbols):
            return True
        arithmetic, counts = self._arithmetic, list(filter(self._is_count, symbols))
        fault.certainty = Certainty.DOUBTFUL
        # A count that only enters arithmetic may still be meant to be negative.
        moderate = [arithmetic.within(symbol, -LARGEST_COUNT, LARGEST_COUNT) for symbol in counts]
        if not arithmetic.may_hold(possible, symbols, moderate):
            if log.is_complete(fault) and counts and arithmetic.may_hold(unbounded, symbols):
                for symbol in counts:
                    self._assume_count(symbol, log)
            return not log.is_complete(fault)
        if at_best is Certainty.DOUBTFUL:
            return True
        inputs = [symbol for symbol in symbols if symbol.freedom is Freedom.INPUT]
        chosen = _following_from(inputs, symbols)
        given = [arithmetic.within(symbol, 0, LARGEST_COUNT) for symbol in counts]
        for certainty, least in ((Certainty.CERTAIN, Freedom.DATA), (Certainty.POSSIBLE, Freedom.OUTCOME)):
            is_open = {symbol for symbol in symbols if symbol.freedom >= least} - chosen
            for_some = logic.eliminator(is_open.__contains__)
            when = logic.unless(for_some(possible), for_some(avoided))
            shown = inputs if certainty is Certainty.CERTAIN else []
            if when and (example := arithmetic.smallest_example(when, symbols, shown, given)) is not None:
                fault.certainty, fault.when, fault.example = max(at_best, certainty), when, example
                break
        return True

    @functools.cached_property
    def _arithmetic(self) -> ConditionSolver:
        from mlirguard.lifetimes.findings.arithmetic import ConditionSolver

        return ConditionSolver(self.logic)

    def _assume_count(self, symbol: Symbol, log: Log) -> None:
        log.assumptions[f"{self._name(symbol)} is a size or a count: from 0 to 2^48"] = None

    def _is_count(self, symbol: Symbol) -> bool:
        """A size, or an index argument that the program never expects to be negative."""
        if symbol.freedom is not Freedom.INPUT or symbol.value is None:
            return False
        is_index = isinstance(self._program.type_of(symbol.value), ir.IndexType)
        return symbol.axis is not None or (is_index and not symbol.sign_tested)

    def arguments_for(self, fault: Fault) -> list[str]:
        """Such as `%flag is true` and `%n is 2`: the smallest values that lead to the fault."""
        logic, when = self.logic, fault.when
        found = [self._stated(symbol, number) for symbol, number in fault.example.items()]
        for symbol in dict.fromkeys(logic.support(when)):
            is_flag = (symbol.low, symbol.high) == limits(1)
            # Where the path rests on what is not modelled, any number named here would be a guess.
            if symbol.freedom is not Freedom.INPUT or not (is_flag or fault.certainty is Certainty.CERTAIN):
                continue
            if symbol in fault.example:
                continue
            if len(found) >= _MOST_ARGUMENTS_SHOWN:
                return [*found, "so on"]
            parts = self._scalars.intervals(symbol)
            if self._is_count(symbol):
                parts = [part for part in parts if part[1] >= 0 and part[0] <= LARGEST_COUNT]
            options = [(min(max(low, 0), high), logic.both(when, within)) for low, high, within in parts]
            forget = logic.eliminator(functools.partial(operator.is_, symbol))
            if len({forget(narrowed) for _, narrowed in options}) > 1:
                number, when = min(
                    (one for one in options if one[1]), key=lambda one: (one[0] < 0, abs(one[0]))
                )
                found.append(self._stated(symbol, number))
        return found

    def unmodelled_value(self, fault: Fault) -> int | None:
        """A value that the fault depends on, and whose behaviour is not modelled."""
        symbols = self.logic.support(fault.when)
        return next(
            (one.value for one in symbols if one.freedom is Freedom.DATA and one.value is not None), None
        )

    def _stated(self, symbol: Symbol, number: int) -> str:
        is_flag = (symbol.low, symbol.high) == limits(1)
        return f"{self._name(symbol)} is {str(bool(number)).lower() if is_flag else number}"

    def _name(self, symbol: Symbol) -> str:
        assert symbol.value is not None
        name = self._program.buffer_name(symbol.value)
        return name if symbol.axis is None else f"dimension {symbol.axis} of {name}"


def _with_operands(symbols: list[Symbol]) -> list[Symbol]:
    """These and all that they are computed from, each after its operands."""
    found: dict[Symbol, None] = {}

    def visit(symbol: Symbol) -> None:
        if symbol not in found:
            for operand, _ in symbol.formula.operands if symbol.formula else ():
                if operand:
                    visit(operand)
            found[symbol] = None

    for symbol in symbols:
        visit(symbol)
    return list(found)


def _following_from(inputs: list[Symbol], symbols: list[Symbol]) -> set[Symbol]:
    found = set(inputs)
    for symbol in symbols:
        if symbol.formula and all(one is None or one in found for one, _ in symbol.formula.operands):
            found.add(symbol)
    return found
