"""The passes that lower each front-end dialect to linalg on tensors."""

from __future__ import annotations

import re
from typing import NamedTuple

from mlirguard.model.modules import Contents


class Lowering(NamedTuple):
    dialect: str
    passes: str


# These lower to linalg directly. Their decompositions are partial, and one of them does not end.
_KEPT_WHOLE = (
    *("aten.flatten.using_ints", "aten.unflatten.int"),
    *(f"aten.adaptive_{kind}_pool{rank}d" for kind in ("avg", "max") for rank in (1, 2)),
)
_TORCH = Lowering(
    "torch",
    "func.func(torch-match-quantized-custom-ops),"
    f" torchdynamo-export-to-torch-backend-pipeline{{backend-legal-ops={','.join(_KEPT_WHOLE)}}},"
    " torch-backend-to-linalg-on-tensors-backend-pipeline",
)
# For a module whose torch ops are all converted, but whose types are not yet.
_TORCH_TYPES = Lowering(
    "torch",
    "cse, torch-func-backend-type-conversion, func.func(cse, torch-finalizing-backend-type-conversion)",
)
# Not tosa-to-linalg-pipeline, which also rejects whatever lies outside one TOSA profile.
_TOSA = Lowering(
    "tosa",
    "func.func(tosa-optional-decompositions, canonicalize, tosa-infer-shapes, tosa-make-broadcastable,"
    " tosa-to-scf, tosa-to-linalg-named, canonicalize, tosa-layerwise-constant-fold, tosa-make-broadcastable,"
    " tosa-to-linalg, tosa-to-arith{include-apply-rescale}, tosa-to-tensor), tosa-to-mlprogram, canonicalize",
)
# The signs must last until the ops that depend on them are lowered.
_STABLEHLO = Lowering(
    "stablehlo",
    "func.func(stablehlo-legalize-composite-to-call, chlo-legalize-to-stablehlo,"
    " stablehlo-aggressive-simplification), mlirguard-prepare-stablehlo, stablehlo-legalize-to-linalg,"
    " stablehlo-convert-to-signless, canonicalize,"
    " func.func(remove-shape-constraints, shape-to-shape-lowering), convert-shape-to-std, canonicalize",
)
# Passes that the lowerings above run under another name.
_SHARED = ("tosa-to-linalg-pipeline", "shape-legalize-to-stablehlo", "stablehlo-canonicalize-dynamism")
_TORCH_WORK = re.compile(r"torch\.(?!constant|prim\.ListConstruct)")
_COMPUTING = re.compile(r"(torch\.aten|tosa|stablehlo|chlo)\.(?!const)")


def lowerings(held: Contents) -> list[Lowering]:
    """What a module with these contents needs, in order."""
    needed = [lowering for lowering in (_TORCH, _TOSA, _STABLEHLO) if held.uses(lowering.dialect)]
    if held.uses("torch_c") and not any(_TORCH_WORK.match(name) for name in held.ops):
        needed[: held.uses("torch")] = [_TORCH_TYPES]
    elif held.has_torch_types and _TORCH not in needed:
        needed.insert(0, _TORCH)
    if held.uses("chlo") and _STABLEHLO not in needed:
        needed.append(_STABLEHLO._replace(dialect="chlo"))
    return needed


def is_shared_lowering(pass_name: str) -> bool:
    return pass_name in _SHARED


def computing_ops(held: Contents) -> dict[str, int]:
    """How often it has each op of a front end, constants and bookkeeping aside."""
    return {name: count for name, count in held.ops.items() if _COMPUTING.match(name)}
