/* The lists that buffers' records are kept in, shared by the code that allocates and the code that frees. */
#ifndef MLIRGUARD_RECORDS_H
#define MLIRGUARD_RECORDS_H

#include <pthread.h>

#include "pool.h"
#include "threads.h"

struct list {
  struct buffer *oldest, *newest;
  int64_t count;
};

/* A parallel iteration's pool is the part of its thread's pool above the iteration's start. */
struct holdings {
  struct pool pool, stack;
  struct list pooled, frames;
  int64_t scope, pool_bytes, stack_bytes;
  /* Where the stack pointer of stock lowering would be. The end of a trip of a loop does not move it. */
  int64_t stack_depth;
  struct holdings *next;
};

extern _Thread_local struct holdings entry;
extern struct list unordered, dead;
extern int64_t bytes_held;
/* Only code in the LLVM dialect can start the host's threads, so only its two entry points take this. */
extern pthread_mutex_t lock;

static inline struct holdings *held(void) { return running ? running->holdings : &entry; }

static inline void append(struct list *list, struct buffer *buffer) {
  buffer->older = list->newest;
  buffer->newer = NULL;
  *(list->newest ? &list->newest->newer : &list->oldest) = buffer;
  list->newest = buffer;
  ++list->count;
}

static inline void detach(struct list *list, struct buffer *buffer) {
  *(buffer->older ? &buffer->older->newer : &list->oldest) = buffer->newer;
  *(buffer->newer ? &buffer->newer->older : &list->newest) = buffer->older;
  --list->count;
}

static inline int64_t pool_share(const struct buffer *buffer) {
  return (int64_t)round_up((size_t)buffer->bytes, ALIGNMENT);
}

struct list *list_of(const struct buffer *buffer);
/* NULL if there is no room. */
struct buffer *new_record(struct buffer facts);
struct buffer *buffer_starting_at(const void *address);
void forget_records(void);

void free_with_canaries(char *data);
void release(int64_t site, struct buffer *buffer, void *pointer, int64_t pool);

#endif
