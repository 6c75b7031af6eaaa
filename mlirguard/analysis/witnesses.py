"""Decides how sure a fault is, and finds arguments that bring it about."""

from __future__ import annotations

from mlirguard.analysis.conditions import Condition
from mlirguard.analysis.faults import Fault, Log
from mlirguard.analysis.paths import Certainty
from mlirguard.analysis.program import Program
from mlirguard.analysis.scalars import Scalars
from mlirguard.analysis.values import Freedom, Symbol
from mlirguard.ir.bindings import ir
from mlirguard.ir.locations import name_of

_LARGEST_COUNT = 1 << 48
_MOST_ARGUMENTS_SHOWN = 6


class Judge:
    def __init__(self, program: Program, scalars: Scalars) -> None:
        self._program = program
        self._scalars = scalars
        self.logic = logic = scalars.logic
        self._for_some_unknown = logic.eliminator(lambda symbol: symbol.freedom is not Freedom.INPUT)
        self._for_some_outcome = logic.eliminator(lambda symbol: symbol.freedom is Freedom.OUTCOME)
        self._counts: list[tuple[Symbol, Condition]] | None = None

    def weigh(self, fault: Fault, log: Log) -> bool:
        """Set the fault's certainty, and narrow its condition to match. False if it is not worth keeping."""
        logic = self.logic
        possible = logic.both(fault.when, fault.running)
        for symbol, is_count in self._count_arguments():
            possible = logic.both(possible, is_count)
            if not possible:
                log.assumptions[f"{self._name(symbol)} is a size or a count: from 0 to 2^48"] = None
                return False
        avoided = logic.unless(fault.running, fault.when)
        if sure := logic.unless(self._for_some_unknown(possible), self._for_some_unknown(avoided)):
            fault.when = sure
        elif likely := logic.unless(self._for_some_outcome(possible), self._for_some_outcome(avoided)):
            fault.when, fault.certainty = likely, max(fault.certainty, Certainty.POSSIBLE)
        else:
            fault.when, fault.certainty = possible, Certainty.DOUBTFUL
        return True

    def _count_arguments(self) -> list[tuple[Symbol, Condition]]:
        """Index arguments whose sign the program never tests."""
        if self._counts is None:
            inputs = dict.fromkeys(
                symbol for symbol in self.logic.meanings if symbol.freedom is Freedom.INPUT
            )
            self._counts = [
                (symbol, self._scalars.within((symbol, 0), 0, _LARGEST_COUNT, 64))
                for symbol in inputs
                if symbol.axis is not None or (self._is_index(symbol) and not symbol.sign_tested)
            ]
        return self._counts

    def _is_index(self, symbol: Symbol) -> bool:
        return symbol.value is not None and isinstance(self._program.type_of(symbol.value), ir.IndexType)

    def arguments_for(self, fault: Fault) -> list[str]:
        """Such as `%flag is true` and `%n is 2`: the smallest values that lead to the fault."""
        logic, when = self.logic, fault.when
        found = []
        for symbol in dict.fromkeys(logic.support(when)):
            if symbol.freedom is not Freedom.INPUT:
                continue
            parts = [part for part in self._scalars.intervals(symbol) if part[0] <= _LARGEST_COUNT]
            parts.sort(key=lambda part: (part[1] < 0, abs(part[0])))
            narrowed = [(low, high, logic.both(when, within)) for low, high, within in parts]
            forget = logic.eliminator(lambda other: other is symbol)  # noqa: B023 (used at once)
            matters = (
                len(
                    {
                        forget(both)
                        for _, high, both in narrowed
                        if high >= 0 or symbol.high == 0 or symbol.sign_tested
                    }
                )
                > 1
            )
            low, high, when = next((part for part in narrowed if part[2]), (0, 0, when))
            if matters:
                number = high if high < 0 else max(low, 0)
                shown = str(bool(number)).lower() if symbol.high == 0 else number
                found.append(f"{self._name(symbol)} is {shown}")
            if len(found) == _MOST_ARGUMENTS_SHOWN:
                return [*found, "so on"] if self._depends_on_more(when, symbol) else found
        return found

    def _depends_on_more(self, when: Condition, last: Symbol) -> bool:
        symbols = [symbol for symbol in self.logic.support(when) if symbol.freedom is Freedom.INPUT]
        return symbols[-1] is not last

    def unmodelled_value(self, fault: Fault) -> int | None:
        """A value that the fault depends on, and whose behaviour is not modelled."""
        symbols = self.logic.support(fault.when)
        return next(
            (one.value for one in symbols if one.freedom is Freedom.DATA and one.value is not None), None
        )

    def _name(self, symbol: Symbol) -> str:
        assert symbol.value is not None
        handle = self._program.handles[symbol.value]
        name = name_of(handle) or f"argument {handle.arg_number}"
        return name if symbol.axis is None else f"dimension {symbol.axis} of {name}"
