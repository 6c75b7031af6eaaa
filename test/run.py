"""Runs every test: lit, then pytest. Further arguments go to pytest."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent
# Each worker takes whole runs of tests, so that a file's fixtures are made once.
SIDE_BY_SIDE = ("-n", "auto", "--dist", "worksteal")

statuses = [
    subprocess.run([TOOLS / "lit", "--succinct", "--verbose", "test"], cwd=ROOT, check=False).returncode,
    subprocess.run([TOOLS / "pytest", "-q", *SIDE_BY_SIDE, *sys.argv[1:]], cwd=ROOT, check=False).returncode,
]
sys.exit(any(statuses))
