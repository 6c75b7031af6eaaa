"""Finds the names in MLIR's text that are not UTF-8."""

from __future__ import annotations

import re

from mlirguard.ir.reading.text import edited, masked

_HIGH_BYTE = re.compile(r"\\[89A-Fa-f][\dA-Fa-f]")
_ESCAPE = rb"\\([\dA-Fa-f]{2})|\\."
# Both an escaped backslash and one that begins a high byte are written as an escaped one.
_BACKSLASH = r"\\\\|\\(?=[89A-Fa-f])"
# In masked text, a string that names a symbol, an attribute or an op. Data keeps its bytes, which
# the verifier counts.
_NAME = r'(?:@|\bsym_name\s*=\s*)" *"|[{,]\s*" *"(?=\s*[=,}])|" *"(?=\s*\()'


def with_plain_names(text: str) -> str:
    """`text` with each name that is not UTF-8 replaced by its spelling: `"caf\\E9"` by `"caf\\\\E9"`."""
    if not _HIGH_BYTE.search(text):
        return text
    names = ((found, text[found.start() : found.end()]) for found in re.finditer(_NAME, masked(text)))
    strays = ((found, name) for found, name in names if not _is_utf8(name))
    return edited(text, ((*found.span(), re.sub(_BACKSLASH, r"\\\\", name)) for found, name in strays))


def is_spelling(name: str) -> bool:
    """Whether `name` is one that `with_plain_names` wrote."""
    return not _is_utf8(name)


def _is_utf8(written: str) -> bool:
    data = re.sub(_ESCAPE, lambda found: bytes.fromhex((found[1] or b"3F").decode()), written.encode())
    return data.decode(errors="ignore").encode() == data
