/* The blocks of a product, in vectors twice as long. */
#ifdef __x86_64__
#define VECTOR_BYTES 64
#include "contract_blocks.h"

__attribute__((target("avx512f,avx512bw,avx512vl"))) void multiply_with_avx512(const struct problem *problem,
                                                                               char *const *starts) {
  multiply_in_blocks(problem, starts);
}
#endif
