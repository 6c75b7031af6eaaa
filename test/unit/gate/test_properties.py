"""Whatever a baseline knows, one more fault shuts the gate, and another spelling does not."""

import random

import pytest
from helpers.product import write

# Few types, so that many buffers look alike.
TYPES = ("memref<4xf32>", "memref<4xf32>", "memref<9xf32>")
STORE, FREE = "memref.store %x, {b}[%zero] : {t}", "memref.dealloc {b} : {t}"
ALLOC = "{b} = memref.alloc() : {t}"
RIGHT = [ALLOC, STORE, FREE]
FAULTS = [
    [ALLOC, STORE],
    [ALLOC, STORE, FREE, FREE],
    [ALLOC, FREE, STORE],
    ["{b} = memref.alloca() : {t}", STORE, FREE],
    [ALLOC, "memref.store %x, {b}[%far] : {t}", FREE],
    [ALLOC, "{b}_top = memref.alloc() : {t}", FREE, "memref.dealloc {b}_top : {t}"],
    [ALLOC, "scf.if %flag {{", FREE, "}}"],
]


def module(lives, types, names, padding=lambda: ""):
    lines = ["func.func @f(%x: f32, %flag: i1) {", "%zero = arith.constant 0 : index"]
    lines.append("%far = arith.constant 99 : index")
    for life, type_, name in zip(lives, types, names, strict=True):
        lines += [line.format(b=name, t=type_) for line in life]
    return "".join(f"{padding()}{line}\n" for line in [*lines, "return", "}"])


def verdict(gate, **files):
    for name, text in files.items():
        write(".", f"{name}.mlir", text)
    return gate("--no-cache")["verdict"]


@pytest.mark.parametrize("seed", range(21))
def test_faults_of_buffers(gate, seed):
    rng, count = random.Random(seed), 6
    lives = [rng.choice([RIGHT, *FAULTS]) for _ in range(count)]
    spared, faulty = rng.sample(range(count), 2)
    # The hard case: the baseline knows a fault of the very kind that is planted.
    planted = FAULTS[seed % len(FAULTS)]
    lives[spared], lives[faulty] = RIGHT, planted
    types, names = rng.choices(TYPES, k=count), [f"%b{number}" for number in range(count)]
    write(".", "mlirguard.toml", 'modules = "m.mlir"\nstatic-only = true')
    assert verdict(gate, m=module(lives, types, names)) == "fail"
    assert gate("--update-baseline", "--no-cache")["verdict"] == "pass"

    def padding():
        return rng.choice(["", "\n", "// moved\n", "    "])

    renamed = rng.choice([rng.sample(names, count), [f"%other{rng.randrange(99)}_{n}" for n in range(count)]])
    assert verdict(gate, m=module(lives, types, renamed, padding)) == "pass"
    lives[spared] = planted
    assert verdict(gate, m=module(lives, types, renamed, padding)) == "fail"
    # Nor does mending the known one make room for it.
    lives[faulty] = RIGHT
    assert verdict(gate, m=module(lives, types, names)) == "fail"


def scaling(wrong, name="v", padding=""):
    factors = ", ".join("3.0" if position in wrong else "2.0" for position in range(6))
    return f"""{padding}func.func @f(%{name}0: tensor<6xf32>) -> tensor<6xf32> {{
      %{name}1 = arith.constant dense<[{factors}]> : tensor<6xf32>{padding}
      %{name}2 = arith.mulf %{name}0, %{name}1 : tensor<6xf32>
      return %{name}2 : tensor<6xf32>
    }}"""


@pytest.mark.parametrize("seed", range(2))
def test_wrong_values(gate, seed):
    new, *known = random.Random(seed).sample(range(6), 3)
    write(".", "mlirguard.toml", 'modules = "m.mlir"\nagainst = "compiled.mlir"')
    write(".", "m.mlir", scaling([]))
    write(".", "compiled.mlir", scaling(known))
    report = gate("--update-baseline", "--no-cache")
    assert (report["verdict"], report["results"][0]["verdict"]) == ("pass", "fail")
    assert verdict(gate, m=scaling([], "w", "\n\n"), compiled=scaling(known, "u", "\n")) == "pass"
    assert verdict(gate, compiled=scaling([new, known[0]])) == "fail"
