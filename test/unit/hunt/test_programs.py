import random

import pytest
from helpers.product import SCALAR, check, write

from mlirguard.driver.options import Options
from mlirguard.hunt import upstream
from mlirguard.hunt.programs import corpus, dialects  # noqa: F401
from mlirguard.hunt.programs.dialects import transform
from mlirguard.hunt.programs.writer import GENERATORS, Writer
from mlirguard.ir.bindings import context, ir
from mlirguard.ir.reading.parsing import parse
from mlirguard.pipeline import builtin, syntax
from mlirguard.support.errors import InputError

SHIPPED = [generator for name, generator in sorted(GENERATORS.items()) if not name.startswith("my.")]


def program(seed, first):
    chance = random.Random(f"{first.name} {seed}")
    return Writer(chance, [first, *chance.sample(SHIPPED, seed % 3)]).program()


def test_programs_verify():
    invalid = []
    for generator in SHIPPED:
        for seed in range(6):
            try:
                ir.Module.parse(program(seed, generator), context())
            except ir.MLIRError as error:
                invalid.append(f"{generator.name}: {error}")
    assert len(invalid) <= len(SHIPPED) * 6 // 100, "\n".join(invalid)


def test_a_seed_gives_one_program():
    assert program(1, SHIPPED[0]) == program(1, SHIPPED[0]) != program(4, SHIPPED[0])


@pytest.mark.parametrize("name", ["affine.nest", "memref.subview", "scf.while", "transfer.transfer_chain"])
def test_programs_are_defined(name):
    assert check(program(0, GENERATORS[name]), pipeline="none", ignore=["leak"]).verdict == "pass"


def test_every_upstream_pass_takes_its_options():
    for name in upstream.PASSES:
        for seed in range(3):
            (element,) = syntax.parse(upstream.with_options(name, random.Random(seed)))
            assert builtin.expand(element)


def test_every_schedule_verifies():
    families = ("linalg.", "tensor.", "scf.")
    modules = [parse(program(0, each)) for each in SHIPPED if each.name.startswith(families)]
    written = set()
    for name in transform.STEPS:
        for module in modules:
            if text := transform.schedule(name, random.Random(0), module):
                parse(text)
                written.add(name)
                break
    assert len(written) > 0.9 * len(transform.STEPS)


def test_a_corpus_gives_a_seed_for_each_entry_that_can_be_read(tmp_path):
    write(tmp_path, "tests/a.mlir", f"// RUN: opt %s\n{SCALAR}\n// -----\nnonsense\n// -----\n{SCALAR}")
    write(tmp_path, "tests/deeper/b.mlir", "nonsense")
    seeds, notes = corpus.read_corpus([str(tmp_path / "tests")], Options())
    assert [seed.entry for seed in seeds] == ["twice", "twice"]
    assert ["b.mlir" in note for note in notes] == [True]
    mutants = {str(parse(corpus.mutated(seeds[0], random.Random(seed)))) for seed in range(30)}
    assert len(mutants) > 5
    with pytest.raises(InputError, match="no usable module"):
        corpus.read_corpus([str(tmp_path / "tests/deeper")], Options())
