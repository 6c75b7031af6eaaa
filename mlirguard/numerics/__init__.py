"""Makes up inputs for a function, and judges compiled results against the source's."""

from mlirguard.numerics.comparator import Comparator
from mlirguard.numerics.files import conform_arrays, encode_arrays, load_arrays
from mlirguard.numerics.limits import DEFAULT_MAX_BYTES, refuse_huge_tensors
from mlirguard.numerics.records import Conclusion, InputOptions, Tolerance, Trial
from mlirguard.numerics.trials import generate_arguments, generate_trials, given_trial

__all__ = [
    "DEFAULT_MAX_BYTES",
    "Comparator",
    "Conclusion",
    "InputOptions",
    "Tolerance",
    "Trial",
    "conform_arrays",
    "encode_arrays",
    "generate_arguments",
    "generate_trials",
    "given_trial",
    "load_arrays",
    "refuse_huge_tensors",
]
