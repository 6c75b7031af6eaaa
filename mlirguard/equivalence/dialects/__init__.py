"""What each op means in the field. Importing these modules enters the ops in the table."""

from mlirguard.equivalence.dialects import arith, control, indexing, math, moving  # noqa: F401
