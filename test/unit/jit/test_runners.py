"""One child may serve many runs, but no run sees anything of another."""

import os

import numpy as np
import pytest
from helpers.jit import finding, program, values

from mlirguard.support import worker

COUNTER = """
memref.global "private" @count : memref<i32> = dense<5>
func.func @f() -> i32 {
  %m = memref.get_global @count : memref<i32>
  %v = memref.load %m[] : memref<i32>
  %w = arith.addi %v, %v : i32
  memref.store %w, %m[] : memref<i32>
  return %w : i32
}"""
CLOCKED = """
func.func private @rtclock() -> f64
func.func @f(%i: index) -> memref<2xf64> {
  %kept = memref.alloc() {mlirguard.heap} : memref<2xf64>
  %m = memref.alloc() : memref<2xf64>
  %t = call @rtclock() : () -> f64
  linalg.fill ins(%t : f64) outs(%kept : memref<2xf64>)
  memref.store %t, %m[%i] : memref<2xf64>
  vector.print %i : index
  memref.dealloc %m : memref<2xf64>
  return %kept : memref<2xf64>
}"""


def test_globals_start_afresh():
    counter = program(COUNTER)
    assert [values(counter.run([])) for _ in range(2)] == [[10], [10]]


def test_runs_before_and_after_a_fault_are_alike():
    clocked = program(CLOCKED)
    for index in (0, 1, 2, 1):
        done = clocked.run([np.asarray(index)])
        if index == 2:
            finding(done, "out-of-bounds")
        else:
            assert [array.tolist() for array in values(done)] == [[0, 0], index]
            assert (done.text, done.allocations, done.pool_peak_bytes) == (f"{index}\n", 2, 64)


def test_a_fork_gets_a_child_of_its_own():
    clocked = program(CLOCKED)
    assert clocked.run([np.asarray(0)]).text == "0\n"
    assert worker.run(lambda: clocked.run([np.asarray(1)]).text, 60) == "1\n"
    assert clocked.run([np.asarray(0)]).text == "0\n"


def test_the_child_ends_with_its_program():
    def outlives():
        assert values(program(CLOCKED).run([np.asarray(0)]))
        with pytest.raises(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        return False

    assert not worker.run(outlives, 60)
