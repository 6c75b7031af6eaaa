"""Builds small modules, and judges one against another with the reference standing in for compiled code."""

from dataclasses import dataclass
from string import Template

import numpy as np

from mlirguard.compare import Comparator, Conclusion
from mlirguard.inputs import InputOptions, generate_trials, given_trial
from mlirguard.ir.evaluation import Arithmetic
from mlirguard.ir.reading.parsing import parse
from mlirguard.reference import Reference


def trials_of(text, **options):
    module = parse(text)
    return list(generate_trials(module, "f", Reference(module, "f"), InputOptions(**options)))


def column(trials, position):
    """One argument's values in all trials, flat."""
    return np.concatenate([np.ravel(trial.arguments[position]).astype(np.float64) for trial in trials])


@dataclass
class Judgement:
    findings: list
    conclusion: Conclusion

    @property
    def verdict(self):
        return "fail" if self.findings else "unknown" if self.conclusion.gaps else "pass"


def judge(source, compiled, inputs=None, tolerance=None, **options):
    module = parse(source)
    reference, stand_in = Reference(module, "f"), Reference(parse(compiled), "f")
    comparator = Comparator(module, "f", reference, tolerance)
    if inputs is None:
        trials = generate_trials(module, "f", reference, InputOptions(**options))
    else:
        trials = [given_trial(inputs, reference)]
    findings = []
    for trial in trials:
        findings = comparator.compare(trial, stand_in(trial.arguments, Arithmetic(order="written")).outputs)
        if findings:
            break
    return Judgement(findings, comparator.conclusion())


def elementwise(body, element="f32", size="8x16", result=None):
    """`body` computes %r from the tensors %x and %y. $T is their type, $R the result's and $S the shape."""
    text = Template(f"func.func @f(%x: $T, %y: $T) -> $R {{\n{body}\nreturn %r : $R\n}}")
    return text.substitute(T=f"tensor<{size}x{element}>", R=f"tensor<{size}x{result or element}>", S=size)


def matmul(element="bf16", terms=512, parts=None, accumulator=None):
    """An 8 x `terms` x 16 product, summed over each (start, count) of `parts` and then added up."""
    a, b, out = f"tensor<8x{terms}x{element}>", f"tensor<{terms}x16x{element}>", f"tensor<8x16x{element}>"
    wide = f"tensor<8x16x{accumulator or element}>"
    lines = [f"%zero = arith.constant dense<0.0> : {wide}"]
    total = "%zero"
    for n, (start, count) in enumerate(parts or [(0, terms)]):
        left, right = f"tensor<8x{count}x{element}>", f"tensor<{count}x16x{element}>"
        lines += [
            f"%a{n} = tensor.extract_slice %a[0, {start}] [8, {count}] [1, 1] : {a} to {left}",
            f"%b{n} = tensor.extract_slice %b[{start}, 0] [{count}, 16] [1, 1] : {b} to {right}",
            f"%p{n} = linalg.matmul ins(%a{n}, %b{n} : {left}, {right}) outs(%zero : {wide}) -> {wide}",
            f"%s{n} = arith.addf {total}, %p{n} : {wide}",
        ]
        total = f"%s{n}"
    lines.append(f"%r = linalg.copy ins({total} : {wide}) outs(%e : {out}) -> {out}")
    body = "\n".join(lines)
    return f"func.func @f(%a: {a}, %b: {b}) -> {out} {{\n%e = tensor.empty() : {out}\n{body}\nreturn %r : {out}\n}}"
