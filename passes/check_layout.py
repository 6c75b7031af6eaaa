"""`mlirguard-check-layout`: makes an entry check the sizes, strides and offsets that its caller passes.

Asked of the argument itself, those fold to what its type says. So the entry hands each argument, cast to
a fully dynamic type, to a function that is not inlined: the cast keeps the caller's descriptor as it is.
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib.resources import files

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, Op, Type, children, ir, walk
from mlirguard.ir.layouts import contiguous
from mlirguard.ir.structure import body
from mlirguard.ir.symbols import functions, has_body, is_public, signature, symbol_name, symbols
from mlirguard.ir.types import DYNAMIC, is_tensor
from mlirguard.ops import Role
from mlirguard.plugins import PassRun, python_pass
from mlirguard.support.errors import InputError

from .options import read_options

_PASS = "mlirguard-check-layout"
_TEXT = "memref<?xi8>"


@python_pass(_PASS)
def check_layout(module: Module, run: PassRun) -> None:
    chosen = read_options(_PASS, run, {"entry": ""})["entry"]
    defined = {name: op for name, op in functions(module).items() if has_body(op)}
    if chosen and chosen not in defined:
        raise InputError(f"{_PASS}: the module defines no function '{chosen}'")
    with module.context, ir.Location.unknown():
        for entry in [defined[chosen]] if chosen else filter(is_public, defined.values()):
            _guard(module, entry, run.notes)


def _guard(module: Module, entry: Op, notes: list[str]) -> None:
    name, block = symbol_name(entry), body(entry)
    first = next(children(block))
    for position, argument in enumerate(block.arguments):
        type_, checker = argument.type, f"mlirguard_check_{name}_{position}"
        subject = f"argument {position} of @{name}"
        if is_tensor(type_):
            raise InputError(f"{_PASS}: {subject} is a tensor; run the pass after bufferization")
        if not isinstance(type_, ir.MemRefType) or checker in symbols(module):
            continue
        if not _is_strided(type_):
            notes.append(f"{_PASS} does not check {subject}: its layout has no strides")
            continue
        dynamic = _fully_dynamic(type_)
        if dynamic != type_:
            support = (files(__package__) / "check_layout.mlir").read_text()
            _add(module, entry, support + _checker(checker, f"{subject} must be a {type_}", type_, dynamic))
            with b.at(first, entry.location):
                b.call(checker, [b.cast(argument, dynamic)])


def _is_strided(type_: Type) -> bool:
    if isinstance(type_.layout, ir.StridedLayoutAttr):
        return True
    try:
        type_.get_strides_and_offset()
    except RuntimeError:
        return False
    return True


def _fully_dynamic(type_: Type) -> Type:
    layout = ir.StridedLayoutAttr.get(DYNAMIC, [DYNAMIC] * type_.rank)
    return ir.MemRefType.get([DYNAMIC] * type_.rank, type_.element_type, layout, type_.memory_space)


def _add(module: Module, entry: Op, text: str) -> None:
    """Put the symbols of `text` that the module lacks before `entry`."""
    present, parsed = symbols(module), ir.Module.parse(text)
    for op in list(children(parsed.body)):
        if (existing := present.get(symbol_name(op))) is None:
            for inner in walk(op):
                inner.location = entry.location
            op.move_before(entry)
        elif ops.role(op) is Role.FUNCTION and (
            existing.name != op.name or signature(existing) != signature(op)
        ):
            raise InputError(f"{_PASS}: needs @{symbol_name(op)}, but the module already has another")


def _checker(name: str, demand: str, type_: Type, dynamic: Type) -> str:
    rank = type_.rank
    sizes, strides = [f"%size{axis}" for axis in range(rank)], [f"%stride{axis}" for axis in range(rank)]
    base = ir.MemRefType.get([], type_.element_type, memory_space=type_.memory_space)
    stated, offset = type_.get_strides_and_offset()
    wanted = f"strides [{', '.join(map(_shown, stated))}] and offset {_shown(offset)}"
    if _is_contiguous(type_):
        wanted = f"contiguous, with {wanted}"
    message = f"{_PASS}: {demand} ({wanted})"
    parts = [f"{message}, but the caller passed sizes [", *_separated(sizes), "], strides ["]
    parts += [*_separated(strides), "] and offset ", "%offset", "\n"]
    texts = {part: f"{name}_text{n}" for n, part in enumerate(dict.fromkeys(parts)) if part[0] != "%"}
    return "\n".join(
        [
            *(_global(symbol, text) for text, symbol in texts.items()),
            f"func.func private {_symbol(name)}(%buffer: {dynamic}) attributes {{no_inline}} {{",
            f"{', '.join(['%base', '%offset', *sizes, *strides])} = memref.extract_strided_metadata %buffer",
            f"  : {dynamic} -> {base}{', index' * (1 + 2 * rank)}",
            *_conditions(type_),
            "scf.if %fits {} else {",
            *(_say(number, part, texts.get(part)) for number, part in enumerate(parts)),
            "}",
            f"cf.assert %fits, {ir.StringAttr.get(message)}",
            "return }",
        ]
    )


def _conditions(type_: Type) -> Iterator[str]:
    """Defines %fits. A stride that cannot matter, as in a dimension of size 1, may be anything."""
    strides, offset = type_.get_strides_and_offset()
    rank = type_.rank
    yield "%zero = arith.constant 0 : index"
    yield f"%dense{rank} = arith.constant 1 : index"
    yield f"%sized{rank} = arith.constant true"
    yield f"%wanted = arith.constant {offset} : index"
    yield f"%placed{rank} = arith.cmpi eq, %offset, {'%offset' if offset == DYNAMIC else '%wanted'} : index"
    for axis in reversed(range(rank)):
        size, stride, inner = type_.shape[axis], strides[axis], axis + 1
        free = f"%dense{inner}" if _is_contiguous(type_) else f"%stride{axis}"
        right = free if stride == DYNAMIC else f"%s{axis}"
        yield f"""
        %n{axis} = arith.constant {size} : index
        %s{axis} = arith.constant {stride} : index
        %same_size{axis} = arith.cmpi eq, %size{axis}, {f"%size{axis}" if size < 0 else f"%n{axis}"} : index
        %sized{axis} = arith.andi %sized{inner}, %same_size{axis} : i1
        %same_stride{axis} = arith.cmpi eq, %stride{axis}, {right} : index
        %single{axis} = arith.cmpi eq, %size{axis}, %dense{rank} : index
        %harmless{axis} = arith.ori %same_stride{axis}, %single{axis} : i1
        %placed{axis} = arith.andi %placed{inner}, %harmless{axis} : i1
        %dense{axis} = arith.muli %dense{inner}, %size{axis} : index"""
    yield "%empty = arith.cmpi eq, %dense0, %zero : index"
    yield "%reachable = arith.ori %placed0, %empty : i1"
    yield "%fits = arith.andi %sized0, %reachable : i1"


def _is_contiguous(type_: Type) -> bool:
    return contiguous(type_) == type_


def _shown(number: int) -> str:
    return "?" if number == DYNAMIC else str(number)


def _separated(values: list[str]) -> list[str]:
    return [part for value in values for part in (", ", value)][1:]


def _symbol(name: str) -> str:
    return str(ir.FlatSymbolRefAttr.get(name))


def _global(symbol: str, text: str) -> str:
    data = text.encode()
    return (
        f'memref.global "private" constant {_symbol(symbol)} : memref<{len(data)}xi8> = dense<{list(data)}>'
    )


def _say(number: int, part: str, symbol: str | None) -> str:
    if symbol is None:
        return f"func.call @mlirguard_say_number({part}) : (index) -> ()"
    type_ = f"memref<{len(part.encode())}xi8>"
    return f"""
    %global{number} = memref.get_global {_symbol(symbol)} : {type_}
    %text{number} = memref.cast %global{number} : {type_} to {_TEXT}
    func.call @mlirguard_say(%text{number}, %zero) : ({_TEXT}, index) -> ()"""
