/* Which moments happen before the present one, through parallel loops and locks. */
#include <stdlib.h>
#include <string.h>

#include "threads.h"

/* Keys that share a lock order more than they should, which can only hide a race. */
enum { LOCKS = 251 };

static struct strand entry_strand = {.past = {.count = 1}};
static struct past locks[LOCKS];
static struct level *spare_levels;

moment now, private_since;
struct strand *strand = &entry_strand;

void *zeroed(size_t bytes) {
  void *memory = calloc(bytes ? bytes : 1, 1);
  if (!memory) stop_with((struct fault){.kind = OUT_OF_MEMORY, .values = {(int64_t)bytes}});
  return memory;
}

void copy_past(struct past *to, const struct past *from) {
  to->count = from->count;
  for (int i = 0; i < from->count; ++i) to->spans[i] = from->spans[i];
}

/* The span starts no earlier than any that the past has. */
static inline void append_span(struct past *past, struct span span) {
  if (past->count && span.first <= past->spans[past->count - 1].last + 1) {
    if (span.last > past->spans[past->count - 1].last) past->spans[past->count - 1].last = span.last;
    return;
  }
  if (past->count == MAX_SPANS) {
    /* The oldest hole is given up, and with it the races against the accesses in there. */
    past->spans[1].first = past->spans[0].first;
    memmove(past->spans, past->spans + 1, (size_t)--past->count * sizeof span);
  }
  past->spans[past->count++] = span;
}

void join_past(struct past *into, const struct past *other) {
  struct past own;
  copy_past(&own, into);
  into->count = 0;
  for (int i = 0, j = 0; i < own.count || j < other->count;) {
    bool is_own = j == other->count || (i < own.count && own.spans[i].first < other->spans[j].first);
    append_span(into, is_own ? own.spans[i++] : other->spans[j++]);
  }
}

void tick(void) {
  if (++now == UINT32_MAX) stop_with((struct fault){.kind = TOO_MANY_MOMENTS});
  append_span(&strand->past, (struct span){now, now});
  const struct level *level = strand->level;
  private_since = has_tasks ? UINT32_MAX : !level ? 0 : level->is_loop ? level->started : UINT32_MAX;
}

void mlirguard_begin_loop(int64_t site) {
  struct facts facts = facts_of(site, NULL);
  struct level *level = spare_levels ? spare_levels : zeroed(sizeof *level);
  spare_levels = level->outer;
  level->outer = strand->level;
  level->place.site = site;
  level->is_loop = true;
  level->is_shared = next_fact(&facts);
  level->after.count = 0;
  copy_past(&level->before, &strand->past);
  strand->level = level;
}

void mlirguard_next_iteration(int64_t site, ...) {
  struct level *level = strand->level;
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  level->place.rank = next_fact(&facts);
  for (int64_t i = 0; i < level->place.rank; ++i) level->place.indices[i] = next_fact(&facts);
  va_end(dynamic);
  /* A team of one has nobody to share with. */
  if (!level->is_shared || mlirguard_team_size() > 1) {
    join_past(&level->after, &strand->past);
    copy_past(&strand->past, &level->before);
  }
  level->started = now + 1;
  tick();
}

void mlirguard_end_loop(void) {
  struct level *level = strand->level;
  join_past(&strand->past, &level->after);
  strand->level = level->outer;
  level->outer = spare_levels;
  spare_levels = level;
  tick();
}

void mlirguard_synchronize(int64_t key) {
  struct past *lock = &locks[(uint64_t)key % LOCKS];
  join_past(&strand->past, lock);
  copy_past(lock, &strand->past);
  tick();
}

void forget_order(void) {
  entry_strand = (struct strand){.past = {.count = 1}};
  for (int i = 0; now && i < LOCKS; ++i) locks[i].count = 0;
  strand = &entry_strand;
  now = private_since = 0;
  has_raced = false;
}
