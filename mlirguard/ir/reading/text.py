"""What can be told of MLIR's text without parsing it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

BYTECODE_MAGIC = b"ML\xefR"
DUMP_BANNER = re.compile(r"^[^\w\n]*IR Dump (?P<when>Before|After) (?P<title>.*?)[-/* ]*$", re.MULTILINE)

_STRING_OR_COMMENT = re.compile(r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|//[^\n]*')
# mlir-opt's marker, and the banners of --mlir-print-ir-after-all.
_SEPARATOR = re.compile(r"^[ \t]*// -----(?:[ \t]*|//.*)$", re.MULTILINE)
_BRACKET = re.compile(r"->|[<>]=|[][{}()<>]")
_DEFINITION = r"(?m)^[^\S\n]*([#!][\w.$]+)\s*=|\.(?:func|global)\b[^@\n]*(@[\w.$]+)"
_USE = r"[#!@][\w.$]+"
_LOCATION = r"(?m)(?:^#[\w.$]+\s*=\s*|(?<![\w.@%#!$^-]))loc\("

# What replaces text[start:end].
Edit = tuple[int, int, str]


class Chunk(NamedTuple):
    """One module of a file. Its text is padded, so that line numbers are the file's."""

    text: str
    first_line: int


def masked(text: str) -> str:
    """`text` with comments and the insides of strings blanked; every position stays where it was."""

    def blank(found: re.Match[str]) -> str:
        size = found.end() - found.start()
        return '"' + " " * (size - 2) + '"' if found[0][0] == '"' else " " * size

    return _STRING_OR_COMMENT.sub(blank, text)


def edited(text: str, edits: Iterable[Edit]) -> str:
    """An edit that lies inside another one is left out."""
    parts, done = [], 0
    for start, end, new in sorted(edits):
        if start >= done:
            parts += [text[done:start], new]
            done = end
    return "".join(parts) + text[done:]


def is_blank(text: str) -> bool:
    return re.fullmatch(r"\s*(?://[^\n]*(?:\n\s*|\Z))*", text) is not None


def expects_error(text: str) -> bool:
    """Whether a comment tells --verify-diagnostics to expect one."""
    return re.search(r"//[^\n]*\bexpected-error(?:-re)? *[@{]", text) is not None


def split(text: str) -> list[Chunk]:
    """The modules between `// -----` lines, without the empty ones."""
    chunks, line = [], 0
    for part in _SEPARATOR.split(text):
        if not is_blank(part):
            chunks.append(Chunk("\n" * line + part, line + 1))
        line += part.count("\n")
    return chunks


def lean_on_each_other(chunks: list[Chunk]) -> bool:
    """Whether the `// -----` lines only decorate one module: nothing is defined twice, and a part
    is unbalanced, or uses an alias or a symbol that only another defines."""
    codes = [masked(chunk.text) for chunk in chunks]
    defined = [{a or b for a, b in re.findall(_DEFINITION, code)} for code in codes]
    everything = set().union(*defined)
    if len(everything) < sum(map(len, defined)):
        return False
    depths = [code.count("{") - code.count("}") for code in codes]
    borrowed = (
        set(re.findall(_USE, code)) & everything - own for code, own in zip(codes, defined, strict=True)
    )
    return (any(depths) and not sum(depths)) or any(borrowed)


def nesting_depth(text: str) -> int:
    depth = deepest = 0
    for token in _BRACKET.findall(masked(text)):
        if token in "[{(<":
            depth += 1
            deepest = max(deepest, depth)
        elif len(token) == 1:
            depth = max(depth - 1, 0)
    return deepest


def closing(code: str, opening: int) -> int:
    """The position after the bracket that closes the one at `opening` in masked text, or -1."""
    depth = 0
    for token in _BRACKET.finditer(code, opening):
        if len(token[0]) == 1:
            depth += 1 if token[0] in "[{(<" else -1
            if depth == 0:
                return token.end()
    return -1


def split_list(code: str) -> list[str]:
    """At the commas outside any bracket."""
    items, start, position = [], 0, 0
    while position < len(code):
        if code[position] in "<([{":
            position = max(closing(code, position), position + 1)
            continue
        if code[position] == ",":
            items.append(code[start:position].strip())
            start = position + 1
        position += 1
    return [*items, code[start:].strip()]


def without_locations(text: str) -> str:
    """`text` with each `loc(...)` blanked, so that the parser gives ops their own lines."""
    if "loc(" not in text:
        return text
    code = masked(text)
    spans = ((found.start(), closing(code, found.end() - 1)) for found in re.finditer(_LOCATION, code))
    blanks = ((start, end, re.sub(r"[^\n]", " ", text[start:end])) for start, end in spans if end > 0)
    return edited(text, blanks)
