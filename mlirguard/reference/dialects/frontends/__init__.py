"""TOSA and StableHLO, each op written from its specification and from no lowering of it."""

from mlirguard.reference.dialects.frontends import (  # noqa: F401
    chlo,
    stablehlo,
    stablehlo_layout,
    stablehlo_regions,
    tosa,
    tosa_layout,
    tosa_windows,
)
