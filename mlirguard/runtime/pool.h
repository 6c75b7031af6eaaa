/* A bump allocator that frees newest first, and the canaries that frame its buffers. */
#ifndef MLIRGUARD_POOL_H
#define MLIRGUARD_POOL_H

#include <stdbool.h>
#include <stddef.h>

enum { ALIGNMENT = 64, CANARY_BYTES = 64, CANARY = 0xCA };

struct block;

/* All zero is an empty pool. */
struct pool {
  struct block *block;
  char *top;
};

static inline size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

/* A buffer between two canaries, aligned to ALIGNMENT or to a greater power of two. NULL if out of memory. */
char *pool_push(struct pool *pool, size_t bytes, size_t alignment);
/* Give back `data`, and everything pushed after it. */
void pool_pop(struct pool *pool, char *data);
void pool_destroy(struct pool *pool);

/* The canaries take CANARY_BYTES before `data`, and `after` bytes behind its end. */
void set_canaries(char *data, size_t bytes, size_t after);
/* If a canary is damaged, say where its first wrong byte lies, counted from `data`. */
bool find_damage(const char *data, size_t bytes, size_t after, ptrdiff_t *offset);

/* Zeroed pages that cost nothing until they are touched. NULL if out of memory. */
char *map_pages(size_t bytes);

#endif
