"""What a caller's process can have that must not change a verdict."""

import ctypes
import os
import resource
import signal
import subprocess

import pytest
from helpers.product import PASSES, PROGRAM, SCALAR, check, needs, rules, write

SUBNORMAL = """\
func.func @f(%x: f32) -> f32 {
  %tiny = arith.constant 1.0e-40 : f32
  %big = arith.constant 1.0e38 : f32
  %k = arith.mulf %tiny, %big : f32
  %y = arith.mulf %k, %x : f32
  return %y : f32
}
"""
FLUSH = "#include <xmmintrin.h>\nvoid flush(int on) { _mm_setcsr(on ? _mm_getcsr() | 0x8040 : _mm_getcsr() & ~0x8040); }"


def test_a_closed_pipe_changes_no_status_and_loses_no_report(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [PROGRAM, "check", "--static-only", write(tmp_path, "m.mlir", SCALAR), "--json", "r.json"]
    done = subprocess.run(command, cwd=tmp_path, stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert (done.returncode, (tmp_path / "r.json").exists()) == (0, True)


@needs("cc")
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="sets x86's control register")
def test_a_caller_that_flushes_subnormals_keeps_that_to_itself(tmp_path):
    subprocess.run(["cc", "-shared", "-o", tmp_path / "f.so", write(tmp_path, "f.c", FLUSH)], check=True)
    library, tiny = ctypes.CDLL(str(tmp_path / "f.so")), 5e-324
    library.flush(1)
    try:
        result, doubled = check(SUBNORMAL, pipeline="canonicalize"), tiny * 2
    finally:
        library.flush(0)
    assert (result.verdict, doubled) == ("pass", 0)


def test_a_caller_that_ignores_sigchld_gets_the_same_verdicts(tmp_path):
    passes = write(tmp_path, "passes.py", PASSES)
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        right, crashed = check(SCALAR), check(SCALAR, load=[passes], pipeline="die")
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert (right.verdict, rules(crashed)) == ("pass", ["pass-crash"])


@pytest.mark.parametrize(
    ("kind", "limit", "cause"),
    [
        (resource.RLIMIT_FSIZE, 0, "temporary"),
        (resource.RLIMIT_NOFILE, 12, "ulimit -n"),
        (resource.RLIMIT_AS, 200 << 20, "ulimit -v"),
        (resource.RLIMIT_AS, 1100 << 20, "ulimit -v"),
    ],
)
def test_a_limit_of_the_machine_is_named(tmp_path, kind, limit, cause):
    done = subprocess.run(
        [PROGRAM, "check", write(tmp_path, "m.mlir", SCALAR)],
        preexec_fn=lambda: resource.setrlimit(kind, (limit, limit)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 or (done.returncode == 3 and cause in done.stdout + done.stderr), done
