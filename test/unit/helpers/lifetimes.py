"""Checks small programs written in a shorthand: T is a buffer's type, and the usual constants exist."""

import re

from mlirguard import ops
from mlirguard.ir.bindings import run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.lifetimes import StaticOptions, analyze

ARGUMENTS = "%f: i1, %g: i1, %n: index, %m: index, %in: T, %x: f32"
CONSTANTS = "\n".join(
    [
        *(f"%c{i} = arith.constant {i} : index" for i in (0, 1, 2, 3, 4, 7, 8, 64, 100)),
        "%true = arith.constant true",
        "%false = arith.constant false",
        "%zero = arith.constant 0.0 : f32",
    ]
)


def module_of(body, before="", arguments=ARGUMENTS, results=""):
    """`alloc`, `free %a` and `use %a` stand for the memref ops."""
    end = "" if results else "return"
    text = f"{before}\nfunc.func @entry({arguments}) -> ({results}) {{\n{CONSTANTS}\n{body}\n{end}\n}}"
    text = re.sub(r"= alloc\b", "= memref.alloc() : T", text)
    text = re.sub(r"\bfree (%[\w#]+)", r"memref.dealloc \1 : T", text)
    text = re.sub(r"\buse (%[\w#]+)", r"memref.copy \1, \1 : T to T", text)
    return parse(re.sub(r"(?<![A-Za-wyz_%])T\b", "memref<8xf32>", text), "test.mlir")


def check(body, before="", arguments=ARGUMENTS, results="", passes="", alloc_ops=(), free_ops=(), **options):
    module = module_of(body, before, arguments, results)
    if passes:
        run_passes(module, passes)
    with ops.own_allocators(alloc_ops, free_ops):
        return analyze(module, "entry", StaticOptions(**options))


def outcome(report):
    """`proven`, `unknown`, or the rules, each with a question mark if its finding says "may"."""
    if report.findings:
        return " ".join(f"{finding.rule}{'?' * (' may ' in finding.message)}" for finding in report.findings)
    return "unknown" if report.gaps else "proven"


def notes(finding):
    return [note.message for note in finding.notes]
