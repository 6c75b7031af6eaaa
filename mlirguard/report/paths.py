"""Paths as a code host knows them."""

from __future__ import annotations

import os
from pathlib import Path

from mlirguard.results import Location, Result


def in_repository(file: str) -> str | None:
    """From the root of the repository that holds the current folder, or else from that folder."""
    here = Path.cwd()
    checkout = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), None)
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or here).resolve()
    root = checkout or (workspace if here.is_relative_to(workspace) else here)
    spellings = (Path(os.path.abspath(file)), Path(os.path.realpath(file)))
    return next((path.relative_to(root).as_posix() for path in spellings if path.is_relative_to(root)), None)


def anchored(location: Location | None, result: Result) -> Location:
    """A host shows only places in files that it has, so any other gives way to the module's own."""
    is_there = location and in_repository(location.file) and os.path.exists(location.file)
    if location and (is_there or location.file == result.file):
        return location
    return Location(result.file, result.chunk_line or 1, 1)
