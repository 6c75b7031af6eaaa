"""Attention on tensors, whole or online: scores and sums in f32, and the weights in the values' type."""

from __future__ import annotations

from typing import Any

from torch_mlir import ir

import mlirguard

from .code import Code, Value, is_tensor

_LOWEST = "0xFF7FFFFF"
_LOG2_E = "1.44269502"


class _Attention:
    """The steps that both ops share. A list of loops says how a tensor is indexed."""

    def __init__(self, op: Any, outputs: int) -> None:
        self.code, self._op, self._f32 = Code(), op, ir.Type.parse("f32")
        self._query, self._key, self._value, self._scale, *self._mask = op.operands[:-outputs]
        maps = [[r.position for r in each.value.results] for each in op.mlir.attributes["indexing_maps"]]
        self._of_query, self._of_key, self._of_value, _, *self._of_mask = maps[:-outputs]
        self.of_output, *self.of_statistics = maps[-outputs:]
        self._size: dict[int, Any] = {}
        for operand, loops in zip(op.operands, maps, strict=True):
            if loops:
                self._size.update(zip(loops, self.code.sizes(operand), strict=True))
        # A loop that neither the values nor the output has is that of the dot product.
        self._of_scores = sorted({*self._of_query, *self._of_key} & {*self._of_value, *self.of_output})
        self.of_rows = [loop for loop in self._of_scores if loop in self.of_output]

    def filled(self, loops: list[int], number: str = "0.0") -> Value:
        return self.code.filled([self._size[loop] for loop in loops], self._f32, number)

    def scores(self, unit: str | None = None) -> Value:
        """Times `unit`, if there is one."""
        code, query, of_query, of_scores = self.code, self._query, self._of_query, self._of_scores
        type_ = query.type.element_type
        with code.generic(code.empty(code.sizes(query), type_), of_query, [(query, of_query)]) as scaled:
            scale = code.converted(self._scale, self._scale.type, type_)
            scaled.yielded = code(f"arith.mulf {scaled.elements[0]}, {scale} : {type_}")
        factors = (scaled.results[0], of_query), (self._key, self._of_key)
        scores = _summed(code, self.filled(of_scores), of_scores, *factors)
        with code.generic(scores, of_scores, list(zip(self._mask, self._of_mask, strict=True))) as body:
            body.yielded = _masked(code, code(self._op.region(body.yielded)), body.elements[:-1])
            if unit:
                body.yielded = code(
                    f"arith.mulf {body.yielded}, {code(f'arith.constant {unit} : f32')} : f32"
                )
        return body.results[0]

    def reduced(self, combiner: str, terms: Value, start: Value, of_rows: list[int]) -> Value:
        with self.code.generic(start, of_rows, [(terms, self._of_scores)]) as body:
            body.yielded = self.code(f"arith.{combiner} {body.elements[0]}, {body.yielded} : f32")
        return body.results[0]

    def weights(self, exp: str, scores: Value, peak: Value, of_rows: list[int]) -> Value:
        with self.code.generic(scores, self._of_scores, [(peak, of_rows)]) as body:
            body.yielded = _falloff(self.code, exp, body.yielded, body.elements[0])
        return body.results[0]

    def mixture(self, weights: Value, start: Value) -> Value:
        code, of_scores, type_ = self.code, self._of_scores, self._value.type.element_type
        with code.generic(code.empty(code.sizes(weights), type_), of_scores, [(weights, of_scores)]) as body:
            body.yielded = code.converted(body.elements[0], self._f32, type_)
        factors = (body.results[0], of_scores), (self._value, self._of_value)
        return _summed(code, start, self.of_output, *factors)


def _is_covered(op: Any) -> bool:
    widths = {each.type.element_type.width for each in op.operands[:3]}
    return is_tensor(op.operands[-1]) and widths <= {16, 32}


@mlirguard.expands("iree_linalg_ext.attention")
def attention(op: Any) -> str | None:
    if not _is_covered(op):
        return None
    steps, output = _Attention(op, 1), op.operands[-1]
    code, of_rows, of_output, scores = steps.code, steps.of_rows, steps.of_output, steps.scores()
    peak = steps.reduced("maximumf", scores, steps.filled(of_rows, _LOWEST), of_rows)
    weights = steps.weights("exp", scores, peak, of_rows)
    total = steps.reduced("addf", weights, steps.filled(of_rows), of_rows)
    mixture = steps.mixture(weights, steps.filled(of_output))
    with code.generic(output, of_output, [(mixture, of_output), (total, of_rows)]) as result:
        quotient = code(f"arith.divf {result.elements[0]}, {result.elements[1]} : f32")
        result.yielded = code.converted(quotient, ir.Type.parse("f32"), output.type.element_type)
    return code.text(*result.results)


@mlirguard.expands("iree_linalg_ext.online_attention")
def online_attention(op: Any) -> str | None:
    """Goes on from a mixture, a peak and a total. The peak is an exponent of 2, unless the op says not."""
    mixture, old_peak, total = op.operands[-3:]
    if not _is_covered(op) or any(str(each.type.element_type) != "f32" for each in op.operands[-3:]):
        return None
    steps, is_binary = _Attention(op, 3), op.attribute("decomposition_config", {}).get("use_exp2", True)
    code, (of_peak, of_total), exp = steps.code, steps.of_statistics, "exp2" if is_binary else "exp"
    scores = steps.scores(_LOG2_E if is_binary else None)
    peak = steps.reduced("maximumf", scores, old_peak, of_peak)

    def rescaled(sums: Value, loops: list[int]) -> Value:
        with code.generic(sums, loops, [(old_peak, of_peak), (peak, of_peak)]) as body:
            body.yielded = code(f"arith.mulf {body.yielded}, {_falloff(code, exp, *body.elements[:2])} : f32")
        return body.results[0]

    weights = steps.weights(exp, scores, peak, of_peak)
    total = steps.reduced("addf", weights, rescaled(total, of_total), of_total)
    return code.text(steps.mixture(weights, rescaled(mixture, steps.of_output)), peak, total)


def _falloff(code: Code, exp: str, score: Value, peak: Value) -> Value:
    return code(f"math.{exp} {code(f'arith.subf {score}, {peak} : f32')} : f32")


def _summed(code: Code, output: Value, loops: list[int], *factors: tuple[Any, list[int]]) -> Value:
    with code.generic(output, loops, factors) as body:
        left, right = (code.converted(each, each.type, ir.Type.parse("f32")) for each in body.elements[:2])
        body.yielded = code(f"arith.addf {code(f'arith.mulf {left}, {right} : f32')}, {body.yielded} : f32")
    return body.results[0]


def _masked(code: Code, score: Value, mask: list[Value]) -> Value:
    """A mask of floats is added. One of integers adds -inf where it is 0, so a NaN still shows."""
    if not mask:
        return score
    if isinstance(type_ := mask[0].type, ir.FloatType):
        return code(f"arith.addf {score}, {code.converted(mask[0], type_, ir.Type.parse('f32'))} : f32")
    keeps = code(f"arith.cmpi ne, {mask[0]}, {code(f'arith.constant 0 : {type_}')} : {type_}")
    zero, lowest = (code(f"arith.constant {number} : f32") for number in ("0.0", "0xFF800000"))
    return code(f"arith.addf {score}, {code(f'arith.select {keeps}, {zero}, {lowest} : f32')} : f32")
