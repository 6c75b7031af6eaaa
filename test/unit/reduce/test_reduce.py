import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from helpers.product import CHAIN, EXAMPLES, PASSES, PROGRAM, check, cli, write


def passes_in_lit(test):
    config = (
        "import os, lit.formats\nconfig.name = 't'\nconfig.suffixes = ['.mlir']\nconfig.test_format = lit.formats.ShTest()\n"
        "config.substitutions.append(('FileCheck', 'filecheck'))\n"
    )
    write(test.parent, "lit.cfg.py", config)
    tools = Path(sys.executable).parent
    environment = {**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    return (
        subprocess.run([tools / "lit", test], env=environment, capture_output=True, check=False).returncode
        == 0
    )


def test_the_order_fault_shrinks_to_a_lit_test(tmp_path):
    small = tmp_path / "small.mlir"
    done = cli("reduce", EXAMPLES / "rmsnorm.mlir", "--pipeline", "cse, upstream, symbol-dce", "-o", small)
    assert int(re.search(r": (\d+) ops", done.stdout)[1]) <= 15
    assert "4096" not in small.read_text() and "symbol-dce" not in small.read_text()
    assert passes_in_lit(small)
    # The source is still defined, and right once it is repaired.
    assert check(small.read_text()).verdict == "pass"


def test_a_miscompile_keeps_its_guilty_pass(tmp_path):
    small, passes = tmp_path / "small.mlir", write(tmp_path, "passes.py", PASSES)
    cli(
        "reduce",
        write(tmp_path, "m.mlir", CHAIN),
        "--load",
        passes,
        "--pipeline",
        "canonicalize, swap",
        "-o",
        small,
    )
    assert re.findall(r"= linalg\.(\w+)", small.read_text()) == ["sub"]
    assert "'--pipeline=builtin.module(swap)'" in small.read_text()
    assert passes_in_lit(small)


def test_ctrl_c_keeps_the_best_so_far(tmp_path):
    small = tmp_path / "small.mlir"
    command = [PROGRAM, "reduce", EXAMPLES / "rmsnorm.mlir", "--pipeline", "upstream", "-o", small]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        assert any("attempt" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "stopped early" in process.communicate()[0]
    assert "4096x4096" not in small.read_text()
    assert passes_in_lit(small)


def test_a_passing_module_has_nothing_to_reduce(tmp_path):
    done = cli("reduce", write(tmp_path, "m.mlir", CHAIN), "-o", tmp_path / "small.mlir")
    assert (done.returncode, (tmp_path / "small.mlir").exists()) == (2, False)
    assert "nothing to reduce" in done.stderr
