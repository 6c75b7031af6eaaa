"""Makes up the constants that were elided from a module's text, or cut off it.

Each becomes a held weight, so that the source, the user's tool and the compiled code all have the same one.
"""

from __future__ import annotations

import math
import re
import zlib

from mlirguard.ir.bindings import context, ir, weights
from mlirguard.ir.reading.text import edited, masked
from mlirguard.support.errors import Unsupported
from mlirguard.support.wording import counted

_NAME = r'[\w.$-]+|"[^"\n]*"'
_DOTS = r"(?:\.\.\.|…)"
# All of them, never giving one back. Python 3.10 has no `*+`.
_DIGITS = r"(?=(?P<digits>[0-9A-Fa-f]*))(?P=digits)"
_USE = re.compile(
    rf"dense_resource<({_NAME})>"
    rf'|dense<\s*(?:{_DOTS}|"__elided__"|\[[^<>"]*?{_DOTS}[^<>"]*|"0x{_DIGITS}\s*{_DOTS}[^"\n]*")\s*>'
    r'|opaque<"(?:_|elided_large_const)", "0xDEADBEEF">'
)
_SHAPED = r"(?:tensor|vector|memref)<((?:\d+x)*)(\w+|complex<\w+>)[>,]"
_GLOBAL_BEFORE = rf":\s*{_SHAPED}[^=]*=\s*$"
_BLOB = rf'({_NAME}):\s*"0x[0-9A-Fa-f]*("?)'
_ELIDED = "__elided__"


def with_weights(text: str, seed: int, max_bytes: int) -> tuple[str, list[str]]:
    """The text with its lines kept, and a note if anything was made up."""
    uses = list(_USE.finditer(text))
    if not uses:
        return text, []
    text, present = _without_cut_blobs(text)
    numbers: dict[str, int] = {}
    edits = []
    for position, use in enumerate(uses):
        name = use[1] if use[1] and use[1] != _ELIDED else f"{_ELIDED}{position}"
        line = text[text.rfind("\n", 0, use.start()) + 1 : use.start()]
        is_comment = not masked(line + "x").endswith("x")
        if name in present or weights.is_hollow(use[0]) or is_comment:
            continue
        type_ = _type_after(text, use.end()) or re.search(_GLOBAL_BEFORE, line)
        if name not in numbers and type_:
            sizes = [int(size) for size in type_[1].split("x")[:-1]]
            if data := _drawn(sizes, type_[2], [seed % (1 << 64), zlib.crc32(name.encode())], max_bytes):
                numbers[name] = weights.hold(name.strip('"'), data, 16)
        if name in numbers:
            held = f"dense_resource<{weights.hollow_name(numbers[name])}>"
            edits.append((*use.span(), held + "\n" * use[0].count("\n")))
    note = f"made up the data of {counted(len(numbers), 'constant')}, which the file has elided or cut off"
    return edited(text, edits), [note] * bool(numbers)


def _type_after(text: str, position: int) -> re.Match[str] | None:
    if alias := re.compile(r"\s*:\s*(![\w.$]+)").match(text, position):
        return re.search(rf"^[^\S\n]*{re.escape(alias[1])}\s*=\s*{_SHAPED}", text, re.MULTILINE)
    return re.compile(rf"\s*:\s*{_SHAPED}").match(text, position)


def _without_cut_blobs(text: str) -> tuple[str, set[str]]:
    """With a section of resources that can be parsed, and the names of those that are whole."""
    start = text.rfind("{-#")
    if start < 0:
        return text, set()
    blobs = list(re.compile(_BLOB).finditer(text, start))
    whole = [blob for blob in blobs if blob[2]]
    if len(whole) < len(blobs) or "#-}" not in text[start:]:
        entries = ", ".join(blob[0] for blob in whole)
        text = f"{text[:start]}{{-# dialect_resources: {{ builtin: {{ {entries} }} }} #-}}\n"
    return text, {blob[1] for blob in whole}


def _drawn(sizes: list[int], element: str, seed: list[int], max_bytes: int) -> memoryview | None:
    """Like trained weights: a matrix keeps the scale of its input, and a vector may be a variance."""
    import numpy as np

    from mlirguard.ir.types import dtype_of

    try:
        dtype = dtype_of(ir.Type.parse(element, context()))
    except (Unsupported, ir.MLIRError):
        return None
    count, random = math.prod(sizes), np.random.default_rng(seed)
    if not 0 < count * dtype.itemsize <= max_bytes:
        return None
    if dtype.kind in "biu":
        # A wide integer may be an index or a divisor.
        limits = (0, 256) if element.endswith("i8") else (0, 2) if dtype.kind == "b" else (1, 3)
        values = random.integers(*limits, count, np.uint8).astype(dtype)
    elif sum(size > 1 for size in sizes) < 2:
        values = (random.random(count, np.float32) + 0.5).astype(dtype)
    else:
        fan_in = count // next(size for size in sizes if size > 1)
        values = ((2 * random.random(count, np.float32) - 1) * math.sqrt(3 / fan_in)).astype(dtype)
    return values.view(np.uint8).data
