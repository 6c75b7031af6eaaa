"""Writes a fault as a lit test, whose first comment is ready for a bug report."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mlirguard.driver.evidence import Attempt
from mlirguard.driver.options import Options
from mlirguard.hunt.examining import Specimen
from mlirguard.hunt.signatures import HANG, Signature
from mlirguard.ir.bindings import MLIR_VERSION
from mlirguard.ir.types import Array
from mlirguard.pipeline import loading, syntax
from mlirguard.plugins import find_pass
from mlirguard.reduce.case import run_lines
from mlirguard.results import Finding

_WIDTH = 106
_MOST_ELEMENTS = 64


def lit_test(
    specimen: Specimen, signature: Signature, finding: Finding, witness: Attempt | None, options: Options
) -> str:
    told = [
        f"{signature.culprit}: {finding.message}",
        *(note.message for note in finding.notes if not note.location and note.kind != "command"),
    ]
    # A message may quote the user's text, which lit must not take for a command.
    lines = [
        line
        for text in told
        for line in textwrap.wrap(text.replace("RUN:", "RUN"), _WIDTH, subsequent_indent="  ")
    ]
    lines += ["", f"Command: {' '.join(_command(specimen, options).split())}", *_values(witness), ""]
    timeout = options.timeout if signature.kind == HANG else Options().timeout
    lines += [
        *run_lines(replace(options, timeout=timeout)),
        "CHECK: ran out of {{time|memory}}" if signature.kind == HANG else f"CHECK: [{finding.rule}]",
    ]
    return "".join(f"// {line}".rstrip() + "\n" for line in lines) + specimen.text


def _command(specimen: Specimen, options: Options) -> str:
    """What runs the pipeline with no checker."""
    elements = loading.load(specimen.pipeline).elements
    if not elements or any(find_pass(element.name) for element in elements):
        given = Options(
            pipeline=specimen.pipeline, opt=options.opt, opt_arg=options.opt_arg, load=options.load
        )
        return shlex.join(["mlirguard", "opt", "FILE", *given.flags()])
    # mlir-opt nests a flag by itself.
    passes = syntax.as_arguments([replace(element, from_flag=not element.anchors) for element in elements])
    words = [options.opt or "mlir-opt", *options.opt_arg, "FILE", *passes]
    return shlex.join(words) + f"  (MLIR {MLIR_VERSION})" * (not options.opt)


def _values(witness: Attempt | None) -> Iterator[str]:
    if witness is None:
        return
    for position, array in enumerate(witness.arguments):
        yield f"Input: %arg{position} = {_shown(array)}"
    for output in witness.trial.expected.outputs if witness.trial else ():
        shown = _shown(output.array)
        if output.kind != "argument" or shown != _shown(witness.arguments[output.index]):
            yield f"Expected: {output.kind} {output.index} = {shown}"


def _shown(array: Array) -> str:
    text = np.array2string(np.asarray(array), separator=", ", threshold=_MOST_ELEMENTS, floatmode="unique")
    text = " ".join(text.split()).replace("[ ", "[").replace(" ,", ",")
    return text if 0 < array.size <= _MOST_ELEMENTS else f"{text}, of shape {array.shape}"
