"""Whole processes, measured from outside."""

import os
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

TOOLS = Path(sys.executable).parent
MLIRGUARD = TOOLS / "mlirguard"
BARE_IMPORT = [sys.executable, "-c", "from torch_mlir import ir; ir.Context()"]
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float


def cost_of(commands, cwd=None):
    """The commands, one after the other, with all their children. Each must succeed."""
    before, start = _children_cpu(), time.perf_counter()
    for command in commands:
        output_of(command, cwd)
    return Cost(_children_cpu() - before, time.perf_counter() - start)


def medians(contenders, repeats, cwd=None):
    """They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [{name: cost_of(commands, cwd) for name, commands in contenders.items()} for _ in range(repeats)]
    return {
        name: Cost(
            *(statistics.median(getattr(each[name], kind) for each in rounds) for kind in ("cpu", "wall"))
        )
        for name in contenders
    }


def output_of(command, cwd=None):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def peak_bytes(command, kind="Pss"):
    """The highest sum of proportional set sizes over the process tree, sampled a hundred times a second."""
    peak = 0
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            tree = _tree(process.pid)
            size = sum(_proportional_size(pid, kind) for pid in tree)
            # A fork or an exit in mid-sample would count shared pages twice.
            if _tree(process.pid) == tree:
                peak = max(peak, size)
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return peak


def _tree(pid):
    children = _read(f"/proc/{pid}/task/{pid}/children").split()
    return [pid, *(found for child in children for found in _tree(int(child)))]


def _proportional_size(pid, kind):
    lines = _read(f"/proc/{pid}/smaps_rollup").splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith(f"{kind}:"))


def _read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row(work, ours, theirs, unit, target):
    """`target` is the largest ratio allowed; a negative one is the least speed-up."""
    ratio = ours / theirs if target > 0 else theirs / ours
    holds = ratio <= target if target > 0 else ratio >= -target
    wanted = f"at most {target:g}" if target > 0 else f"at least {-target:g} times faster"
    cells(
        work, f"{ours:.4g} {unit}", f"{theirs:.4g} {unit}", f"{ratio:.2f}", wanted + ": MISSED" * (not holds)
    )


def cells(*texts):
    print(f"| {' | '.join(texts)} |", flush=True)
