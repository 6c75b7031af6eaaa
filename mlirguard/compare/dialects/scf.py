"""The loops of scf and affine."""

from mlirguard.compare.dialects.table import NEVER_SUM, Rounding, enter

NEVER_SUM.add("scf.forall")
# An attribute, and not its body, says how it reduces.
enter("affine", "parallel", Rounding.FREE)
