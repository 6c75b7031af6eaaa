"""One op of the form `%r = name operands {attributes} : (types) -> types`, taken apart and written again."""

from __future__ import annotations

import re
from dataclasses import field

from mlirguard.ir.reading.text import closing, split_list
from mlirguard.support.records import dataclass

_VALUE = r"%[\w$.#-]+"
_OPERANDS = re.compile(rf"\s*\(?\s*((?:{_VALUE}\s*,?\s*)*)\)?")
_DICTIONARY = re.compile(r">?\s*<?(?=\{)")
_TYPES = re.compile(r">?\s*:\s*(?=\()")
_RESULT = re.compile(r"\s*->\s*(?:(?=\()|(?:tensor|vector)(?=<)|(\w+))")


@dataclass
class OldOp:
    # Its results, with the `=`.
    head: str
    name: str
    operands: list[str]
    types: list[str]
    attributes: dict[str, str]
    result: str
    span: tuple[int, int]
    # The text of its module.
    code: str = field(repr=False)
    made: list[str] = field(default_factory=list)

    def value(
        self, name: str, operands: list[tuple[str, str]], attributes: str, type_: str
    ) -> tuple[str, str]:
        """A new op before this one: its result, and the type of that."""
        result = f"%upgraded.{self.span[0]}.{len(self.made)}"
        values, types = (", ".join(each[side] for each in operands) for side in (0, 1))
        self.made.append(f'{result} = "{name}"({values}) {{{attributes}}} : ({types}) -> {type_} ')
        return result, type_

    def append(self, *operands: tuple[str, str]) -> None:
        self.operands += [value for value, _ in operands]
        self.types += [type_ for _, type_ in operands]

    def take(self, position: int) -> tuple[str, str]:
        return self.operands.pop(position), self.types.pop(position)

    def put(self, position: int, operand: tuple[str, str]) -> None:
        self.operands[position], self.types[position] = operand

    def __str__(self) -> str:
        attributes = ", ".join(f"{key} = {value}" if value else key for key, value in self.attributes.items())
        op = f'"{self.name}"({", ".join(self.operands)}) {{{attributes}}}'
        return f"{''.join(self.made)}{self.head}{op} : ({', '.join(self.types)}) -> {self.result}"


def ops_of(dialect: str, raw: str, code: str) -> list[OldOp]:
    """Those with operands and without regions, in custom or generic form. `code` is `raw`, masked."""
    pattern = rf'({_VALUE}(?::\d+|(?:\s*,\s*{_VALUE})*)\s*=\s*)"?({dialect}\.\w+)"?'
    heads = (found for found in re.finditer(pattern, raw) if code[found.start()] == "%")
    return [op for head in heads if (op := _taken_apart(head, raw, code)) and op.operands]


def _taken_apart(head: re.Match[str], raw: str, code: str) -> OldOp | None:
    operands = _OPERANDS.match(code, head.end())
    assert operands is not None
    position, attributes = operands.end(), {}
    while (start := _DICTIONARY.match(code, position)) and (position := closing(code, start.end())) > 0:
        at = start.end() + 1
        for item in filter(None, split_list(code[at : position - 1])):
            at = code.index(item, at) + len(item)
            key, _, value = raw[at - len(item) : at].partition("=")
            attributes[key.strip()] = value.strip()
    types = _TYPES.match(code, position) if position > 0 else None
    arrow = closing(code, types.end()) if types else -1
    result = _RESULT.match(code, arrow) if arrow > 0 else None
    if (
        types is None
        or result is None
        or (end := result.end() if result[1] else closing(code, result.end())) < 0
    ):
        return None
    values, listed = re.findall(_VALUE, operands[1]), split_list(raw[types.end() + 1 : arrow - 1])
    written = raw[arrow:end].partition("->")[2].strip()
    if len(values) != len(listed):
        return None
    return OldOp(head[1], head[2], values, listed, attributes, written, (head.start(), end), raw)
