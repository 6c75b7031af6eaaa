"""Says which faults a finding stands for, by the ops involved and not by their lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mlirguard import ops
from mlirguard.ir.bindings import Module, Op, walk
from mlirguard.ir.locations import locate, name_of
from mlirguard.ir.symbols import symbols
from mlirguard.results import Finding, Location, Member

Json = dict[str, Any]


def identify(findings: Sequence[Finding], *modules: Module) -> None:
    """Fill in `details["faults"]`. A place is described by the first of `modules` that has it."""
    unnamed = [finding for finding in findings if "faults" not in finding.details]
    described: dict[Location, Json] = {}
    for module in modules if unnamed else ():
        for symbol, op in symbols(module).items():
            described = _places_in(symbol, op) | described
    for finding in unnamed:
        whole = Member((finding.allocation, finding.location, *(note.location for note in finding.notes)))
        finding.details["faults"] = [
            {
                "places": [described[place] for place in dict.fromkeys(member.places) if place in described],
                "buffer": member.buffer_type,
                "at": next((str(place) for place in member.places if place), ""),
            }
            for member in finding.members or (whole,)
        ]


def _places_in(symbol: str, root: Op) -> dict[Location, Json]:
    """Of ops that look alike, each is told from the others by its name, and by its rank among them."""
    found: dict[Location, Json] = {}
    alike: Counter[str] = Counter()
    for place, shape, name in _written_in(root):
        if place is not None and place not in found:
            found[place] = {
                "op": f"@{symbol}: {shape}",
                "name": name or "",
                "rank": alike[shape],
                "of": shape,
            }
            alike[shape] += 1
    return {place: each | {"of": alike[each["of"]]} for place, each in found.items()}


def _written_in(root: Op) -> Iterator[tuple[Location | None, str, str | None]]:
    for op in walk(root):
        operands, results = (", ".join(str(v.type) for v in values) for values in (op.operands, op.results))
        callee = f" @{name}" if (name := ops.callee_name(op)) else ""
        shape = f"{op.name}{callee}({operands})" + (f" -> {results}" if results else "")
        yield locate(op), shape, name_of(op) or " ".join(filter(None, map(name_of, op.operands)))
        for block in (block for region in op.regions for block in region.blocks):
            for position, argument in enumerate(block.arguments):
                yield locate(argument), f"argument {position}: {argument.type}", name_of(argument)
