"""The passes of upstream MLIR that a hunt with no pipeline tries, each with options worth trying.

Left out are those that leave it to the user to be legal, or that lose precision on purpose.
"""

from __future__ import annotations

import random

# `a|b` stands for either value, and an option that ends in `?` is given half the time.
_PASSES = """
affine-data-copy-generate generate-dma=false fast-mem-space=0
affine-expand-index-ops
affine-expand-index-ops-as-affine
affine-fold-memref-alias-ops
affine-loop-coalescing
affine-loop-fusion mode=greedy|producer|sibling maximal?
affine-loop-invariant-code-motion
affine-loop-normalize promote-single-iter?
affine-loop-tile tile-size=2|3|4 separate?
affine-loop-unroll unroll-factor=2|3|-1 cleanup-unroll?
affine-loop-unroll-jam unroll-jam-factor=2|3
affine-parallelize parallel-reductions?
affine-raise-from-memref
affine-scalrep
affine-simplify-min-max
affine-simplify-structures
affine-simplify-with-bounds
affine-super-vectorize virtual-vector-size=2|4 vectorize-reductions?
arith-emulate-unsupported-floats source-types=bf16|f16 target-type=f32
arith-expand include-bf16? include-min-max-f? include-min-max-i?
arith-int-range-narrowing int-bitwidths-supported=8,16,32|32|16
arith-unsigned-when-equivalent
buffer-deallocation-pipeline private-function-dynamic-ownership?
buffer-hoisting
buffer-loop-hoisting
buffer-results-to-out-params hoist-static-allocs?
canonicalize top-down=true|false region-simplify=normal|aggressive
control-flow-sink
convert-arith-to-llvm
convert-complex-to-llvm
convert-complex-to-standard
convert-elementwise-to-linalg
convert-index-to-llvm
convert-linalg-to-affine-loops
convert-linalg-to-loops
convert-linalg-to-parallel-loops
convert-math-to-funcs convert-ctlz?
convert-math-to-llvm approximate-log1p=false
convert-scf-to-cf
convert-tensor-to-linalg
convert-vector-to-llvm vector-contract-lowering=dot|outerproduct force-32bit-vector-indices=false
convert-vector-to-scf full-unroll? lower-tensors?
cse
drop-equivalent-buffer-results
eliminate-empty-tensors
expand-realloc
expand-strided-metadata
flatten-memref
fold-memref-alias-ops
fold-tensor-subset-ops
generate-runtime-verification
inline
int-range-optimizations
lift-cf-to-scf
linalg-block-pack-matmul block-factors=2,2,2|2,3,1
linalg-fold-into-elementwise
linalg-fold-unit-extent-dims use-rank-reducing-slices?
linalg-fuse-elementwise-ops
linalg-generalize-named-ops
linalg-inline-scalar-operands
linalg-morph-ops generic-to-category|named-to-category
linalg-specialize-generic-ops
loop-invariant-code-motion
loop-invariant-subset-hoisting
lower-affine
lower-vector-mask
lower-vector-multi-reduction lowering-strategy=inner-parallel|inner-reduction
lower-vector-to-from-elements-to-shuffle-tree
math-expand-ops
math-uplift-to-fma
mem2reg
memref-elide-reinterpret-cast
memref-expand
one-shot-bufferize bufferize-function-boundaries allow-return-allocs-from-loops? analysis-heuristic=top-down?
optimize-allocation-liveness
promote-buffers-to-stack
reify-result-shapes
remove-dead-values
resolve-shaped-type-result-dims
sccp
scf-for-loop-canonicalization
scf-for-loop-peeling peel-front? skip-partial=false?
scf-for-loop-range-folding
scf-for-loop-specialization
scf-for-to-while
scf-forall-to-for
scf-forall-to-parallel
scf-parallel-for-to-nested-fors
scf-parallel-loop-fusion
scf-parallel-loop-specialization
scf-parallel-loop-tiling parallel-loop-tile-sizes=2|2,3|3,1 no-min-max-bounds?
simplify-depthwise-conv
sroa
"""
PASSES = {name: options for name, *options in map(str.split, _PASSES.strip().splitlines())}


def with_options(name: str, chance: random.Random) -> str:
    chosen = []
    for option in PASSES[name]:
        if not option.endswith("?") or chance.random() < 0.5:
            key, equals, values = option.rstrip("?").rpartition("=")
            chosen.append(key + equals + chance.choice(values.split("|")))
    return f"{name}{{{' '.join(chosen)}}}" if chosen else name
