"""The ops of linalg and tm_tensor that have no body to say what they compute."""

from mlirguard.compare.dialects.table import Rounding, enter

enter("linalg", "softmax", Rounding.SUMS)
enter("tm_tensor", "attention", Rounding.FREE)
