/* Races among the iterations of one linalg op, which differ in a dimension that it calls parallel. */
#include <stdlib.h>
#include <string.h>

#include "threads.h"

struct search {
  const struct nest *nest;
  uint64_t parallel;
  const struct operand *written, *walked;
  int grain;
  /* For each cell of the written range: 1 + the number of an iteration that writes it, or 0. */
  uint64_t *writers;
};

bool is_one_to_one(const struct nest *nest, const struct operand *operand) {
  const int64_t *steps = operand->walk.steps;
  for (int64_t loop = 0; loop < nest->loops; ++loop) {
    position finer = 0;
    for (int64_t other = 0; other < nest->loops; ++other)
      if (other != loop && llabs(steps[other]) <= llabs(steps[loop]))
        finer += (position)llabs(steps[other]) * (nest->sizes[other] - 1);
    if (steps[loop] && finer >= llabs(steps[loop])) return false;
  }
  return true;
}

bool are_in_step(const struct nest *nest, const struct operand *one, const struct operand *other) {
  return one->walk.start == other->walk.start && one->element == other->element &&
         !memcmp(one->walk.steps, other->walk.steps, (size_t)nest->loops * sizeof(int64_t));
}

static bool is_parallel(const struct search *search, int64_t loop) { return search->parallel >> loop & 1; }

/* Iterations are numbered by their parallel dimensions alone. */
static void describe(const struct search *search, uint64_t number, struct whereabouts *where) {
  struct place *place = where->places;
  where->count = 1;
  *place = (struct place){.site = state.site, .rank = __builtin_popcountll(search->parallel)};
  for (int64_t loop = search->nest->loops - 1, i = place->rank; loop >= 0; --loop)
    if (is_parallel(search, loop)) {
      place->indices[--i] = (int64_t)(number % (uint64_t)search->nest->sizes[loop]);
      number /= (uint64_t)search->nest->sizes[loop];
    }
}

static void visit(const struct search *search, uintptr_t address, uint64_t number) {
  const struct operand *written = search->written, *walked = search->walked;
  for (uintptr_t byte = address; byte < address + (uintptr_t)walked->element; byte += 1u << search->grain) {
    if (byte < written->low || byte >= written->high) continue;
    uint64_t *writer = &search->writers[(byte - written->low) >> search->grain];
    if (*writer && *writer != number + 1) {
      describe(search, number, &mlirguard_whereabouts[0]);
      describe(search, *writer - 1, &mlirguard_whereabouts[1]);
      return note_race(written->buffer, (const char *)byte, written->element, walked->access, state.site, WRITE, 0);
    }
    if (walked == written) *writer = number + 1;
  }
}

static void walk_from(const struct search *search, int64_t loop, uintptr_t address, uint64_t number) {
  if (loop == search->nest->loops) return visit(search, address, number);
  int64_t step = search->walked->walk.steps[loop], size = search->nest->sizes[loop];
  bool counts = is_parallel(search, loop);
  /* Where the operand stays put, two iterations tell as much as all. */
  int64_t turns = step ? size : counts && size > 1 ? 2 : 1;
  for (int64_t i = 0; i < turns && !has_raced; ++i)
    walk_from(search, loop + 1, address + (uintptr_t)(i * step), counts ? number * (uint64_t)size + (uint64_t)i : number);
}

static bool meets_itself(const struct search *search) {
  for (int64_t loop = 0; loop < search->nest->loops; ++loop)
    if (is_parallel(search, loop) && search->nest->sizes[loop] > 1 && !search->written->walk.steps[loop])
      return true;
  return !is_one_to_one(search->nest, search->written);
}

/* An operand that walks in step with the written one meets it no more than that meets itself. */
static bool may_meet(const struct search *search, const struct operand *other) {
  const struct operand *written = search->written;
  return !are_in_step(search->nest, written, other) && other->low < written->high && written->low < other->high;
}

void find_race_in_nest(const struct nest *nest, uint64_t parallel, const struct operand *operands,
                       int64_t count) {
  /* After an overrun that is ignored, the operands may span any amount of memory. */
  if (!parallel || is_ignored(RACE) || is_ignored(OUT_OF_BOUNDS)) return;
  for (const struct operand *written = operands; written < operands + count && !has_raced; ++written) {
    if (written->access != WRITE || !written->buffer || !written->buffer->live) continue;
    struct search search = {nest, parallel, written, written, 0, NULL};
    bool is_suspect = meets_itself(&search);
    uintptr_t multiples = (uintptr_t)written->element;
    for (const struct operand *other = operands; other < operands + count; ++other)
      if (may_meet(&search, other)) {
        is_suspect = true;
        multiples |= (uintptr_t)other->element | (other->low - written->low);
      }
    if (!is_suspect) continue;
    search.grain = __builtin_ctzll(multiples);
    search.writers = zeroed(((written->high - written->low) >> search.grain) * sizeof *search.writers);
    walk_from(&search, 0, (uintptr_t)written->walk.start, 0);
    for (search.walked = operands; search.walked < operands + count; ++search.walked)
      if (may_meet(&search, search.walked)) walk_from(&search, 0, (uintptr_t)search.walked->walk.start, 0);
    free(search.writers);
  }
}
