import json

import pytest
from click.testing import CliRunner

from mlirguard.cli import mlirguard as program
from mlirguard.driver.warming import warm_up


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """Runs the gate in this process and in `tmp_path`, and gives its JSON report."""
    monkeypatch.chdir(tmp_path)
    warm_up()

    def run(*flags):
        done = CliRunner().invoke(program, ["gate", "-j1", "--format=json", *flags], catch_exceptions=False)
        return json.loads(done.stdout)

    return run
