"""Eager's run in f64 stands in for the reference's, but only where it measures the same function."""

import numpy as np
import pytest

from mlirguard.compare import Comparator
from mlirguard.inputs import given_trial
from mlirguard.ir.evaluation import Output
from mlirguard.ir.reading.parsing import parse
from mlirguard.model.expected import MeasuredOutputs
from mlirguard.reference import Reference

# The sum loses ten bits of %x, so correct results differ by far more than their own last bits.
LOSSY = """func.func @f(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %large = arith.constant dense<1500.0> : tensor<4096xf32>
  %sum = arith.addf %x, %large : tensor<4096xf32>
  %r = arith.subf %sum, %large : tensor<4096xf32>
  return %r : tensor<4096xf32>
}"""
X = np.random.default_rng(0).uniform(1, 2, 4096).astype(np.float32)


def rounded_by(large):
    return X + np.float32(large) - np.float32(large)


def compared(got, eager_offset):
    """The findings, and whether the reference ran in f64."""
    module, modes = parse(LOSSY), []
    reference = Reference(module, "f")

    def evaluator(arguments, arithmetic):
        modes.append(arithmetic)
        return reference(arguments, arithmetic)

    trial = given_trial([X], reference)
    trial.expected.work = 10**11
    eager = MeasuredOutputs([rounded_by(1200) + eager_offset], lambda: [X.astype(np.float64) + eager_offset])
    findings = Comparator(module, "f", evaluator).compare(trial, [Output("result", 0, got)], measured=eager)
    return findings, any(mode.wide for mode in modes)


def test_another_rounding_passes_with_no_run_of_the_reference_in_f64():
    assert compared(rounded_by(600), eager_offset=0) == ([], False)


def test_an_eager_that_computes_something_else_is_not_asked():
    assert compared(rounded_by(600), eager_offset=0.01) == ([], True)


@pytest.mark.parametrize("eager_offset", [0, 0.01])
def test_a_fault_fails_even_if_eager_is_as_far_off(eager_offset):
    findings, _ = compared(rounded_by(1500) + 0.005, eager_offset)
    assert [finding.rule for finding in findings] == ["mismatch"]


def test_eagers_own_error_is_its_largest_finite_move():
    own = np.array([1, np.inf, 2, np.nan], np.float32)
    assert MeasuredOutputs([own], lambda: [np.array([1.25, 3, 2.5, 0])]).error(0) == 0.5
