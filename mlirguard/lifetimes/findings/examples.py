"""Proposes integer arguments, and works out what the program computes from them."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator, Sequence

from mlirguard.lifetimes.domain.scalars import LARGEST_COUNT
from mlirguard.lifetimes.domain.values import Freedom, Symbol
from mlirguard.ops.folding import wrap

_MOST_EXAMPLES = 300
_USUAL_NUMBERS = (
    *range(10),
    15,
    16,
    17,
    31,
    32,
    33,
    63,
    64,
    65,
    100,
    127,
    128,
    255,
    256,
    1000,
    1024,
    4096,
    1 << 20,
)


def examples(symbols: Sequence[Symbol], is_count: Callable[[Symbol], bool]) -> Iterator[dict[Symbol, int]]:
    """Values for those of `symbols` that follow from the arguments alone, and for those arguments."""
    computable: dict[Symbol, bool] = {}
    # Not `any`, which would stop before `computable` holds every symbol.
    if not [symbol for symbol in symbols if symbol.formula and _is_computable(symbol, computable)]:
        return
    # Operands come before what is computed from them.
    order = [symbol for symbol, yes in computable.items() if yes]
    inputs = [symbol for symbol in order if symbol.formula is None]
    constants = {number for symbol in order for number in _constants(symbol) if abs(number) <= LARGEST_COUNT}
    near = {base * factor + step for base in constants for factor in (1, 2, -1) for step in (-1, 0, 1)}
    mixed = {
        mix for a, b in itertools.permutations(sorted(constants)[-12:], 2) for mix in (a * b, a // (b or 1))
    }
    numbers = sorted({*_USUAL_NUMBERS, -1, *near, *mixed}, key=lambda number: (number < 0, abs(number)))
    choices = [
        [
            n
            for n in numbers
            if symbol.low <= n <= symbol.high and (0 <= n <= LARGEST_COUNT or not is_count(symbol))
        ]
        for symbol in inputs
    ]
    for combination in _combinations(choices):
        values = dict(zip(inputs, combination, strict=True))
        for symbol in order:
            if symbol.formula is not None:
                operands, width, fold = symbol.formula
                term = fold(
                    *((None, wrap(offset + (values[one] if one else 0), width)) for one, offset in operands)
                )
                if term is None:
                    break
                values[symbol] = term[1]
        else:
            yield values


def _is_computable(symbol: Symbol, known: dict[Symbol, bool]) -> bool:
    if symbol not in known:
        if symbol.formula is None:
            known[symbol] = symbol.freedom is Freedom.INPUT
        else:
            known[symbol] = all(_is_computable(one, known) for one, _ in symbol.formula.operands if one)
    return known[symbol]


def _constants(symbol: Symbol) -> list[int]:
    operands = symbol.formula.operands if symbol.formula else ()
    return [*symbol.cuts, *(cut + 1 for cut in symbol.cuts), *(offset for _, offset in operands)]


def _combinations(choices: Sequence[Sequence[int]]) -> Iterator[Sequence[int]]:
    """All alike first, smallest first, and then at random, with a fixed seed."""
    for position in range(min(max(map(len, choices), default=1), _MOST_EXAMPLES)):
        yield [numbers[min(position, len(numbers) - 1)] for numbers in choices]
    generator = random.Random(0)
    for _ in range(_MOST_EXAMPLES if len(choices) > 1 else 0):
        yield [generator.choice(numbers) for numbers in choices]
