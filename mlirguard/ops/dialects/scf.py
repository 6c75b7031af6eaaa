"""Structured control flow."""

from __future__ import annotations

from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import body, numbers, segment_positions
from mlirguard.ir.types import DYNAMIC
from mlirguard.ops.entries import Bound, Facts, Range, Role, Targets, enter, to_results


def carried(loop: Op, _: Op | None = None) -> Targets:
    """What a loop starts from, or an iteration yields, goes to the next iteration or to the results."""
    arguments = list(body(loop).arguments)
    return [arguments[len(arguments) - len(loop.results) :], list(loop.results)]


def _into_while(loop: Op) -> Targets:
    return [list(body(loop).arguments)]


def _through_while(loop: Op, last: Op) -> Targets:
    if last.name == "scf.condition":
        return [list(body(loop, 1).arguments), list(loop.results)]
    return _into_while(loop)


def _for_ranges(loop: Op) -> list[Range]:
    lower, upper, step = map(Bound.operand, range(3))
    return [Range(lower, upper, step, signed="unsignedCmp" not in loop.attributes)]


def _parallel_ranges(loop: Op) -> list[Range]:
    lower, upper, step = (map(Bound.operand, group) for group in segment_positions(loop)[:3])
    return list(map(Range, lower, upper, step))


def _forall_ranges(loop: Op) -> list[Range]:
    def mixed(name: str, positions: tuple[int, ...]) -> list[Bound]:
        dynamic = iter(positions)
        return [
            Bound.operand(next(dynamic)) if n == DYNAMIC else Bound.constant(n) for n in numbers(loop, name)
        ]

    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    lower, upper, step = map(mixed, names, segment_positions(loop))
    return list(map(Range, lower, upper, step))


enter("scf", "for", Facts(Role.LOOP, enters=carried, leaves=carried, ranges=_for_ranges))
enter("scf", "while", Facts(Role.LOOP, enters=_into_while, leaves=_through_while))
enter("scf", "parallel", Facts(Role.LOOP, ranges=_parallel_ranges, is_parallel=True, ends_stack_buffers=True))
enter(
    "scf",
    "forall",
    Facts(Role.LOOP, enters=carried, ranges=_forall_ranges, is_parallel=True, ends_stack_buffers=True),
)
enter("scf", "if index_switch", Facts(Role.CHOICE, leaves=to_results))
enter("scf", "execute_region", Facts(Role.SCOPE, leaves=to_results))
enter("scf", "yield condition reduce reduce.return forall.in_parallel", Facts(Role.YIELD))
