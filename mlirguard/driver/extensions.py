"""Puts the user's own passes, ops and allocators in force."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from mlirguard import ops, plugins
from mlirguard.driver.options import Options
from mlirguard.pipeline import loading


@contextlib.contextmanager
def extended(options: Options) -> Iterator[None]:
    for path in options.load:
        plugins.load_file(path)
    with (
        ops.own_allocators(options.alloc_op, options.free_op, options.allocator),
        loading.relative_to(options.folder),
    ):
        yield
