"""Learns which generators write what a pipeline changes, and which passes are worth more programs."""

from __future__ import annotations

import enum
import functools
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import field

from mlirguard.hunt.faults import Hit
from mlirguard.results import Gap
from mlirguard.support.records import dataclass

# No generator is given up for good.
_LEAST_WEIGHT = 0.0002
# Nor is any change too well known to be checked again.
_LEAST_NOVELTY, _LEAST_WORTH = 0.05, 0.15


class Fate(enum.Enum):
    """Each with its rough cost."""

    INVALID = 1
    # Or changed as many were before.
    SKIPPED = 2
    DECLINED = 3
    UNDECIDED = 35
    CHECKED = 36


@dataclass
class Try:
    """What became of one program under one pipeline."""

    suspect: str
    fate: Fate = Fate.INVALID
    # The generators that wrote it, and the kinds of their ops that the pipeline changed.
    authors: frozenset[str] = frozenset()
    credits: dict[str, frozenset[str]] = field(default_factory=dict)
    is_changed: bool = False
    hits: list[Hit] = field(default_factory=list)
    gap: Gap | None = None

    @property
    def changed_ops(self) -> frozenset[str]:
        return frozenset().union(*self.credits.values())


@dataclass
class Experience:
    """Of one pipeline, pass or step. Generators count under their own names and under their families'."""

    tries: Counter[str] = field(default_factory=Counter)
    gains: defaultdict[str, float] = field(default_factory=functools.partial(defaultdict, float))
    # How often a change to each kind of op has been checked.
    changed_ops: Counter[str] = field(default_factory=Counter)
    cost: int = 0
    faults: int = 0

    def novelty(self, changed_ops: frozenset[str]) -> float:
        """From 1 down, as even the rarest of these has been checked more often."""
        return max(1 / (1 + min((self.changed_ops[op] for op in changed_ops), default=0) / 3), _LEAST_NOVELTY)

    def learn(self, done: Try) -> None:
        self.cost += done.fate.value
        for author in done.authors:
            changed = done.credits.get(author) if done.fate is not Fate.UNDECIDED else None
            # More programs like one that failed would mostly show the same fault.
            gain = max(self.novelty(changed), _LEAST_WORTH) / (1 + bool(done.hits)) if changed else 0
            for name in (author, _family(author)):
                self.tries[name] += 1
                self.gains[name] += gain
        if done.fate in (Fate.CHECKED, Fate.UNDECIDED):
            self.changed_ops.update(done.changed_ops)

    def weight(self, generator: str) -> float:
        family = _family(generator)
        prior = (self.gains[family] + 0.3) / (self.tries[family] + 1)
        return ((self.gains[generator] + 2 * prior) / (self.tries[generator] + 2)) ** 2 + _LEAST_WEIGHT

    @property
    def promise(self) -> float:
        """A pass deserves time for each kind of op that it changes, and for each fault that it had."""
        return float(((2 + len(self.changed_ops)) ** 0.6 * (2 + self.faults) ** 0.7 / (150 + self.cost)) ** 3)


class Learning(defaultdict[str, Experience]):
    def __init__(self, *_: object) -> None:
        """Unpickling passes the factory again."""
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
