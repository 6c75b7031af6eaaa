import json
import shutil
from pathlib import Path

import pytest
from helpers.product import PASSES, ROOT, SCALAR, cli, write

BASELINE = Path("mlirguard-baseline.json")
RELEASED = ROOT / "test/unit/project/released/dc26980"
CLAMP = """\
func.func @f(%a: f32, %b: f32) -> f32 {
  %s = arith.subf %a, %b : f32
  %r = arith.maximumf %s, %b : f32
  return %r : f32
}
"""


def configure(settings="static-only = true", **modules):
    for name, text in modules.items():
        write(".", f"{name}.mlir", text)
    write(".", "mlirguard.toml", f'modules = "*.mlir"\n{settings}\n')


def test_the_first_format_excuses_what_it_excused_and_says_how_to_update(gate):
    for name in ("order.mlir", "known.json"):
        shutil.copy(RELEASED / name, name)
    configure('baseline = "known.json"')
    done = cli("gate")
    assert (done.returncode, "format 1" in done.stderr, "--update-baseline" in done.stderr) == (0, True, True)
    assert Path("known.json").read_bytes() == (RELEASED / "known.json").read_bytes()
    text = Path("order.mlir").read_text()
    write(".", "order.mlir", text.replace("  return", "  %more = memref.alloc() : memref<2xi8>\n  return"))
    assert gate()["verdict"] == "fail"
    write(".", "order.mlir", text)
    assert gate("--update-baseline")["verdict"] == "pass"
    assert json.loads(Path("known.json").read_text())["version"] == 2


def test_the_other_inputs_run_behind_a_mismatch_on_nan(gate):
    write(".", "compiled.txt", on_nan := CLAMP.replace("maximumf", "maxnumf"))
    configure('against = "compiled.txt"', m=CLAMP)
    (result,) = gate("--update-baseline")["results"]
    assert (result["verdict"], result["gate"]["verdict"]) == ("fail", "pass")
    write(".", "compiled.txt", on_nan.replace("subf", "addf"))
    assert gate()["verdict"] == "fail"


def test_the_same_mismatch_from_another_pass_is_new(gate):
    write(".", "passes.py", PASSES + "\nmlirguard.python_pass('twin')(swap)\n")
    write(".", "our.pipeline", "swap{op=arith.subf}")
    configure('load = "passes.py"\npipelines = "our.pipeline"', m=CLAMP)
    assert gate("--update-baseline")["verdict"] == "pass"
    write(".", "our.pipeline", "twin{op=arith.subf}")
    assert gate()["verdict"] == "fail"


@pytest.mark.parametrize(("op", "verdict"), [("my.old", "pass"), ("my.new", "fail")])
def test_a_gap_excuses_only_its_own_op(gate, op, verdict):
    text = 'func.func @f(%m: memref<2xf32>) {\n  "my.old"(%m) : (memref<2xf32>) -> ()\n  return\n}\n'
    configure(m=text)
    gate("--update-baseline")
    configure(m="\n\n" + text.replace("my.old", op).replace("%m", "%n"))
    assert gate()["verdict"] == verdict


@pytest.mark.parametrize(
    "settings", ['opt = "./absent"\npipelines = "cse"', 'load = "absent.py"', 'against = "absent.txt"']
)
def test_a_broken_set_up_is_never_recorded(gate, settings):
    configure(settings, m=SCALAR)
    (result,) = gate("--update-baseline")["results"]
    assert (result["verdict"], "absent" in result["reasons"][0], BASELINE.exists()) == ("error", True, False)


def test_a_module_that_does_not_parse_can_be_known(gate):
    configure(m="func.func @f(")
    assert gate("--update-baseline")["verdict"] == "pass"


def test_what_is_gone_is_named(gate):
    configure(a=SCALAR + SCALAR.replace("twice", "other"), b=SCALAR)
    assert gate("--update-baseline")["gate"]["gone"] == []
    Path("b.mlir").unlink()
    configure(a=SCALAR)
    assert gate()["gate"]["gone"] == ["a.mlir @other (pipeline auto)", "b.mlir (pipeline auto)"]


@pytest.mark.parametrize("place", ["loc(unknown)", 'loc("model.py":1:1)'])
@pytest.mark.parametrize("leaked", ["ab", "c"])
def test_ops_that_share_a_location_are_told_apart(gate, place, leaked):
    def leaking(names):
        types = {"a": "memref<4xf32>", "b": "memref<4xf32>", "c": "memref<8xf32>"}
        lines = [f"%{name} = memref.alloc() : {type_} {place}" for name, type_ in types.items()]
        lines += [f"memref.dealloc %{name} : {types[name]} {place}" for name in "cba" if name not in names]
        return "func.func @f() {\n" + "\n".join(lines) + "\nreturn\n}\n"

    configure(m=leaking("a"))
    assert gate("--update-baseline")["verdict"] == "pass"
    configure(m=leaking(leaked))
    assert gate()["verdict"] == "fail"


def test_a_pass_that_fails_for_another_reason_is_new(gate):
    write(".", "passes.py", PASSES)
    configure('load = "passes.py"\npipelines = "give-up"', m=SCALAR)
    assert gate("--update-baseline")["verdict"] == "pass"
    write(".", "passes.py", "\n\n" + PASSES)
    assert gate()["verdict"] == "pass"
    write(".", "passes.py", PASSES.replace("not today", "something else"))
    assert gate()["verdict"] == "fail"


def test_a_known_overrun_hides_no_wrong_value(gate):
    text = """func.func @f(%m: memref<4xf32>, %flag: i1, %x: f32) -> f32 {
      %i = arith.constant 3 : index
      scf.if %flag { memref.store %x, %m[%i] : memref<4xf32> }
      %y = arith.addf %x, %x : f32
      return %y : f32
    }"""
    write(".", "compiled.txt", overrun := text.replace("constant 3", "constant 4"))
    configure('against = "compiled.txt"', m=text)
    assert gate("--update-baseline")["verdict"] == "pass"
    write(".", "compiled.txt", overrun.replace("addf", "mulf"))
    assert gate()["verdict"] == "fail"


RACING = """func.func @f(%x: memref<8xf32>, %y: memref<8xf32>, %v: f32) -> f32 {
  %first = arith.constant 0 : index
  affine.for %i = 0 to 8 { memref.store %v, %x[%first] : memref<8xf32> }
  affine.for %j = 0 to 8 { memref.store %v, %y[%first] : memref<8xf32> }
  %r = arith.addf %v, %v : f32
  return %r : f32
}"""


def test_a_known_race_hides_no_other_and_no_wrong_value(gate):
    write(".", "compiled.txt", racing := RACING.replace("affine.for %i = 0 to 8", "scf.forall (%i) in (8)"))
    configure('against = "compiled.txt"', m=RACING)
    assert gate("--update-baseline")["verdict"] == "pass"
    write(".", "compiled.txt", "\n" + racing)
    assert gate()["verdict"] == "pass"
    for change in (("affine.for %j = 0 to 8", "scf.forall (%j) in (8)"), ("addf", "mulf")):
        write(".", "compiled.txt", racing.replace(*change))
        assert gate()["verdict"] == "fail", change


def test_a_wrong_element_does_not_excuse_its_neighbour(gate):
    def setting(place):
        return f"""func.func @f(%x: memref<4096xi8>) {{
          %k = arith.constant 77 : i8
          affine.store %k, %x[{place}] : memref<4096xi8>
          return
        }}"""

    write(".", "compiled.txt", setting(0))
    source = "func.func @f(%x: memref<4096xi8>) { return }"
    configure('against = "compiled.txt"\nrange = { 0 = [0, 0] }', m=source)
    assert gate("--update-baseline")["verdict"] == "pass"
    write(".", "compiled.txt", setting(1))
    assert gate()["verdict"] == "fail"


def test_a_package_that_a_pass_lacks_is_not_recorded(gate):
    write(
        ".", "passes.py", "import mlirguard\n@mlirguard.python_pass('p')\ndef p(module, run): import absent"
    )
    configure('load = "passes.py"\npipelines = "p"', m=SCALAR)
    done = cli("gate", "--update-baseline")
    assert (done.returncode, "absent" in done.stderr, BASELINE.exists()) == (2, True, False)
