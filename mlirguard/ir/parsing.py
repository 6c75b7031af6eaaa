"""Turns text or bytecode into a verified module."""

from __future__ import annotations

import re
import tempfile

from mlirguard.errors import InputError
from mlirguard.ir.bindings import Module, context, ir, load_torch_dialects
from mlirguard.ir.locations import from_mlir, register_source, with_user_names
from mlirguard.results import Note

_TORCH_DIALECTS = re.compile(rb"\b(?:torch|torch_c|tm_tensor|stablehlo|chlo)[.\0]")


class ParseError(InputError):
    def __init__(self, message: str, diagnostics: tuple[Note, ...] = ()) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics


def parse(content: str | bytes, name: str = "<string>", shown: str | None = None) -> Module:
    """Parse the file `name`. `shown` is the text to quote, where `content` is a rewrite of it."""
    data = content.encode() if isinstance(content, str) else content
    if _TORCH_DIALECTS.search(data):
        load_torch_dialects()
    # Only a file gives locations a name of their own, which tells two modules apart.
    with tempfile.NamedTemporaryFile(prefix="mlirguard-", suffix=".mlir") as file:
        file.write(data)
        file.flush()
        register_source(file.name, name, shown or (content if isinstance(content, str) else ""))
        try:
            return ir.Module.parseFile(file.name, context())
        except ir.MLIRError as error:
            notes = diagnostics_of(error)
    first = notes[0] if notes else Note("not a valid module")
    raise ParseError(f"{first.location or name}: {first.message}", notes)


def diagnostics_of(error: ir.MLIRError) -> tuple[Note, ...]:
    return tuple(Note(with_user_names(d.message), from_mlir(d.location)) for d in error.error_diagnostics)
