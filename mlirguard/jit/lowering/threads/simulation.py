"""Takes a module through the simulation of each dialect that it uses."""

from __future__ import annotations

from mlirguard.jit.guards.calls import Calls
from mlirguard.jit.lowering.threads.dialects import tasks
from mlirguard.jit.lowering.threads.teams import Teams
from mlirguard.jit.summary import Summary, op_names

_OPENMP = "OpenMP ran on logical threads in a fixed schedule, 4 and then 3 to a team where it names no number"
_TASKS = "async tasks ran on logical threads, each as late as it may"
_GPU = "the GPU kernels were simulated on the host"
_ONE_MEMORY = "the GPU can run blocks of these sizes, and the host and the GPU can reach each other's memory"


class Simulation:
    """Making one rewrites the module, all but its tasks."""

    def __init__(self, calls: Calls, summary: Summary, entry: str) -> None:
        self.teams, self._calls = Teams(calls), calls
        self.notes: list[str] = []
        self.assumptions: list[str] = []
        if summary.has("gpu"):
            from mlirguard.jit.lowering.threads.dialects import gpu

            lanes = gpu.simulate(self.teams, entry)
            self.notes.append(_GPU)
            self.assumptions += [_ONE_MEMORY, *[f"a subgroup has {lanes} threads"] * bool(lanes)]
        if summary.has("omp"):
            from mlirguard.jit.lowering.threads.dialects import omp

            omp.simulate(self.teams)
            self.notes.append(_OPENMP)
        self.has_tasks = "async" in op_names(calls.module) or tasks.calls_the_runtime(calls.module)
        self.notes += [_TASKS] * self.has_tasks

    def lower_tasks(self) -> None:
        if self.has_tasks:
            tasks.simulate(self._calls)
