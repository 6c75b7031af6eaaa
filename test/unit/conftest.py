import os

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.register_profile("fuzz", max_examples=20_000, database=None, deadline=None)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs every optional tool, so a skipped test there is a test that went missing."""
    report = yield
    if report.skipped and os.environ.get("MLIRGUARD_NO_SKIPS") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report
