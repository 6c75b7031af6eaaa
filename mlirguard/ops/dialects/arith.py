"""The dialects of numbers: arith, index, math, complex and ub."""

from mlirguard.ops.entries import Facts, Role, enter

_SCALAR = Facts(Role.SCALAR)

enter("arith", "constant", Facts(Role.CONSTANT))
enter("arith", "select", Facts(Role.SELECT))
enter(
    "arith",
    """addf addi addui_extended andi bitcast ceildivsi ceildivui cmpf cmpi convertf divf divsi divui extf
    extsi extui floordivsi flush_denormals fptosi fptoui index_cast index_castui maximumf maxnumf maxsi maxui
    minimumf minnumf minsi minui mulf muli mulsi_extended mului_extended negf ori remf remsi remui
    scaling_extf scaling_truncf shli shrsi shrui sitofp subf subi subui_extended truncf trunci uitofp xori""",
    _SCALAR,
)

enter("index", "constant bool.constant", Facts(Role.CONSTANT))
enter(
    "index",
    """add and casts castu ceildivs ceildivu cmp divs divu floordivs maxs maxu mins minu mul or rems remu shl
    shrs shru sizeof sub xor""",
    _SCALAR,
)

enter(
    "math",
    """absf absi acos acosh asin asinh atan atan2 atanh cbrt ceil clampf copysign cos cosh ctlz ctpop cttz erf
    erfc exp exp2 expm1 floor fma fpowi ipowi isfinite isinf isnan isnormal log log10 log1p log2 powf round
    roundeven rsqrt sin sincos sinh sqrt tan tanh trunc""",
    _SCALAR,
)

enter("complex", "constant", Facts(Role.CONSTANT))
enter(
    "complex",
    """abs add angle atan2 bitcast conj cos create div eq exp expm1 im log log1p mul neg neq pow powi re rsqrt
    sign sin sqrt sub tan tanh""",
    _SCALAR,
)

enter("ub", "poison", _SCALAR)
enter("ub", "unreachable", Facts(Role.UNREACHABLE))
