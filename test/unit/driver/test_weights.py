import numpy as np
import pytest
from helpers.product import SCALAR, check, rules, write

from mlirguard.driver import sources
from mlirguard.driver.options import Options

COUNT = 200_000
VALUES = np.arange(COUNT, dtype=np.float32)


def module(values=VALUES, name="w"):
    return f"""\
func.func @weights() -> tensor<{COUNT}xf32> {{
  %w = arith.constant dense_resource<{name}> : tensor<{COUNT}xf32>
  return %w : tensor<{COUNT}xf32>
}}

{{-#
  dialect_resources: {{
    builtin: {{
      {name}: "0x04000000{values.tobytes().hex().upper()}"
    }}
  }}
#-}}
"""


@pytest.mark.parametrize(("expected", "found"), [(VALUES, []), (VALUES[::-1], ["mismatch"])])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_large_weights_keep_their_values(expected, found, line_end):
    result = check(module().replace("\n", line_end), expect=[expected], pipeline="canonicalize, default")
    assert rules(result) == found and not result.reasons


def test_they_stay_out_of_bytecode_and_are_still_printed():
    source = sources.read_one_source("m.mlir", Options(), module().encode())
    assert len(source.as_written.bytecode) < 1000
    assert VALUES.tobytes().hex().upper() in str(
        source.as_written.with_module(source.as_written.copy()).module
    )


def test_each_module_of_a_split_file_has_its_own():
    text = f"{module()}// -----\n{module(-VALUES)}"
    pieces = sources.read_pieces("m.mlir", Options(), text.encode())
    printed = [str(sources.read_sources(piece, Options())[0].as_written.module) for piece in pieces]
    assert [VALUES.tobytes().hex().upper() in each for each in printed] == [True, False]


def test_a_pass_that_eats_memory_is_stopped_and_named(tmp_path):
    eating = (
        "import mlirguard\n\n@mlirguard.python_pass('eat')\ndef eat(module, run):\n    bytearray(6 << 30)\n"
    )
    result = check(SCALAR, pipeline="cse, eat", load=[write(tmp_path, "eat.py", eating)])
    assert (result.verdict.value, result.reasons) == ("unknown", ["the pass eat ran out of memory"])


def layers(count, last="arith.addf"):
    """Equal light ops, of which the last may differ only in its body, and one heavy op."""
    lines = [
        "func.func @model(%v0: tensor<8xf32>, %big: tensor<1024x1024xf32>) -> (tensor<8xf32>, tensor<1024x1024xf32>) {"
    ]
    for n in range(count):
        body = last if n == count - 1 else "arith.addf"
        lines.append(
            f"%e{n} = tensor.empty() : tensor<8xf32>\n%v{n + 1} = linalg.map {{ {body} }}"
            f" ins(%v{n}, %v0 : tensor<8xf32>, tensor<8xf32>) outs(%e{n} : tensor<8xf32>)"
        )
    lines.append("%square = arith.mulf %big, %big : tensor<1024x1024xf32>")
    return "\n".join([*lines, f"return %v{count}, %square : tensor<8xf32>, tensor<1024x1024xf32>\n}}"])


def test_ops_that_only_look_alike_are_compiled_apart():
    small, big = np.arange(8, dtype=np.float32), np.full((1024, 1024), 3, np.float32)
    result = check(layers(120, "arith.subf"), inputs=[small, big], expect=[119 * small, big * big])
    assert result.verdict.value == "pass"


def test_an_entry_with_very_many_arguments():
    names = [f"%a{n}" for n in range(40)]
    text = f"""func.func @f({", ".join(f"{name}: memref<2xi32>" for name in names)}, %i: index) -> i32 {{
      %x = memref.load %a1[%i] : memref<2xi32>
      %y = memref.load %a39[%i] : memref<2xi32>
      %z = arith.subi %x, %y : i32
      return %z : i32
    }}"""
    arguments = [*(np.array([0, n], np.int32) for n in range(40)), np.int64(1)]
    assert check(text, inputs=arguments, expect=[np.int32(-38)]).verdict.value == "pass"
