/* Copies, transposes, broadcasts and fills, of any strides. */
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

enum { TILE = 32 };

struct loop {
  int64_t size, from, to;
};

struct copy {
  int64_t count, element;
  bool tiled;
  struct loop loops[MAX_LOOPS + 1];
};

/* Inlined with a constant `element`, the move is one instruction. */
static inline __attribute__((always_inline)) void move_each(struct loop row, const char *from, char *to,
                                                            size_t element) {
  for (int64_t i = 0; i < row.size; ++i) memmove(to + i * row.to, from + i * row.from, element);
}

static void copy_row(struct loop row, const char *from, char *to, int64_t element) {
  size_t bytes = (size_t)(row.size * element);
  /* Going forward one at a time differs from memmove only when the target starts inside the source. */
  bool runs_into_itself = (uintptr_t)to - (uintptr_t)from - 1 < bytes;
  if (row.to == element && row.from == element && !runs_into_itself) {
    memmove(to, from, bytes);
  } else if (row.to == element && row.from == 0 && (uintptr_t)from - (uintptr_t)to >= bytes) {
    memmove(to, from, (size_t)element);
    for (size_t done = (size_t)element; done < bytes; done *= 2)
      memcpy(to + done, to, done < bytes - done ? done : bytes - done);
  } else {
    switch (element) {
    case 1: move_each(row, from, to, 1); break;
    case 2: move_each(row, from, to, 2); break;
    case 4: move_each(row, from, to, 4); break;
    case 8: move_each(row, from, to, 8); break;
    default: move_each(row, from, to, (size_t)element);
    }
  }
}

static void copy_tiles(struct loop outer, struct loop inner, const char *from, char *to, int64_t element) {
  for (int64_t top = 0; top < outer.size; top += TILE)
    for (int64_t left = 0; left < inner.size; left += TILE) {
      struct loop row = {inner.size - left < TILE ? inner.size - left : TILE, inner.from, inner.to};
      for (int64_t i = top; i < outer.size && i < top + TILE; ++i)
        copy_row(row, from + i * outer.from + left * inner.from, to + i * outer.to + left * inner.to,
                 element);
    }
}

static void copy_from(const struct copy *copy, int64_t depth, const char *from, char *to) {
  struct loop loop = copy->loops[depth];
  if (depth == copy->count - 1)
    copy_row(loop, from, to, copy->element);
  else if (depth == copy->count - 2 && copy->tiled)
    copy_tiles(loop, copy->loops[depth + 1], from, to, copy->element);
  else
    for (int64_t i = 0; i < loop.size; ++i)
      copy_from(copy, depth + 1, from + i * loop.from, to + i * loop.to);
}

/* If the innermost loop jumps about in one operand, put the loop that does not next to it, and tile the two.
 */
static void plan_tiles(struct copy *copy) {
  struct loop *inner = &copy->loops[copy->count - 1];
  if (inner->to == 0) return;
  for (struct loop *loop = copy->loops; loop < inner; ++loop) {
    bool helps = (loop->from == copy->element && llabs(inner->from) > copy->element) ||
                 (loop->to == copy->element && llabs(inner->to) > copy->element);
    if (!helps || loop->to == 0) continue;
    struct loop moved = *loop;
    memmove(loop, loop + 1, (size_t)(inner - loop - 1) * sizeof *loop);
    inner[-1] = moved;
    copy->tiled = true;
    return;
  }
}

void copy_elements(const struct nest *nest, const struct walk *from, const struct walk *to, int64_t element,
                   bool may_reorder) {
  struct copy copy;
  copy.count = 1, copy.element = element, copy.tiled = false, copy.loops[0] = (struct loop){1, 0, 0};
  for (int64_t i = 0; i < nest->loops; ++i) {
    struct loop loop = {nest->sizes[i], from->steps[i], to->steps[i]}, *last = &copy.loops[copy.count - 1];
    if (loop.size <= 0) return;
    if (loop.size == 1) continue;
    if (last->size == 1 || (last->from == loop.from * loop.size && last->to == loop.to * loop.size))
      *last = (struct loop){last->size * loop.size, loop.from, loop.to};
    else
      copy.loops[copy.count++] = loop;
  }
  if (may_reorder) plan_tiles(&copy);
  copy_from(&copy, 0, from->start, to->start);
}

struct unranked {
  int64_t rank;
  const int64_t *descriptor;
};

/* MLIR's own lowering of a strided memref.copy calls this. */
EXPORT void memrefCopy(int64_t element, const struct unranked *source, const struct unranked *target) {
  struct view from = {.element = element}, to = from;
  unpack_descriptor(source->rank, source->descriptor, &from);
  unpack_descriptor(target->rank, target->descriptor, &to);
  struct nest nest = {.loops = from.rank};
  struct walk reads = {.start = address_of(&from, from.offset)},
              writes = {.start = address_of(&to, to.offset)};
  for (int64_t i = 0; i < from.rank; ++i) {
    nest.sizes[i] = from.sizes[i];
    reads.steps[i] = from.strides[i] * element;
    writes.steps[i] = to.strides[i] * element;
  }
  copy_elements(&nest, &reads, &writes, element, false);
}
