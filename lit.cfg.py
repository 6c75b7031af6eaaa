"""Run with `lit test`."""

import os
import sys
from pathlib import Path

import lit.formats

root = Path(__file__).parent
config.name = "mlirguard"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "unit"]
config.test_source_root = str(root)
config.test_exec_root = str(root / "build" / "lit")
config.environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
config.substitutions += [
    ("%examples", str(root / "examples")),
    ("%python", sys.executable),
    # `%exits 3 COMMAND` runs COMMAND and demands that status, where `not` would take any failure.
    ("%exits", f"sh {root / 'test' / 'exits.sh'}"),
    ("FileCheck", "filecheck"),
]
