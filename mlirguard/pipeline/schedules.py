"""Cuts a transform schedule short, to see the IR after each of its steps.

A step takes handles from the steps before it, so none can run alone: each cut runs from the start.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mlirguard.ir.bindings import Module, Op, children, clone, context, ir, walk
from mlirguard.ir.locations import locate
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import signature, symbol_name
from mlirguard.pipeline.snapshot import Part, Snapshot
from mlirguard.pipeline.syntax import Element
from mlirguard.support.files import read_text

if TYPE_CHECKING:
    from mlirguard.pipeline.external import Tool

INTERPRETER = "transform-interpreter"


def cuts(start: Snapshot, element: Element, tool: Tool | None) -> Iterator[tuple[Part, Snapshot, Element]]:
    """Each top-level step, with the IR and the pass that run the schedule through that step.

    A cut is good until the next one is taken.
    """
    name = element.option_values().get("entry-point", "__transform_main")
    if _entry(start.module, name) is not None:
        for part, module in _prefixes(start.module, name):
            yield part, start.with_module(module), element
        return
    for library in element.libraries:
        text = read_text(Path(library))
        schedule = tool.read(text, library) if tool else parse(text, library)
        for part, module in _prefixes(schedule, name):
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".mlir") as file:
                file.write(
                    tool.spelling(module) if tool else module.operation.get_asm(enable_debug_info=True)
                )
                file.flush()
                libraries = tuple(file.name if each == library else each for each in element.libraries)
                yield part, start, replace(element, libraries=libraries)


def _entry(module: Module, name: str) -> Op | None:
    sequences = (op for op in walk(module.operation) if op.name == "transform.named_sequence")
    return next((op for op in sequences if symbol_name(op) == name and len(op.regions[0].blocks)), None)


def _prefixes(module: Module, name: str) -> Iterator[tuple[Part, Module]]:
    if (entry := _entry(module, name)) is None:
        return
    *steps, _ = children(entry.regions[0].blocks[0])
    for count, step in enumerate(steps, 1):
        yield Part(step.name, locate(step)), _shortened(module, name, count)


def _shortened(module: Module, name: str, count: int) -> Module:
    copy = clone(module)
    entry = _entry(copy, name)
    assert entry is not None
    dropped = list(children(entry.regions[0].blocks[0]))[count:]
    ir.Operation.create("transform.yield", loc=entry.location, ip=ir.InsertionPoint(dropped[0]))
    for op in reversed(dropped):
        op.erase()
    # What it would have yielded may be gone.
    no_results = ir.FunctionType.get(list(signature(entry).arguments), [], context())
    entry.attributes["function_type"] = ir.TypeAttr.get(no_results, context())
    if "res_attrs" in entry.attributes:
        del entry.attributes["res_attrs"]
    return copy
