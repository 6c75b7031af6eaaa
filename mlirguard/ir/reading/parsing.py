"""Turns text or bytecode into a verified module."""

from __future__ import annotations

import itertools
import tempfile

from mlirguard.ir.bindings import Module, context, ir, load_torch_dialects, walk, weights
from mlirguard.ir.locations import (
    describe,
    from_mlir,
    locate,
    register_source,
    with_op_named,
    with_user_names,
)
from mlirguard.ir.reading import foreign
from mlirguard.ir.reading.stray_names import is_spelling, with_plain_names
from mlirguard.results import GapKind, Note
from mlirguard.support.errors import InputError, Unsupported

_TORCH_DIALECTS = (b"torch", b"torch_c", b"tm_tensor", b"stablehlo", b"chlo")
_parses = itertools.count(1)


class ParseError(InputError):
    def __init__(self, message: str, diagnostics: tuple[Note, ...] = ()) -> None:
        super().__init__(message)
        self.diagnostics = diagnostics


def parse(content: str | bytes, name: str = "<string>", shown: str | None = None) -> Module:
    """Parse the file `name`. `shown` is the text to quote, where `content` is a rewrite of it."""
    if isinstance(content, str) and (twin := with_plain_names(content)) != content:
        # A diagnostic that quotes a name that is not UTF-8 raises inside MLIR, and leaves the context
        # locked. So errors are first looked for in a twin with plain names.
        module = _parse(twin, name, shown or content)
        for op in walk(module.operation):
            if is_spelling(op.name):
                message = f"the name of {describe(op)} is not UTF-8"
                raise Unsupported(message, GapKind.UNKNOWN_OP, op.name, locate(op))
    try:
        return _parse(content, name, shown)
    except ParseError:
        if isinstance(content, bytes) or (wrapped := foreign.wrapped(content)) == content:
            raise
        return _parse(wrapped, name, shown or content)


def _parse(content: str | bytes, name: str, shown: str | None) -> Module:
    data = content.encode() if isinstance(content, str) else content
    # A pattern would take seconds on a model's bytecode.
    if any(name + end in data for name in _TORCH_DIALECTS for end in (b".", b"\0")):
        load_torch_dialects()
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        path = _unique_path(file.fileno())
        register_source(path, name, shown or (content if isinstance(content, str) else ""))
        try:
            module = ir.Module.parseFile(path, context())
            weights.fill_in(module.operation)
            return module
        except ir.MLIRError as error:
            notes = diagnostics_of(error)
    first = notes[0] if notes else Note("not a valid module")
    raise ParseError(f"{first.location or name}: {first.message}", notes)


def _unique_path(descriptor: int) -> str:
    """A new spelling of the path to an open file.

    Locations take their file name from the path, and that name must tell modules apart. A named
    temporary file would do, but would stay behind when the parser crashes.
    """
    padding = "".join("/." if bit == "1" else "//" for bit in f"{next(_parses):b}")
    return f"/dev/fd{padding}/{descriptor}"


def diagnostics_of(error: ir.MLIRError) -> tuple[Note, ...]:
    return tuple(
        Note(
            with_user_names(with_op_named(d.message, "\n".join(n.message for n in d.notes))),
            from_mlir(d.location),
        )
        for d in error.error_diagnostics
    )
