"""The wheel's own passes that lower each front-end dialect to linalg on tensors."""

from __future__ import annotations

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
# Not tosa-to-linalg-pipeline, which also rejects whatever lies outside one TOSA profile.
_TOSA = Lowering(
    "tosa",
    "func.func(tosa-optional-decompositions, canonicalize, tosa-infer-shapes, tosa-make-broadcastable,"
    " tosa-to-scf, tosa-to-linalg-named, canonicalize, tosa-layerwise-constant-fold, tosa-make-broadcastable,"
    " tosa-to-linalg, tosa-to-arith{include-apply-rescale}, tosa-to-tensor), tosa-to-mlprogram, canonicalize",
)
_CHLO = Lowering("chlo", "func.func(chlo-legalize-to-stablehlo)")
_STABLEHLO = Lowering(
    "stablehlo",
    "func.func(stablehlo-aggressive-simplification, shape-legalize-to-stablehlo,"
    " stablehlo-canonicalize-dynamism), stablehlo-convert-to-signless,"
    " stablehlo-legalize-to-linalg, canonicalize",
)


def lowerings(held: Contents) -> list[Lowering]:
    """What a module with these contents needs, in order."""
    needed = [lowering for lowering in (_TORCH, _TOSA, _CHLO, _STABLEHLO) if held.uses(lowering.dialect)]
    return [*needed, _STABLEHLO] if _CHLO in needed and _STABLEHLO not in needed else needed
