"""Accumulates products of batches of matrices: by BLAS, exactly, or rounding each step in order."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from mlirguard.ir.types import Array, DType
from mlirguard.reference.values.partial import slab_shape, slabs
from mlirguard.reference.values.rounding import F32, F64, Terms, lowest_bit, rounded

# Sums that are carried along together, few enough to stay in the cache.
_LANES = 1 << 15
_FEW = 1 << 10
_EXACT_IN_F64 = 1 << 53


class Accumulator(Protocol):
    def add(self, lhs: Array, rhs: Array) -> None: ...

    def result(self) -> Array: ...


def accumulator(start: Array, dtype: DType, in_order: bool) -> Accumulator:
    if dtype.kind in "iu":
        return _Integers(start, dtype)
    return _InOrder(start, dtype) if in_order else _Blas(start, dtype)


def _working(dtype: DType) -> DType:
    """Narrower floats are computed in f32, as the compiled code computes them."""
    return F64 if dtype.itemsize == 8 else F32


def _dense(matrices: Array, dtype: DType) -> Array:
    """BLAS needs one stride of 1, and the other no shorter than a row. NumPy's fallback is very slow."""
    if matrices.dtype != dtype:
        return matrices.astype(dtype, order="K" if 0 not in matrices.strides[1:] else "C")
    (_, rows, columns), (_, row_step, column_step) = matrices.shape, matrices.strides
    size = dtype.itemsize
    if (column_step == size and row_step >= columns * size) or (
        row_step == size and column_step >= rows * size
    ):
        return matrices
    return np.ascontiguousarray(matrices)


class _Blas:
    def __init__(self, start: Array, dtype: DType) -> None:
        self._start, self._dtype = start, dtype
        self._total: Array | None = None

    def add(self, lhs: Array, rhs: Array) -> None:
        working = _working(self._dtype)
        product = np.matmul(_dense(lhs, working), _dense(rhs, working))
        product += self._start.astype(working, copy=False) if self._total is None else self._total
        self._total = product

    def result(self) -> Array:
        return rounded(self._total, self._dtype)  # type: ignore[no-any-return]


class _Integers:
    """Wrapping sums come out the same in any order and at any greater width."""

    def __init__(self, start: Array, dtype: DType) -> None:
        self._total, self._dtype = start.astype(np.int64), dtype

    def add(self, lhs: Array, rhs: Array) -> None:
        bound = lhs.shape[2]
        for factor in (lhs, rhs):
            bound *= max(-int(factor.min()), int(factor.max()))
        working = F64 if bound < _EXACT_IN_F64 else np.dtype(np.int64)
        self._total += np.matmul(_dense(lhs, working), _dense(rhs, working)).astype(np.int64)

    def result(self) -> Array:
        return self._total.astype(self._dtype)


class _InOrder:
    """Rounds every product and every sum."""

    def __init__(self, start: Array, dtype: DType) -> None:
        self._dtype, self._working = dtype, _working(dtype)
        self._total = np.array(start, self._working, order="C")

    def add(self, lhs: Array, rhs: Array) -> None:
        lhs, rhs = (np.asarray(x, self._working, order="C") for x in (lhs, rhs))
        total = self._total
        # Adding a zero changes only a sum that is -0.
        may_skip = not ((total == 0) & np.signbit(total)).any()
        if may_skip and self._add_sparse(total, lhs, rhs):
            return
        if total.shape[1] > total.shape[2]:
            flipped = np.ascontiguousarray(total.transpose(0, 2, 1))
            self._add_dense(flipped, rhs.transpose(0, 2, 1), np.ascontiguousarray(lhs.transpose(0, 2, 1)))
            total[...] = flipped.transpose(0, 2, 1)
        else:
            self._add_dense(total, lhs, rhs)

    def result(self) -> Array:
        return self._total.astype(self._dtype)

    def _add_dense(self, total: Array, lhs: Array, rhs: Array) -> None:
        for batch, rows, columns in slabs(total.shape, slab_shape(total.shape, _LANES)):
            sums = _Sums(total[batch, rows, columns], self._dtype)
            left = np.ascontiguousarray(lhs[batch, rows].transpose(2, 0, 1))[..., None]
            for a, b in zip(left, rhs[batch, None, :, columns].transpose(2, 0, 1, 3), strict=True):
                sums.add_product(a, b)

    def _add_sparse(self, total: Array, lhs: Array, rhs: Array) -> bool:
        """Take only the terms that can be nonzero, by rows or by columns. False if that saves little."""
        # A zero times an infinity or a NaN is a NaN.
        by_row = (lhs != 0) | np.expand_dims(~np.isfinite(rhs).all(axis=2), 1)
        by_column = (rhs != 0) | np.expand_dims(~np.isfinite(lhs).all(axis=1), 2)
        row_steps, column_steps = by_row.sum(axis=2).max(), by_column.sum(axis=1).max()
        if min(row_steps, column_steps) > 0.7 * lhs.shape[2]:
            return False
        if row_steps <= column_steps:
            self._add_rows(total, lhs, rhs, by_row)
        else:
            flipped, left, right, needed = (x.transpose(0, 2, 1) for x in (total, rhs, lhs, by_column))
            sums = np.ascontiguousarray(flipped)
            self._add_rows(sums, left, np.ascontiguousarray(right), np.ascontiguousarray(needed))
            flipped[...] = sums
        return True

    def _add_rows(self, total: Array, lhs: Array, rhs: Array, needed: Array) -> None:
        for batch, rows, columns in slabs(total.shape, slab_shape(total.shape, _LANES)):
            wanted = needed[batch, rows]
            # For each row, its needed terms in order, and then others, which are zeros.
            steps = np.argsort(~wanted, axis=2, kind="stable")[:, :, : wanted.sum(axis=2).max()]
            left = np.take_along_axis(lhs[batch, rows], steps, axis=2).transpose(2, 0, 1)[..., None]
            right = rhs[batch, :, columns]
            steps = steps + np.arange(len(steps))[:, None, None] * right.shape[1]
            right = right.reshape(-1, right.shape[2])
            sums = _Sums(total[batch, rows, columns], self._dtype)
            for a, step in zip(left, steps.transpose(2, 0, 1), strict=True):
                sums.add_product(a, right.take(step, axis=0))


class _Sums:
    """Running sums that are held in f32 or f64, and rounded to `dtype` after each operation."""

    def __init__(self, sums: Array, dtype: DType) -> None:
        self._sums, self._product = sums, np.empty(sums.shape, sums.dtype)
        self._narrow = None if dtype == sums.dtype else np.empty(sums.shape, dtype)

    def add_product(self, a: Array, b: Array) -> None:
        self._round(np.multiply(a, b, out=self._product))
        self._round(np.add(self._sums, self._product, out=self._sums))

    def _round(self, values: Array) -> None:
        if self._narrow is None:
            return
        if self._narrow.dtype == np.float16 and values.size > _FEW:
            _round_to_f16(values)
        else:
            self._narrow[...] = values
            values[...] = self._narrow


def _round_to_f16(values: Array) -> None:
    """In place, on f32. NumPy's own conversions take several times as long."""
    binade = (values.view(np.uint32) & 0x7F800000).view(F32)
    # Adding this pushes out just the bits that f16 lacks.
    shifter = np.clip(binade, 2.0**-14, 2.0**16, out=binade)
    shifter *= 1.5 * 2**13
    result = values + shifter
    result -= shifter
    # What is too large for f16 overflows on the way up.
    result *= 2.0**112
    result *= 2.0**-112
    np.copysign(result, values, out=values)


def terms_of(lhs: Array, rhs: Array, source: DType) -> Terms:
    """What the rounding error of each sum of products in the type `source` depends on."""
    working = F32 if source.itemsize < 4 else F64
    a, b = _dense(lhs, working), _dense(rhs, working)
    count = np.matmul((a != 0).astype(F32), (b != 0).astype(F32))
    quantum = lowest_bit(a).min(axis=2, keepdims=True) * lowest_bit(b).min(axis=1, keepdims=True)
    return Terms(np.matmul(a, b), np.matmul(a * a, b * b), count, quantum)
