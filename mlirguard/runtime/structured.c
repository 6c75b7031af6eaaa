/* Checks a whole linalg op or copy at once. Its addresses are linear in the loops, so the ends tell all. */
#include "threads.h"

enum { BULK_ITERATIONS = 4096 };

static void extend(position *first, position *last, position reach) { *(reach < 0 ? first : last) += reach; }

static void check_operand(struct facts *facts, const struct nest *nest, struct operand *operand) {
  struct view view;
  operand->access = (enum access)next_fact(facts);
  read_view(facts, &view);
  position start = view.offset, steps[MAX_LOOPS] = {0}, lowest[MAX_RANK], highest[MAX_RANK];
  for (int64_t d = 0; d < view.rank; ++d) {
    lowest[d] = highest[d] = next_fact(facts);
    start += lowest[d] * view.strides[d];
    for (int64_t loop = 0; loop < nest->loops; ++loop) {
      position coefficient = next_fact(facts);
      if (nest->sizes[loop] == 1) continue;
      steps[loop] += coefficient * view.strides[d];
      extend(&lowest[d], &highest[d], coefficient * (nest->sizes[loop] - 1));
    }
  }
  position first = start, last = start;
  for (int64_t loop = 0; loop < nest->loops; ++loop) {
    extend(&first, &last, steps[loop] * (nest->sizes[loop] - 1));
    operand->walk.steps[loop] = (int64_t)(steps[loop] * view.element);
  }
  check_span(&view, first, last, operand->access);
  for (int64_t d = 0; d < view.rank; ++d) {
    check_index(&view, d, lowest[d], first, operand->access);
    check_index(&view, d, highest[d], last, operand->access);
  }
  operand->buffer = view.buffer;
  operand->element = view.element;
  operand->walk.start = address_of(&view, start);
  operand->low = (uintptr_t)address_of(&view, first);
  operand->high = (uintptr_t)address_of(&view, last + 1);
}

static bool may_reorder(const struct nest *nest, const struct operand *operands, int64_t count) {
  for (const struct operand *written = operands; written < operands + count; ++written) {
    if (written->access != WRITE) continue;
    if (!is_one_to_one(nest, written)) return false;
    for (const struct operand *other = operands; other < operands + count; ++other)
      if (other != written && other->low < written->high && written->low < other->high) return false;
  }
  return true;
}

static int64_t run_structured(struct facts *facts) {
  enum task task = (enum task)next_fact(facts);
  enum number input = (enum number)next_fact(facts), result = (enum number)next_fact(facts);
  uint64_t parallel = (uint64_t)next_fact(facts);
  struct nest nest = {.loops = next_fact(facts)};
  double iterations = 1;
  for (int64_t loop = 0; loop < nest.loops; ++loop) {
    if ((nest.sizes[loop] = next_fact(facts)) <= 0) return 0;
    iterations *= (double)nest.sizes[loop];
  }
  int64_t count = next_fact(facts);
  struct operand operands[count + 1];
  for (int64_t i = 0; i < count; ++i) check_operand(facts, &nest, &operands[i]);
  find_race_in_nest(&nest, parallel, operands, count);
  /* Bufferization leaves copies of a view to itself, which do nothing. */
  bool is_idle = task == COPY && are_in_step(&nest, &operands[0], &operands[1]);
  for (const struct operand *operand = operands; operand < operands + count && !is_idle; ++operand)
    touch_nest(operand->buffer, &nest, &operand->walk, operand->element, operand->access);
  bool reorder = may_reorder(&nest, operands, count);
  in_bulk_work = task != CHECK_ONLY && iterations > BULK_ITERATIONS;
  if (task == FILL) {
    struct walk value = {.start = mlirguard_scratch[DATA_SLOT]};
    copy_elements(&nest, &value, &operands[0].walk, operands[0].element, reorder);
  } else if (task == COPY) {
    copy_elements(&nest, &operands[0].walk, &operands[1].walk, operands[0].element, reorder);
  } else if (task == CONTRACT) {
    contract(&nest, &operands[0].walk, &operands[1].walk, &operands[2].walk, input, result, reorder);
  }
  in_bulk_work = false;
  return reorder;
}

int64_t mlirguard_structured(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  int64_t reorder = run_structured(&facts);
  va_end(dynamic);
  return reorder;
}
