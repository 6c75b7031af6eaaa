"""Tests whether a buffer is the compiled code's version of a value, by putting it in the value's place.

If it is, the source goes on to compute the very things that the compiled code did.
"""

from __future__ import annotations

from dataclasses import field

import numpy as np

from mlirguard.driver.stepwise.following import Follower, Match
from mlirguard.driver.stepwise.graph import Course, as_output
from mlirguard.driver.stepwise.holdings import Holding, distance
from mlirguard.ir.evaluation import Arithmetic, Output, UndefinedBehaviour
from mlirguard.ir.formats import format_of, is_discrete, widen
from mlirguard.ir.types import Array
from mlirguard.reference.values.partial import Datum
from mlirguard.support.records import dataclass

# A substitution that has explained nothing after this many ops, more than anyone fuses, is given up.
_PATIENCE = 32
_WORSE, _BETTER = 2.0, 4.0
_F64_NOISE = 1e-14


@dataclass
class Substitution:
    slot: int
    wanted: Output
    holding: Holding
    # The buffers that it explains, and that nothing else did.
    explained: set[Holding] = field(default_factory=set)
    # The first values after it that had a match without it, or that are results.
    ends: list[int] = field(default_factory=list)
    # At some end, it brings the source much nearer to the compiled code; or takes it further away.
    improves: bool = False
    worsens: bool = False

    @property
    def got(self) -> Array:
        return self.holding.like(self.wanted.array)()


def substitute(leader: Follower, slot: int, wanted: Output, holding: Holding) -> Substitution | None:
    """None if the compiled code does not go on as if `holding` were the value `slot`."""
    tried = Substitution(slot, wanted, holding)
    if slot in leader.misses:
        tried.ends, tried.improves = [slot], True
        return tried
    try:
        is_borne_out = _follow(leader, tried)
    except UndefinedBehaviour:
        return None
    return tried if is_borne_out and (tried.explained or tried.improves) else None


def _follow(leader: Follower, tried: Substitution) -> bool:
    graph, follower = leader.graph, Follower(leader.graph, leader.holdings, leader)
    follower.adopt(tried.slot, tried.wanted, Match(tried.holding, 0.0, True))
    without, changed, waited = Course(graph, leader.pins), {tried.slot}, 0
    for position in range(graph.makers[tried.slot] + 1, len(graph.ops)):
        if changed.isdisjoint(graph.ops[position].inputs):
            continue
        waited += 1
        if waited > _PATIENCE and not (tried.explained or tried.improves):
            return False
        changed.update(slot for slot in graph.ops[position].node.results if slot not in leader.matches)
        for slot, wanted in follower.step(position).items():
            before, match = leader.matches.get(slot) or leader.misses.get(slot), follower.seek(slot, wanted)
            if before and not (tried.explained and _overrules(follower, match, wanted, before)):
                _note_end(tried, follower, slot, wanted, before)
                # A result that is wrong anyway may be so for a second fault.
                if tried.worsens and slot in leader.matches:
                    return False
            elif match:
                is_new = match.holding not in leader.claimed and match.holding is not tried.holding
                if is_new and not tried.explained and not _is_telling(follower, match, wanted, without[slot]):
                    continue
                follower.adopt(slot, wanted, match)
                changed.add(slot)
                tried.explained |= {match.holding} if is_new else set()
    return True


def _overrules(follower: Follower, match: Match | None, wanted: Output, before: Match) -> bool:
    """Long after a fault, the noise is so large that the leader may have taken another layer's buffer."""
    if match is None or match.holding is before.holding:
        return False
    return follower.is_close(match.holding.like(wanted.array)(), wanted)


def _note_end(tried: Substitution, follower: Follower, slot: int, wanted: Output, before: Match) -> None:
    tried.ends.append(slot)
    if before.holding.size != wanted.array.nbytes:
        tried.worsens = True
        return
    if tried.explained and is_discrete(wanted.array.dtype) and not before.is_loose:
        # An argmax survives many an error, so that it may have matched by luck.
        return
    got = before.holding.like(wanted.array)()
    apart, is_close = distance(got, wanted), follower.is_close(got, wanted)
    is_nearer = before.is_loose and _BETTER * apart < before.distance
    tried.improves |= is_nearer and (is_close or bool(tried.explained))
    tried.worsens |= apart > _WORSE * before.distance and not is_close


def _is_telling(follower: Follower, match: Match, wanted: Output, without: Datum) -> bool:
    """Noise grows until any course meets a buffer again. Only a sharp match that is new shows something."""
    got, other = match.holding.like(wanted.array)(), as_output(without)
    is_nearer = other.array.shape != got.shape or _BETTER * match.distance < distance(got, other)
    return is_nearer and follower.is_close(got, wanted)


def cancels_out(leader: Follower, tried: Substitution) -> bool:
    """Whether the buffer is as good as the value in exact arithmetic, as is any shift before a softmax."""
    if any(end in leader.misses for end in tried.ends):
        return False
    graph, slot = leader.graph, tried.slot
    pins = {each: pin for each, pin in leader.pins.items() if each not in tried.ends}

    def ends_with(value: Array) -> list[Output]:
        course = Course(graph, {**pins, slot: lambda: value}, Arithmetic(wide=True))
        return [as_output(course[end]) for end in tried.ends]

    try:
        own, moved, nudged = map(ends_with, (tried.wanted.array, tried.got, _nudged(tried.got)))
    except UndefinedBehaviour:
        return False
    return all(
        a.array.shape == b.array.shape == c.array.shape
        and distance(b.array, a) <= _BETTER * distance(c.array, b) + _F64_NOISE
        for a, b, c in zip(own, moved, nudged, strict=True)
    )


def _nudged(array: Array) -> Array:
    """As another rounding might have left it."""
    if is_discrete(array.dtype):
        return array
    signs = np.random.default_rng(0).choice([-1, 1], array.shape)
    return np.asarray(widen(array) * (1 + signs * format_of(array.dtype).epsilon))
