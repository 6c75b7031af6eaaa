/* Where each buffer's memory comes from. */
#include <stdlib.h>
#include <string.h>

#include "records.h"

enum { STACK_LIMIT = 256 << 20, STACK_ALIGNMENT = 16, SMALL_BYTES = 1 << 16 };
/* A request's first fact is its kind, plus this for each step of its allocator's number. */
enum { POOL_UNIT = 16 };

struct request {
  enum buffer_kind kind;
  int64_t pool, alignment, fill, bytes;
};

static struct request read_request(struct facts *facts) {
  int64_t kind = next_fact(facts);
  struct request request = {.kind = (enum buffer_kind)(kind % POOL_UNIT), .pool = kind / POOL_UNIT};
  request.alignment = next_fact(facts);
  int64_t first = next_fact(facts), second = next_fact(facts);
  request.fill = state.settings.refill ? second : first;
  return request;
}

static int64_t read_bytes(struct facts *facts) {
  int64_t element = next_fact(facts), rank = next_fact(facts), sizes[MAX_RANK];
  /* Exact up to 2^53, which is past any limit, and it cannot wrap. */
  double last = (double)next_fact(facts);
  bool empty = false;
  for (int64_t i = 0; i < rank; ++i) {
    if ((sizes[i] = next_fact(facts)) < 0)
      stop_with((struct fault){.kind = NEGATIVE_SIZE, .values = {sizes[i]}});
    empty |= sizes[i] == 0;
  }
  for (int64_t i = 0; i < rank; ++i) {
    int64_t stride = next_fact(facts);
    if (stride > 0) last += (double)stride * (double)(sizes[i] - 1);
  }
  double bytes = empty || last < 0 ? 0 : (last + 1) * (double)element;
  return bytes < 0x1p62 ? (int64_t)bytes : INT64_C(1) << 62;
}

static enum storage storage_for(enum buffer_kind kind, int64_t pool) {
  /* Logical threads take turns, and so do the pools after the first: no one stack can serve them. */
  if (running || pool > 1) return state.settings.fenced ? FENCED : FROM_MALLOC;
  if (kind == POOLED && state.settings.user_alloc) return FROM_USER;
  if (state.settings.fenced) return FENCED;
  if (kind == STACK) return IN_STACK;
  /* A bump allocator cannot take frees in any order, nor keep a freed buffer's contents. */
  return kind == POOLED && !is_ignored(OUT_OF_ORDER) && !is_ignored(USE_AFTER_FREE) ? IN_POOL : FROM_MALLOC;
}

/* The address that malloc gave is kept below the first canary. */
static char *malloc_with_canaries(size_t bytes, size_t alignment) {
  if (alignment < ALIGNMENT) alignment = ALIGNMENT;
  char *whole = malloc(sizeof whole + alignment + bytes + 2 * CANARY_BYTES);
  if (!whole) return NULL;
  char *data = (char *)round_up((uintptr_t)whole + sizeof whole + CANARY_BYTES, alignment);
  memcpy(data - CANARY_BYTES - sizeof whole, &whole, sizeof whole);
  set_canaries(data, bytes, CANARY_BYTES);
  return data;
}

void free_with_canaries(char *data) {
  char *whole;
  memcpy(&whole, data - CANARY_BYTES - sizeof whole, sizeof whole);
  free(whole);
}

static char *obtain(enum storage storage, size_t bytes, size_t alignment) {
  switch (storage) {
  case IN_POOL: return pool_push(&held()->pool, bytes, alignment);
  case IN_STACK: return pool_push(&held()->stack, bytes, alignment);
  case FENCED: return fence_map(bytes, alignment);
  /* Empty buffers need addresses of their own too: deallocation compares them. */
  case FROM_USER: return state.settings.user_alloc(bytes ? bytes : 1);
  default: return malloc_with_canaries(bytes, alignment);
  }
}

static void grow_stack(int64_t site, int64_t bytes) {
  if ((held()->stack_depth += (int64_t)round_up((size_t)bytes, STACK_ALIGNMENT)) > state.stack_peak) {
    state.stack_peak = held()->stack_depth;
    state.stack_site = site;
  }
  if ((held()->stack_bytes += bytes + ALIGNMENT) > STACK_LIMIT &&
      held()->stack_depth > state.settings.stack_limit)
    stop_with((struct fault){.kind = STACK_OVERFLOW});
}

static struct buffer *allocate(int64_t site, struct request request) {
  struct fault no_memory = {.kind = OUT_OF_MEMORY, .values = {request.bytes}};
  if (request.kind == STACK && request.bytes >= 0) grow_stack(site, request.bytes);
  if (request.bytes < 0 || request.bytes > state.settings.memory_limit - bytes_held) stop_with(no_memory);
  enum storage storage = storage_for(request.kind, request.pool);
  char *data = obtain(storage, (size_t)request.bytes, (size_t)request.alignment);
  struct buffer facts = {
      .data = data, .bytes = request.bytes, .site = site, .kind = request.kind, .storage = storage};
  struct buffer *buffer = data ? new_record(facts) : NULL;
  if (!buffer) stop_with(no_memory);
  buffer->pool = request.pool;
  in_bulk_work = request.bytes > SCRATCH_BYTES;
  memset(data, (int)request.fill, (size_t)request.bytes);
  in_bulk_work = false;
  bytes_held += request.bytes;
  state.allocations += request.kind != STACK;
  if (request.kind == POOLED && (held()->pool_bytes += pool_share(buffer)) > state.pool_peak)
    state.pool_peak = held()->pool_bytes;
  return buffer;
}

static struct request read_sized_request(int64_t site, va_list *dynamic) {
  struct facts facts = facts_of(site, dynamic);
  struct request request = read_request(&facts);
  request.bytes = read_bytes(&facts);
  return request;
}

struct buffer *mlirguard_alloc(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct request request = read_sized_request(site, &dynamic);
  va_end(dynamic);
  return allocate(site, request);
}

void *mlirguard_malloc(int64_t site, int64_t bytes) {
  struct facts facts = facts_of(site, NULL);
  struct request request = read_request(&facts);
  request.bytes = bytes;
  pthread_mutex_lock(&lock);
  char *data = allocate(site, request)->data;
  pthread_mutex_unlock(&lock);
  return data;
}

struct buffer *mlirguard_borrow(int64_t site, char *data, int64_t bytes, bool read_only) {
  enum storage storage = data                                             ? NOT_OURS
                         : state.settings.fenced || bytes > SMALL_BYTES ? FENCED
                                                                          : FROM_MALLOC;
  if (!data && !(data = obtain(storage, (size_t)bytes, ALIGNMENT))) return NULL;
  if (storage == FROM_MALLOC) memset(data, 0, (size_t)bytes);
  return new_record((struct buffer){.data = data,
                                    .bytes = bytes,
                                    .site = site,
                                    .read_only = read_only,
                                    .kind = BORROWED,
                                    .storage = storage});
}

struct buffer *mlirguard_global(int64_t site, char *data) {
  int64_t *words = (int64_t *)state.settings.sites + site;
  if (!words[2]) words[2] = (int64_t)mlirguard_borrow(site, data, words[0], words[1]);
  return (struct buffer *)words[2];
}

struct buffer *mlirguard_adopt(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  char *data = (char *)next_fact(&facts);
  int64_t bytes = next_fact(&facts), read_only = next_fact(&facts), is_new = next_fact(&facts);
  va_end(dynamic);
  if (!data) return NULL;
  /* A loop or a repeated call gets the same memory again. The newest record is the one that is found. */
  struct buffer *buffer = unordered.newest;
  while (buffer && (buffer->data != data || buffer->site != site || buffer->bytes != bytes))
    buffer = buffer->older;
  if (!buffer && !(buffer = mlirguard_borrow(site, data, bytes, read_only))) return NULL;
  detach(&unordered, buffer);
  append(&unordered, buffer);
  if (is_new) {
    forget_shadow(buffer);
    buffer->born = now;
    buffer->owner = held();
  }
  return buffer;
}

/* To the pool this is a free and then an allocation, with the contents carried over. */
struct buffer *mlirguard_realloc(int64_t site, void *allocated, ...) {
  va_list dynamic;
  va_start(dynamic, allocated);
  struct request request = read_sized_request(site, &dynamic);
  va_end(dynamic);
  struct buffer *old = as_buffer(allocated);
  size_t kept = !old || !old->live ? 0 : (size_t)(old->bytes < request.bytes ? old->bytes : request.bytes);
  char *saved = malloc(kept + 1);
  if (!saved) stop_with((struct fault){.kind = OUT_OF_MEMORY, .values = {request.bytes}});
  if (kept) memcpy(saved, old->data, kept);
  release(site, old, allocated, 0);
  struct buffer *buffer = allocate(site, request);
  memcpy(buffer->data, saved, kept);
  free(saved);
  return buffer;
}
