"""Faults that only a long row shows, each beside its correct twin."""

import pytest
from helpers.product import check, rules, write


def minimum(*ranges):
    loops = [
        f"""%s{n + 1} = affine.for %i = {low} to {high} iter_args(%s = %s{n}) -> i16 {{
          %a = affine.load %x[%i] : memref<4096xi16>
          %t = arith.minsi %s, %a : i16
          affine.yield %t : i16
        }}"""
        for n, (low, high) in enumerate(ranges)
    ]
    return f"""func.func @f(%x: memref<4096xi16>) -> i16 {{
      %s0 = arith.constant 32767 : i16
      {chr(10).join(loops)}
      return %s{len(ranges)} : i16
    }}"""


def total(kept_in):
    return f"""func.func @f(%x: memref<?xi8>) -> i64 {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0 : {kept_in}
      %n = memref.dim %x, %c0 : memref<?xi8>
      %sum = affine.for %i = 0 to %n iter_args(%s = %zero) -> {kept_in} {{
        %a = affine.load %x[%i] : memref<?xi8>
        %b = arith.extsi %a : i8 to {kept_in}
        %t = arith.addi %s, %b : {kept_in}
        affine.yield %t : {kept_in}
      }}
      %r = arith.extsi %sum : {kept_in} to i64
      return %r : i64
    }}"""


@pytest.mark.parametrize(
    ("source", "compiled", "is_wrong"),
    [
        (minimum((0, 4096)), minimum((0, 2345), (2346, 4096)), True),
        (minimum((0, 4096)), minimum((0, 2345), (2345, 4096)), False),
        (total("i32"), total("i16"), True),
        (total("i32"), total("i48"), False),
    ],
    ids=["gap", "no_gap", "narrowed", "widened"],
)
def test_a_long_row_shows_the_fault(tmp_path, source, compiled, is_wrong):
    result = check(source, against=write(tmp_path, "after.mlir", compiled))
    assert (result.verdict, rules(result)) == (("fail", ["mismatch"]) if is_wrong else ("pass", []))
