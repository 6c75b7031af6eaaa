"""The complex dialect."""

from __future__ import annotations

import numpy as np

from mlirguard.reference.elementwise import arithmetic, elementwise, widest
from mlirguard.reference.program import Instruction
from mlirguard.reference.registry import executes
from mlirguard.reference.steps import Function
from mlirguard.reference.values.partial import Datum, poisoned
from mlirguard.reference.values.rounding import rounded


def _complex(real: Datum, imaginary: Datum) -> Datum:
    """Unlike `real + 1j * imaginary`, this keeps infinities and signed zeros."""
    shape = np.broadcast_shapes(real.shape, imaginary.shape)
    result = np.empty(shape, np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imaginary
    return result[()]


@executes("complex.constant", lanes=True)
def constant(op: Instruction) -> Datum:
    return op.type.dtype.type(complex(*op.attribute("value")))


@elementwise("complex.create")
def create(op: Instruction, real: Datum, imaginary: Datum) -> Datum:
    return _complex(real, imaginary)


@elementwise("complex.re")
def real_part(op: Instruction, z: Datum) -> Datum:
    return z.real


@elementwise("complex.im")
def imaginary_part(op: Instruction, z: Datum) -> Datum:
    return z.imag


@arithmetic("complex.add")
def add(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs + rhs


@arithmetic("complex.sub")
def sub(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs - rhs


@arithmetic("complex.mul")
def mul(op: Instruction, a: Datum, b: Datum) -> Datum:
    """By parts, as NumPy may fuse a product into the sum."""
    return _complex(a.real * b.real - a.imag * b.imag, a.imag * b.real + a.real * b.imag)


@elementwise("complex.neg")
def neg(op: Instruction, z: Datum) -> Datum:
    return -z


@elementwise("complex.conj")
def conj(op: Instruction, z: Datum) -> Datum:
    return np.conj(z)


@elementwise("complex.eq")
def eq(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs == rhs


@elementwise("complex.neq")
def neq(op: Instruction, lhs: Datum, rhs: Datum) -> Datum:
    return lhs != rhs


def _log1p(z: Datum) -> Datum:
    """NumPy's loses the real part of a small argument."""
    near_zero = np.log1p(z.real * (2 + z.real) + z.imag * z.imag) / 2
    real = np.where(abs(z) < 0.5, near_zero, np.log(np.hypot(z.real + 1, z.imag)))
    return _complex(real, np.arctan2(z.imag, z.real + 1))


_FUNCTIONS: dict[str, Function] = {
    "complex.abs": np.abs,
    "complex.angle": np.angle,
    "complex.atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
    "complex.cos": np.cos,
    "complex.div": np.divide,
    "complex.exp": np.exp,
    "complex.expm1": np.expm1,
    "complex.log": np.log,
    "complex.log1p": _log1p,
    "complex.pow": np.power,
    "complex.powi": np.power,
    "complex.rsqrt": lambda z: 1 / np.sqrt(z),
    "complex.sign": lambda z: np.where(z == 0, z, z / np.abs(z))[()],
    "complex.sin": np.sin,
    "complex.sqrt": np.sqrt,
    "complex.tan": np.tan,
    "complex.tanh": np.tanh,
}


def _on_branch_cut(name: str, z: Datum, result: Datum) -> Datum:
    """Where only the sign of a zero, or rounding, tells on which side of a jump the argument `z` is."""
    if name == "complex.atan2":
        return abs(result.real) > np.pi - 1e-6
    below_cut = (z.imag == 0) & np.signbit(z.imag) & (z.real < 0)
    if name == "complex.pow":
        return below_cut | (z == 0)
    return below_cut & (name in ("complex.rsqrt", "complex.sqrt"))


@elementwise(*_FUNCTIONS, library=True)
def function(op: Instruction, *operands: Datum) -> Datum:
    """MLIR does not say what these give at an infinity, a NaN, a pole or a branch cut."""
    result = rounded(_FUNCTIONS[op.name](*map(widest, operands)), op.dtype)
    is_open = ~np.isfinite(result) | _on_branch_cut(op.name, operands[0], result)
    for operand in operands:
        is_open = is_open | ~np.isfinite(operand)
    return poisoned(result, is_open)
