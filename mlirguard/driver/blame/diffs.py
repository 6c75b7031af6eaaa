"""What a pass changed, cut down to the part that bears on a finding."""

from __future__ import annotations

import difflib
import re

from mlirguard.ir.bindings import Module
from mlirguard.results import LIFETIME_RULES, Finding, Rule

_MOST_LINES = 24
_WIDEST_LINE = 160
# Matching is quadratic, so of a larger module only this much around the first change is matched.
_MOST_LINES_MATCHED = 3000
_TELLING = {Rule.LAYOUT: r"memref\.(reinterpret_)?cast", **dict.fromkeys(LIFETIME_RULES, "dealloc")}


def short_diff(before: Module, after: Module, finding: Finding) -> str:
    old, new = _lines(before), _lines(after)
    # Every pass renumbers values, which is no change unless it is the only one.
    keys = (_unnamed(old), _unnamed(new))
    keys = (old, new) if keys[0] == keys[1] else keys
    first = next((i for i, (this, that) in enumerate(zip(*keys, strict=False)) if this != that), 0)
    window = slice(max(first - 2, 0), first + _MOST_LINES_MATCHED)
    old, new = old[window], new[window]
    matcher = difflib.SequenceMatcher(None, keys[0][window], keys[1][window], autojunk=False)
    telling = re.compile(rf"[+-].*(?:{_TELLING.get(finding.rule, '')})")
    hunks = []
    for group in matcher.get_grouped_opcodes(1):
        hunk = [f"@@ -{window.start + group[0][1] + 1} +{window.start + group[0][3] + 1} @@"]
        for kind, i, j, k, m in group:
            if kind == "equal":
                hunk += [" " + line for line in new[k:m]]
            else:
                hunk += _gist("-", old[i:j], telling) + _gist("+", new[k:m], telling)
        hunks.append(hunk)
    chosen = [hunk for hunk in hunks if any(map(telling.match, hunk))] or hunks
    return "\n".join(_capped([line for hunk in chosen for line in hunk], _MOST_LINES))


def _unnamed(lines: list[str]) -> list[str]:
    return [re.sub(r"[%^][\w$.#:-]+|#map\d*", "%", line).strip() for line in lines]


def _gist(sign: str, lines: list[str], telling: re.Pattern[str]) -> list[str]:
    """Of a run of changed lines, those that bear on the finding, if any do."""
    signed = [sign + line for line in lines]
    kept = [line for line in signed if telling.match(line)]
    if kept and len(signed) - len(kept) > 1:
        return [f" ... {len(signed) - len(kept)} other lines", *_capped(kept)]
    return _capped(signed)


def _lines(module: Module) -> list[str]:
    text = module.operation.get_asm(large_elements_limit=16, large_resource_limit=64, assume_verified=True)
    # A resource gets a new suffix each time that it is loaded.
    text = re.sub(r"dense_resource<[^>]*>", "dense_resource<...>", text).partition("\n{-#")[0]
    return [line if len(line) <= _WIDEST_LINE else line[:_WIDEST_LINE] + " ..." for line in text.splitlines()]


def _capped(lines: list[str], most: int = _MOST_LINES // 2 - 2) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f" ... {len(lines) - most} more lines"]
