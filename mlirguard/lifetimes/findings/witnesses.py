"""Decides how sure a fault is, and finds arguments that bring it about."""

from __future__ import annotations

import functools
import operator

from mlirguard.ir.bindings import ir
from mlirguard.lifetimes.domain.bdd import FALSE, TRUE, Condition
from mlirguard.lifetimes.domain.paths import Certainty
from mlirguard.lifetimes.domain.scalars import LARGEST_COUNT, Scalars, limits
from mlirguard.lifetimes.domain.values import Freedom, Symbol
from mlirguard.lifetimes.findings.examples import examples
from mlirguard.lifetimes.findings.faults import Fault, Log
from mlirguard.model.program import Program

_MOST_TRIES = 20_000
_MOST_ARGUMENTS_SHOWN = 6


class Judge:
    def __init__(self, program: Program, scalars: Scalars) -> None:
        self._program = program
        self._scalars = scalars
        self._tries_left = _MOST_TRIES
        self.logic = logic = scalars.logic
        self._for_some_unknown = logic.eliminator(lambda symbol: symbol.freedom is not Freedom.INPUT)
        self._for_some_outcome = logic.eliminator(lambda symbol: symbol.freedom is Freedom.OUTCOME)

    def weigh(self, fault: Fault, log: Log) -> bool:
        """Set the fault's certainty, and narrow its condition to match. False if it is not worth keeping."""
        logic = self.logic
        possible = logic.both(fault.when, fault.running)
        counts = [symbol for symbol in dict.fromkeys(logic.support(possible)) if self._is_count(symbol)]
        for symbol in counts:
            possible = logic.both(possible, self._scalars.within((symbol, 0), 0, LARGEST_COUNT, 64))
            if not possible and log.is_complete(fault):
                log.assumptions[f"{self._name(symbol)} is a size or a count: from 0 to 2^48"] = None
                return False
        if not possible:
            # Later repeats of this fault were not kept, and may need no such arguments.
            fault.certainty = Certainty.DOUBTFUL
            return True
        avoided = logic.unless(fault.running, fault.when)
        fault.when, certainty = self._grade(possible, avoided)
        if certainty is Certainty.POSSIBLE and fault.certainty < Certainty.DOUBTFUL:
            certainty = self._try_examples(fault, possible, avoided)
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

    def _try_examples(self, fault: Fault, possible: Condition, avoided: Condition) -> Certainty:
        """Arithmetic on the arguments is not reasoned about, but it can be tried."""
        logic = self.logic
        symbols = list(dict.fromkeys([*logic.support(possible), *logic.support(avoided)]))
        best = Certainty.POSSIBLE
        for tried, example in enumerate(examples(symbols, self._is_count)):
            best = best if tried else Certainty.DOUBTFUL
            if not self._tries_left:
                break
            self._tries_left -= 1
            fixed = TRUE
            for symbol in symbols:
                if (number := example.get(symbol)) is not None:
                    parts = self._scalars.intervals(symbol)
                    fixed = logic.both(
                        fixed, next((when for low, high, when in parts if low <= number <= high), FALSE)
                    )
            if here := logic.both(possible, fixed):
                when, certainty = self._grade(here, logic.both(avoided, fixed))
                if certainty < best:
                    inputs = {one: number for one, number in example.items() if one.freedom is Freedom.INPUT}
                    best, fault.when, fault.example = certainty, when, inputs
                if best is Certainty.CERTAIN:
                    break
        return best

    def _is_count(self, symbol: Symbol) -> bool:
        """A size, or an index argument that the program never expects to be negative."""
        if symbol.freedom is not Freedom.INPUT or symbol.value is None:
            return False
        is_index = isinstance(self._program.type_of(symbol.value), ir.IndexType)
        return symbol.axis is not None or (is_index and not symbol.sign_tested)

    def arguments_for(self, fault: Fault) -> list[str]:
        """Such as `%flag is true` and `%n is 2`: the smallest values that lead to the fault."""
        logic, when = self.logic, fault.when
        found = [f"{self._name(symbol)} is {number}" for symbol, number in fault.example.items()]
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
                found.append(f"{self._name(symbol)} is {str(bool(number)).lower() if is_flag else number}")
        return found

    def unmodelled_value(self, fault: Fault) -> int | None:
        """A value that the fault depends on, and whose behaviour is not modelled."""
        symbols = self.logic.support(fault.when)
        return next(
            (one.value for one in symbols if one.freedom is Freedom.DATA and one.value is not None), None
        )

    def _name(self, symbol: Symbol) -> str:
        assert symbol.value is not None
        name = self._program.buffer_name(symbol.value)
        return name if symbol.axis is None else f"dimension {symbol.axis} of {name}"
