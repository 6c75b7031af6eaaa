"""Rewrites a copy of a module into upstream ops and types, as far as the descriptions go."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.descriptions import nesting
from mlirguard.descriptions.boundary import Boundary, Extras
from mlirguard.descriptions.expansion import expand
from mlirguard.descriptions.registry import EXPANSIONS, PREPARATIONS, TYPES
from mlirguard.ir.bindings import Module, Op, context, ir
from mlirguard.ir.locations import describe
from mlirguard.ir.properties import recreated, with_properties
from mlirguard.ir.reading import foreign
from mlirguard.ir.reading.parsing import diagnostics_of
from mlirguard.ir.symbols import has_body
from mlirguard.ops import Role, own
from mlirguard.pipeline.snapshot import Snapshot
from mlirguard.results import GapKind
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.wording import listed


def rewrite(
    snapshot: Snapshot, source: dict[str, Extras] | None
) -> tuple[Module, dict[str, Extras], list[str]]:
    """Also returns what the boundary of each function has gained, and notes."""
    try:
        with context(), ir.Location.unknown():
            module = snapshot.copy()
            _read_own_ops(module)
            _prepare(module)
            nesting.unnest(module)
            module, notes = _with_upstream_types(module)
            boundary = Boundary(module, source)
            notes += _expand_ops(module, boundary)
            notes += boundary.finish()
            module.operation.verify()
    except ir.MLIRError as error:
        said = "; ".join(f"{note.message} at {note.location}" for note in diagnostics_of(error)[:1])
        raise Unsupported(f"the module is not valid in upstream ops: {said}", GapKind.OWN_STEP) from None
    return module, boundary.extras, notes


def _inner_first(op: Op) -> list[Op]:
    found: list[Op] = []

    def visit(inner: Op) -> ir.WalkResult:
        found.append(inner)
        return ir.WalkResult.ADVANCE

    op.walk(visit, ir.WalkOrder.POST_ORDER)
    return found


def _read_own_ops(module: Module) -> None:
    """Properties become attributes, and functions, returns and calls become those of `func`."""
    for op in _inner_first(module.operation):
        name = own.COUNTERPARTS.get(op.name, op.name)
        if name == op.name and context().is_registered_operation(name):
            continue
        attributes = with_properties(op)
        if ops.facts(name).role is Role.FUNCTION and not has_body(op):
            attributes["sym_visibility"] = ir.StringAttr.get("private")
        if name != op.name or len(attributes) != len(op.attributes):
            recreated(op, name, attributes)


def _prepare(module: Module) -> None:
    for prepare in PREPARATIONS:
        try:
            prepare(module)
        except Exception as error:
            raise InputError(f"{prepare.__name__} raised {type(error).__name__}: {error}") from None


def _with_upstream_types(module: Module) -> tuple[Module, list[str]]:
    """By way of text, since a type may lie at any depth of another, or of an attribute."""
    written = module.operation.get_asm(
        enable_debug_info=True, print_generic_op_form=True, use_local_scope=True, assume_verified=True
    )
    text, ignored = foreign.stripped(written)
    for name, replacement in TYPES.items():
        try:
            text = foreign.with_type_replaced(text, name, replacement)
        except Exception as error:
            raise InputError(f"the description of {name} raised {type(error).__name__}: {error}") from None
    notes = [f"ignored {listed(ignored)}, which mlirguard does not know"] if ignored else []
    return module if text == written else ir.Module.parse(text, context()), notes


def _expand_ops(module: Module, boundary: Boundary) -> list[str]:
    """Returns a note on the first op of each name that stays."""
    notes: dict[str, str] = {}
    for op in _inner_first(module.operation):
        if op.name in EXPANSIONS:
            try:
                expand(op, EXPANSIONS[op.name], boundary)
            except Unsupported as error:
                notes.setdefault(op.name, f"{describe(op)} stays unknown: {error}")
    return list(notes.values())
