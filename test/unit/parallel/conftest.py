import pytest
from helpers.jit import finding, program, random_arguments, values
from numpy.testing import assert_allclose

from mlirguard.ir.bindings import run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.jit.calling.layouts import REVERSED
from mlirguard.lifetimes import analyze
from mlirguard.reference import Reference

CONSTANTS = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 2, 3, 4, 8, 16, 64))


class Code:
    """The body of a function @f, which has some index constants, and `%one`."""

    def __init__(self, body, arguments="%x: memref<64xf32>, %y: memref<64xf32>", beside=""):
        self.body, self.arguments, self.beside = body, arguments, beside
        self.text = f"""module attributes {{gpu.container_module}} {{ {beside}
            func.func @f({arguments}) {{ {CONSTANTS} %one = arith.constant 1.0 : f32\n{body}\nreturn }} }}"""

    def twin(self, old, new=""):
        assert old in self.body + self.beside
        return Code(self.body.replace(old, new, 1), self.arguments, self.beside.replace(old, new, 1))

    def run(self, variation=None, **options):
        return program(self.text, **options).run(random_arguments(self.text), variation=variation, timeout=60)

    def finding(self, rule, **options):
        return finding(self.run(**options), rule)

    def proof(self, passes=""):
        run_passes(module := parse(self.text), passes)
        return analyze(module, "f")

    def is_right(self, **options):
        """In either order, it gives what the reference does. Returns the notes."""
        arguments, compiled = random_arguments(self.text), program(self.text, **options)
        module = parse(self.text)
        wanted = Reference(module, "f")(arguments).outputs
        for variation in (None, REVERSED):
            done = compiled.run(arguments, variation=variation, timeout=60)
            for got, output in zip(values(done), wanted, strict=True):
                assert output.undefined is None
                assert_allclose(got, output.array, rtol=1e-5, atol=1e-5)
        proof = self.proof(options.get("passes") or "")
        assert not proof.findings and not proof.gaps, (proof.findings, proof.gaps)
        return "; ".join(done.notes)


@pytest.fixture
def code():
    return Code
