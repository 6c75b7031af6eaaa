"""Measures mlirguard beside the tools that only run a module, and prints medians and ratios.

Needs Debian's mlir-22-tools, and `pip install '.[torch]' iree-base-compiler iree-base-runtime transformers`.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import rivals
import workloads
from measuring import BARE_IMPORT, ENVIRONMENT, MLIRGUARD, cells, cost_of, medians, output_of, peak_bytes, row
from whole_models import MODELS, whole_models


def rmsnorm(folder, given):
    graph = rivals.Graph(given.graph)
    check = [MLIRGUARD, "check", graph.path]
    contenders = {
        "ours": [check],
        "stock": rivals.stock_mlir(graph, folder),
        "iree": rivals.iree(graph, folder),
    }
    costs = medians(contenders, given.repeats)
    row("RMSNorm check, against mlir-opt and mlir-runner", costs["ours"].cpu, costs["stock"].cpu, "s", 0.2)
    row("RMSNorm check, against IREE", costs["ours"].cpu, costs["iree"].cpu, "s", 0.5)
    for work, kind in (
        ("Its peak memory over idle, against the bytes read and written", "Pss"),
        ("The same, without the pages of library files", "Pss_Anon"),
    ):
        samples = [peak_bytes(check, kind) - peak_bytes(BARE_IMPORT, kind) for _ in range(given.repeats)]
        row(work, statistics.median(samples) / 1e6, graph.bytes_read_and_written() / 1e6, "MB", 3)


def startup(_, given):
    costs = medians(
        {"static": [[MLIRGUARD, "check", "--static-only", given.graph]], "bare": [BARE_IMPORT]},
        3 * given.repeats,
    )
    row("`--static-only`, against a bare import", costs["static"].cpu, costs["bare"].cpu, "s", 2)
    environment = {**ENVIRONMENT, "PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run(
        [MLIRGUARD, "--help"], env=environment, capture_output=True, text=True, check=True
    ).stderr
    heavy = [name for name in ("numpy", "torch_mlir") if name in imports]
    cells(
        "`--help` loads",
        " and ".join(heavy) or "neither",
        "",
        "",
        "no MLIR, no NumPy" + ": MISSED" * bool(heavy),
    )


def real_models(folder, given):
    os.environ.update(ENVIRONMENT)
    warnings.simplefilter("ignore")
    import models
    import torch

    from mlirguard.ir.reading.parsing import parse
    from mlirguard.reference import Reference

    torch.set_num_threads(1)
    for name, make in models.MODELS.items():
        model, args = make()
        path = folder / "model.mlir"
        path.write_text(models.to_linalg(model, args))
        reference, arrays = Reference(parse(path.read_text()), "model"), [tensor.numpy() for tensor in args]
        pairs = [(cpu_of(reference, arrays), cpu_of(model, *args)) for _ in range(5 * given.repeats)]
        ours, eager = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
        row(f"The reference on a {name}, against PyTorch eager", ours, eager, "ms", 5)
        costs = medians(
            {"ours": [[MLIRGUARD, "check", path]], "stock": rivals.stock_mlir(rivals.Graph(path), folder)},
            given.repeats,
        )
        row("Its check, against mlir-opt and mlir-runner", costs["ours"].cpu, costs["stock"].cpu, "s", 1)


def cpu_of(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def gate(folder, given):
    names = [f"m{seed}.mlir" for seed in range(given.modules)]
    for seed, name in enumerate(names):
        (folder / name).write_text(workloads.small_module(seed))
    (folder / "mlirguard.toml").write_text('modules = ["*.mlir"]\n')
    output_of([MLIRGUARD, "gate"], folder)
    contenders = {
        "one": [[MLIRGUARD, "gate", "--no-cache", "-j1"]],
        "two": [[MLIRGUARD, "gate", "--no-cache", "-j2"]],
        "cached": [[MLIRGUARD, "gate", "-j1"]],
    }
    wall = {name: cost.wall for name, cost in medians(contenders, given.repeats, folder).items()}
    # Hundreds of processes average themselves, so once is enough.
    wall["apart"] = cost_of([[MLIRGUARD, "check", name] for name in names], folder).wall
    row(
        f"`gate` on {len(names)} modules, against a process a file (wall)",
        wall["one"],
        wall["apart"],
        "s",
        -3,
    )
    row("Two workers, against one (wall)", wall["two"], wall["one"], "s", -1.7)
    row("A cached rerun, against one worker (wall)", wall["cached"], wall["one"], "s", -20)


def scaling(folder, given):
    idle = peak_bytes(BARE_IMPORT)

    def grows(work, small, large, *flags):
        times, sizes = [], []
        for text in (large, small):
            (path := folder / "chain.mlir").write_text(text)
            command = [MLIRGUARD, "check", path, "--format", "json", "-j1", *flags]
            runs = [json.loads(output_of(command))["results"] for _ in range(given.repeats)]
            times.append(statistics.median(sum(sum(r["timings"].values()) for r in run) for run in runs))
            sizes.append((peak_bytes(command) - idle) / 1e6)
        row(f"{work}: time", *times, "s", 12)
        row(f"{work}: memory over idle", *sizes, "MB", 12)

    chain = workloads.buffer_chain
    grows(
        "Proof of 100,000 ops, against 10,000",
        chain(10_000, 8, True),
        chain(100_000, 8, True),
        "--static-only",
    )
    grows(
        "Repair and check of 3,000 ops, against 300",
        chain(300, 8, False),
        chain(3000, 8, False),
        "-p",
        "mlirguard-lifo",
    )
    grows("Check of 20M elements, against 2M", chain(14, 2_000_000, True), chain(14, 20_000_000, True))
    grows("Check of 400 arguments, against 40", *map(workloads.many_arguments, (40, 400)))
    grows("Check of 100 modules, against 10", *map(workloads.split_file, (10, 100)))


def splitting(folder, given):
    (folder / "all.mlir").write_text(workloads.split_file(100))
    files = [folder / f"m{seed}.mlir" for seed in range(100)]
    for seed, path in enumerate(files):
        path.write_text(workloads.small_module(seed))
    contenders = {
        "split": [[MLIRGUARD, "check", folder / "all.mlir"]],
        "files": [[MLIRGUARD, "check", *files]],
    }
    costs = medians(contenders, given.repeats)
    row("100 modules in one file, against 100 files", costs["split"].cpu, costs["files"].cpu, "s", 1.1)
    row("The same (wall)", costs["split"].wall, costs["files"].wall, "s", 1.1)


def full_size(folder, _):
    rows = 1_500_000
    (path := folder / "slice.mlir").write_text(workloads.column_slice(rows))
    row(
        "Peak memory on a 1.5M x 464 slice, against its input",
        peak_bytes([MLIRGUARD, "check", path]) / 1e6,
        rows * 464 * 4 / 1e6,
        "MB",
        2.5,
    )


SECTIONS = {
    section.__name__: section
    for section in (rmsnorm, startup, real_models, gate, scaling, splitting, full_size, whole_models)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument(
        "--graph", type=Path, default=Path(__file__).parent.parent / "examples" / "rmsnorm.mlir"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--modules", type=int, default=400, help="for the gate")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--model-repeats", type=int, default=1)
    given = parser.parse_args()
    print("| Work | mlirguard | Against | Ratio | Target |\n|---|---|---|---|---|")
    for name in given.only:
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](Path(folder), given)


if __name__ == "__main__":
    main()
