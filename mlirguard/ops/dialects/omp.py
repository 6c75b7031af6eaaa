"""OpenMP."""

from mlirguard.ops.entries import Facts, Role, enter

enter("omp", "parallel", Facts(Role.THREADS, is_parallel=True, ends_stack_buffers=True))
enter("omp", "wsloop simd critical", Facts(Role.SCOPE))
enter("omp", "loop_nest", Facts(Role.LOOP, is_parallel=True))
enter("omp", "single master", Facts(Role.CHOICE))
enter("omp", "declare_reduction", Facts(Role.COMPUTE))
enter("omp", "barrier", Facts(Role.WAIT))
enter("omp", "yield terminator", Facts(Role.YIELD))
