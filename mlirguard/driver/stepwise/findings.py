"""Puts what an inquiry found into words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mlirguard.driver.stepwise.graph import Graph
from mlirguard.driver.stepwise.inquiry import Point, WrongValue
from mlirguard.ir.locations import locate, name_of, scope_of
from mlirguard.results import Finding, Member, Note


def located(finding: Finding, graph: Graph, wrong: WrongValue) -> Finding:
    """The mismatch of a result, moved to the op at which it begins."""
    slot = wrong.substitution.slot
    place, notes = locate(graph.maker(slot).node.op), _whereabouts(graph, wrong)
    if slot != graph.stepper.returned[finding.details["output"]["index"]]:
        first = Note(f"the first wrong value is this op's: {_difference(graph, wrong)}")
        end = (Note("the result is made here", finding.location),) if finding.location else ()
        notes = (first, *notes, *end)
    # To a baseline it stays the same fault, however well it is located.
    return replace(
        finding,
        location=place or finding.location,
        notes=notes + finding.notes,
        members=(Member((finding.location,)),),
        details={**finding.details, "result_line": finding.location.text if finding.location else ""},
    )


def hidden(graph: Graph, wrong: WrongValue) -> Finding:
    """The mismatch of a value whose error the results do not show."""
    mismatch = wrong.mismatch
    why = Note("it is judged on the compiled code's own operands; in the results, rounding hides this error")
    return replace(
        mismatch,
        message=_difference(graph, wrong),
        location=locate(graph.maker(wrong.substitution.slot).node.op),
        notes=(*_whereabouts(graph, wrong), why, *mismatch.notes),
        details={key: value for key, value in mismatch.details.items() if key != "output"},
    )


def with_errors(finding: Finding, graph: Graph, wrong: WrongValue | None, points: Sequence[Point]) -> Finding:
    """With the error along the model, for a report to draw."""

    def described(point: Point) -> dict[str, Any]:
        node = graph.maker(point.slot).node
        place = locate(node.op)
        return {
            "op": node.name,
            "line": place.line if place else None,
            "scope": scope_of(node.op),
            "own": float(f"{point.own:.3g}"),
            "total": float(f"{point.total:.3g}"),
        }

    marked = next((n for n, p in enumerate(points) if wrong and p.slot == wrong.substitution.slot), None)
    steps = {"first_wrong": marked, "errors": [described(point) for point in points]}
    return replace(finding, details={**finding.details, "steps": steps})


def _difference(graph: Graph, wrong: WrongValue) -> str:
    slot = wrong.substitution.slot
    node = graph.maker(slot).node
    name = name_of(node.op.results[node.results.index(slot)]) or f"the value of {node.name}"
    return name + wrong.mismatch.message.removeprefix("result 0")


def _whereabouts(graph: Graph, wrong: WrongValue) -> tuple[Note, ...]:
    scope = scope_of(graph.maker(wrong.substitution.slot).node.op)
    notes = [Note(f"in {scope}")] if scope else []
    if wrong.unseen:
        message = (
            "no buffer holds the values that lead there from this op, so the fault may lie in any of them"
        )
        notes.append(Note(message, locate(graph.maker(wrong.unseen[0]).node.op)))
    return tuple(notes)
