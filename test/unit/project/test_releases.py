"""Programs written against earlier releases, with the files that those releases stored."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RELEASES = sorted(Path(__file__).with_name("released").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_program_for_a_release_still_works(release, tmp_path):
    folder = shutil.copytree(release, tmp_path / "release")
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "use.py"], cwd=folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
