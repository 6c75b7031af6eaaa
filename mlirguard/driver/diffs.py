"""What a pass changed, cut down to the part that bears on a finding."""

from __future__ import annotations

import difflib
import re

from mlirguard.ir.bindings import Module
from mlirguard.results import Finding, Rule

_MOST_LINES = 24
_WIDEST_LINE = 160
# Matching is quadratic, so of a larger module only this much around the first change is matched.
_MOST_LINES_MATCHED = 3000
_TELLING = {
    Rule.LAYOUT: r"memref\.(reinterpret_)?cast",
    **dict.fromkeys(
        (Rule.LIFO_ORDER, Rule.LEAK, Rule.DOUBLE_FREE, Rule.USE_AFTER_FREE, Rule.INVALID_FREE), "dealloc"
    ),
}


def short_diff(before: Module, after: Module, finding: Finding) -> str:
    old, new = _lines(before), _lines(after)
    # Every pass renumbers values, which is no change.
    old_shapes, new_shapes = (
        [re.sub(r"[%^][\w$.#:-]+|#map\d*", "%", line).strip() for line in lines] for lines in (old, new)
    )
    if old_shapes == new_shapes:
        old_shapes, new_shapes = old, new
    first = next(
        (i for i, pair in enumerate(zip(old_shapes, new_shapes, strict=False)) if pair[0] != pair[1]), 0
    )
    window = slice(max(first - 2, 0), first + _MOST_LINES_MATCHED)
    old, new = old[window], new[window]
    hunks = []
    for group in difflib.SequenceMatcher(
        None, old_shapes[window], new_shapes[window], autojunk=False
    ).get_grouped_opcodes(1):
        hunk = [f"@@ -{window.start + group[0][1] + 1} +{window.start + group[0][3] + 1} @@"]
        for kind, i, j, k, m in group:
            if kind == "equal":
                hunk += [" " + line for line in new[k:m]]
            else:
                hunk += _capped(["-" + line for line in old[i:j]]) + _capped(
                    ["+" + line for line in new[k:m]]
                )
        hunks.append(hunk)
    telling = re.compile(rf"[+-].*(?:{_TELLING.get(finding.rule, '')})")
    chosen = [hunk for hunk in hunks if any(map(telling.match, hunk))] or hunks
    return "\n".join(_capped([line for hunk in chosen for line in hunk], _MOST_LINES))


def _lines(module: Module) -> list[str]:
    text = module.operation.get_asm(large_elements_limit=16, large_resource_limit=64, assume_verified=True)
    # A resource gets a new suffix each time that it is loaded.
    text = re.sub(r"dense_resource<[^>]*>", "dense_resource<...>", text).partition("\n{-#")[0]
    return [line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + " ..." for line in text.splitlines()]


def _capped(lines: list[str], most: int = _MOST_LINES // 2 - 2) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f" ... {len(lines) - most} more lines"]
