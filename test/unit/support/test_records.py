import dataclasses
import pickle

import pytest

from mlirguard.support.records import dataclass


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    stop: int = 0
    label: str = dataclasses.field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class Pair:
    start: int
    stop: int = 0


@dataclass
class Tally:
    counts: list = dataclasses.field(default_factory=list)


@dataclass(eq=False)
class Token:
    name: str


def test_frozen_records_are_equal_by_class_and_compared_fields():
    assert len({Span(1, 2, "a"), Span(1, 2, "b")}) == 1
    assert Span(1, 2) != Span(1, 3)
    assert Span(1, 2) != Pair(1, 2)


def test_a_hash_is_that_of_the_fields_so_that_sets_keep_their_order_between_runs():
    assert hash(Pair(1, 2)) == hash((1, 2))


def test_a_record_that_changes_has_no_hash_unless_it_goes_by_identity():
    assert Tally([1]) == Tally([1])
    with pytest.raises(TypeError):
        hash(Tally())
    assert len({Token("a"), Token("a")}) == 2


def test_they_print_copy_and_pickle_as_dataclasses_do():
    assert repr(Span(1, 2, "a")) == "Span(start=1, stop=2)"
    assert pickle.loads(pickle.dumps(dataclasses.replace(Span(1), stop=5))) == Span(1, 5)
