"""Short seeded hunts against planted passes. `--programs` ends them, so the machine's speed does not matter."""

import json
import signal
import subprocess

import pytest
from helpers.product import EXAMPLES, PASSES, PROGRAM, check, cli, cli_json, write

STRENGTH, AVERAGE = EXAMPLES / "hunt" / "strength.py", EXAMPLES / "hunt" / "average.py"
# Leaves one generator, which makes a hunt quick.
ONLY = """\
from mlirguard.hunt.programs import dialects, writer

for name in list(writer.GENERATORS):
    if name not in ("integer.division", "my.write_average"):
        del writer.GENERATORS[name]
"""
SEEDED = ("--seed", 1, "-j", 1, "--budget", 600, "-o", "found", "--load", "only.py")


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, "only.py", ONLY)
    write(tmp_path, "passes.py", PASSES)
    return tmp_path


def hunt(folder, load, pipeline, programs, *more):
    return cli_json(
        "hunt", *SEEDED, "--load", load, "-p", pipeline, "--programs", programs, *more, cwd=folder
    )


def signatures(report):
    return [result["findings"][0]["details"]["signature"] for result in report["results"]]


def test_two_faults_of_a_pass_are_two_small_tests(folder):
    report = hunt(folder, STRENGTH, "reduce-strength", 80)
    assert sorted(each["ops"] for each in signatures(report)) == [["arith.divsi"], ["arith.remsi"]]
    assert {folder / result["file"] for result in report["results"]} == set(folder.glob("found/*"))
    for result in report["results"]:
        test = (folder / result["file"]).read_text()
        assert test.count(" = arith.") == 2
        assert all(f"// {word}: " in test for word in ("Command", "Input", "Expected", "RUN"))
        assert result["findings"][0]["location"]["text"] in test
        assert check(test, pipeline="reduce-strength", load=[STRENGTH]).verdict == "fail"
        assert check(test, pipeline="none").verdict == "pass"


def test_the_correct_twin_passes(folder):
    (result,) = hunt(folder, STRENGTH, "reduce-strength{unsigned-only}", 30)["results"]
    assert (result["verdict"], list(folder.glob("found/*"))) == ("pass", [])
    assert result["metrics"]["checked"] > 0


def test_ones_own_op_a_baseline_and_shards(folder):
    def again(*more):
        return hunt(folder, AVERAGE, "lower-average", 1, *more)

    assert again("--baseline", "known.json", "--update-baseline")["verdict"] == "pass"
    assert json.loads((folder / "known.json").read_text())["faults"][0]["ops"] == ["my.average"]
    assert again("--baseline", "known.json", "--shard", "1/2", "--json", "1.json")["verdict"] == "pass"
    assert again("--budget", 0.001, "--shard", "2/2", "--json", "2.json")["verdict"] == "unknown"
    assert cli_json("merge", "1.json", "2.json", cwd=folder)["verdict"] == "unknown"
    write(folder, "2.json", (folder / "1.json").read_text().replace('"index": 1', '"index": 2'))
    merged = cli_json("merge", "1.json", "2.json", cwd=folder)
    assert (merged["verdict"], len(merged["results"])) == ("pass", 1)


def test_a_crash_is_one_fault_and_a_pass_that_declines_is_none(folder):
    assert [each["kind"] for each in signatures(hunt(folder, "passes.py", "die", 3))] == ["pass-crash"]
    (result,) = hunt(folder, "passes.py", "give-up", 1)["results"]
    assert (result["verdict"], "not today" in result["reasons"][0]) == ("unknown", True)


def test_a_hang_is_reported_once_and_ctrl_c_keeps_it(folder):
    command = [PROGRAM, "hunt", *map(str, SEEDED), "--load", "passes.py", "-p", "hang", "--format", "json"]
    with subprocess.Popen(
        command,
        cwd=folder,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any("wrote found/" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.stdout.read())
    assert (process.returncode, [each["kind"] for each in signatures(report)]) == (1, ["hang"])


def test_on_a_cluster(folder):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(folder / "dask")}
    settings["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **settings
    ) as cluster:
        report = hunt(folder, AVERAGE, "lower-average", 1, "--scheduler", cluster.scheduler_address)
    (result,) = report["results"]
    assert f"--load={AVERAGE}" in (folder / result["file"]).read_text()


@pytest.mark.parametrize(
    ("flags", "said"),
    [(("-p", "no-such-pass"), "unknown pass"), (("--update-baseline",), "needs a --baseline")],
)
def test_bad_usage(folder, flags, said):
    done = cli("hunt", *flags, cwd=folder)
    assert (done.returncode, said in done.stderr) == (2, True)
