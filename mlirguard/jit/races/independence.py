"""Whether two accesses can meet in one element from different iterations of a loop, for any sizes."""

from __future__ import annotations

import functools
import re

from mlirguard import ops
from mlirguard.ir.bindings import Op
from mlirguard.ir.structure import body
from mlirguard.jit.races.dialects.footprints import Elements
from mlirguard.jit.races.terms import Terms

# In isl's own steps, so that the answer does not depend on the machine.
_BUDGET = 20_000
_NAME = re.compile(r"[vw]\d+")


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
    # Numbered afresh, the questions about a model's layers repeat.
    names: dict[str, str] = {}
    text = _NAME.sub(
        lambda m: names.setdefault(m[0], f"x{len(names)}"), " and ".join(dict.fromkeys(constraints))
    )
    return not _is_empty(f"{{ [{', '.join(names.values())}] : {text} }}")


@functools.cache
def _is_empty(text: str) -> bool:
    """False also where isl gives up."""
    import islpy

    context = islpy.Context()
    context.set_max_operations(_BUDGET)
    try:
        return bool(islpy.Set.read_from_str(context, text).is_empty())
    except islpy.Error:
        return False
