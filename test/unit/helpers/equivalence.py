"""Puts two modules to a prover, with no run before it."""

from mlirguard.equivalence.integers.prover import prove_for_integers
from mlirguard.equivalence.question import Effort, Question, Sample
from mlirguard.equivalence.reals import prove_over_the_reals
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.symbols import functions, signature


def question(source, compiled, *samples, effort=Effort.DEMANDED, seed=0):
    """Without `samples`, the shapes must be static."""
    module = parse(source, "source.mlir")
    shapes = [tuple(getattr(type_, "shape", ())) for type_ in signature(functions(module)["f"]).arguments]
    samples = samples or [Sample(tuple(shapes), (None,) * len(shapes))]
    return Question(module, parse(compiled, "compiled.mlir"), "f", samples, effort, seed, 1 << 30)


def for_integers(*arguments, **options):
    return prove_for_integers(question(*arguments, **options))


def over_the_reals(*arguments, **options):
    return prove_over_the_reals(question(*arguments, **options))
