"""What is read off a source's ops."""

import pytest

from mlirguard import ops
from mlirguard.inputs.dialects.meanings import MEANINGS
from mlirguard.inputs.sizes.demands import RULES
from mlirguard.inputs.survey.certain_undefined import is_inevitable
from mlirguard.ir.evaluation import UndefinedBehaviour
from mlirguard.ir.locations import locate
from mlirguard.ir.reading.parsing import parse
from mlirguard.model.scope import Scope

ASSERT = 'cf.assert %ok, "no"'


def test_every_op_that_is_named_is_in_the_table():
    assert {*MEANINGS, *RULES} - set(ops.names()) == set()


@pytest.mark.parametrize(
    ("body", "inevitable"),
    [
        (f"%ok = arith.andi %no, %no : i1\n{ASSERT}", True),
        (f'%ok = "my.and"(%no, %no) : (i1, i1) -> i1\n{ASSERT}', False),
        (f"%ok = arith.constant false\nscf.execute_region {{\n{ASSERT}\nscf.yield }}", True),
        (f'%ok = arith.constant false\n"my.if_any"(%t) ({{\n{ASSERT}\n}}) : (tensor<4xi1>) -> ()', False),
    ],
)
def test_an_unknown_op_proves_no_fault_of_the_source(body, inevitable):
    signature = "func.func @f(%t: tensor<4xi1>) -> tensor<4xi1>"
    module = parse(f"{signature} {{\n%no = arith.constant false\n{body}\nreturn %t : tensor<4xi1> }}")
    scope = Scope(module, "f")
    (assertion,) = (op for op in scope.ops if op.name == "cf.assert")
    assert is_inevitable(scope, UndefinedBehaviour("assertion", "no", locate(assertion))) == inevitable
