"""What the tests of the whole product share."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mlirguard

ROOT = Path(__file__).resolve().parents[3]
EXAMPLES = ROOT / "examples"
PROGRAM = str(Path(sys.executable).with_name("mlirguard"))
BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
)
# For tests that are not about inputs. Skipping these saves a hundred runs.
AIMED = ("sizes", "rows", "threshold", "extreme", "exhaustive")

# Two temporaries, which stock deallocation frees oldest first.
CHAIN = """\
func.func @chain(%x: tensor<4x6xf32>, %y: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %first = tensor.empty() : tensor<4x6xf32>
  %sum = linalg.add ins(%x, %y : tensor<4x6xf32>, tensor<4x6xf32>) outs(%first : tensor<4x6xf32>) -> tensor<4x6xf32>
  %second = tensor.empty() : tensor<4x6xf32>
  %difference = linalg.sub ins(%x, %y : tensor<4x6xf32>, tensor<4x6xf32>) outs(%second : tensor<4x6xf32>) -> tensor<4x6xf32>
  %out = tensor.empty() : tensor<4x6xf32>
  %product = linalg.mul ins(%sum, %difference : tensor<4x6xf32>, tensor<4x6xf32>) outs(%out : tensor<4x6xf32>) -> tensor<4x6xf32>
  return %product : tensor<4x6xf32>
}
"""

SCALAR = """\
func.func @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
"""

# Passes that go wrong in every way that a pass can.
PASSES = """\
import os
import time

from torch_mlir import ir

import mlirguard


def ops(module, name):
    found = []
    module.operation.walk(lambda op: (found.append(op), ir.WalkResult.ADVANCE)[1])
    return [op for op in found if op.name == name]


@mlirguard.python_pass("swap")
def swap(module, run):
    for op in ops(module, run.options.get("op", "linalg.sub")):
        op.operands[0], op.operands[1] = op.operands[1], op.operands[0]


@mlirguard.python_pass("drop-free")
def drop_free(module, run):
    ops(module, "memref.dealloc")[-1].erase()


@mlirguard.python_pass("drop-fill")
def drop_fill(module, run):
    ops(module, "linalg.fill")[0].erase()


@mlirguard.python_pass("drop-return")
def drop_return(module, run):
    ops(module, "func.return")[0].erase()


@mlirguard.python_pass("give-up")
def give_up(module, run):
    raise ValueError("not today")


@mlirguard.python_pass("die")
def die(module, run):
    os.abort()


@mlirguard.python_pass("hang")
def hang(module, run):
    if "pid-file" in run.options:
        with open(run.options["pid-file"], "w") as file:
            file.write(f"{os.getpid()}\\n")
    time.sleep(600)
"""


def needs(*programs):
    missing = [program for program in programs if shutil.which(program) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def write(folder, name, content):
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def check(text, **options):
    """The one result of checking `text`."""
    (result,) = mlirguard.check_text(text, "m.mlir", **options).results
    return result


def rules(result):
    return [finding.rule.value for finding in result.findings]


def cli(*arguments, cwd=None, **more):
    done = subprocess.run(
        [PROGRAM, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, check=False, **more
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def cli_json(*arguments, **more):
    done = cli(*arguments, "--format", "json", **more)
    report = json.loads(done.stdout)
    assert done.returncode == mlirguard.Verdict(report["verdict"]).exit_status
    return report
