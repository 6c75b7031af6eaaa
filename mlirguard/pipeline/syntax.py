"""Parses mlir-opt's textual pipelines, and its flags, into a flat list of elements."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Sequence

from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

_NAME = re.compile(r"\s*([\w.][\w.-]*)\s*")
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|(?:(?<![^\s,(){}])(?:#(?![\w.]+<)|//))[^\n]*""")
_OPTION = re.compile(r"""([^\s=]+)(?:=("[^"]*"|'[^']*'|\{.*?\}(?=\s|$)|\S*))?""")
_DEEPEST_NESTING = 32
_TOP = "builtin.module"
# Flags of mlir-opt that name no pass, and change nothing that is checked. The patterns are narrow,
# since a pass that was taken for one would go unchecked.
_DRIVER_SWITCH = (
    r"mlir-(print|pretty|timing|pass|disable|enable|use|very-unsafe)(-.*)?|verify-(each|diagnostics|roundtrip)"
    r"|split-input-file|allow-unregistered-dialect|no-implicit-module|dump-pass-pipeline|emit-bytecode"
    r"|elide-resource-data-from-bytecode|color|debug|stats|time-passes"
)
# The same, for flags whose value may be the next word.
_DRIVER_OPTION = (
    r"mlir-(.*-if-larger|print-ir-(before|after|tree-dir)|(timing|pass-statistics)-display|output-format"
    r"|(generate|pass-pipeline-crash)-reproducer|debug-counter|diagnostic-verbosity-level)"
    r"|o|output-split-marker|emit-bytecode-version|debug-(only|counter|buffer-size)"
    r"|(log|profile)-actions-to|log-mlir-actions-filter|remark-(format|policy)|remarks-(filter.*|output-file)"
)
_LOADING_FLAGS = ("load-pass-plugin", "load-dialect-plugin", "irdl-file")


@dataclass(frozen=True)
class Element:
    """A pass, or a registered pipeline of them."""

    name: str
    options: str = ""
    # The ops that it is nested under, below the top module.
    anchors: tuple[str, ...] = ()
    # It was a flag, which mlir-opt nests by itself.
    from_flag: bool = False
    # For a transform interpreter: the files that hold its schedule.
    libraries: tuple[str, ...] = ()
    # Whether the IR must verify between the passes of a composite, as in mlir-opt, or only at its end.
    is_strict: bool = True

    @property
    def text(self) -> str:
        text = f"{self.name}{{{self.options}}}" if self.options else self.name
        for anchor in reversed(self.anchors):
            text = f"{anchor}({text})"
        return text

    def option_values(self) -> dict[str, str]:
        """`a=1 b` gives {"a": "1", "b": "true"}."""
        found = _OPTION.finditer(self.options)
        return {option[1]: "true" if option[2] is None else _unquoted(option[2]) for option in found}


def is_driver_flag(flag: str) -> bool:
    """Whether it is a flag of mlir-opt's own that changes nothing that is checked."""
    name = flag.lstrip("-").partition("=")[0]
    return bool(re.fullmatch(_DRIVER_SWITCH, name) or re.fullmatch(_DRIVER_OPTION, name))


def takes_value(flag: str) -> bool:
    """Whether the word after this flag of mlir-opt's is its value."""
    name = flag.lstrip("-")
    return name in ("pass-pipeline", *_LOADING_FLAGS) or bool(re.fullmatch(_DRIVER_OPTION, name))


def as_text(elements: Sequence[Element]) -> str:
    return f"{_TOP}({','.join(map(_with_libraries, elements))})"


def as_flags(elements: Sequence[Element]) -> list[str]:
    """Empty unless each was a flag, and can be one again."""
    if not all(element.from_flag and not element.libraries for element in elements):
        return []
    return [f"--{e.name}={e.options}" if e.options else f"--{e.name}" for e in elements]


def as_arguments(elements: Sequence[Element]) -> list[str]:
    """What makes mlir-opt run them."""
    return as_flags(elements) or [f"--pass-pipeline={as_text(elements)}"]


def _with_libraries(element: Element) -> str:
    if not element.libraries:
        return element.text
    paths = ",".join(f'"{path}"' if " " in path else path for path in element.libraries)
    return f"transform-preload-library{{transform-library-paths={paths}}},{element.text}"


def _unquoted(value: str) -> str:
    return value[1:-1] if value[:1] + value[-1:] in ('""', "''", "{}") and len(value) > 1 else value


def parse(text: str) -> list[Element]:
    """Comments, line breaks and shell line continuations are allowed in both forms."""
    text = _COMMENT.sub(lambda found: found[1] or "", text)
    text = re.sub(r"[\\`^][ \t]*\n", " ", text).strip()
    return _parse_flags(text) if text.startswith("-") else _parse_textual(text)


def _parse_flags(text: str) -> list[Element]:
    try:
        words = iter(shlex.split(text))
    except ValueError as error:
        raise InputError(f"cannot parse the pipeline: {str(error).lower()}") from None
    elements = []
    for word in words:
        name, has_value, value = word.lstrip("-").partition("=")
        if not word.startswith("-") or not _NAME.fullmatch(name):
            raise InputError(
                f"cannot parse the pipeline: '{word}' is not a flag; quote a pass's options as one word"
            )
        if name in ("pass-pipeline", "p"):
            elements += _parse_textual(value if has_value else next(words, ""))
        elif name in _LOADING_FLAGS:
            raise InputError(f"--{name} is not a pass; give it to your compiler with --opt-arg")
        elif re.fullmatch(_DRIVER_OPTION, name):
            if not has_value and re.match(r"-\D", next(words, "--")):
                raise InputError(f"cannot parse the pipeline: {word} needs a value")
        elif not re.fullmatch(_DRIVER_SWITCH, name):
            elements.append(Element(name, " ".join(value.split()), from_flag=True))
    return elements


def _parse_textual(text: str) -> list[Element]:
    elements: list[Element] = []
    anchors: list[str] = []
    position = 0
    while (position := _skip(text, position, ",")) < len(text):
        if text[position] == ")" and anchors:
            anchors.pop()
            position += 1
        else:
            found = _NAME.match(text, position)
            if found is None:
                raise _error(text, position, "expected the name of a pass")
            if text.startswith("(", found.end()):
                anchors.append(found[1])
                if len(anchors) > _DEEPEST_NESTING:
                    raise _error(text, position, "nested too deeply")
                position = found.end() + 1
                continue
            options, position = _options(text, found.end())
            # Nested modules are checked one by one, so each is a top module, unless it is inside another op.
            below = anchors[1:] if anchors[:1] == ["any"] else anchors
            elements.append(Element(found[1], options, tuple(itertools.dropwhile(_TOP.__eq__, below))))
        following = _skip(text, position)
        on_new_line = "\n" in text[len(text[:following].rstrip()) : following]
        if following < len(text) and text[following] not in ",)" and not on_new_line:
            raise _error(text, following, "expected ','")
    if anchors:
        raise _error(text, len(text), f"'{anchors[-1]}(' is never closed")
    return elements


def _options(text: str, start: int) -> tuple[str, int]:
    if not text.startswith("{", start):
        return "", start
    depth = 0
    for token in re.compile(r""""[^"]*"|'[^']*'|[{}]""").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return re.sub(r"\s*[\n\t]\s*", " ", text[start + 1 : token.start()]).strip(), token.end()
    raise _error(text, start, "'{' is never closed")


def _skip(text: str, position: int, also: str = "") -> int:
    while position < len(text) and (text[position].isspace() or text[position] in also):
        position += 1
    return position


def _error(text: str, position: int, message: str) -> InputError:
    near = " ".join(text[position : position + 30].split())
    return InputError(f"cannot parse the pipeline: {message}" + (f", at '{near}'" if near else ""))
