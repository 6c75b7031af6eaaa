"""OpenMP."""

from mlirguard.ops.entries import Facts, Role, at, enter

enter("omp", "parallel", Facts(Role.THREADS, is_parallel=True, ends_stack_buffers=True))
enter("omp", "wsloop simd critical sections atomic.capture", Facts(Role.SCOPE))
enter("omp", "loop_nest", Facts(Role.LOOP, is_parallel=True))
enter("omp", "single master masked section", Facts(Role.CHOICE))
enter("omp", "declare_reduction", Facts(Role.COMPUTE))
enter("omp", "critical.declare", Facts(Role.HINT))
enter("omp", "barrier flush", Facts(Role.WAIT))
enter("omp", "atomic.read", Facts(Role.ATOMIC, reads=at(0), writes=at(1)))
enter("omp", "atomic.write", Facts(Role.ATOMIC, writes=at(0)))
enter("omp", "atomic.update", Facts(Role.ATOMIC, reads=at(0), writes=at(0)))
enter("omp", "yield terminator", Facts(Role.YIELD))
