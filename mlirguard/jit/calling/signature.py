"""Maps the source's signature to the compiled one, where results may have moved or gone."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir import structure
from mlirguard.ir.bindings import Module, Op, Type, Value, ir
from mlirguard.ir.symbols import Signature, functions, has_body, signature, symbols
from mlirguard.ir.types import dtype_of, element_type, is_memref, is_tensor
from mlirguard.ops import Role
from mlirguard.support.errors import Unsupported

_MOST_READINGS = 4096
_DESCRIPTOR = re.compile(r"struct<\(ptr(<\d+>)?, ptr(<\d+>)?, i64[,)]")


class Origin(NamedTuple):
    """Where a source result is found: among the compiled function's results, or its arguments."""

    kind: Literal["result", "argument"]
    position: int


class Convention(NamedTuple):
    source: Signature
    compiled: Signature
    results: tuple[Origin, ...]
    # A memref is passed as one pointer, not as a descriptor.
    bare_pointers: bool = False


def find_convention(
    source: Signature, module: Module | None, lowered: Module | None, entry: str, source_module: Module | None
) -> Convention:
    compiled = functions(module).get(entry) if module is not None else None
    if lowered is None and (compiled is None or not has_body(compiled)):
        raise Unsupported(f"the compiled module has no function @{entry}")
    candidates = [] if compiled is None else [signature(compiled)]
    bare = False
    if lowered is not None:
        function = symbols(lowered).get(entry)
        if function is None or ops.role(function) is not Role.FUNCTION or not has_body(function):
            raise Unsupported(f"the lowered module has no function @{entry}")
        found, bare = _match_lowered(function, [*candidates, *_usual_signatures(source)])
        candidates = [found]
    return Convention(source, candidates[0], _map_results(source, candidates[0], entry, source_module), bare)


def _usual_signatures(source: Signature) -> list[Signature]:
    def bufferized(type_: Type) -> Type:
        return b.type_("memref" + str(type_).removeprefix("tensor")) if is_tensor(type_) else type_

    arguments, results = tuple(map(bufferized, source.arguments)), tuple(map(bufferized, source.results))
    scalars = tuple(type_ for type_ in results if not is_memref(type_))
    return [Signature(arguments, results), Signature((*arguments, *filter(is_memref, results)), scalars)]


def _match_lowered(function: Op, candidates: list[Signature]) -> tuple[Signature, bool]:
    actual = [str(argument.type) for argument in structure.body(function).arguments]
    returned = [str(value.type) for value in _returned(function)]
    for candidate, bare in itertools.product(candidates, (False, True)):
        wanted = [part for type_ in candidate.arguments for part in _parameters(type_, bare)]
        same = len(wanted) == len(actual) and all(
            part is None or found.startswith(part) for part, found in zip(wanted, actual, strict=True)
        )
        if any(isinstance(type_, ir.MemRefType) for type_ in candidate.results):
            same &= bool(returned) and bare != bool(_DESCRIPTOR.search(returned[0]))
        if same and bool(returned) == bool(candidate.results):
            return candidate, bare
    found = function.attributes["function_type"]
    raise Unsupported(f"the lowered signature {found} cannot be mapped to the source's")


def _parameters(type_: Type, bare: bool) -> list[str | None]:
    """How the types of the LLVM parameters for one argument begin; None for any."""
    if isinstance(type_, ir.UnrankedMemRefType):
        return ["i64", "!llvm.ptr"]
    if isinstance(type_, ir.MemRefType):
        return ["!llvm.ptr"] if bare else ["!llvm.ptr", "!llvm.ptr", *["i64"] * (1 + 2 * type_.rank)]
    return ["i64" if isinstance(type_, ir.IndexType) else None]


def _stands_for(compiled: Type, source: Type) -> bool:
    held, wanted = dtype_of(compiled), dtype_of(source)
    if held != wanted and not (
        held.kind in "iu" and wanted.kind in "iu" and held.itemsize == wanted.itemsize
    ):
        return False
    sizes = [_sizes(compiled), _sizes(source)]
    if is_tensor(compiled) or sizes[0] is None or sizes[1] is None:
        return is_memref(compiled)
    return len(sizes[0]) == len(sizes[1]) and all(
        min(ours, theirs) < 0 or ours == theirs for ours, theirs in zip(sizes[0], sizes[1], strict=True)
    )


def _sizes(type_: Type) -> list[int] | None:
    if not isinstance(type_, ir.ShapedType):
        return []
    return list(type_.shape) if type_.has_rank else None


def _map_results(
    source: Signature, compiled: Signature, entry: str, source_module: Module | None
) -> tuple[Origin, ...]:
    def refuse(why: str) -> Unsupported:
        return Unsupported(
            f"the compiled signature {_show(compiled)} cannot be mapped to {_show(source)}: {why}"
        )

    if len(compiled.arguments) < len(source.arguments):
        raise refuse("it has fewer arguments")
    for position, (ours, theirs) in enumerate(zip(compiled.arguments, source.arguments, strict=False)):
        if not _stands_for(ours, theirs):
            raise refuse(f"argument {position} differs")
    readings = list(
        itertools.islice(_readings(source, compiled, 0, 0, len(source.arguments)), _MOST_READINGS)
    )
    if len(readings) > 1 and source_module is not None:
        function = functions(source_module)[entry]
        homes = [_destination(source_module, value) for value in _returned(function)]
        readings = [
            reading
            for reading in readings
            if all(
                kind == "result" or position >= len(source.arguments) or position == home
                for (kind, position), home in zip(reading, homes, strict=False)
            )
        ] or readings
    if len(readings) != 1:
        raise refuse("there are several ways to read its results" if readings else "its results differ")
    return readings[0]


def _readings(
    source: Signature, compiled: Signature, done: int, returned: int, passed: int
) -> Iterator[tuple[Origin, ...]]:
    """Each way to find the results from `done` on, with so many results and arguments already claimed."""
    unclaimed = len(compiled.results) - returned + len(compiled.arguments) - passed
    if done == len(source.results) or unclaimed > len(source.results) - done:
        yield from [()] * (unclaimed == 0)
        return
    wanted = source.results[done]
    steps = []
    if returned < len(compiled.results) and _stands_for(compiled.results[returned], wanted):
        steps.append((Origin("result", returned), returned + 1, passed))
    buffers = [
        i for i, type_ in enumerate(compiled.arguments) if is_memref(type_) and _stands_for(type_, wanted)
    ]
    if passed in buffers:
        steps.append((Origin("argument", passed), returned, passed + 1))
    if unclaimed < len(source.results) - done and isinstance(wanted, ir.ShapedType):
        steps += [(Origin("argument", i), returned, passed) for i in buffers if i < len(source.arguments)]
    for origin, *state in steps:
        yield from ((origin, *rest) for rest in _readings(source, compiled, done + 1, *state))


def _returned(function: Op) -> list[Value]:
    ends = (structure.terminator(block) for block in function.regions[0].blocks)
    return next((list(end.operands) for end in ends if ops.role(end) is Role.RETURN), [])


def _destination(module: Module, value: Value, depth: int = 0) -> int | None:
    """The argument of its function that `value` is an update of, following each op's destination."""
    while (op := structure.producer(value)) is not None:
        facts, number = ops.facts(op.name), list(op.results).index(value)
        if facts.role is Role.CALL and (callee := ops.symbol_of(op)) in functions(module):
            returned = _returned(functions(module)[callee]) if depth < 16 else []
            position = _destination(module, returned[number], depth + 1) if returned else None
        elif facts.role is Role.CHOICE:
            value = structure.terminator(structure.body(op)).operands[number]
            continue
        elif number < len(written := facts.writes(op)):
            position = written[number]
        elif len(op.regions):
            position = len(op.operands) - len(op.results) + number
        else:
            same = (element_type(operand.type) == element_type(value.type) for operand in op.operands)
            position = next((i for i, matches in enumerate(same) if matches), None)
        if position is None or position < 0:
            return None
        value = op.operands[position]
    assert isinstance(value, ir.BlockArgument)
    return value.arg_number if ops.role(value.owner.owner.operation) is Role.FUNCTION else None


def _show(signature_: Signature) -> str:
    return f"({', '.join(map(str, signature_.arguments))}) -> ({', '.join(map(str, signature_.results))})"
