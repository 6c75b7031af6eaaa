"""External functions whose meaning is known: MLIR's runner utilities, and part of the C library."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from mlirguard.reference.checks import integer
from mlirguard.reference.control import as_result
from mlirguard.reference.dialects import printing
from mlirguard.reference.dialects.printing import memref_text, words
from mlirguard.reference.memory import MemRef, row_major
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import build
from mlirguard.reference.steps import Function
from mlirguard.reference.values.integers import unsigned
from mlirguard.reference.values.partial import Datum, data_of
from mlirguard.reference.values.types import ValueType
from mlirguard.results import GapKind

_SAME_NAME = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor fma "
    "log log10 log1p log2 round roundeven sin sinh sqrt tan tanh trunc"
)
_LIBM_DOUBLE = {name: f"math.{name}" for name in _SAME_NAME.split()} | {
    "fabs": "math.absf",
    "fmax": "arith.maxnumf",
    "fmin": "arith.minnumf",
    "fmod": "arith.remf",
    "nearbyint": "math.roundeven",
    "pow": "math.powf",
    "rint": "math.roundeven",
}
_LIBM = _LIBM_DOUBLE | {f"{name}f": op for name, op in _LIBM_DOUBLE.items()}
_LIBM_OPERANDS = {"math.fma": 3} | dict.fromkeys(
    ("math.atan2", "math.copysign", "math.powf", "arith.maxnumf", "arith.minnumf", "arith.remf"), 2
)
_PUNCTUATION = {"printOpen": "( ", "printClose": " )", "printComma": ", ", "printNewline": "\n"}
_NUMBER_PRINTERS = ("printI64", "printU64", "printF32", "printF64", "printF16", "printBF16")
_MEMREF_PRINTER = re.compile(r"printMemref(?:\dd)?(?:I8|I16|I32|I64|F16|BF16|F32|F64|Ind|C32|C64)")
_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(?:hh?|ll?|z|j|t)?(.)")
_SECONDS_A_CLOCK_READ = 0.001


def is_pure_external(name: str) -> bool:
    return name in _LIBM


def external_function(op: Instruction, name: str) -> Function:
    """What the call `op` to `name` does. Raises Unsupported if that is not known."""
    function = _find(op, name.removeprefix("_mlir_ciface_"))
    if function is None:
        raise op.unsupported(
            f"the reference cannot run the external function @{name}, called by {op}", GapKind.UNKNOWN_OP
        )
    return function


def _find(op: Instruction, name: str) -> Function | None:
    kinds, results = [type_.kind for type_ in op.operand_types], op.result_types
    if name in _LIBM:
        is_uniform = len(results) == 1 and op.type.is_float and all(t is op.type for t in op.operand_types)
        fits = is_uniform and len(kinds) == _LIBM_OPERANDS.get(_LIBM[name], 1)
        op.machine.shows_nan_bits |= _LIBM[name] == "math.copysign"
        return build(op, _LIBM[name], op.operand_types, op.type) if fits else None
    if name in ("rtclock", "rtclock_interval") and len(results) == 1 and op.type.is_float:
        return functools.partial(_read_clock, op)
    if name == "printf" and kinds[:1] == ["handle"]:
        return functools.partial(_printf, op)
    if name in ("printString", "printCString", "puts") and kinds == ["handle"]:
        return functools.partial(_print_string, op, "\n" if name == "puts" else "")
    if name == "putchar" and kinds == ["scalar"]:
        return functools.partial(_put_character, op)
    if results:
        return None
    if name in _PUNCTUATION and not kinds:
        return lambda: printing.write(op, _PUNCTUATION[name])
    if name in _NUMBER_PRINTERS and kinds == ["scalar"]:
        return lambda value: print_number(op, value, op.operand_types[0], name == "printU64")
    if _MEMREF_PRINTER.fullmatch(name) and kinds in (["memref"], ["tensor"]):
        return functools.partial(_print_memref, op)
    if name.startswith("printMemrefShape") and kinds in (["memref"], ["tensor"]):
        return lambda value: printing.write(op, _heading(value) + "\n")
    if name == "printFlops" and kinds == ["scalar"]:
        return functools.partial(_print_flops, op)
    return None


def print_number(op: Instruction, value: Datum, type_: ValueType, as_unsigned: bool = False) -> None:
    printing.record(op, value, type_)
    printing.write(op, words(unsigned(data_of(value), type_.width) if as_unsigned else value)[0])


def _print_flops(op: Instruction, rate: Datum) -> None:
    print_number(op, rate, op.operand_types[0])
    printing.write(op, " flops\n")


def _heading(value: Datum) -> str:
    is_memref = type(value) is MemRef
    strides = list(value.strides) if is_memref else row_major(value.shape)
    layout = f"offset = {value.offset if is_memref else 0} sizes = {list(value.shape)} strides = {strides}"
    return f"Unranked Memref rank = {len(value.shape)} {layout}"


def _print_memref(op: Instruction, value: Datum) -> None:
    contents = value.read(op) if type(value) is MemRef else value
    printing.record(op, contents, op.operand_types[0])
    printing.write(op, f"{_heading(value)} data = \n{memref_text(contents)}\n")


def _read_clock(op: Instruction, *_: Datum) -> Datum:
    op.machine.clock_reads += 1
    return op.dtype.type((op.machine.clock_reads - 1) * _SECONDS_A_CLOCK_READ)


def _c_string(op: Instruction, pointer: Datum) -> str:
    if not isinstance(pointer, bytes):
        raise op.unsupported(f"{op} prints something other than a constant string")
    return pointer.partition(b"\0")[0].decode(errors="replace")


def _status(op: Instruction, number: int) -> Datum:
    return as_result([type_.dtype.type(number) for type_ in op.result_types])


def _print_string(op: Instruction, end: str, pointer: Datum) -> Datum:
    printing.write(op, _c_string(op, pointer) + end)
    return _status(op, 0)


def _put_character(op: Instruction, code: Datum) -> Datum:
    character = integer(op, code, "a character") & 0x7F
    printing.write(op, chr(character))
    return _status(op, character)


def _printf(op: Instruction, pattern: Datum, *values: Datum) -> Datum:
    remaining = list(zip(values, op.operand_types[1:], strict=True))
    text = _CONVERSION.sub(
        lambda match: _converted(op, match[1], match[2], remaining), _c_string(op, pattern)
    )
    printing.write(op, text)
    return _status(op, 0)


def _converted(op: Instruction, options: str, letter: str, remaining: list[tuple[Datum, ValueType]]) -> str:
    if letter == "%":
        return "%"
    accepted: Sequence[str] = ()
    if remaining:
        value, type_ = remaining.pop(0)
        accepted = "s" if type_.kind == "handle" else "eEfFgG" if type_.is_float else "cdiuxXo"
    if letter not in accepted:
        raise op.unsupported(f"the reference cannot follow the conversion %{options}{letter} of {op}")
    if letter == "s":
        return f"%{options}s" % _c_string(op, value)
    printing.record(op, value, type_)
    number = unsigned(data_of(value), type_.width) if letter in "cuxXo" else data_of(value)
    return f"%{options}{letter}" % (
        float(number) if type_.is_float else int(number) & (0x7F if letter == "c" else -1)
    )
