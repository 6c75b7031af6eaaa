"""A copy of a module in upstream ops and types, where it has any of the user's own.

The engines see only this copy, and the passes under test only the module as it was written.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mlirguard.descriptions.registry import EXPANSIONS, TYPES
from mlirguard.ir.bindings import context
from mlirguard.ir.reading import foreign
from mlirguard.ops import own
from mlirguard.pipeline.snapshot import Snapshot

if TYPE_CHECKING:
    from mlirguard.descriptions.boundary import Extras


class Standard(NamedTuple):
    snapshot: Snapshot
    extras: dict[str, Extras]
    notes: list[str]


def standardized(snapshot: Snapshot, source: dict[str, Extras] | None = None) -> Standard:
    """For a form that passes made, `source` is the `extras` of the module that they began with."""
    if not (_has_own_parts(snapshot) or any(e.arguments or e.results for e in (source or {}).values())):
        return Standard(snapshot, {}, [])
    from mlirguard.descriptions.rewriting import rewrite

    module, extras, notes = rewrite(snapshot, source)
    rewritten = snapshot.with_module(module)
    return Standard(snapshot if rewritten.bytecode == snapshot.bytecode else rewritten, extras, notes)


def _has_own_parts(snapshot: Snapshot) -> bool:
    return (
        not all(map(context().is_registered_operation, snapshot.contents.ops))
        or any(name in EXPANSIONS or name in own.COUNTERPARTS for name in snapshot.contents.ops)
        or foreign.MARK.encode() in snapshot.bytecode
        or bool(TYPES)
    )
