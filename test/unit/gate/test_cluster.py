import json
import os
import signal
import subprocess
import sys

import pytest
from helpers.product import CHAIN, PROGRAM, cli, write

from mlirguard.support import worker
from mlirguard.support.errors import Unsupported

# Fails among the gate's own files, which a real cluster would not have, and without those that it reads.
ELSEWHERE = """\
import os
import mlirguard

@mlirguard.python_pass("elsewhere")
def elsewhere(module, run):
    from tables import PROJECT

    assert os.getcwd() != PROJECT
    assert open("data/late.txt").read() == "sent"
"""


def test_a_gate_on_a_cluster_survives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    project = tmp_path / "project"
    for number in range(3):
        write(project, f"m{number}.mlir", CHAIN)
    write(project, "mine.py", ELSEWHERE)
    write(project, "tables/__init__.py", f"PROJECT = {str(project)!r}")
    write(project, "data/late.txt", "sent")
    write(project, "good.pipeline", "elsewhere, default")
    write(
        project,
        "mlirguard.toml",
        f'modules = ["*.mlir"]\npipelines = ["good.pipeline", "upstream"]\nload = ["{project}/mine.py"]\n',
    )
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "local_directory": str(tmp_path),
    }
    with distributed.LocalCluster(
        **settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
    ) as cluster:
        command = [PROGRAM, "gate", "--scheduler", cluster.scheduler_address, "--json", "report.json"]
        with subprocess.Popen(
            command, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as gate:
            assert any(line.startswith("[2/6]") for line in gate.stderr)
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            gate.stderr.read()
    results = json.loads((project / "report.json").read_text())["results"]
    assert [result["verdict"] for result in results] == ["pass"] * 3 + ["fail"] * 3
    assert results[-1]["findings"][0]["location"]["file"] == "m2.mlir"


def test_a_cluster_with_no_workers_says_so_and_gives_up(tmp_path):
    distributed = pytest.importorskip("distributed")
    write(tmp_path, "m.mlir", CHAIN)
    write(tmp_path, "mlirguard.toml", 'modules = "m.mlir"\ntimeout = 0.5')
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with distributed.LocalCluster(
        n_workers=0, **settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}
    ) as cluster:
        done = cli("gate", "--scheduler", cluster.scheduler_address, cwd=tmp_path)
    assert (done.returncode, "had no workers" in done.stderr) == (2, True)


@pytest.mark.parametrize("depth", [1, 3000])
def test_a_childs_error_arrives_although_dask_pickles_tracebacks(depth):
    pytest.importorskip("distributed")

    def descend(levels):
        sys.setrecursionlimit(10_000)
        try:
            if not levels:
                raise Unsupported("at the bottom")
            descend(levels - 1)
        finally:
            if levels == depth:
                sys.setrecursionlimit(1000)

    with pytest.raises(Unsupported, match="at the bottom"):
        worker.run(lambda: descend(depth), 60)
