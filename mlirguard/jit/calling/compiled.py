"""All that a child needs to call a compiled entry."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard.jit.calling.linking import Executable, Libraries
from mlirguard.jit.calling.signature import Convention
from mlirguard.jit.guards.sites import Sites
from mlirguard.jit.records import JitOptions
from mlirguard.support.records import dataclass


class Parameter(NamedTuple):
    site: int
    is_used: bool
    read_only: bool


@dataclass
class Compiled:
    convention: Convention
    parameters: list[Parameter]
    return_site: int
    sites: Sites
    executable: Executable
    libraries: Libraries
    options: JitOptions
    # It has no guards of its own, so its buffers get fences.
    fenced: bool
    # It may write where no guard sees it.
    opaque: bool
    # Milliseconds after which it is better compiled again with more care; 0 if it already was.
    patience: int
    # A run that ends well leaves nothing behind that the runtime cannot reset.
    is_repeatable: bool
