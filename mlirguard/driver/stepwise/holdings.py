"""What the compiled code held in its buffers, and which of that is like a value of the source."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from mlirguard.compare.closeness import errors_of, typical_magnitude
from mlirguard.ir.evaluation import Output
from mlirguard.ir.formats import format_of, is_discrete, sample_of, slabs, widen
from mlirguard.ir.types import Array, DType
from mlirguard.model.trace import Trace, bytes_of, checksum
from mlirguard.support.records import dataclass

_SAMPLED = 64
_FINALISTS = 3


@dataclass(eq=False)
class Holding:
    """One distinct content of a buffer."""

    # Its place in the order of writing.
    time: int
    size: int
    read: Callable[[], Array]

    def like(self, array: Array) -> Callable[[], Array]:
        """What loads it with the type and shape of `array`."""
        dtype, shape = array.dtype, array.shape
        return lambda: self.read().view(dtype).reshape(shape)


class Holdings:
    def __init__(self, trace: Trace, results: Sequence[Array]) -> None:
        self._by_size: dict[int, dict[int, Holding]] = {}
        self._samples: dict[tuple[int, DType], Array] = {}
        traced = trace.contents()
        for time, contents in enumerate(traced):
            self._add(
                contents.checksum, Holding(time, contents.size, functools.partial(trace.read, contents))
            )
        self.results = [
            self._add(checksum(data), Holding(len(traced), data.size, data.view))
            for data in map(bytes_of, results)
        ]

    def _add(self, summed: int, holding: Holding) -> Holding:
        return self._by_size.setdefault(holding.size, {}).setdefault(summed, holding)

    def of_size(self, size: int) -> list[Holding]:
        """The earliest first."""
        return list(self._by_size.get(size, {}).values())

    def has_size(self, size: int) -> bool:
        return size > 0 and size in self._by_size

    def equal_to(self, array: Array) -> Holding | None:
        data = bytes_of(array)
        found = self._by_size[data.size].get(checksum(data))
        return found if found and np.array_equal(found.read(), data) else None

    def nearest(self, wanted: Output, within: float) -> Holding | None:
        """Unless a sample shows that none is `within` that distance."""
        array, holdings = wanted.array, self.of_size(wanted.array.nbytes)
        if (key := (array.nbytes, array.dtype)) not in self._samples:
            self._samples[key] = np.array([_sample(holding.like(array)()) for holding in holdings])
        errors = _relative_errors(self._samples[key], _sample(array), typical_magnitude(array))
        if wanted.undefined is not None:
            errors *= ~sample_of(wanted.undefined, _SAMPLED)
        distances = np.sqrt(np.mean(errors**2, axis=1))
        best = np.argsort(distances, kind="stable")[:_FINALISTS]
        finalists: list[Holding] = [
            holdings[n] for n in best if distances[n] <= min(within, 2 * distances[best[0]])
        ]
        if len(finalists) == 1:
            return finalists[0]
        return min(finalists, key=lambda holding: distance(holding.like(array)(), wanted), default=None)


def distance(got: Array, wanted: Output) -> float:
    """The root mean square of the relative errors, each of which counts as 1 at the most."""
    typical, total = typical_magnitude(wanted.array), 0.0
    for slab in slabs(got.shape):
        errors = _relative_errors(widen(got[slab]), widen(wanted.array[slab]), typical)
        total += float(np.sum((errors if wanted.undefined is None else errors[~wanted.undefined[slab]]) ** 2))
    return float(np.sqrt(total / max(got.size, 1)))


def is_narrow(array: Array) -> bool:
    return not is_discrete(array.dtype) and format_of(array.dtype).is_narrow


def _sample(array: Array) -> Array:
    return widen(sample_of(array, _SAMPLED))


def _relative_errors(got: Array, wanted: Array, typical: float) -> Array:
    scale = np.abs(np.where(np.isfinite(wanted), wanted, 0)) + (typical or 1.0)
    bounded: Array = np.minimum(errors_of(got, wanted) / scale, 1.0)
    return bounded
