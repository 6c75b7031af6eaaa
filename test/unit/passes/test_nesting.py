import itertools
import random

import pytest
from mlirguard.passes.lifo.nesting import Demand, nest


def peak_of(demands):
    """Replays the plan on a stack, which it must obey, and which must hold each buffer when it is needed."""
    stack, peak, step = [], 0, 0
    events = nest(demands)
    for event in events:
        demand = demands[event.buffer]
        assert event.step >= step
        step = event.step
        if event.frees:
            assert stack.pop() == event.buffer and step > demand.last
        else:
            assert demand.earliest <= step <= demand.first
            stack.append(event.buffer)
        peak = max(peak, sum(demands[buffer].size for buffer in stack))
    assert not stack and len(events) == 2 * len(demands)
    return peak


def best_peak(demands):
    """By trying every order of the stack: a buffer spans, and bears, all above it that it meets."""

    def height(order):
        piles = []
        for first, last, size, _ in order:
            met = [pile for pile in piles if pile[0] <= last and first <= pile[1]]
            pile = min([first, *(p[0] for p in met)]), max([last, *(p[1] for p in met)])
            piles = [p for p in piles if p not in met] + [(*pile, size + max((p[2] for p in met), default=0))]
        return max(pile[2] for pile in piles)

    return min(map(height, itertools.permutations(demands)))


def random_demands(rng, count, steps, late_sizes=False):
    firsts = [rng.randrange(steps) for _ in range(count)]
    return [
        Demand(f, f + rng.randrange(4), rng.randint(1, 9), rng.randint(0, f) * late_sizes) for f in firsts
    ]


@pytest.mark.parametrize("seed", range(40))
def test_the_peak_is_the_least_possible(seed):
    demands = random_demands(random.Random(seed), 6, 8)
    assert peak_of(demands) == best_peak(demands)


@pytest.mark.parametrize("seed", range(20))
def test_no_buffer_is_allocated_before_its_size_is_known(seed):
    demands = random_demands(random.Random(seed), 40, 30, late_sizes=True)
    assert peak_of(demands) <= sum(demand.size for demand in demands)


def test_a_long_chain_nests_to_about_its_logarithm():
    assert peak_of([Demand(step, step + 1, 1) for step in range(2000)]) <= 12


def test_nothing_to_nest():
    assert nest([]) == []
