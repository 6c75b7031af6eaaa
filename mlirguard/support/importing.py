"""Imports: ours, which are a large part of a small check's time, and those of the user's code."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sys
from collections.abc import Iterator
from importlib import machinery
from types import CodeType


@contextlib.contextmanager
def quickly() -> Iterator[None]:
    """An import makes objects that all stay, so collecting meanwhile only costs time."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # A later collection would visit them all, and in a fork it would copy their pages.
        gc.freeze()
        if was_collecting:
            gc.enable()


class SourceOnlyLoader(machinery.SourceFileLoader):
    """Python trusts bytecode whose source has kept its size and time, which an edited file can."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


@functools.cache
def distrust_bytecode() -> None:
    """From now on, for all that is not installed."""
    sys.path_hooks.insert(0, _finder_of_sources)
    sys.path_importer_cache.clear()


def _finder_of_sources(folder: str) -> machinery.FileFinder:
    whole = os.path.abspath(folder) + "/"
    trusted = (os.path.dirname(os.__file__) + "/", os.path.dirname(os.path.dirname(__file__)) + "/")
    if "-packages/" in whole or whole.startswith(trusted) or not os.path.isdir(whole):
        raise ImportError("left to Python's own finders")
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
