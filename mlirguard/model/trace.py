"""The contents that a run's buffers went through, kept in a file since a model's would not fit in memory."""

from __future__ import annotations

import contextlib
import os
import struct
import zlib
from collections.abc import Collection, Hashable
from typing import BinaryIO, NamedTuple

import numpy as np

from mlirguard.ir.types import Array

_HEADER = struct.Struct("=3q")
_MOST_BYTES = 2 << 30


class BufferContents(NamedTuple):
    """What one buffer held at one time. Nothing says which value of the source that is, or of what type."""

    # Contents that were written later have a higher one.
    time: int
    size: int
    checksum: int
    offset: int


def bytes_of(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def checksum(data: Array) -> int:
    return zlib.crc32(data.data)


class Trace:
    """A child process may write it for its parent to read. Buffers of the `skipped` sizes are left out."""

    def __init__(self, file: BinaryIO, skipped: Collection[int] = ()) -> None:
        self._file, self._skipped = file, skipped
        self._end = 0
        self._latest: dict[Hashable, int] = {}

    def clear(self) -> None:
        self._end, self._latest = 0, {}
        self._file.truncate(0)

    def wants(self, size: int) -> bool:
        return 0 < size <= _MOST_BYTES - self._end and size not in self._skipped

    def add(self, buffer: Hashable, time: int, data: Array) -> None:
        """Note the bytes of `buffer`, unless it held the same when it was last noted."""
        summed = checksum(data)
        if self._latest.get(buffer) == summed:
            return
        self._latest[buffer], start = summed, self._end + _HEADER.size
        # A trace with holes, as on a full disk, is like that of code which keeps fewer values.
        with contextlib.suppress(OSError):
            if os.pwrite(self._file.fileno(), data.data, start) == data.size:
                os.pwrite(self._file.fileno(), _HEADER.pack(time, data.size, summed), self._end)
                self._end = start + data.size

    def contents(self) -> list[BufferContents]:
        """All that was noted, in the order in which it was written."""
        found, offset = [], 0
        while any(header := os.pread(self._file.fileno(), _HEADER.size, offset)):
            time, size, summed = _HEADER.unpack(header)
            found.append(BufferContents(time, size, summed, offset + _HEADER.size))
            offset += _HEADER.size + size
        return sorted(found, key=lambda each: each.time)

    def read(self, contents: BufferContents) -> Array:
        return np.frombuffer(os.pread(self._file.fileno(), contents.size, contents.offset), np.uint8)
