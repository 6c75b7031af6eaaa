"""Ways to shrink a case that work on its text or its pipeline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from mlirguard.reduce.case import Case

_SHAPED = re.compile(r"(?:tensor|memref|vector)<((?:(?:\d+|\?)x)+)")
_LISTED_CONSTANT = re.compile(
    r'dense<(?:\[[^>]*\]|"0x\w*")>(?= : \w+<[\dx]*(\w+))|dense_resource<\w+>(?= : \w+<[\dx]*(\w+))'
)
_KEPT_SIZES = 2


def sizes_in(text: str) -> list[int]:
    return [int(size) for shape in _SHAPED.findall(text) for size in shape.split("x") if size.isdigit()]


def smaller_shapes(case: Case) -> Iterator[Case]:
    """A size is changed wherever it stands, which keeps the shapes that must agree in agreement."""
    sizes = sorted({size for size in sizes_in(case.text) if size > _KEPT_SIZES}, reverse=True)
    changes = [dict.fromkeys(sizes, _KEPT_SIZES)] if len(sizes) > 1 else []
    changes += [
        {size: to} for size in sizes for to in dict.fromkeys((2, 4, size // 2, size - 1)) if 1 < to < size
    ]
    for change in changes:
        for with_constants in (False, True):
            yield replace(case, text=_resized(case.text, change, with_constants))


def _resized(text: str, change: dict[int, int], with_constants: bool) -> str:
    def resize(found: re.Match[str]) -> str:
        return re.sub(
            r"(?<![\w%#.^])\d+(?![\w.])|\d+(?=x)", lambda n: str(change.get(int(n[0]), n[0])), found[0]
        )

    places = rf"{_SHAPED.pattern}|\[[^][\n]*\]" + (
        r"|constant \d+ : index| to \d+|in \([\d, ]+\)" if with_constants else ""
    )
    return re.sub(places, resize, text)


def plain_constants(case: Case) -> Iterator[Case]:
    """A constant that lists its elements pins its shape; a splat does not."""

    def splat(found: re.Match[str]) -> str:
        return "dense<1>" if (found[1] or found[2]).startswith(("i", "ui", "si")) else "dense<1.0>"

    yield replace(case, text=_LISTED_CONSTANT.sub(splat, case.text))
    for found in _LISTED_CONSTANT.finditer(case.text):
        yield replace(case, text=case.text[: found.start()] + splat(found) + case.text[found.end() :])


def shorter_pipelines(case: Case) -> Iterator[Case]:
    elements = case.elements
    for count in range(1, len(elements) - 1):
        yield replace(case, elements=elements[:count])
    for position in reversed(range(len(elements))):
        yield replace(case, elements=(*elements[:position], *elements[position + 1 :]))
    for position, element in enumerate(elements):
        options = element.options.split() if not re.search("[{\"']", element.options) else []
        for dropped in options:
            fewer = replace(element, options=" ".join(option for option in options if option != dropped))
            yield replace(case, elements=(*elements[:position], fewer, *elements[position + 1 :]))
