"""The checker's verdict on random programs, against runs of the same programs on the real pool."""

import itertools

import numpy as np
import pytest
from helpers.buffer_programs import random_program

from mlirguard.ir.bindings import run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions, signature
from mlirguard.jit import GuardedProgram
from mlirguard.lifetimes import analyze
from mlirguard.results import Rule

# Each pair of flags meets each value of either count. A run costs a process.
ARGUMENTS = [
    (*flags, n, (n + shift) % 4)
    for shift, flags in enumerate(itertools.product((False, True), repeat=2))
    for n in range(4)
]


def first_faults_of_runs(module):
    program = GuardedProgram(module, "entry", signature(functions(module)["entry"]))
    runs = (program.run([*map(np.array, scalars), np.zeros(4, np.float32)]) for scalars in ARGUMENTS)
    faults = ([finding for finding in run.findings if finding.rule != Rule.RACE] for run in runs)
    return [found[0] for found in faults if found]


@pytest.mark.parametrize("seed", range(14))
def test_the_verdict_is_that_of_real_runs(seed):
    module = parse(random_program(seed, edits=int(seed % 4 > 0), depth=2), "random.mlir")
    report = analyze(module, "entry")
    real = first_faults_of_runs(module)
    assert not report.gaps
    assert bool(report.findings) == bool(real)
    assert {finding.rule for finding in real} <= {finding.rule for finding in report.findings}
    if report.findings and report.findings[0].rule is Rule.LIFO_ORDER:
        assert report.findings[0].allocation in {finding.allocation for finding in real}


@pytest.mark.parametrize("seed", range(100, 160))
def test_programs_that_are_correct_by_construction_are_proven(seed):
    text = random_program(seed)
    module = parse(text, "random.mlir")
    if seed % 2 and "forall" not in text:
        run_passes(module, "lower-affine,convert-scf-to-cf,canonicalize")
    report = analyze(module, "entry")
    assert (report.findings, report.gaps) == ([], [])
