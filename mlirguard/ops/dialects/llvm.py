"""The LLVM dialect and raw pointers. Inline assembly and a target's own intrinsics have no entry."""

from mlirguard.ops.entries import Facts, Role, Storage, View, at, enter

enter("llvm", "func", Facts(Role.FUNCTION, ends_stack_buffers=True))
enter("llvm", "call", Facts(Role.CALL, symbol="callee"))
enter("llvm", "return", Facts(Role.RETURN))
enter("llvm", "unreachable intr.trap", Facts(Role.UNREACHABLE))
enter("llvm", "mlir.global", Facts(Role.VARIABLE))
enter("llvm", "mlir.addressof", Facts(Role.GLOBAL, symbol="global_name"))

enter("llvm", "comdat comdat_selector module_flags", Facts(Role.HINT))

enter("llvm", "mlir.constant", Facts(Role.CONSTANT))
enter("llvm", "select", Facts(Role.SELECT))
enter(
    "llvm",
    """mlir.poison mlir.undef mlir.zero add and ashr fadd fcmp fdiv fmul fneg fpext fptosi fptoui fptrunc frem
    fsub icmp lshr mul or sdiv sext shl sitofp srem sub trunc udiv uitofp urem xor zext""",
    Facts(Role.SCALAR),
)
enter(
    "llvm.intr",
    """abs acos asin atan atan2 bitreverse bswap ceil copysign cos cosh ctlz ctpop cttz exp exp10 exp2 expect
    fabs floor fma fmuladd frexp fshl fshr is.fpclass ldexp llrint llround log log10 log2 lrint lround maximum
    maxnum minimum minnum nearbyint pow powi rint round roundeven sadd.sat sadd.with.overflow scmp sin sincos
    sinh smax smin smul.with.overflow sqrt sshl.sat ssub.sat ssub.with.overflow tan tanh trunc uadd.sat
    uadd.with.overflow ucmp umax umin umul.with.overflow ushl.sat usub.sat usub.with.overflow""",
    Facts(Role.SCALAR),
)
enter("llvm", "extractelement insertelement shufflevector", Facts(Role.REARRANGE))
enter(
    "llvm.intr",
    "vector.extract vector.insert vector.interleave2 vector.deinterleave2 matrix.transpose",
    Facts(Role.REARRANGE),
)
enter("llvm.intr", "matrix.multiply", Facts(Role.COMPUTE))
enter(
    "llvm.intr.vector.reduce",
    "add and fadd fmax fmaximum fmin fminimum fmul mul or smax smin umax umin xor",
    Facts(Role.COMPUTE),
)
enter(
    "llvm.intr.vp.reduce", "add and fadd fmax fmin fmul mul or smax smin umax umin xor", Facts(Role.COMPUTE)
)
enter("llvm.intr", "get.active.lane.mask stepvector vscale", Facts(Role.POSITION))

enter("llvm", "alloca", Facts(Role.ALLOCATION, allocates=Storage.STACK))
enter("llvm", "getelementptr bitcast addrspacecast extractvalue freeze", Facts(Role.VIEW, view=View.PART))
enter("llvm", "insertvalue", Facts(Role.REPACK))
enter("llvm", "inttoptr ptrtoint", Facts(Role.ADDRESS))
enter("llvm", "load", Facts(Role.LOAD, reads=at(0)))
enter("llvm", "store", Facts(Role.STORE, writes=at(1)))
enter("llvm", "atomicrmw cmpxchg", Facts(Role.ATOMIC, reads=at(0), writes=at(0)))
enter("llvm", "fence", Facts(Role.WAIT))
enter(
    "llvm.intr", "masked.load masked.gather masked.expandload", Facts(Role.LOAD, reads=at(0), is_masked=True)
)
enter(
    "llvm.intr",
    "masked.store masked.scatter masked.compressstore",
    Facts(Role.STORE, writes=at(1), is_masked=True),
)
enter("llvm.intr", "memset", Facts(Role.STORE, writes=at(0)))
enter("llvm.intr", "memcpy memcpy.inline memmove", Facts(Role.COPY, reads=at(1), writes=at(0)))
enter(
    "llvm.intr",
    "assume prefetch dbg.declare dbg.label dbg.value lifetime.start lifetime.end stacksave stackrestore",
    Facts(Role.HINT),
)

enter("ptr", "to_ptr from_ptr ptr_add", Facts(Role.VIEW, view=View.PART))
