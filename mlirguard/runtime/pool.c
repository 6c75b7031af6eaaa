#define _GNU_SOURCE
#include "pool.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { FIRST_BLOCK_BYTES = 1 << 20, HUGE_PAGE_BYTES = 2 << 20, LARGE_BLOCK_BYTES = 256 << 20 };

/* Emptied blocks stay linked above the current one, so a loop at a block's edge maps nothing. */
struct block {
  struct block *below, *above;
  size_t bytes;
};

char *map_pages(size_t bytes) {
  char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages == MAP_FAILED ? NULL : pages;
}

static char *block_end(const struct block *block) { return (char *)block + block->bytes; }

static void unmap_upward(struct block *block) {
  while (block) {
    struct block *above = block->above;
    munmap(block, block->bytes);
    block = above;
  }
}

/* Untouched pages are free, but each block's unused end has often been touched. So there are few blocks. */
static size_t usual_bytes_after(const struct block *block) {
  if (!block) return FIRST_BLOCK_BYTES;
  size_t ample = 16 * block->bytes < LARGE_BLOCK_BYTES ? 16 * block->bytes : LARGE_BLOCK_BYTES;
  return ample > 2 * block->bytes ? ample : 2 * block->bytes;
}

static bool grow(struct pool *pool, size_t needed) {
  struct block *current = pool->block, *next = current ? current->above : NULL;
  needed += sizeof(struct block);
  if (!next || next->bytes < needed) {
    size_t least = round_up(needed, FIRST_BLOCK_BYTES), bytes = usual_bytes_after(current);
    if (bytes < least) bytes = least;
    struct block *fresh = (struct block *)map_pages(bytes);
    if (!fresh) fresh = (struct block *)map_pages(bytes = least);
    if (!fresh) return false;
    if (bytes >= HUGE_PAGE_BYTES) madvise(fresh, bytes, MADV_HUGEPAGE);
    unmap_upward(next);
    *(next = fresh) = (struct block){.below = current, .bytes = bytes};
    if (current) current->above = next;
  }
  pool->block = next;
  pool->top = (char *)(next + 1);
  return true;
}

char *pool_push(struct pool *pool, size_t bytes, size_t alignment) {
  if (bytes > SIZE_MAX / 4) return NULL;
  if (alignment < ALIGNMENT) alignment = ALIGNMENT;
  size_t needed = alignment + bytes + 2 * CANARY_BYTES;
  bool fits = pool->block && (size_t)(block_end(pool->block) - pool->top) >= needed;
  if (!fits && !grow(pool, needed)) return NULL;
  char *data = (char *)round_up((uintptr_t)pool->top + CANARY_BYTES, alignment);
  pool->top = data + bytes + CANARY_BYTES;
  set_canaries(data, bytes, CANARY_BYTES);
  return data;
}

void pool_pop(struct pool *pool, char *data) {
  while ((uintptr_t)data - (uintptr_t)pool->block >= pool->block->bytes) pool->block = pool->block->below;
  pool->top = data - CANARY_BYTES;
}

void pool_destroy(struct pool *pool) {
  struct block *first = pool->block;
  while (first && first->below) first = first->below;
  unmap_upward(first);
  *pool = (struct pool){0};
}

void set_canaries(char *data, size_t bytes, size_t after) {
  memset(data - CANARY_BYTES, CANARY, CANARY_BYTES);
  memset(data + bytes, CANARY, after);
}

static bool differs(const char *data, ptrdiff_t from, size_t count, ptrdiff_t *offset) {
  const unsigned char *canary = (const unsigned char *)data + from;
  if (count == 0 || (canary[0] == CANARY && memcmp(canary, canary + 1, count - 1) == 0)) return false;
  for (*offset = from; *canary == CANARY; ++canary) ++*offset;
  return true;
}

bool find_damage(const char *data, size_t bytes, size_t after, ptrdiff_t *offset) {
  return differs(data, (ptrdiff_t)bytes, after, offset) || differs(data, -CANARY_BYTES, CANARY_BYTES, offset);
}
