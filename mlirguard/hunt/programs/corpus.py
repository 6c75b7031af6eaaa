"""The user's own modules and lit tests, and small changes to them."""

from __future__ import annotations

import contextlib
import random
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mlirguard.driver import compiling, sources
from mlirguard.driver.options import Options
from mlirguard.hunt.programs.dialects.arith import SIBLINGS
from mlirguard.ir.reading.parsing import ParseError, parse
from mlirguard.model import modules
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

_LONGEST = 20_000
_ATTEMPTS = 20
_VALUE = re.compile(r"%[\w#]+")
_NUMBER = re.compile(r"(?<![\w%#.^@])\d+(?![\w.])|(?<=[<x])\d+(?=x)")


class Seed(NamedTuple):
    """One entry of a module, with what it calls."""

    text: str
    entry: str


def read_corpus(paths: Sequence[str], options: Options) -> tuple[list[Seed], list[str]]:
    """The seeds, and a note on each file that gave none."""
    seeds, notes = [], []
    for path in paths:
        if not Path(path).exists():
            raise InputError(f"--corpus {path}: no such file or folder")
        for file in sorted(Path(path).rglob("*.mlir")) if Path(path).is_dir() else [Path(path)]:
            try:
                found = worker.run(lambda: list(_seeds_in(str(file), options)), options.timeout)  # noqa: B023
                reason = f"it has no function that can be read and has at most {_LONGEST:,} characters"
            except (InputError, Unsupported, worker.Stopped, worker.InternalError) as error:
                found, reason = [], str(error)
            seeds += found
            notes += [] if found else [f"left {file} out of the corpus: {reason}"]
    if paths and not seeds:
        raise InputError("; ".join(["--corpus holds no usable module", *notes[:3]]))
    return seeds, notes


def mutated(seed: Seed, chance: random.Random) -> str:
    """With up to three changes, after each of which it still verifies."""
    text = seed.text
    for _ in range(chance.choice((0, 1, 1, 1, 2, 2, 3))):
        for _ in range(_ATTEMPTS):
            changed = chance.choice(_MUTATIONS)(text, chance)
            with contextlib.suppress(ParseError):
                if changed != text:
                    parse(changed)
                    text = changed
                    break
    return text


def _seeds_in(file: str, options: Options) -> Iterator[Seed]:
    for piece in sources.read_pieces(file, options):
        # A lit test may well hold modules that are meant to be invalid.
        with contextlib.suppress(InputError, Unsupported):
            for source in sources.read_sources(piece, options):
                module = compiling.without_schedules(source.as_written).module
                for entry in modules.default_entries(module):
                    if len(text := str(modules.only_entry(module, entry))) <= _LONGEST:
                        yield Seed(text, entry)


def _one_replaced(
    pattern: re.Pattern[str], text: str, chance: random.Random, new: Callable[[re.Match[str]], str]
) -> str:
    if not (places := list(pattern.finditer(text))):
        return text
    found = chance.choice(places)
    return text[: found.start()] + new(found) + text[found.end() :]


def _other_operand(text: str, chance: random.Random) -> str:
    return _one_replaced(
        _VALUE, text, chance, lambda found: chance.choice(_VALUE.findall(text, 0, found.end()))
    )


def _other_number(text: str, chance: random.Random) -> str:
    def near(found: re.Match[str]) -> str:
        number = int(found[0])
        return str(chance.choice((0, 1, number + 1, number - 1, number * 2, -number)))

    return _one_replaced(_NUMBER, text, chance, near)


def _other_size(text: str, chance: random.Random) -> str:
    """Everywhere, which keeps the shapes that must agree in agreement."""
    old, new = chance.choice(_NUMBER.findall(text) or [""]), str(chance.randint(1, 9))
    return _NUMBER.sub(lambda found: new if found[0] == old else found[0], text)


def _other_element(text: str, chance: random.Random) -> str:
    old, new = chance.sample(chance.choice((("i8", "i16", "i32", "i64"), ("bf16", "f16", "f32", "f64"))), 2)
    return re.sub(rf"(?:\b|(?<=x)){old}\b", new, text)


def _other_op(text: str, chance: random.Random) -> str:
    group = chance.choice(SIBLINGS).split()
    return _one_replaced(
        re.compile(rf"\b(?:{'|'.join(group)})\b"), text, chance, lambda _: chance.choice(group)
    )


def _other_order(text: str, chance: random.Random) -> str:
    """Moves, repeats or drops a line."""
    lines = text.split("\n")
    position = chance.randrange(len(lines))
    line = lines.pop(position)
    for _ in range(chance.choice((0, 1, 1, 2))):
        lines.insert(max(position + chance.randint(-2, 2), 0), line)
    return "\n".join(lines)


_MUTATIONS = (
    _other_operand,
    _other_operand,
    _other_number,
    _other_size,
    _other_element,
    _other_op,
    _other_order,
)
