"""Makes up inputs for a function."""

from mlirguard.inputs.options import InputOptions, Target, is_skipped
from mlirguard.inputs.size_limits import DEFAULT_MAX_BYTES, refuse_huge_tensors
from mlirguard.inputs.trials import generate_arguments, generate_trials, given_trial

__all__ = [
    "DEFAULT_MAX_BYTES",
    "InputOptions",
    "Target",
    "generate_arguments",
    "generate_trials",
    "given_trial",
    "is_skipped",
    "refuse_huge_tensors",
]
