"""How the program behaves as a process: what it loads, its limits, and what it leaves behind."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers.product import CHAIN, PASSES, PROGRAM, cli, cli_json, write

import mlirguard


def test_help_loads_neither_mlir_nor_numpy():
    loaded = cli("--help", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in loaded
    assert not any(name in loaded for name in ("numpy", "torch_mlir", "rich"))


def test_version():
    assert cli("--version").stdout == f"mlirguard {mlirguard.__version__}\n"


def test_json_is_one_document_even_for_a_usage_error():
    report = cli_json("check", "a.mlir", "b.mlir", "--against", "c.mlir", "--pipeline", "cse")
    assert [result["verdict"] for result in report["results"]] == ["error", "error"]


def test_a_dash_never_becomes_a_file(tmp_path):
    module = write(tmp_path, "m.mlir", CHAIN)
    for command in (("check", module, "--json", "-"), ("reduce", module, "-o", "-")):
        assert "not '-'" in cli(*command, cwd=tmp_path).stderr
    assert "memref" in cli("opt", module, "-p", "default", "-o", "-", cwd=tmp_path).stdout
    assert not (tmp_path / "-").exists()


def test_a_report_does_not_overwrite_a_pytorch_model(tmp_path):
    model = write(tmp_path, "model.py", "def make(): ...")
    assert "is also an input" in cli("check", f"{model}:make", "--json", model).stderr
    assert Path(model).read_text() == "def make(): ..."
    cli("check", f"{model}:make", "--json", str(tmp_path / "report.json"))
    assert (tmp_path / "report.json").is_file()


def test_what_a_pass_prints_stays_out_of_the_json(tmp_path):
    noisy = write(tmp_path, "noisy.py", "print('hello')")
    assert (
        cli_json("check", "-", "--load", noisy, "-p", "print-op-stats", "--static-only", input=CHAIN)[
            "verdict"
        ]
        == "pass"
    )


FOREVER = "func.func @f() -> i32 {\n%c = arith.constant 1 : i32\ncf.br ^again\n^again:\nBODY\ncf.br ^again\n}"
HUGE = "tensor<1000000x1000000xf32>"
TOO_MUCH = {
    "huge tensor": (
        f"func.func @f(%t: {HUGE}) -> {HUGE} {{\n%r = arith.negf %t : {HUGE}\nreturn %r : {HUGE}\n}}",
        "--max-tensor-bytes",
    ),
    "endless loop": (FOREVER.replace("BODY", ""), "--timeout"),
    "endless recursion": (
        "func.func @f(%x: i32) -> i32 {\n%r = call @f(%x) : (i32) -> i32\nreturn %r : i32\n}",
        "recurs",
    ),
    "endless printing": (FOREVER.replace("BODY", "vector.print %c : i32"), "--timeout|print"),
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused_under_a_cap_on_memory(name):
    text, causes = TOO_MUCH[name]

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))

    # The others need time to fill the memory.
    seconds = 1 if name == "endless loop" else 3
    (result,) = cli_json("check", "-", "--timeout", seconds, input=text, preexec_fn=cap)["results"]
    assert result["verdict"] == "unknown"
    assert any(cause in " ".join(result["reasons"]) for cause in causes.split("|")), result["reasons"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_gate_that_is_killed(tmp_path, number):
    write(tmp_path, "m.mlir", CHAIN)
    write(tmp_path, "passes.py", PASSES)
    write(
        tmp_path,
        "mlirguard.toml",
        'modules = ["m.mlir"]\npipelines = ["hang{pid-file=pid}"]\nload = ["passes.py"]\n',
    )
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with subprocess.Popen(
        [PROGRAM, "gate", "--update-baseline", "--html", "page.html"],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(scratch), "PYTHONDONTWRITEBYTECODE": "1"},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as gate:
        pid = tmp_path / "pid"
        assert wait_until(lambda: pid.exists() and pid.read_text().endswith("\n"))
        gate.send_signal(number)
        assert b"Traceback" not in gate.communicate()[1]
    assert gate.returncode in (128 + number, -number)
    assert wait_until(lambda: not is_running(int(pid.read_text())))
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "m.mlir",
        "mlirguard.toml",
        "passes.py",
        "pid",
        "scratch",
    ]


def test_a_projects_lit_needs_one_line(tmp_path):
    config = "import lit.formats, mlirguard\nconfig.name = 't'\nconfig.suffixes = ['.mlir']\nconfig.test_format = lit.formats.ShTest()\n"
    write(tmp_path, "lit.cfg.py", config + "mlirguard.configure_lit(config)\n")
    write(
        tmp_path, "good.mlir", "// REQUIRES: mlirguard\n// RUN: %mlirguard-check %s --static-only\n" + CHAIN
    )
    write(tmp_path, "bad.mlir", "// RUN: %mlirguard check %s -p upstream\n" + CHAIN)
    ran = subprocess.run(
        [Path(sys.executable).with_name("lit"), tmp_path],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        check=False,
    )
    assert "PASS: t :: good.mlir" in ran.stdout
    assert "FAIL: t :: bad.mlir" in ran.stdout
