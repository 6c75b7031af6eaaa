"""Reads a user's module: upgrades older syntax, and says why what cannot be read cannot."""

from __future__ import annotations

import re

from mlirguard.ir.bindings import Module, context, ir, walk
from mlirguard.ir.reading import text as mlir_text
from mlirguard.ir.reading.parsing import ParseError, parse
from mlirguard.results import Note
from mlirguard.support.errors import InputError

_CAUSES = (
    (
        r"Dialect `(\w+)' not found",
        r"`\1` is not a dialect of upstream MLIR; name your compiler with --opt TOOL",
    ),
    (r"custom op '([\w.]+)' is unknown", r"`\1` is misspelt, or from another MLIR version; try --opt TOOL"),
    (r"bytecode version \d+ is newer", "the bytecode is from a newer MLIR; give the module as text"),
    (r"undefined symbol alias|does not reference a valid", "the file is a fragment of a larger module"),
    (r"custom op '([\w.]+)'", r"`\1` is mistyped, or written in the syntax of another MLIR version"),
    (
        r"unexpected character",
        "a character that MLIR does not allow, such as a curly quote, a no-break space, a terminal's colour"
        " code, or text that is not UTF-8",
    ),
)
_LOG_LINE = (
    r"""\s*(?:[$>] |\S+@\S+[$#] |\S*-opt(?:-\d+)?\b|\[?\d+[-:/]\d|Stack dump|PLEASE submit|Traceback|Args: """
    r"""|\[?[A-Z]{4,}\b|[^"/]*?\b(?i:error|warning|note|remark): |\S+:\d+:\d+: )"""
)


def read_module(content: str | bytes, name: str, shown: str | None = None) -> tuple[Module, list[str]]:
    """The module, and notes on what was upgraded. `shown` is the whole file, for a chunk of one."""
    if isinstance(content, bytes):
        return _read_bytecode(content, name), []
    shown = shown or content
    try:
        return _with_own_lines(parse(content, name, shown), content, name, shown), []
    except ParseError as error:
        from mlirguard.ir.reading.upgrades import upgrade

        upgraded, forms = upgrade(content)
        if not forms:
            raise _explained(error, shown) from None
    try:
        module = _with_own_lines(parse(upgraded, name, shown), upgraded, name, shown)
    except ParseError as error:
        raise _explained(error, shown) from None
    return module, [f"upgraded older syntax: {'; '.join(forms)}"]


def require_shallow(text: str, name: str, limit: int) -> None:
    """MLIR's parser recurses, and overflows its stack on a few thousand levels."""
    if (depth := mlir_text.nesting_depth(text)) > limit:
        raise InputError(
            f"{name}: is nested {depth} deep, and the limit is {limit}; raise it with --max-nesting"
        )


def _read_bytecode(data: bytes, name: str) -> Module:
    try:
        return parse(data, name)
    except ParseError as error:
        detail = error.diagnostics[0].message if error.diagnostics else "it does not parse"
        newer = "is newer" in detail
        cause = "is from a newer MLIR" if newer else "is cut short, damaged, or from another MLIR version"
        raise InputError(f"{name}: the bytecode {cause} ({detail}); give the module as text") from None


def _with_own_lines(module: Module, text: str, name: str, shown: str) -> Module:
    """Where the file has `loc(...)`s, add each op's own line, which is where its name stands."""
    bare = mlir_text.without_locations(text)
    if bare == text:
        return module
    try:
        twin = parse(bare, name, shown)
    except ParseError:
        return module
    for op, written in zip(walk(module.operation), walk(twin.operation), strict=True):
        op.location = ir.Location.fused([op.location, written.location], context=context())
    return module


def _explained(error: ParseError, text: str) -> ParseError:
    if cause := _wrapping(error, text) or _cause(str(error)):
        hint = f"likely cause: {cause}"
        return ParseError(f"{str(error).strip()}; {hint}", (*error.diagnostics, Note(hint)))
    return error


def _wrapping(error: ParseError, text: str) -> str | None:
    """What stands around the module, if the file was pasted from a log or a bug report."""
    if mlir_text.DUMP_BANNER.search(text):
        return "the file is a log of IR dumps; `check --dumps` reads one"
    if re.search(r"^[^\S\n]*(```|~~~)", text, re.MULTILINE):
        return "the module stands in a Markdown fence; keep only the lines inside it"
    place = error.diagnostics[0].location if error.diagnostics else None
    # MLIR may point at the end of the last line that it could read.
    lines = [line for line in text.split("\n")[place.line - 1 :] if line.strip()][:2] if place else []
    if any(re.match(_LOG_LINE, line) for line in lines):
        return "the file holds lines of a log or a terminal beside the module; remove them"
    return None


def _cause(message: str) -> str | None:
    matches = ((re.search(pattern, message), cause) for pattern, cause in _CAUSES)
    return next((found.expand(cause) for found, cause in matches if found), None)
