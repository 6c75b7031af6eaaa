"""Finds the names in MLIR's text that are not UTF-8."""

from __future__ import annotations

import re

from mlirguard.ir.reading.text import masked

_HIGH_BYTE = re.compile(r"\\[89A-Fa-f][\dA-Fa-f]")
_ESCAPE = re.compile(rb"\\([\dA-Fa-f]{2})|\\.")
# In masked text, a string that names a symbol, an attribute or an op. Data keeps its bytes, which
# the verifier counts.
_NAME = re.compile(r'(?:@|\bsym_name\s*=\s*)" *"|[{,]\s*" *"(?=\s*[=,}])|" *"(?=\s*\()')


def with_plain_names(text: str) -> str:
    """`text` with each name that is not UTF-8 replaced by its spelling: `"caf\\E9"` by `"caf\\\\E9"`."""
    if not _HIGH_BYTE.search(text):
        return text
    parts, done = [], 0
    for found in _NAME.finditer(masked(text)):
        name = text[found.start() : found.end()]
        if not _is_utf8(name):
            parts += [text[done : found.start()], re.sub(r"\\\\|\\(?=[89A-Fa-f])", r"\\\\", name)]
            done = found.end()
    return "".join(parts) + text[done:]


def is_spelling(name: str) -> bool:
    """Whether `name` is one that `with_plain_names` wrote."""
    return not _is_utf8(name)


def _is_utf8(written: str) -> bool:
    data = _ESCAPE.sub(lambda found: bytes.fromhex((found[1] or b"3F").decode()), written.encode())
    return data.decode(errors="ignore").encode() == data
