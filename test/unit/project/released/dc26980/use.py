"""Uses mlirguard as its first release documents it. Run it from a copy of this folder, which it writes to.

It needs `mlirguard` on the PATH and importable. It exits with 1 if anything broke, and its last line sums up.
"""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

import mlirguard

LIMITS = "--timeout --max-file-bytes --max-nesting --max-tensor-bytes"
PIPELINE = "-p --pipeline --opt --opt-arg --load"
RUNNING = (
    "--entry --inputs --seed --shape --range --arg-strides --reference --pool --ignore --alloc-op --free-op"
    " --shared-lib --runtime-lib --alloc-fn --free-fn"
)
REPORTS = "--format --json --junit --sarif --html --markdown --github"
FLAGS = {
    "check": f"{PIPELINE} {RUNNING} {REPORTS} {LIMITS} --against --expect --rtol --atol --exact --static-only"
    " --keep-going --split-input-file --no-split-input-file --verify-diagnostics --artifacts --timing -j --jobs",
    "run": f"{PIPELINE} {RUNNING} {LIMITS} --engine -o --output",
    "opt": f"{PIPELINE} {LIMITS} -o --output",
    "gate": f"{REPORTS} -c --config --update-baseline --opt --no-cache --shard --scheduler -j --jobs",
    "merge": REPORTS,
    "init": "-p --pipeline --opt",
    "explain": f"{PIPELINE} {LIMITS} --entry -o --output",
    "reduce": f"{PIPELINE} {RUNNING} {LIMITS} -o --output --budget --rtol --atol --exact",
    "ops": "--load",
}
ENUMERATIONS = {
    "Verdict": "pass fail error unknown",
    "Status": "pass fail unknown skipped",
    "Stage": "pipeline static execute compare",
    "Rule": "lifo-order leak double-free use-after-free invalid-free out-of-bounds uninitialized-read"
    " read-only-write layout mismatch crash pass-failed pass-crash invalid-ir undefined-source pool-budget"
    " expectation",
}
FIELDS = {
    "Report": "verdict results findings",
    "Result": "file entry pipeline verdict stages findings reasons heap_sites input_kinds notes metrics",
    "Finding": "rule stage message location notes allocation pass_name inner_pass diff",
    "Note": "message location",
    "HeapSite": "name reason location",
    "Location": "file line column text",
}
X = np.arange(1, 5, dtype=np.float32)
SCALAR = "func.func @f(%x: f32) -> f32 {{\n  %y = {}\n  return %y : f32\n}}\n"
DOUBLE = SCALAR.format("arith.addf %x, %x : f32")
EXTERNAL = "func.func private @{0}(f32) -> f32\n" + SCALAR.replace("{}", "func.call @{0}(%x) : (f32) -> f32")

steps = []


def step(function):
    steps.append(function)


def require(condition, what):
    if not condition:
        raise AssertionError(what)


def same(found, wanted):
    require(found == wanted, f"{found!r}, not {wanted!r}")


def command(status, *words, **more):
    done = subprocess.run(["mlirguard", *words], capture_output=True, text=True, timeout=600, **more)
    said = (done.stdout + done.stderr)[-300:]
    require(
        done.returncode == status, f"`{' '.join(words)}` exits with {done.returncode}, not {status}: {said}"
    )
    return done.stdout


def scratch(name, text=None):
    path = Path("scratch", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is not None:
        path.write_text(text)
    return str(path)


def mapped(library):
    return re.search(rf"/\S*/{library}[.-]\S*", Path("/proc/self/maps").read_text())[0]


def report_flags(stem):
    return [
        w for kind in ("json", "junit", "sarif", "html", "markdown") for w in (f"--{kind}", f"{stem}.{kind}")
    ]


def open_reports(stem):
    same(ElementTree.parse(f"{stem}.junit").getroot().tag, "testsuites")
    same(json.loads(Path(f"{stem}.sarif").read_text())["version"], "2.1.0")
    require("<html" in Path(f"{stem}.html").read_text(), "no page")
    require(Path(f"{stem}.markdown").read_text(), "no summary")
    return json.loads(Path(f"{stem}.json").read_text())


def has_keys(record, keys):
    same(set(keys.split()) - set(record), set())


def rules(report):
    return [finding.rule for finding in report.findings]


@step
def help_lists_every_command_and_flag():
    listing = command(0, "-h")
    for name, flags in FLAGS.items():
        require(re.search(rf"^\s+{name}\s", listing, re.M), f"no command {name}")
        has_keys(re.findall(r"--?[a-z][a-z-]*", command(0, name, "--help")), f"{flags} -h --help")
    require(mlirguard.__version__ in command(0, "--version"), "another version")
    require("mlirguard_add_gate" in "".join(
        path.read_text() for path in Path(command(0, "--cmake-dir").strip()).glob("*.cmake")
    ), "no mlirguard_add_gate")  # fmt: skip


@step
def stored_configuration_and_baseline_pass():
    stem = scratch("gate")
    command(0, "gate", "-j", "1", *report_flags(stem))
    report = open_reports(stem)
    same((report["verdict"], len(report["results"]), report["gate"]["fixed"]), ("pass", 8, []))
    known = [r for r in report["results"] if r["gate"]["known"]]
    same([(r["file"], r["verdict"], r["gate"]["verdict"]) for r in known], [("order.mlir", "fail", "pass")])
    has_keys(known[0]["gate"], "verdict known remark cached")
    again = json.loads(command(0, "gate", "--config", "mlirguard.toml", "--format", "json"))
    require(all(result["gate"]["cached"] for result in again["results"]), "the cache is not used")


@step
def stored_shards_merge():
    stem = scratch("merged")
    command(0, "merge", "shard1.json", "shard2.json", "--github", *report_flags(stem))
    report = open_reports(stem)
    same((report["verdict"], len(report["results"])), ("pass", 8))
    command(2, "merge", "shard1.json")


@step
def new_shards_merge():
    names = [scratch(f"{index}.json") for index in (1, 2)]
    for index, name in enumerate(names, 1):
        command(0, "gate", "--shard", f"{index}/2", "--json", name)
    has_keys(json.loads(Path(names[0]).read_text())["gate"]["shard"], "index count plan")
    same(json.loads(command(0, "merge", *names, "--format", "json"))["verdict"], "pass")


@step
def init_then_baseline_then_pyproject():
    folder = Path(scratch("new/order.txt", Path("order.mlir").read_text())).parent
    for name in ("mlirguard.toml", "mlirguard-baseline.json"):
        (folder / name).unlink(missing_ok=True)
    command(0, "init", "*.txt", "--pipeline", "none", cwd=folder)
    command(1, "gate", "--no-cache", cwd=folder)
    command(0, "gate", "--update-baseline", cwd=folder)
    require("version" in json.loads((folder / "mlirguard-baseline.json").read_text()), "no version")
    (folder / "mlirguard.toml").unlink()
    (folder / "pyproject.toml").write_text('[tool.mlirguard]\nmodules = ["*.txt"]\npipelines = ["none"]\n')
    command(0, "gate", cwd=folder)


@step
def files_of_a_newer_release_are_refused():
    scratch("newer/known.json", '{"version": 1000, "results": []}')
    modules = 'modules = ["../../order.mlir"]\n'
    command(2, "gate", "-c", scratch("newer/a.toml", modules + "version = 1000\n"))
    command(2, "gate", "-c", scratch("newer/b.toml", modules + 'baseline = "known.json"\n'))
    newer = json.loads(Path("shard2.json").read_text()) | {"schema": 1000}
    command(2, "merge", "shard1.json", scratch("newer/2.json", json.dumps(newer)))


@step
def check_gives_each_exit_status():
    data = ["--inputs", "arguments.npz", "--expect", "results.npz"]
    command(
        0, "check", "twice.mlir", *data, "--exact", "--timing", "--artifacts", scratch("kept"), "--jobs=1"
    )
    require(os.listdir(scratch("kept")), "no artifacts")
    command(2, "check", "absent.mlir")
    command(2, "check", "twice.mlir", "--no-such-flag")
    command(2, "check", "twice.mlir", "--opt", "./absent-opt", "--opt-arg=--x", "-p", "cse")
    command(3, "check", "-", input=EXTERNAL.format("defined_nowhere"))
    stem = scratch("check")
    printed = command(1, "check", "order.mlir", "corner.mlir", "--github", *report_flags(stem))
    require("::error file=order.mlir,line=8" in printed, "no annotation")
    report = open_reports(stem)
    has_keys(report, "schema verdict results")
    failed, passed = sorted(report["results"], key=lambda result: result["verdict"])
    has_keys(failed, "file entry pipeline verdict stages findings reasons heap_sites input_kinds")
    same(failed["stages"], {"static": "fail", "execute": "skipped", "compare": "skipped"})
    finding = failed["findings"][0]
    has_keys(finding, "rule stage message location pass notes inner_pass allocation diff")
    has_keys(finding["location"], "file line column text")
    has_keys(finding["notes"][0], "message location")
    same((finding["rule"], finding["stage"], finding["pass"]), ("lifo-order", "static", None))
    has_keys(passed["heap_sites"][0], "name reason location")


@step
def check_verifies_diagnostics():
    text = Path("order.mlir").read_text().replace(
        "dealloc %old : memref<4xf32>", "dealloc %old : memref<4xf32>  // expected-error {{lifo-order}}"
    )  # fmt: skip
    command(0, "check", "--verify-diagnostics", "--split-input-file", "-", input=f"{text}// -----\n{DOUBLE}")


@step
def run_opt_explain_reduce_and_ops_work():
    for engine in ("reference", "jit"):
        output = scratch(f"{engine}.npz")
        command(0, "run", "twice.mlir", "--engine", engine, "--inputs", "arguments.npz", "-o", output)
        same(np.load(output)["arr_0"].tolist(), (2 * X).tolist())
    passes = "mlirguard-lifo,mlirguard-check-layout,mlirguard-to-pool{alloc-fn=push free-fn=pop}"
    command(0, "opt", "order.mlir", "-p", passes, "--output", scratch("pooled.txt"))
    require("@push" in Path(scratch("pooled.txt")).read_text(), "no call of the pool")
    command(0, "explain", "order.mlir", "-o", scratch("lifetimes.svg"))
    require(ElementTree.parse(scratch("lifetimes.svg")).getroot().tag.endswith("svg"), "no picture")
    command(0, "reduce", "order.mlir", "-o", scratch("small.txt"), "--budget", "1")
    has_keys(rules(mlirguard.check(scratch("small.txt"))), "lifo-order")
    has_keys(command(0, "ops", "--load", "extras.py").split(), "linalg.matmul mine.times")


@step
def python_names_and_enumerations():
    has_keys(mlirguard.__all__, "check check_text check_torch assert_passes InputError python_pass PassRun")
    has_keys(mlirguard.__all__, " ".join(["evaluates configure_lit __version__", *FIELDS, *ENUMERATIONS]))
    for name, values in ENUMERATIONS.items():
        for value in values.split():
            same(getattr(getattr(mlirguard, name), value.upper().replace("-", "_")), value)
    inspect.signature(mlirguard.check_torch).bind(model=None, args=(), dynamic_shapes=None, pipeline="none")
    config = types.SimpleNamespace(substitutions=[], available_features=set())
    mlirguard.configure_lit(config, opt="my-opt")
    has_keys(dict(config.substitutions), "%mlirguard %mlirguard-check")
    require("my-opt" in dict(config.substitutions)["%mlirguard-check"], "no --opt")


@step
def python_records():
    report = mlirguard.check("order.mlir", Path("corner.mlir"), jobs=1)
    finding = report.findings[0]
    records = [report, report.results[0], finding, finding.notes[0], report.results[1].heap_sites[0]]
    for name, record in zip(FIELDS, [*records, finding.location], strict=True):
        require(isinstance(record, getattr(mlirguard, name)), f"no {name}")
        has_keys(dir(record), FIELDS[name])
    same((report.verdict, finding.rule, finding.stage), ("fail", "lifo-order", "static"))
    same((finding.location.file, finding.location.line, finding.allocation.line), ("order.mlir", 8, 3))
    same(report.results[0].stages[mlirguard.Stage.STATIC], mlirguard.Status.FAIL)
    repaired = mlirguard.check("order.mlir", pipeline="mlirguard-lifo")
    mlirguard.assert_passes(repaired)
    metrics = repaired.results[0].metrics
    require(metrics["pool_peak_bytes"] >= 32 and metrics["frees_moved"] >= 1, metrics)
    for kind, call in [
        (AssertionError, lambda: mlirguard.assert_passes(report)),
        (mlirguard.InputError, lambda: mlirguard.check("order.mlir", no_such_option=1)),
    ]:
        try:
            call()
        except kind:
            continue
        raise AssertionError(f"no {kind.__name__}")
    same(mlirguard.check("absent.mlir").verdict, mlirguard.Verdict.ERROR)


@step
def named_pipelines():
    for name in (
        "upstream",
        "default",
        "strided",
        "fused",
        "tiled",
        "vectorized",
        "parallel",
        "none",
        "--cse",
    ):
        mlirguard.assert_passes(mlirguard.check("twice.mlir", pipeline=name, static_only=True))


@step
def python_options():
    passes = mlirguard.assert_passes
    passes(mlirguard.check("twice.mlir", inputs=[np.repeat(X, 2)[::2]], expect=[2 * X], rtol=1e-6, atol=0))
    same(rules(mlirguard.check("twice.mlir", inputs=[X], expect=[3 * X])), ["mismatch"])
    passes(
        mlirguard.check("twice.mlir", shape={0: [3]}, range={0: (1, 2)}, seed=1, entry="twice", exact=True)
    )
    passes(mlirguard.check("corner.mlir", arg_strides={0: [1, 2]}, max_nesting=9, max_file_bytes=9999))
    passes(mlirguard.check("order.mlir", ignore=["lifo-order"], keep_going=True, split_input_file=False))
    same(mlirguard.check("corner.mlir", pool="strict").verdict, "fail")
    same(mlirguard.check("twice.mlir", shape={0: [99]}, max_tensor_bytes=8, timeout=200).verdict, "unknown")
    pool = {"runtime_lib": mapped("libc"), "alloc_fn": "malloc", "free_fn": "free"}
    passes(mlirguard.check("order.mlir", pool="none", **pool))
    call = scratch("call.txt", EXTERNAL.format("fabsf"))
    absolute = SCALAR.format("math.absf %x : f32")
    passes(mlirguard.check_text(absolute, against=call, shared_lib=[mapped("libm")]))
    own = 'func.func @f() {\n  %a = "mine.alloc"() : () -> memref<4xf32>\n  return\n}\n'
    report = mlirguard.check_text(
        own, name="own", alloc_op=["mine.alloc"], free_op=["mine.free"], static_only=True
    )
    same((rules(report), report.findings[0].location.file), (["leak"], "own"))


@step
def python_passes_and_ops():
    report = mlirguard.check("twice.mlir", load=["extras.py"], pipeline="count{label=functions}")
    mlirguard.assert_passes(report)
    require(any("1 functions" in note for note in report.results[0].notes), "the pass's note is lost")
    times = SCALAR.format('"mine.times"(%x) {factor = 2.0 : f32} : (f32) -> f32')
    mlirguard.assert_passes(
        mlirguard.check_text(times, load=["extras.py"], against=scratch("double.txt", DOUBLE))
    )

    @mlirguard.python_pass("refuse")
    def refuse(module, run):
        raise ValueError("no")

    finding = mlirguard.check_text(DOUBLE, pipeline="cse, refuse").findings[0]
    same((finding.rule, finding.pass_name), ("pass-failed", "refuse"))


def main():
    os.environ.pop("GITHUB_STEP_SUMMARY", None)
    for folder in ("scratch", ".cache"):
        shutil.rmtree(folder, ignore_errors=True)
    broken = []
    for function in steps:
        try:
            function()
        except Exception as error:
            broken.append(function.__name__)
            print(f"{function.__name__}: {type(error).__name__}: {error}", flush=True)
    print(
        f"{len(steps) - len(broken)} of {len(steps)} steps work"
        + "".join(f"; broken: {name}" for name in broken)
    )
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
