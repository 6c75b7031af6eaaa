"""Whether two accesses can meet in one element from different iterations of a loop, for any sizes."""

from __future__ import annotations

import functools

from mlirguard import ops
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import body
from mlirguard.jit.races.dialects.footprints import Elements
from mlirguard.jit.races.terms import Terms, may_hold


def may_meet(terms: Terms, loop: Op, one: Elements, other: Elements) -> bool:
    ranges = ops.facts(loop.name).ranges
    assert ranges is not None
    counters = [terms.of(counter) for counter in list(body(loop).arguments)[: len(ranges(loop))]]
    pairs = list(zip(one.indices, other.indices, strict=True))
    if all((counter, counter) in pairs for counter in counters):
        return False
    primed = functools.partial(terms.in_another_iteration, loop)
    constraints = [
        *terms.with_definitions(one.constraints, [*counters, *one.indices]),
        *map(primed, terms.with_definitions(other.constraints, [*counters, *other.indices])),
        *(f"{index} = {primed(another)}" for index, another in pairs),
        "(" + " or ".join(f"{counter} != {primed(counter)}" for counter in counters) + ")",
    ]
    return may_hold(constraints)
