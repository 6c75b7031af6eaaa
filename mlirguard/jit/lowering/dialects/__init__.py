"""Rewrites of single ops into simpler ones, a module a dialect.

Each writes before its op, and gives the op's new results, or None to leave it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

from mlirguard.ir.bindings import Op, Value
from mlirguard.jit.lowering.dialects import arith, linalg, memref, vector

Rewrites: TypeAlias = Mapping[str, Callable[[Op], list[Value] | None]]

EXPANSIONS: Rewrites = {**arith.EXPANSIONS, **linalg.EXPANSIONS, **memref.EXPANSIONS, **vector.EXPANSIONS}
