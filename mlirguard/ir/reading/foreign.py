"""Attributes of dialects that the built-in MLIR lacks, where it will not take just any attribute.

Such a memory space or `scf.forall` mapping is wrapped so that it parses, and unwrapped for the user's
tool. So is a schedule with transform ops of the tool's own. The engines get a module without them.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator

from mlirguard.ir.bindings import context
from mlirguard.ir.reading.text import closing, edited, masked

MARK = "mlirguard.foreign"

_SHAPED_TYPE = r"(?<![\w.$])(memref|tensor)<"
_MAPPING = r"(?<![\w.$])mapping\s*=\s*(?=[\[#])"
_TRANSFORM_OP = r'"(transform\.[\w$.]+)"\('
_WRAPPED = rf"\{{{re.escape(MARK)} = "
_WRAPPED_MAPPING = f"{MARK}_mapping"
_ATTRIBUTE = r"#([\w$]+)([.<]?)[\w$.]*"
_ALIAS = r"(?m)^[^\S\n]*#([\w$]+)\s*=(.*)"
_DEFINITION = r"(?m)^[ \t]*([#!][\w$]+)\s*=\s*"
_ALIAS_USE = r"[#!][\w$]+(?![\w$.<])"
_PARAMETRIC = r"[#!]([\w$]+)[\w$.]*<"
_OPENING_OR_END = r"[{([<\n]"
_TOKEN = r"->|[][{}()<>,]"


def with_aliases_inlined(text: str) -> str:
    """Inside a foreign type or attribute, where the parser would keep the name and drop the definition."""
    code = masked(text)
    starts = {found[1]: found.end() for found in re.finditer(_DEFINITION, code)}

    def inlined(start: int, end: int, outer: tuple[str, ...] = ()) -> str:
        uses = (
            use
            for use in re.compile(_ALIAS_USE).finditer(code, start, end)
            if use[0] in starts and use[0] not in outer
        )
        edits = [
            (use.start() - start, use.end() - start, definition(use[0], (*outer, use[0]))) for use in uses
        ]
        return edited(text[start:end], edits)

    def definition(name: str, outer: tuple[str, ...]) -> str:
        lines = inlined(starts[name], _end_of_definition(code, starts[name]), outer).split("\n")
        return " ".join(line[: len(masked(line).rstrip())].strip() for line in lines)

    bodies = (found.end() - 1 for found in re.finditer(_PARAMETRIC, code) if not _is_known(found[1]))
    spans = [(start, closing(code, start)) for start in bodies] if starts else []
    return edited(text, [(start, end, inlined(start, end)) for start, end in spans if end > 0])


def _end_of_definition(code: str, position: int) -> int:
    while (found := re.compile(_OPENING_OR_END).search(code, position)) and found[0] != "\n":
        if (position := closing(code, found.start())) < 0:
            break
    return found.start() if found else len(code)


def wrapped(text: str) -> str:
    code = masked(text)
    aliases = dict(re.findall(_ALIAS, code))
    edits = [
        (start, end, f"{{{MARK} = {text[start:end].strip()}}}")
        for kind, start, end in _last_parameters(code)
        if kind == "memref"
        and code[start:end].lstrip().startswith("#")
        and _foreign(code[start:end], aliases)
    ]
    for found in re.finditer(_MAPPING, code):
        alias = re.compile(_ATTRIBUTE).match(code, found.end())
        if _foreign(alias[0] if alias else code[found.end() : closing(code, found.end())], aliases):
            edits.append((found.start(), found.start() + len("mapping"), _WRAPPED_MAPPING))
    steps = list(re.finditer(_TRANSFORM_OP, text))
    if not all(context().is_registered_operation(step[1]) for step in steps):
        edits += [(step.start(1), step.start(1), f"{MARK}.") for step in steps]
    return edited(text, edits)


def unwrapped(text: str) -> str:
    if MARK not in text:
        return text
    code = masked(text)
    spans = ((found, closing(code, found.start())) for found in re.finditer(_WRAPPED, code))
    edits = [(found.start(), end, text[found.end() : end - 1]) for found, end in spans]
    return edited(text, edits).replace(f"{_WRAPPED_MAPPING} =", "mapping =").replace(f'"{MARK}.', '"')


def stripped(text: str) -> tuple[str, list[str]]:
    """Text that has no aliases, without its foreign memory spaces and encodings, and the names of those."""
    code, edits, names = masked(text), [], []
    for _, start, end in _last_parameters(code):
        if found := _foreign(code[start:end], {}):
            edits.append((start - 1, end, ""))
            names.append(found)
    for mapping in re.finditer(rf"{re.escape(_WRAPPED_MAPPING)} = (.*)", code):
        names.append(_foreign(mapping[1], {}))
    return edited(text, edits), list(dict.fromkeys(names))


def with_type_replaced(text: str, name: str, replacement: Callable[[str], str]) -> str:
    """`replacement` is given what stands between the angle brackets of each type called `name`."""
    if name not in text:
        return text
    code, edits = masked(text), []
    for found in re.finditer(rf"{re.escape(name)}(?![\w.$])", code):
        end = closing(code, found.end()) if code.startswith("<", found.end()) else found.end()
        edits.append((found.start(), end, replacement(text[found.end() + 1 : end - 1])))
    return edited(text, edits)


def is_foreign(attribute: str) -> bool:
    return bool(_foreign(masked(attribute), {}))


def _last_parameters(code: str) -> Iterator[tuple[str, int, int]]:
    """Of each tensor or memref type that has more than a shape and an element type: its kind and span."""
    for found in re.finditer(_SHAPED_TYPE, code):
        depth, start = 1, None
        for token in re.compile(_TOKEN).finditer(code, found.end()):
            depth += (token[0] in "[{(<") - (token[0] in ">)}]")
            start = token.end() if depth == 1 and token[0] == "," else start
            if depth == 0:
                if start is not None:
                    yield found[1], start, token.start()
                break


def _foreign(code: str, aliases: dict[str, str]) -> str:
    """The name of the first attribute in `code` whose dialect we lack; empty if there is none."""
    for found in re.finditer(_ATTRIBUTE, code):
        if not found[2]:
            others = {name: value for name, value in aliases.items() if name != found[1]}
            if name := _foreign(aliases.get(found[1], ""), others):
                return name
        elif not _is_known(found[1]):
            return found[0].partition("<")[0]
    return ""


@functools.cache
def _is_known(dialect: str) -> bool:
    try:
        context().get_dialect_descriptor(dialect)
    except ValueError:
        return False
    return True
