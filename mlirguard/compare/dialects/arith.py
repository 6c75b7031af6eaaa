"""The dialects of numbers: arith, math and complex."""

from mlirguard.compare.dialects.table import NARROWINGS, Rounding, enter

enter("arith", "negf extf bitcast", Rounding.EXACT)
enter("arith", "maximumf minimumf maxnumf minnumf remf", Rounding.CHOOSES)
enter("arith", "mulf divf truncf sitofp uitofp", Rounding.BASIC)
enter("arith", "addf subf", Rounding.ADDS)
enter("math", "absf copysign", Rounding.EXACT)
enter("math", "floor ceil round roundeven trunc clampf", Rounding.CHOOSES)
enter("complex", "create re im neg conj", Rounding.EXACT)

NARROWINGS.add("arith.truncf")
