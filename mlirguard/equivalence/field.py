"""A prime field drawn at random, with a keyed permutation for each function that is not a polynomial."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import math
import random
from ctypes import c_double, c_int64, c_uint64, c_void_p
from enum import IntEnum

import numpy as np

from mlirguard import runtime
from mlirguard.equivalence import budget
from mlirguard.equivalence.words import WORD
from mlirguard.ir.types import Array
from mlirguard.reference.values.partial import Datum

BITS = 104
# Unknowns of one limb multiply several times as fast, but leave room for only so many hashes.
_SHORT_BITS = 60
_MOST_HASHES_IF_SHORT = 1 << 9
_LOWEST_EXPONENT = -1074
_EXPONENTS = 2046
# A composite passes each with a chance of at most 1/4.
_PRIMALITY_TESTS = 32


class _Operation(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    SELECT = 3
    HASH = 4
    UNHASH = 5
    RESIDUE = 6


class _State(ctypes.Structure):
    _fields_ = (
        ("prime", c_uint64 * 2),
        ("inverse", c_uint64),
        ("key", c_uint64),
        ("degree", c_double),
        ("hashes", c_uint64),
        ("powers", c_uint64 * 2 * _EXPONENTS),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = runtime.library()
    library.mlirguard_field_start.argtypes = [c_void_p]
    library.mlirguard_field_draw.argtypes = [c_void_p, c_uint64, c_int64, c_int64, c_void_p]
    library.mlirguard_field_map.argtypes = [c_void_p, c_int64, c_uint64, c_int64, c_int64, *[c_void_p] * 4]
    library.mlirguard_field_multiply.argtypes = [*[c_void_p] * 3, *[c_int64] * 4, c_void_p]
    return library


@functools.cache
def _tag(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), "little")


def _is_prime(n: int, chance: random.Random) -> bool:
    """Miller and Rabin's test, for an odd number."""
    twos = ((n - 1) & (1 - n)).bit_length() - 1
    for _ in range(_PRIMALITY_TESTS):
        x = pow(chance.randrange(2, n - 1), n >> twos, n)
        if x != 1 and all(pow(x, 1 << i, n) != n - 1 for i in range(twos)):
            return False
    return True


def _halves(n: int) -> tuple[int, int]:
    return n % (1 << 64), n >> 64


class TooShort(Exception):
    """Short unknowns cannot give this function a small enough chance of error."""


class Field:
    """Its operations take words or numbers, which broadcast."""

    def __init__(self, seed: str, work: budget.Budget, is_short: bool = False) -> None:
        self._bits = _SHORT_BITS if is_short else BITS - 1
        chance, self.budget = random.Random(seed), work
        # With a fixed prime, two constants that differ by a multiple of it would always pass for equal.
        candidates = iter(lambda: chance.getrandbits(BITS - 1) | 1 << BITS - 1 | 1, 0)
        self.prime = next(n for n in candidates if _is_prime(n, chance))
        inverse = -pow(self.prime, -1, 1 << 64) % (1 << 64)
        self._state = _State(_halves(self.prime), inverse, chance.getrandbits(64), 1)
        self._state.powers[0] = _halves(pow(2, 2 * 128 + _LOWEST_EXPONENT, self.prime))
        self._address, self._map = ctypes.addressof(self._state), _library().mlirguard_field_map
        _library().mlirguard_field_start(self._address)

    def log2_of_chance(self, comparisons: int) -> float:
        """A bound on the chance that this field has made two different values look equal.

        That needs two different polynomials to agree: two results, the arguments of two hashes, or one of
        `comparisons` further pairs. By the lemma of Schwartz and Zippel, each pair does so with a chance
        of at most its degree over the number of values that an unknown can take.
        """
        pairs = 1 + comparisons + math.comb(self._state.hashes, 2)
        return math.log2(pairs * self._state.degree) - self._bits

    def unknowns(self, name: str, shape: tuple[int, ...]) -> Array:
        """The same name gives the same ones."""
        self.budget.spend(budget.ELEMENT * math.prod(shape))
        words = np.empty(shape, WORD)
        _library().mlirguard_field_draw(self._address, _tag(name), self._bits, words.size, words.ctypes.data)
        return words

    def add(self, a: Datum, b: Datum) -> Datum:
        return self._apply(_Operation.ADD, 0, a, b)

    def subtract(self, a: Datum, b: Datum) -> Datum:
        return self._apply(_Operation.SUBTRACT, 0, a, b)

    def multiply(self, a: Datum, b: Datum) -> Datum:
        return self._apply(_Operation.MULTIPLY, 0, a, b)

    def select(self, condition: Datum, if_true: Datum, if_false: Datum) -> Datum:
        """A truth is 0 or 1, so this is `if_false + condition * (if_true - if_false)`."""
        return self._apply(_Operation.SELECT, 0, if_true, if_false, condition)

    def hash(self, name: str, first: Datum, *others: Datum) -> Datum:
        """A function of which nothing is known but its name."""
        result = self._apply(_Operation.HASH, _tag(name), first)
        for position, other in enumerate(others):
            result = self._apply(_Operation.HASH, _tag(f"{name} {position}"), self.add(result, other))
        return result

    def gathered(self, name: str, a: Datum, b: Datum) -> Datum:
        """A function that is known only to be associative and commutative."""
        return self._apply(_Operation.UNHASH, _tag(name), self.add(self.hash(name, a), self.hash(name, b)))

    def residues(self, x: Datum) -> Array:
        """Equal values have equal bytes here, however they came about."""
        return np.asarray(self._apply(_Operation.RESIDUE, 0, x)).view("V16")

    def add_products(self, total: Array, lhs: Array, rhs: Array) -> None:
        """`total += lhs @ rhs`, for batches of matrices. `total` holds words, densely."""
        (batches, rows, columns), depth = total.shape, lhs.shape[2]
        # Numbers must first become residues.
        reading = sum(x.size * (5 if x.dtype == WORD else 3 * budget.ELEMENT) for x in (lhs, rhs))
        self.budget.spend(budget.CALL + reading + total.size * (2 * depth + budget.ELEMENT))
        factors = [np.asarray(x, WORD) for x in (lhs, rhs.transpose(0, 2, 1))]
        described = [(c_int64 * 4)(x.ctypes.data, *(s // WORD.itemsize for s in x.strides)) for x in factors]
        _library().mlirguard_field_multiply(
            self._address, *described, batches, rows, columns, depth, total.ctypes.data
        )

    def _apply(self, operation: _Operation, tag: int, *operands: Datum) -> Datum:
        arrays = [np.asarray(x, WORD) for x in operands]
        out = np.empty(np.broadcast(*arrays).shape, WORD)
        self.budget.spend(budget.CALL + out.size * (budget.HASH if tag else budget.ELEMENT))
        # ctypes takes bytes several times as fast as it finds the address of an array.
        data = [(x if x.size in (1, out.size) else np.broadcast_to(x, out.shape)).tobytes() for x in arrays]
        varying = sum((x.size > 1) << position for position, x in enumerate(arrays))
        self._map(self._address, operation, tag, out.size, varying, out.ctypes.data, *(data * 3)[:3])
        if self._bits == _SHORT_BITS and self._state.hashes > _MOST_HASHES_IF_SHORT:
            raise TooShort
        return out[()]
