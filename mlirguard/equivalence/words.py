"""How the field's run holds a value: as a number if no argument has a part in it, and else as a residue.

Both fit a word of 16 bytes, for which NumPy's complex128 stands in. So the reference can move words like
any elements, and a number becomes a word when it is stored among them. `runtime/field.c` has the layout.
"""

from __future__ import annotations

import numpy as np

from mlirguard.reference.values.partial import Datum, Partial, compact, spread
from mlirguard.reference.values.types import ValueType
from mlirguard.support.errors import Unsupported

WORD = np.dtype(np.complex128)
# A larger integer would be rounded on its way into a word, so it is stored by its bits and marked.
LARGEST_PLAIN = 1 << 53
_MARK = 1


def is_unknown(x: Datum) -> Datum:
    """Where an argument has a part in `x`."""
    return x.imag.view(np.uint64) > _MARK if x.dtype == WORD else np.False_


def has_unknown(x: Datum) -> bool:
    return x.dtype == WORD and bool(is_unknown(compact(x)).any())


def held(x: Datum) -> Datum:
    """The numbers `x`, in a dtype that turns into words without loss."""
    if type(x) is np.int64 and -LARGEST_PLAIN <= x <= LARGEST_PLAIN:
        return x
    if type(x) is Partial:
        return Partial(held(x.data), x.mask)
    if x.dtype.kind not in "biufc" or x.dtype.isbuiltin == 2:
        return spread(compact(x).astype(np.float32), x.shape)
    if x.dtype.kind not in "iu" or x.dtype.itemsize < 8:
        return x
    numbers = np.asarray(compact(x)).view(np.int64)
    is_large = (numbers > LARGEST_PLAIN) | (numbers < (-LARGEST_PLAIN if x.dtype.kind == "i" else 0))
    if not is_large.any():
        return x
    words = numbers.astype(WORD)
    words.real.view(np.int64)[is_large] = numbers[is_large]
    words.imag.view(np.uint64)[is_large] = _MARK
    return spread(words, x.shape)[()]


def as_argument(integer: int, type_: ValueType) -> Datum:
    return held(np.array(integer).astype(type_.dtype))


def numbers(x: Datum, type_: ValueType) -> Datum:
    """What `x`, which has no unknown element, is in the reference's own run."""
    if x.dtype == type_.dtype:
        return x
    if type(x) is Partial:
        return Partial(numbers(x.data, type_), x.mask)
    if x.dtype != WORD or type_.is_float:
        return x.real.astype(type_.dtype)
    is_marked = x.imag.view(np.uint64) == _MARK
    plain = np.where(is_marked, 0, x.real)
    if (plain > LARGEST_PLAIN).any():
        raise Unsupported("an integer of more than 53 bits lost its last digits")
    return np.where(is_marked, x.real.view(np.int64), plain.astype(np.int64)).astype(type_.dtype)[()]
