import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlirguard.ops.own import parse_allocator
from mlirguard.support.errors import InputError

PARTS = st.sampled_from(["my.alloc", "my.free", "{local}", "{", "}", ",", " ", "\n"]) | st.text(max_size=2)


def test_an_allocator_is_two_different_ops():
    assert tuple(map(str, parse_allocator("my.alloc{local},my.free"))) == ("my.alloc{local}", "my.free")
    with pytest.raises(InputError):
        parse_allocator("my.alloc{local},my.alloc")


@settings(max_examples=150)
@given(st.lists(PARTS, max_size=3), st.lists(PARTS, max_size=3))
def test_any_text_is_refused_or_read_as_it_prints(first, second):
    try:
        allocator = parse_allocator(f"{''.join(first)},{''.join(second)}")
    except InputError as error:
        assert "is no allocator" in str(error)
    else:
        assert parse_allocator(",".join(map(str, allocator))) == allocator
