import os

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.register_profile("fuzz", max_examples=20_000, database=None, deadline=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.fixture(scope="session")
def torch():
    module = pytest.importorskip("torch")
    # Once here, and not in every worker.
    pytest.importorskip("torch._dynamo")
    pytest.importorskip("torch_mlir.fx")
    return module


def pytest_collection_modifyitems(items):
    """PyTorch comes last, since every fork of a process that has loaded it is slow."""
    items.sort(key=lambda item: "torch" in item.fixturenames)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every optional tool, so a skipped test there is a test that went missing."""
    report = yield
    if report.skipped and os.environ.get("MLIRGUARD_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report
