"""The gate on a suite of lit tests, whose RUN lines give the pipelines."""

import pytest
from click.testing import CliRunner
from helpers.product import EXAMPLES, SCALAR, needs, write

from mlirguard.cli import mlirguard as program
from mlirguard.gate import config
from mlirguard.support.errors import InputError

EXPAND = (EXAMPLES / "replay" / "expand.mlir").read_text()


def init(*words):
    return CliRunner().invoke(program, ["init", *words], catch_exceptions=False)


def verdicts(report):
    return [result["verdict"] for result in report["results"]]


@needs("mlir-opt-19", "mlir-opt-22")
def test_a_lit_suite_goes_under_the_gate(gate, tmp_path):
    write(tmp_path, "test/arith/expand.mlir", EXPAND)
    write(tmp_path, "test/Inputs/data.mlir", "no module, and no RUN line\n")
    assert "with 1 check" in init("test", "--replay", "--opt", "mlir-opt-19").output

    first = gate()
    assert (first["verdict"], verdicts(first)) == ("fail", ["fail", "pass"])
    assert first["results"][0]["findings"][0]["pass"] == "arith-expand"
    assert gate("--update-baseline")["verdict"] == "pass"

    # The baseline holds when lines move, and does not excuse the same fault in another test.
    write(tmp_path, "test/arith/expand.mlir", f"// A new first line.\n{EXPAND}")
    other = write(tmp_path, "test/arith/other.mlir", EXPAND)
    assert [result["gate"]["verdict"] for result in gate()["results"]] == ["pass", "pass", "fail", "pass"]
    other.unlink()

    mended = gate("--opt", "mlir-opt-22")
    assert mended["verdict"] == "pass"
    assert {line.split(" (")[0] for line in mended["gate"]["fixed"]} == {"test/arith/expand.mlir @ceildivsi"}


@needs("mlir-opt-22")
@pytest.mark.parametrize(("setting", "verdict"), [("", "pass"), ("pool-budget = 8", "unknown")])
def test_a_budget_that_no_run_measured_is_not_met(gate, setting, verdict):
    write(".", "unchanged.mlir", f"// RUN: mlir-opt-22 %s --symbol-dce\n{SCALAR}")
    write(".", "mlirguard.toml", f'modules = "*.mlir"\nreplay = true\n{setting}')
    assert gate("--no-cache")["verdict"] == verdict


@pytest.mark.parametrize(("setting", "pool"), [("", "none"), ('pool = "lifo"', "lifo")])
def test_the_order_of_frees_counts_only_on_request(tmp_path, setting, pool):
    write(tmp_path, "t.mlir", EXPAND)
    (check,) = config.parse(
        f'modules = ["t.mlir"]\nreplay = true\n{setting}', str(tmp_path / "g.toml")
    ).checks
    assert (check.module, check.job.options.pool) == ("t.mlir", pool)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('replay = "yes"', "true or false"),
        ('replay = true\npipelines = ["cse"]', "cannot go with `pipelines`"),
    ],
)
def test_a_wrong_setting_is_refused(tmp_path, setting, cause):
    write(tmp_path, "t.mlir", EXPAND)
    with pytest.raises(InputError, match=cause):
        config.parse(f'modules = ["t.mlir"]\n{setting}', str(tmp_path / "g.toml"))


def test_init_refuses_a_pipeline_beside_run_lines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "t.mlir", EXPAND)
    with pytest.raises(InputError, match="allows no --pipeline"):
        init("--replay", "--pipeline", "cse")
    assert not (tmp_path / config.FILE_NAME).exists()
