"""What the ops of a source leave open."""

import pytest

from mlirguard import ops
from mlirguard.compare.dialects import NEVER_SUM, ROUNDINGS
from mlirguard.compare.float_freedom import find_freedom
from mlirguard.ir.reading.parsing import parse
from mlirguard.model.scope import Scope

ADD = "%r = arith.addf %x, %x : f32"
VECTOR = "%v = vector.broadcast %x : f32 to vector<2x2xf32>\n"


@pytest.mark.parametrize(
    ("body", "rounds", "fixes_sign_of_zero"),
    [
        ("%r = arith.negf %x : f32", False, True),
        ("%r = arith.maximumf %x, %x : f32", False, False),
        (ADD, True, True),
        ("%r = arith.addf %x, %x fastmath<nsz> : f32", True, False),
        (f"scf.for %i = %n to %n step %n {{ {ADD} }}", True, False),
        (f"scf.forall (%i) in (%n) {{ {ADD} }}", True, True),
        ("%r = math.exp %x : f32", True, False),
        ("%r = func.call @expf(%x) : (f32) -> f32", True, False),
        (VECTOR + "%r = vector.transpose %v, [1, 0] : vector<2x2xf32> to vector<2x2xf32>", False, True),
        (VECTOR + "%r = vector.fma %v, %v, %v : vector<2x2xf32>", True, False),
        ('"my.scale"(%m) : (memref<4xf32>) -> ()', True, False),
        ('"my.count"(%n) : (index) -> ()', False, True),
    ],
)
def test_only_what_computes_floats_leaves_freedom(body, rounds, fixes_sign_of_zero):
    module = parse(f"""func.func private @expf(f32) -> f32
        func.func @f(%x: f32, %m: memref<4xf32>, %n: index) {{ {body}\n return }}""")
    freedom = find_freedom(Scope(module, "f"))
    assert (freedom.rounds, freedom.fixes_sign_of_zero) == (rounds, fixes_sign_of_zero)


def test_every_op_that_is_named_is_in_the_table():
    assert {*ROUNDINGS, *NEVER_SUM} - set(ops.names()) == set()
