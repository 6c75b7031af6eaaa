"""Runs each function of a file with guards, and with no proof before it."""

import sys
from pathlib import Path

from mlirguard import ops
from mlirguard.driver.compiling import Form
from mlirguard.driver.options import Options
from mlirguard.driver.stages.programs import build_program
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions
from mlirguard.pipeline.snapshot import Snapshot

module = parse(Path(sys.argv[1]).read_text())
with ops.own_allocators((), (), ["my.alloc,my.free", "my.alloc{thread_local},my.free{thread_local}"]):
    for name in functions(module):
        run = build_program(Form(Snapshot.of(module)), name, module, Options()).run([])
        print(f"{name}: {' '.join(finding.rule for finding in run.findings) or 'no fault'}")
