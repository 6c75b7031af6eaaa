"""Learns which generators write what a pipeline changes, and which passes are worth more programs."""

from __future__ import annotations

import enum
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mlirguard.hunt.faults import Hit
from mlirguard.results import Gap

# No generator is given up for good.
_LEAST_WEIGHT = 0.004


class Fate(enum.Enum):
    """Each with its rough cost."""

    INVALID = 1
    UNCHANGED = 2
    DECLINED = 3
    UNDECIDED = 50
    CHECKED = 51


@dataclass
class Try:
    """What became of one program under one pipeline."""

    suspect: str
    fate: Fate = Fate.INVALID
    # The generators that wrote it, and those whose ops the pipeline changed.
    authors: frozenset[str] = frozenset()
    credited: frozenset[str] = frozenset()
    changed_ops: frozenset[str] = frozenset()
    is_changed: bool = False
    hits: list[Hit] = field(default_factory=list)
    gap: Gap | None = None


@dataclass
class Experience:
    """Of one pipeline, pass or step. Generators count under their own names and under their families'."""

    tries: Counter[str] = field(default_factory=Counter)
    successes: Counter[str] = field(default_factory=Counter)
    changed_ops: set[str] = field(default_factory=set)
    cost: int = 0
    faults: int = 0

    def learn(self, done: Try) -> None:
        self.cost += done.fate.value
        self.changed_ops |= done.changed_ops
        # More programs like one that failed would mostly show the same fault.
        is_useful = done.fate is Fate.CHECKED and not done.hits
        for author in done.authors:
            for name in (author, _family(author)):
                self.tries[name] += 1
                self.successes[name] += is_useful and author in done.credited

    def weight(self, generator: str) -> float:
        family = _family(generator)
        prior = (self.successes[family] + 0.5) / (self.tries[family] + 1)
        return (self.successes[generator] + prior) / (self.tries[generator] + 1) + _LEAST_WEIGHT

    @property
    def promise(self) -> float:
        """A pass deserves time for each kind of op that it changes, and for each fault that it had."""
        return float(((2 + len(self.changed_ops)) ** 0.6 * (2 + self.faults) ** 0.7 / (150 + self.cost)) ** 3)


class Learning(defaultdict[str, Experience]):
    def __init__(self, *_: object) -> None:
        super().__init__(Experience)

    def next_suspect(self, suspects: Sequence[str], chance: random.Random) -> str:
        return chance.choices(suspects, [self[suspect].promise for suspect in suspects])[0]

    def next_generators(self, suspect: str, names: Sequence[str], chance: random.Random) -> list[str]:
        """A few, so that their ops meet often. The first is sure to be used."""
        weights = [self[suspect].weight(name) for name in names]
        first = chance.choices(names, weights)[0]
        family = [name for name in names if _family(name) == _family(first)]
        others = (
            chance.choice(
                (first, *chance.choices(family, k=3), *chance.choices(names, weights), chance.choice(names))
            )
            for _ in range(chance.randint(1, 3))
        )
        return [first, *others]


def _family(generator: str) -> str:
    return generator.partition(".")[0]
