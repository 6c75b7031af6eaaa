"""Runs every test: lit, then pytest. Further arguments go to pytest."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent

statuses = [
    subprocess.run([TOOLS / "lit", "--succinct", "--verbose", "test"], cwd=ROOT, check=False).returncode,
    subprocess.run([TOOLS / "pytest", "-q", "-n", "auto", *sys.argv[1:]], cwd=ROOT, check=False).returncode,
]
sys.exit(any(statuses))
