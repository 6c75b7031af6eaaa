"""What to do next about a finding."""

from __future__ import annotations

from mlirguard.results import Finding, InputKind, Rule

_UNUSUAL_INPUTS = (InputKind.SPECIAL, InputKind.EXTREME)


def advice(finding: Finding) -> str | None:
    if finding.rule == Rule.LIFO_ORDER and finding.pass_name != "mlirguard-lifo":
        return (
            "there is a repair: add `mlirguard-lifo` to the pipeline, or pipe your compiler's output through"
            " `mlirguard opt - -p mlirguard-lifo`; if your allocator is no stack, give `--pool none`"
        )
    if finding.rule == Rule.UNDEFINED_SOURCE:
        return "if the source is defined on some inputs, give them with `--inputs`, `--shape` or `--range`"
    if finding.rule == Rule.MISMATCH and finding.input_kind in _UNUSUAL_INPUTS:
        return f"if your compiler promises nothing for such values, give `--skip-inputs {finding.input_kind}`"
    if finding.pass_name:
        return "`mlirguard reduce FILE -o small.mlir`, with the same pipeline, shrinks this to a lit test"
    return None
