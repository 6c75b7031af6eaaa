import json
import shutil
import subprocess

import pytest
from helpers.product import CHAIN, PROGRAM, SCALAR, cli, cli_json, needs, write

LEAKY = "func.func @leaky(%m: memref<2xf32>) {\n  %0 = bufferization.clone %m : memref<2xf32> to memref<2xf32>\n  return\n}\n"


def gate(folder, *flags):
    return cli_json("gate", *flags, cwd=folder)


def cached(report):
    return [result["gate"]["cached"] for result in report["results"]]


def configure(folder, settings="", **modules):
    for name, text in modules.items():
        write(folder, f"{name}.mlir", text)
    write(folder, "mlirguard.toml", f'modules = ["*.mlir"]\n{settings}\n')


def test_the_whole_story(tmp_path):
    write(tmp_path, "models/chain.mlir", CHAIN)
    write(tmp_path, "models/leaky.mlir", LEAKY)
    write(tmp_path, "models/scalar.mlir", SCALAR)
    write(
        tmp_path,
        "our.pipeline",
        "one-shot-bufferize{bufferize-function-boundaries}\nbuffer-deallocation-pipeline\nmlirguard-lifo\n",
    )
    assert cli("init", "models/[cs]*.mlir", "--pipeline", "our.pipeline", cwd=tmp_path).returncode == 0
    with open(tmp_path / "mlirguard.toml", "a") as file:
        file.write('[[check]]\nmodules = ["models/leaky.mlir"]\n')
    assert cli("init", cwd=tmp_path).returncode == 2

    # The corpus is not clean yet, so it gets a baseline, which survives moved lines and renumbered values.
    assert gate(tmp_path)["verdict"] == "fail"
    assert cli("gate", "--update-baseline", cwd=tmp_path).returncode == 0
    write(tmp_path, "models/leaky.mlir", "// a new first line\n" + LEAKY.replace("%0", "%17"))
    report = gate(tmp_path)
    assert (report["verdict"], cached(report)) == ("pass", [True, True, False])

    good = (tmp_path / "our.pipeline").read_text()
    write(tmp_path, "our.pipeline", good.replace("mlirguard-lifo", "canonicalize"))
    red = cli("gate", cwd=tmp_path)
    assert red.returncode == 1
    assert "[lifo-order]" in red.stdout and "inside buffer-deallocation-pipeline" in red.stdout
    assert "[leak]" not in red.stdout

    write(tmp_path, "our.pipeline", good)
    write(
        tmp_path,
        "models/leaky.mlir",
        LEAKY.replace("  return", "  memref.dealloc %0 : memref<2xf32>\n  return"),
    )
    green = cli("gate", cwd=tmp_path)
    assert green.returncode == 0
    assert "fixed: models/leaky.mlir @leaky (pipeline auto): leak" in green.stdout


def test_a_known_finding_hides_no_new_one(tmp_path):
    write(tmp_path, "other.txt", cli("opt", write(tmp_path, "m.mlir", CHAIN), "-p", "upstream").stdout)
    configure(tmp_path, 'against = "other.txt"')
    assert gate(tmp_path, "--update-baseline")["verdict"] == "pass"
    write(tmp_path, "other.txt", (tmp_path / "other.txt").read_text().replace("linalg.mul", "linalg.add"))
    (result,) = (report := gate(tmp_path))["results"]
    assert report["verdict"] == "fail"
    assert ({f["rule"] for f in result["findings"][1:]}, result["gate"]["known"]) == (
        {"mismatch"},
        [0],
    )


def test_a_pass_that_became_unknown_fails(tmp_path):
    configure(tmp_path, m=SCALAR)
    gate(tmp_path, "--update-baseline")
    write(tmp_path, "m.mlir", SCALAR.replace("arith.addi %x, %x : i32", '"foo.twice"(%x) : (i32) -> i32'))
    assert gate(tmp_path)["verdict"] == "fail"
    assert gate(tmp_path, "--update-baseline")["verdict"] == "pass"
    (tmp_path / "mlirguard-baseline.json").unlink()
    assert gate(tmp_path)["verdict"] == "unknown"


def test_a_peak_over_the_budget_fails_whatever_the_baseline(tmp_path):
    configure(tmp_path, "pool-budget = 256", m=CHAIN)
    assert gate(tmp_path)["verdict"] == "pass"
    configure(tmp_path, "pool-budget = 100")
    report = gate(tmp_path, "--update-baseline")
    assert (report["verdict"], report["results"][0]["findings"][0]["rule"]) == ("fail", "pool-budget")


def test_a_damaged_baseline_is_an_error_and_is_kept(tmp_path):
    configure(tmp_path, m=SCALAR)
    path = write(tmp_path, "mlirguard-baseline.json", "<<<<<<< ours")
    assert gate(tmp_path, "--update-baseline")["verdict"] == "error"
    assert path.read_text() == "<<<<<<< ours"


def test_two_gates_share_a_cache_and_a_damaged_entry_is_recomputed(tmp_path):
    configure(tmp_path, "static-only = true", a=SCALAR, b=CHAIN)
    both = [
        subprocess.Popen(
            [PROGRAM, "gate"], cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        for _ in range(2)
    ]
    assert [process.wait() for process in both] == [0, 0]
    assert cached(gate(tmp_path)) == [True, True]
    (entry,) = [path for path in tmp_path.glob(".mlirguard-cache/*.result") if b"a.mlir" in path.read_bytes()]
    entry.write_bytes(entry.read_bytes().replace(b'"pass"', b'"fail"'))
    report = gate(tmp_path)
    assert (report["verdict"], cached(report)) == ("pass", [False, True])


def test_shards_merge_only_when_all_are_there(tmp_path):
    configure(tmp_path, "static-only = true", a=SCALAR, b=LEAKY)
    statuses = [
        cli("gate", "--shard", f"{i}/3", "--json", f"{i}.json", cwd=tmp_path).returncode for i in (1, 2, 3)
    ]
    assert statuses == [0, 1, 0]
    merged = cli_json("merge", "3.json", "1.json", "2.json", cwd=tmp_path)
    assert (merged["verdict"], [result["file"] for result in merged["results"]]) == (
        "fail",
        ["a.mlir", "b.mlir"],
    )
    assert "missing shard 2/3" in cli("merge", "1.json", "3.json", cwd=tmp_path).stderr
    assert "both shard 1/3" in cli("merge", "1.json", "1.json", "3.json", cwd=tmp_path).stderr
    other = json.loads((tmp_path / "2.json").read_text())
    other["gate"]["shard"]["plan"] = "another"
    write(tmp_path, "2.json", json.dumps(other))
    assert "another gate" in cli("merge", "1.json", "2.json", "3.json", cwd=tmp_path).stderr


CMAKE_LISTS = """\
cmake_minimum_required(VERSION 3.18)
project(foo C)
enable_testing()
find_package(MLIRGuard 0.1 REQUIRED)
mlirguard_add_gate(gate OPT foo-opt ARGS --json ${CMAKE_BINARY_DIR}/gate.json)
mlirguard_add_gate(by-name OPT no-target)
mlirguard_add_gate(by-path OPT "/some where/opt" DEPENDS passes)
find_package(MLIRGuard 999 QUIET)
if(MLIRGuard_FOUND)
  message(FATAL_ERROR "a version from the future")
endif()
add_library(passes SHARED passes.c)
add_executable(foo-opt main.c)
target_link_libraries(foo-opt passes)
"""
MAIN = "#include <stdio.h>\nint rewrite(int);\nint main(void) { for (int c; (c = getchar()) != EOF;) putchar(rewrite(c)); }\n"
ONE_MORE = "func.func @f(%x: i32) -> i32 {\n%c = arith.constant 7 : i32\n%y = arith.addi %x, %c : i32\nreturn %y : i32\n}\n"


@needs("cmake", "ctest", "cc")
def test_ctest_rebuilds_the_compiler_and_a_rebuilt_library_gets_no_stale_pass(tmp_path):
    configure(tmp_path, 'pipelines = ["foo"]', m=ONE_MORE)
    write(tmp_path, "CMakeLists.txt", CMAKE_LISTS)
    write(tmp_path, "main.c", MAIN)
    write(tmp_path, "passes.c", "int rewrite(int c) { return c; }\n")
    build = tmp_path / "build"
    found = [f"-DMLIRGuard_DIR={cli('--cmake-dir').stdout.strip()}", f"-DMLIRGUARD_EXECUTABLE={PROGRAM}"]
    subprocess.run(["cmake", "-S", tmp_path, "-B", build, *found], capture_output=True, check=True)

    def ctest():
        status = subprocess.run(
            ["ctest", "-R", "^gate$"], cwd=build, capture_output=True, check=False
        ).returncode
        return status == 0, cached(json.loads((build / "gate.json").read_text()))

    assert ctest() == (True, [False])
    assert ctest() == (True, [True])
    write(tmp_path, "passes.c", "int rewrite(int c) { return c == '7' ? '8' : c; }\n")
    assert ctest() == (False, [False])


@pytest.mark.parametrize("changed", ["m.mlir", "m.in.npz", "my.pipeline", "mine.py", "plug-in.so", "tool"])
def test_the_key_covers_all_that_the_options_name(tmp_path, monkeypatch, changed):
    from mlirguard.driver.job import Job
    from mlirguard.driver.options import Options
    from mlirguard.gate.cache import key_of

    monkeypatch.chdir(tmp_path)
    for name in ("m.mlir", "m.in.npz", "my.pipeline", "mine.py", "plug-in.so"):
        write(tmp_path, name, "#\n")
    shutil.copy(shutil.which("true"), "tool")
    options = Options(
        pipeline="my.pipeline", load=("mine.py",), opt="./tool", opt_arg=("--load-pass-plugin=plug-in.so",)
    )
    before = key_of(Job("m.mlir", options))
    assert before is not None and before == key_of(Job("m.mlir", options))
    with open(changed, "ab") as file:
        file.write(b"#")
    assert key_of(Job("m.mlir", options)) not in (before, None)


@pytest.mark.parametrize(
    ("changed", "ours"), [("mlirguard/new.py", True), ("examples/model.mlir", False), (".venv/lib.py", False)]
)
def test_an_editable_install_counts_its_code_and_not_the_checkout(tmp_path, monkeypatch, changed, ours):
    import mlirguard
    from mlirguard.gate import cache

    write(tmp_path, "mlirguard/__init__.py", "")
    folders = [*mlirguard.__path__, str(tmp_path), str(tmp_path / "mlirguard")]
    monkeypatch.setattr(mlirguard.__spec__, "submodule_search_locations", folders)
    before = cache.own_digest.__wrapped__()
    write(tmp_path, changed, "changed")
    assert (cache.own_digest.__wrapped__() != before) == ours


def test_a_script_can_run_anything_so_it_is_never_cached(tmp_path):
    write(tmp_path, "wrapper", "#!/bin/sh\nexec cat\n").chmod(0o755)
    configure(tmp_path, 'opt = "./wrapper"\npipelines = ["cse"]\nstatic-only = true', m=SCALAR)
    assert [(report["verdict"], cached(report)) for report in (gate(tmp_path), gate(tmp_path))] == [
        ("pass", [False])
    ] * 2
