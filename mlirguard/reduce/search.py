"""The search: takes the first smaller case that holds, until no strategy finds one."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Iterator

from mlirguard.ir.bindings import Module, ir
from mlirguard.ir.reading.parsing import parse
from mlirguard.pipeline.syntax import Element
from mlirguard.reduce import rewrites, simplifications
from mlirguard.reduce.case import Case
from mlirguard.support import worker
from mlirguard.support.errors import InputError

# Makes a candidate, or None if that is not a valid module.
Proposal = Callable[[], Case | None]
Strategy = Callable[[Case], list[Proposal]]


class Search:
    """`best` holds at all times, so the search can be stopped at any point."""

    def __init__(self, case: Case, entry: str, holds: Callable[[Case], bool], timeout: float) -> None:
        self.best, self._entry, self._holds, self._timeout = case, entry, holds, timeout
        self._tried: set[tuple[str, str]] = set()

    @property
    def attempts(self) -> int:
        return len(self._tried)

    def reduce(self, budget: float, announce: Callable[[bool], None], ops_first: bool = False) -> bool:
        """`announce` hears after each attempt whether it was a gain. False if time ran out.

        Smaller shapes make each later attempt quicker, so they come first unless they are small already.
        """
        deadline = time.monotonic() + budget
        text_strategies = (
            simplifications.plain_constants,
            simplifications.smaller_shapes,
            simplifications.shorter_pipelines,
        )
        op_strategies = (
            rewrites.fewer_results,
            rewrites.cut_out,
            rewrites.unwrapped,
            rewrites.bypassed,
            rewrites.with_stock_passes,
        )
        on_text = [functools.partial(self._on_text, strategy) for strategy in text_strategies]
        on_ops = [functools.partial(self._on_ops, strategy) for strategy in op_strategies]
        strategies: list[Strategy] = [*on_ops, *on_text] if ops_first else [*on_text, *on_ops]
        before = None
        while before is not self.best:
            before = self.best
            for strategy in strategies:
                proposals, position = strategy(self.best), 0
                while position < len(proposals):
                    if time.monotonic() > deadline:
                        return False
                    if self._accept(proposals[position], announce):
                        # What stood at this position is gone, so the next proposal has moved into it.
                        proposals = strategy(self.best)
                    else:
                        position += 1
        return True

    def _accept(self, proposal: Proposal, announce: Callable[[bool], None]) -> bool:
        try:
            case = worker.run(proposal, self._timeout)
        except (worker.Stopped, worker.InternalError, InputError):
            return False
        if case is None or _size(case) >= _size(self.best) or (case.text, case.pipeline) in self._tried:
            return False
        if not self._is_worth_trying(case):
            return False
        self._tried.add((case.text, case.pipeline))
        holds = self._holds(case)
        if holds:
            self.best = case
        announce(holds)
        return holds

    def _is_worth_trying(self, case: Case) -> bool:
        return True

    def _on_text(self, strategy: Callable[[Case], Iterator[Case]], case: Case) -> list[Proposal]:
        return [functools.partial(_reprinted, smaller) for smaller in strategy(case) if smaller != case]

    def _on_ops(
        self, strategy: Callable[[Module, str], Iterator[rewrites.Rewrite]], case: Case
    ) -> list[Proposal]:
        module = parse(case.text)

        def rewritten(rewrite: rewrites.Rewrite) -> Case | None:
            try:
                rewrite()
                rewrites.remove_dead_code(module, self._entry)
                module.operation.verify()
            except (ir.MLIRError, ValueError):
                return None
            return case_of(module, case.elements)

        return [functools.partial(rewritten, rewrite) for rewrite in strategy(module, self._entry)]


def _reprinted(case: Case) -> Case:
    return case_of(parse(case.text), case.elements)


def case_of(module: Module, elements: tuple[Element, ...] = ()) -> Case:
    return Case(str(module), elements, len(rewrites.printed_ops(module.operation)))


def _size(case: Case) -> tuple[int, ...]:
    return (
        case.op_count,
        len(case.pipeline) * bool(case.elements),
        sum(simplifications.sizes_in(case.text)),
        len(case.text),
    )
