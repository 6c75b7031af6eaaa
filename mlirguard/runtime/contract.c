/* Matrix products and convolutions: out += a * b over any linear indexing. */
#define VECTOR_BYTES 32
#include "contract_blocks.h"

#ifdef __x86_64__
__attribute__((target("avx2"))) static void multiply_with_avx2(const struct problem *problem,
                                                               char *const *starts) {
  multiply_in_blocks(problem, starts);
}
#endif

static void multiply(const struct problem *problem, char *const *starts) {
#ifdef __x86_64__
  bool fills_long_vectors = problem->columns.total >= 2 * panel_width(problem->result);
  if (fills_long_vectors && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    multiply_with_avx512(problem, starts);
  else if (__builtin_cpu_supports("avx2"))
    multiply_with_avx2(problem, starts);
  else
#endif
    multiply_in_blocks(problem, starts);
}

static void multiply_one(const struct problem *problem, char *const *starts) {
  words held[OPERANDS] = {{0}}, seen = {0};
  for (int i = 0; i < OPERANDS; ++i)
    load((char *)&held[i], starts[i], i == OUT ? problem->result : problem->input);
  multiply_add(&held[OUT], &held[A], &held[B], problem->result, &seen);
  store(starts[OUT], (char *)&held[OUT], problem->result);
}

static void for_each_batch(const struct problem *problem,
                           void (*work)(const struct problem *, char *const *)) {
  int64_t offsets[OPERANDS][TERMS];
  for (int64_t first = 0; first < problem->batch.total; first += TERMS) {
    int64_t count = at_most(problem->batch.total - first, TERMS);
    for (int operand = 0; operand < OPERANDS; ++operand)
      list_offsets(&problem->batch, operand, first, count, offsets[operand]);
    for (int64_t i = 0; i < count; ++i)
      work(problem, (char *[]){problem->starts[A] + offsets[A][i], problem->starts[B] + offsets[B][i],
                               problem->starts[OUT] + offsets[OUT][i]});
  }
}

static void add_loop(struct group *group, int64_t size, const int64_t *steps) {
  group->total *= size;
  group->sizes[group->loops] = size;
  memcpy(group->steps[group->loops++], steps, sizeof *group->steps);
}

static void sort_loops(struct problem *problem, const struct nest *nest, const struct walk *a,
                       const struct walk *b, const struct walk *out, bool may_reorder) {
  struct group *groups[] = {&problem->batch, &problem->rows, &problem->columns, &problem->terms};
  for (int i = 0; i < 4; ++i) groups[i]->loops = 0, groups[i]->total = 1;
  problem->starts[A] = a->start, problem->starts[B] = b->start, problem->starts[OUT] = out->start;
  for (int64_t loop = 0; loop < nest->loops; ++loop) {
    int64_t steps[] = {a->steps[loop], b->steps[loop], out->steps[loop]};
    struct group *group = !may_reorder      ? &problem->batch
                          : steps[OUT] == 0 ? &problem->terms
                          : steps[A] == 0   ? &problem->columns
                          : steps[B] == 0   ? &problem->rows
                                            : &problem->batch;
    if (nest->sizes[loop] > 1) add_loop(group, nest->sizes[loop], steps);
  }
}

/* Higher where more lanes would be in use, and then where their results lie side by side. */
static int64_t worth_as_columns(const struct group *group, enum number result) {
  bool dense = group->loops && group->steps[group->loops - 1][OUT] == stored_bytes(result);
  return 2 * at_most(group->total, panel_width(result)) + dense;
}

void contract(const struct nest *nest, const struct walk *a, const struct walk *b, const struct walk *out,
              enum number input, enum number result, bool may_reorder) {
  struct problem problem;
  problem.input = input, problem.result = result;
  sort_loops(&problem, nest, a, b, out, may_reorder);
  if (worth_as_columns(&problem.rows, result) > worth_as_columns(&problem.columns, result))
    sort_loops(&problem, nest, b, a, out, may_reorder);
  for_each_batch(&problem, may_reorder ? multiply : multiply_one);
}
