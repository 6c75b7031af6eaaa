"""util's globals, as the first call after the initializers finds them. What it stores is compared."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, is_tensor
from .editing import end_block, ops_in, producer, take_region
from .flow import reshaped

_LOAD, _STORE = "util.global.load", "util.global.store"
_DEEPEST_INITIALIZERS = 16

mlirguard.describe("util.global", kind="ignored")
mlirguard.describe(_STORE, kind="result", key="global")
mlirguard.describe("iree.elided", kind="argument", key="type")
mlirguard.describe("iree.initialized", kind="inline")


@mlirguard.expands(_LOAD)
def load(op: Any) -> str | None:
    if not op.attribute("is_initial"):
        return None
    value = op.mlir.attributes.get("initial_value")
    if isinstance(value, ir.DenseElementsAttr | ir.IntegerAttr | ir.BoolAttr | ir.FloatAttr):
        return f"%c = arith.constant {value}\nreturn %c : {value.type}"
    code, type_ = Code(), op.result_types[0]
    held = op.argument(f"the global @{op.attribute('global')}", type_)
    if held.type != type_ and is_tensor(held) and _without_ones(held.type) == _without_ones(type_):
        held = reshaped(code, held, type_.shape, code.dynamic_sizes(held))
    return code.text(held)


def _without_ones(tensor: ir.Type) -> list[int]:
    return [size for size in tensor.shape if size != 1]


@mlirguard.prepares
def open_elided_constants(module: ir.Module) -> None:
    """A test that leaves out a constant's data holds for any data."""
    for op in ops_in(module, "arith.constant"):
        if _is_elided(op):
            attributes, place = {"type": ir.StringAttr.get(str(op.result.type))}, ir.InsertionPoint(op)
            types = op.results.types
            _replace(op, ir.Operation.create("iree.elided", types, (), attributes, loc=op.location, ip=place))


def _is_elided(constant: ir.Operation) -> bool:
    if not isinstance(constant.result.type, ir.RankedTensorType):
        return False
    value = constant.attributes["value"]
    return not isinstance(value, ir.DenseElementsAttr) and str(value).startswith("dense_resource<__elided__")


@mlirguard.prepares
def resolve_loads(module: ir.Module) -> None:
    _make_direct(module)
    declared = {op.attributes["sym_name"].value: op for op in ops_in(module, "util.global")}
    # Anything may store through these.
    for address in ops_in(module, "util.global.address"):
        declared.pop(_name(address), None)
    stores: dict[str, list[ir.Operation]] = {name: [] for name in declared}
    for store in ops_in(module, _STORE):
        stores.get(_name(store), []).append(store)
    for function in ops_in(module, "func.func") if declared else ():
        _resolve_in(function, declared, stores)
    for initializer in ops_in(module, "util.initializer"):
        initializer.erase()


def _name(op: ir.Operation) -> str:
    return str(op.attributes["global"].value)


def _make_direct(module: ir.Module) -> None:
    for op in ops_in(module, f"{_LOAD}.indirect", f"{_STORE}.indirect"):
        *stored, pointer = op.operands
        if (address := producer(pointer)) is not None and address.name == "util.global.address":
            name, attributes = op.name.removesuffix(".indirect"), {"global": address.attributes["global"]}
            place = ir.InsertionPoint(op)
            _replace(
                op, ir.Operation.create(name, op.results.types, stored, attributes, loc=op.location, ip=place)
            )
    for address in ops_in(module, "util.global.address"):
        if not list(address.result.uses):
            address.erase()


def _replace(op: ir.Operation, heir: ir.Operation) -> None:
    for old, new in zip(op.results, heir.results, strict=True):
        old.replace_all_uses_with(new)
    op.erase()


def _resolve_in(
    root: ir.Operation,
    declared: dict[str, ir.Operation],
    stores: dict[str, list[ir.Operation]],
    depth: int = 0,
) -> None:
    """A load that is left as it is stays unknown."""
    for op in ops_in(root, _LOAD):
        if (name := _name(op)) not in declared:
            continue
        initializing = [store for store in stores[name] if _is_in(store, "util.initializer")]
        if len(initializing) < len(stores[name]) and not depth:
            if op.parent != root or len(root.regions[0].blocks) > 1:
                continue
            if (last := _last_to_store(op)) is not None:
                if last.name == _STORE and last.operands[0].type == op.result.type:
                    op.result.replace_all_uses_with(last.operands[0])
                    op.erase()
                continue
        if not initializing:
            op.attributes["is_initial"] = ir.UnitAttr.get()
            if "initial_value" in declared[name].attributes:
                op.attributes["initial_value"] = declared[name].attributes["initial_value"]
        elif len(initializing) == 1 and depth < _DEEPEST_INITIALIZERS and _always_runs(initializing[0]):
            _resolve_in(_initialized(op, initializing[0].parent), declared, stores, depth + 1)


def _is_in(op: ir.Operation, name: str) -> bool:
    return op.parent is not None and (op.parent.name == name or _is_in(op.parent, name))


def _always_runs(store: ir.Operation) -> bool:
    return bool(store.parent.name == "util.initializer" and len(store.parent.regions[0].blocks) == 1)


def _last_to_store(load: ir.Operation) -> ir.Operation | None:
    """The last op before `load` in its block that may store to its global."""
    earlier = [op.operation for op in load.block if op.is_before_in_block(load)]
    for op in reversed(earlier):
        if any(
            inner.name != _STORE or _name(inner) == _name(load) for inner in ops_in(op, _STORE, "func.call")
        ):
            return op
    return None


def _initialized(load: ir.Operation, initializer: ir.Operation) -> ir.Operation:
    """Replace `load` by a copy of the initializer that gives the value which it would store."""
    place = ir.InsertionPoint(load)
    copy = ir.Operation.create("iree.initialized", load.results.types, regions=1, loc=load.location, ip=place)
    take_region(initializer, copy.regions[0])
    block, stores = copy.regions[0].blocks[0], ops_in(copy, _STORE)
    value = next(store.operands[0] for store in stores if _name(store) == _name(load))
    for op in (*stores, *ops_in(copy, "func.return")):
        op.erase()
    end_block(block, [value])
    _replace(load, copy)
    return copy.operation
