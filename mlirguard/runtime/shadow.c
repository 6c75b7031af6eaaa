/* Remembers the last accesses to each element, and holds each new access against them. */
#include <stdlib.h>

#include "threads.h"

/* All zero is no access: moment 0 is in every past. */
struct mark {
  moment when;
  uint32_t site;
};

/* Loops run depth first, so the oldest read that is still unordered stands for all. Threads and tasks
 * interleave, and for them the newest read is kept too. Pages that are never touched cost nothing. */
enum { WRITES, OLD_READS, NEW_READS, ROWS };

struct shadow {
  /* A cell covers 1 << grain bytes. */
  int grain;
  size_t cells;
  struct mark marks[];
};

struct whereabouts mlirguard_whereabouts[2];
bool has_raced;

static void record_whereabouts(struct whereabouts *where) {
  where->count = 0;
  for (const struct level *level = strand->level; level && where->count < MAX_LEVELS; level = level->outer)
    where->places[where->count++] = level->place;
}

void note_race(const struct buffer *buffer, const char *address, int64_t element, enum access access,
               int64_t other_site, enum access other_access, moment other_moment) {
  has_raced = true;
  note_fault((struct fault){.kind = RACE,
                            .site = state.site,
                            .related = other_site,
                            .values = {address - buffer->data, element, access == WRITE,
                                       other_access == WRITE, other_moment}},
             buffer);
}

/* A thread runs its share of a loop in order, which matters to the buffers that only it has. */
static bool is_own_earlier_turn(const struct buffer *buffer, moment when) {
  if (!running || buffer->owner != running->holdings) return false;
  for (const struct level *level = strand->level; level->is_loop; level = level->outer)
    if (level->is_shared && when < level->started) return true;
  return false;
}

static inline bool is_ordered(const struct buffer *buffer, struct mark mark) {
  return mark.when == now || mark.when <= strand->past.spans[0].last || is_in(&strand->past, mark.when) ||
         is_own_earlier_turn(buffer, mark.when);
}

/* Views may cut a buffer into elements of several sizes. */
static struct shadow *refine(struct buffer *buffer, int grain) {
  struct shadow *old = buffer->shadow;
  size_t cells = ((size_t)buffer->bytes >> grain) + 1;
  struct shadow *fine = zeroed(sizeof *fine + ROWS * cells * sizeof *fine->marks);
  fine->grain = grain;
  fine->cells = cells;
  for (size_t row = 0; old && row < ROWS; ++row)
    for (size_t cell = 0; cell < cells; ++cell)
      fine->marks[row * cells + cell] = old->marks[row * old->cells + (cell >> (old->grain - grain))];
  free(old);
  return buffer->shadow = fine;
}

static __attribute__((noinline, cold)) void report(const struct buffer *buffer, size_t cell, int64_t element,
                                                   enum access access, struct mark other, bool other_writes) {
  record_whereabouts(&mlirguard_whereabouts[0]);
  note_race(buffer, buffer->data + (cell << buffer->shadow->grain), element, access, other.site,
            other_writes ? WRITE : READ, other.when);
}

static inline bool is_shared(const struct buffer *buffer) {
  return buffer->born < private_since && !buffer->read_only && !has_raced;
}

static inline bool is_watched(const struct buffer *buffer) {
  return buffer && is_shared(buffer) && state.settings.watched[state.site];
}

/* `bytes` are whole elements. */
static inline __attribute__((always_inline)) void touch_row(struct buffer *buffer, const char *address,
                                                            int64_t bytes, int64_t element,
                                                            enum access access) {
  size_t offset = (size_t)(address - buffer->data), size = (size_t)buffer->bytes;
  /* The run may have been told to ignore an overrun, or a use after a free. */
  if (bytes <= 0 || offset > size || (size_t)bytes > size - offset || !buffer->live) return;
  struct shadow *shadow = buffer->shadow;
  int grain = __builtin_ctzll(offset | (size_t)element);
  if (!shadow || grain < shadow->grain) shadow = refine(buffer, grain);
  if (now == state.settings.recalled) record_whereabouts(&mlirguard_whereabouts[1]);
  struct mark *writes = shadow->marks, *old_reads = writes + shadow->cells, *new_reads = old_reads + shadow->cells;
  struct mark mark = {now, (uint32_t)state.site};
  size_t cell = offset >> shadow->grain, end = (offset + (size_t)bytes) >> shadow->grain;
  /* The caller may already be looking at its arguments and results. */
  if (has_returned && access == WRITE && buffer->kind != POOLED && buffer->owner != running->holdings)
    return report(buffer, cell, element, access, (struct mark){0}, false);
  for (; cell < end; ++cell) {
    /* That write was held against all else, and whatever is held against this access is against it too. */
    if (writes[cell].when == now) continue;
    if (!is_ordered(buffer, writes[cell])) return report(buffer, cell, element, access, writes[cell], true);
    bool follows_reads = is_ordered(buffer, old_reads[cell]);
    if (access == READ) {
      if (follows_reads) old_reads[cell] = mark;
      if (!follows_reads && has_threads) new_reads[cell] = mark;
    } else if (!follows_reads) {
      return report(buffer, cell, element, access, old_reads[cell], false);
    } else if (has_threads && !is_ordered(buffer, new_reads[cell])) {
      return report(buffer, cell, element, access, new_reads[cell], false);
    } else {
      writes[cell] = mark;
    }
  }
}

void touch(struct buffer *buffer, const char *address, int64_t bytes, enum access access) {
  if (is_watched(buffer))
    touch_row(buffer, address, bytes, bytes, state.settings.watched[state.site] == ATOMIC ? READ : access);
}

/* Inner loops mostly come back to elements that this moment has already written. */
static inline bool is_written_now(const struct buffer *buffer, const char *address, int64_t bytes) {
  const struct shadow *shadow = buffer->shadow;
  if (!shadow || bytes != INT64_C(1) << shadow->grain) return false;
  size_t offset = (size_t)(address - buffer->data);
  return !(offset & (size_t)(bytes - 1)) && shadow->marks[offset >> shadow->grain].when == now;
}

static __attribute__((noinline)) void touch_element(int64_t site, struct buffer *buffer, const char *address,
                                                    int64_t bytes, enum access access) {
  state.site = site;
  if (is_shared(buffer)) touch_row(buffer, address, bytes, bytes, access);
}

void mlirguard_touch_read(int64_t site, struct buffer *buffer, const char *address, int64_t bytes) {
  if (!is_written_now(buffer, address, bytes)) touch_element(site, buffer, address, bytes, READ);
}

void mlirguard_touch_write(int64_t site, struct buffer *buffer, const char *address, int64_t bytes) {
  if (!is_written_now(buffer, address, bytes)) touch_element(site, buffer, address, bytes, WRITE);
}

static void touch_loops(struct buffer *buffer, const struct nest *nest, const struct walk *walk, int64_t loop,
                        const char *address, int64_t bytes, int64_t element, enum access access) {
  if (loop == nest->loops) return touch_row(buffer, address, bytes, element, access);
  for (int64_t i = 0; i < nest->sizes[loop] && !has_raced; ++i)
    touch_loops(buffer, nest, walk, loop + 1, address + i * walk->steps[loop], bytes, element, access);
}

void touch_nest(struct buffer *buffer, const struct nest *nest, const struct walk *walk, int64_t element,
                enum access access) {
  if (!is_watched(buffer)) return;
  /* A loop whose steps leave no gap only makes the row longer. */
  struct nest rest = *nest;
  int64_t bytes = element;
  for (bool grew = true; grew;) {
    grew = false;
    for (int64_t loop = 0; loop < rest.loops; ++loop)
      if (rest.sizes[loop] > 1 && walk->steps[loop] >= 0 && walk->steps[loop] <= bytes) {
        bytes += walk->steps[loop] * (rest.sizes[loop] - 1);
        rest.sizes[loop] = 1;
        grew = true;
      }
  }
  in_bulk_work = true;
  touch_loops(buffer, &rest, walk, 0, walk->start, bytes, element, access);
  in_bulk_work = false;
}

void touch_view(const struct view *view, enum access access) {
  struct nest nest = {.loops = view->rank};
  struct walk walk = {.start = address_of(view, view->offset)};
  for (int64_t i = 0; i < view->rank; ++i) {
    nest.sizes[i] = view->sizes[i];
    walk.steps[i] = view->strides[i] * view->element;
  }
  touch_nest(view->buffer, &nest, &walk, view->element, access);
}

void forget_shadow(struct buffer *buffer) {
  free(buffer->shadow);
  buffer->shadow = NULL;
}

void end_shadow(struct buffer *buffer) {
  const struct shadow *shadow = buffer->shadow;
  bool follows_all = strand->past.count == 1 || has_raced;
  for (size_t i = 0; shadow && !follows_all && i < ROWS * shadow->cells; ++i)
    if (!is_ordered(buffer, shadow->marks[i])) {
      raise_fault((struct fault){.kind = FREE_BESIDE_USE, .related = shadow->marks[i].site}, buffer);
      break;
    }
  forget_shadow(buffer);
}
