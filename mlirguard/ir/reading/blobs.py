"""Takes large resources out of a module's text before anything else has to read past them."""

from __future__ import annotations

import binascii
import re

from mlirguard.ir.bindings import weights

_LARGE_FILE = 1 << 20
_SECTION = rb'\n\{-#\s*dialect_resources:\s*\{\s*builtin:\s*\{(?=\s*[\w.$]+: "0x)'
# A blob begins with its alignment.
_ENTRY = rb'[\s,]*([\w.$]+): "0x([0-9A-Fa-f]{8})'
_USE = r"dense_resource<([\w.$]+)>"


def without_blobs(data: bytes) -> tuple[bytes, dict[str, int]]:
    """The file with its lines kept, and the held weight of each name. What is unusual stays for MLIR."""
    section = re.search(_SECTION, data) if len(data) > _LARGE_FILE else None
    if section is None:
        return data, {}
    position, blobs = section.end(), {}
    while entry := re.compile(_ENTRY).match(data, position):
        end = data.find(b'"', entry.end())
        alignment = int.from_bytes(binascii.a2b_hex(entry[2]), "little")
        if end < 0 or alignment.bit_count() != 1:
            return data, {}
        try:
            blobs[entry[1].decode()] = (binascii.a2b_hex(memoryview(data)[entry.end() : end]), alignment)
        except binascii.Error:
            return data, {}
        position = end + 1
    rest = data[position:]
    # In a split file, another module may give a name to other data.
    if b"{-#" in rest or not rest.lstrip().startswith(b"}"):
        return data, {}
    numbers = {name: weights.hold(name, memoryview(blob), each) for name, (blob, each) in blobs.items()}
    return data[: section.end()] + b"\n" * len(blobs) + rest, numbers


def naming_held(text: str, numbers: dict[str, int]) -> str:
    def renamed(use: re.Match[str]) -> str:
        return f"dense_resource<{weights.hollow_name(numbers[use[1]])}>" if use[1] in numbers else use[0]

    return re.sub(_USE, renamed, text) if numbers else text
