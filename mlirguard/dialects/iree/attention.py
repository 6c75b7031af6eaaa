"""iree_linalg_ext.attention on tensors: scores and sums in f32, and the weights in the values' type."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, Value, is_tensor

_LOWEST = "0xFF7FFFFF"


@mlirguard.expands("iree_linalg_ext.attention")
def attention(op: Any) -> str | None:
    code, (query, key, value, scale, *mask, output) = Code(), op.operands
    if not is_tensor(output) or any(
        each.type.element_type.width not in (16, 32) for each in (query, key, value)
    ):
        return None
    maps = [
        [result.position for result in each.value.results] for each in op.mlir.attributes["indexing_maps"]
    ]
    of_query, of_key, of_value, _, *of_mask, of_output = maps
    size: dict[int, Any] = {}
    for operand, loops in zip((query, key, value, output), (*maps[:3], of_output), strict=True):
        size.update(zip(loops, code.sizes(operand), strict=True))
    # A loop that neither the values nor the output has is that of the dot product.
    of_scores = sorted({*of_query, *of_key} & {*of_value, *of_output})
    of_rows = [loop for loop in of_scores if loop in of_output]
    f32 = ir.Type.parse("f32")

    def filled(loops: list[int], number: str = "0.0") -> Value:
        return code.filled([size[loop] for loop in loops], f32, number)

    with code.generic(
        code.empty(code.sizes(query), query.type.element_type), of_query, [(query, of_query)]
    ) as scaled:
        type_ = query.type.element_type
        scaled.yielded = code(
            f"arith.mulf {scaled.elements[0]}, {code.converted(scale, scale.type, type_)} : {type_}"
        )
    scores = _summed(code, filled(of_scores), of_scores, (scaled.results[0], of_query), (key, of_key))
    with code.generic(scores, of_scores, list(zip(mask, of_mask, strict=True))) as adjusted:
        adjusted.yielded = _masked(code, code(op.region(adjusted.yielded)), adjusted.elements[:-1])
    scores = adjusted.results[0]
    with code.generic(filled(of_rows, _LOWEST), of_rows, [(scores, of_scores)]) as peak:
        peak.yielded = code(f"arith.maximumf {peak.elements[0]}, {peak.yielded} : f32")
    with code.generic(scores, of_scores, [(peak.results[0], of_rows)]) as weights:
        weights.yielded = code(
            f"math.exp {code(f'arith.subf {weights.yielded}, {weights.elements[0]} : f32')} : f32"
        )
    with code.generic(filled(of_rows), of_rows, [(weights.results[0], of_scores)]) as total:
        total.yielded = code(f"arith.addf {total.elements[0]}, {total.yielded} : f32")
    narrow = code.empty([size[loop] for loop in of_scores], value.type.element_type)
    with code.generic(narrow, of_scores, [(weights.results[0], of_scores)]) as rounded:
        rounded.yielded = code.converted(rounded.elements[0], f32, value.type.element_type)
    mixture = _summed(code, filled(of_output), of_output, (rounded.results[0], of_scores), (value, of_value))
    with code.generic(output, of_output, [(mixture, of_output), (total.results[0], of_rows)]) as result:
        quotient = code(f"arith.divf {result.elements[0]}, {result.elements[1]} : f32")
        result.yielded = code.converted(quotient, f32, output.type.element_type)
    return code.text(*result.results)


def _summed(code: Code, output: Value, loops: list[int], *factors: tuple[Any, list[int]]) -> Value:
    with code.generic(output, loops, factors) as body:
        left, right = (code.converted(each, each.type, ir.Type.parse("f32")) for each in body.elements[:2])
        body.yielded = code(f"arith.addf {code(f'arith.mulf {left}, {right} : f32')}, {body.yielded} : f32")
    return body.results[0]


def _masked(code: Code, score: Value, mask: list[Value]) -> Value:
    """A mask of floats is added. One of integers keeps a score where it is not 0."""
    if not mask:
        return score
    if isinstance(type_ := mask[0].type, ir.FloatType):
        return code(f"arith.addf {score}, {code.converted(mask[0], type_, ir.Type.parse('f32'))} : f32")
    keeps = code(f"arith.cmpi ne, {mask[0]}, {code(f'arith.constant 0 : {type_}')} : {type_}")
    return code(f"arith.select {keeps}, {score}, {code('arith.constant 0xFF800000 : f32')} : f32")
