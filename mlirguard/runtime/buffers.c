/* The life of each buffer: where its memory comes from, and whether a free is allowed. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "threads.h"

/* A dead record is reused only after this many later deaths. */
enum { MAX_RECORDS = 1 << 24, DEAD_KEPT = 1 << 18, STACK_LIMIT = 256 << 20, SMALL_BYTES = 1 << 16 };
enum { STACK_ALIGNMENT = 16 };
/* A request's first fact is its kind, plus this for each step of its allocator's number. */
enum { POOL_UNIT = 16 };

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

static _Thread_local struct holdings entry;
/* Those of the logical threads. */
static struct holdings *others;
/* What the last run's thread left behind. */
static struct holdings ended;
static struct buffer *records;
static size_t records_used;
static struct list unordered, dead;
static int64_t bytes_held;
/* Only code in the LLVM dialect can start threads, so only its two entry points take this. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct holdings *held(void) { return running ? running->holdings : &entry; }

static void append(struct list *list, struct buffer *buffer) {
  buffer->older = list->newest;
  buffer->newer = NULL;
  *(list->newest ? &list->newest->newer : &list->oldest) = buffer;
  list->newest = buffer;
  ++list->count;
}

static void detach(struct list *list, struct buffer *buffer) {
  *(buffer->older ? &buffer->older->newer : &list->oldest) = buffer->newer;
  *(buffer->newer ? &buffer->newer->older : &list->newest) = buffer->older;
  --list->count;
}

static struct list *list_of(const struct buffer *buffer) {
  if (buffer->kind == STACK) return &buffer->owner->frames;
  return buffer->kind == POOLED ? &buffer->owner->pooled : &unordered;
}

/* NULL if there is no room. */
static struct buffer *new_record(struct buffer facts) {
  struct buffer *buffer;
  if (dead.count > DEAD_KEPT) {
    detach(&dead, buffer = dead.oldest);
  } else {
    if (!records) records = (struct buffer *)map_pages(MAX_RECORDS * sizeof *records);
    if (!records || records_used == MAX_RECORDS) return NULL;
    buffer = &records[records_used++];
  }
  *buffer = facts;
  buffer->live = true;
  buffer->scope = held()->scope;
  buffer->owner = held();
  buffer->born = facts.kind == BORROWED ? 0 : now;
  append(list_of(buffer), buffer);
  return buffer;
}

struct buffer *as_buffer(const void *allocated) {
  uintptr_t distance = (uintptr_t)allocated - (uintptr_t)records;
  return distance < records_used * sizeof *records ? (struct buffer *)allocated : NULL;
}

static bool is_near(const struct buffer *buffer, const void *address) {
  return buffer->storage == FENCED && fence_covers(buffer->data, (size_t)buffer->bytes, address);
}

static bool starts_at(const struct buffer *buffer, const void *address) { return buffer->data == address; }

static bool holds(const struct buffer *buffer, const void *address) {
  return starts_at(buffer, address) ||
         (uintptr_t)address - (uintptr_t)buffer->data < (uintptr_t)buffer->bytes;
}

typedef bool matcher(const struct buffer *, const void *);

static struct buffer *search_two(const struct list *first, const struct list *second, matcher *matches,
                                 const void *address) {
  const struct list *lists[] = {first, second};
  for (int i = 0; i < 2; ++i)
    for (struct buffer *buffer = lists[i]->newest; buffer; buffer = buffer->older)
      if (matches(buffer, address)) return buffer;
  return NULL;
}

static struct buffer *search(matcher *matches, const void *address) {
  struct buffer *found = search_two(&entry.pooled, &entry.frames, matches, address);
  for (const struct holdings *other = others; other && !found; other = other->next)
    found = search_two(&other->pooled, &other->frames, matches, address);
  return found ? found : search_two(&unordered, &dead, matches, address);
}

struct buffer *buffer_near(const void *address) { return search(is_near, address); }

struct buffer *buffer_holding(const void *address) { return search(holds, address); }

struct buffer *mlirguard_find(void *allocated) {
  return state.settings.fenced ? buffer_holding(allocated) : as_buffer(allocated);
}

/* ---- Allocating ---- */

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

static void free_with_canaries(char *data) {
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

static int64_t pool_share(const struct buffer *buffer) {
  return (int64_t)round_up((size_t)buffer->bytes, ALIGNMENT);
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

/* ---- Freeing ---- */

static bool is_damaged(const struct buffer *buffer, struct fault *fault) {
  if (buffer->storage == FROM_USER || buffer->storage == NOT_OURS) return false;
  size_t bytes = (size_t)buffer->bytes;
  size_t after = buffer->storage == FENCED ? fence_slack(buffer->data, bytes) : CANARY_BYTES;
  ptrdiff_t offset;
  if (!find_damage(buffer->data, bytes, after, &offset)) return false;
  *fault = (struct fault){.kind = DAMAGED_CANARY, .values = {offset}};
  return true;
}

static void give_back(const struct buffer *buffer) {
  if (buffer->storage == IN_POOL) pool_pop(&buffer->owner->pool, buffer->data);
  if (buffer->storage == IN_STACK) pool_pop(&held()->stack, buffer->data);
  if (buffer->storage == FROM_USER) state.settings.user_free(buffer->data);
  if (is_ignored(USE_AFTER_FREE)) return;
  if (buffer->storage == FENCED) fence_retire(buffer->data, (size_t)buffer->bytes);
  if (buffer->storage == FROM_MALLOC) free_with_canaries(buffer->data);
  bytes_held -= buffer->bytes;
}

static void retire(int64_t site, struct buffer *buffer) {
  struct fault damage;
  if (is_damaged(buffer, &damage)) raise_fault(damage, buffer);
  trace(buffer, false);
  end_shadow(buffer);
  if (buffer->kind == POOLED) buffer->owner->pool_bytes -= pool_share(buffer);
  if (buffer->kind == STACK) held()->stack_bytes -= buffer->bytes + ALIGNMENT;
  give_back(buffer);
  detach(list_of(buffer), buffer);
  append(&dead, buffer);
  buffer->live = false;
  buffer->freed_at = site;
}

static const struct buffer *newest_above(const struct buffer *buffer) {
  const struct buffer *newest = held()->pooled.newest;
  while (newest->pool != buffer->pool) newest = newest->older;
  return newest == buffer ? NULL : newest;
}

static void release(int64_t site, struct buffer *buffer, void *pointer, int64_t pool) {
  state.site = site;
  if (!buffer && state.settings.foreign) {
    free(pointer);
  } else if (!buffer || buffer->kind == STACK || buffer->kind == BORROWED) {
    raise_fault((struct fault){.kind = INVALID_FREE}, buffer);
  } else if (!buffer->live) {
    raise_fault((struct fault){.kind = DOUBLE_FREE, .related = buffer->freed_at}, buffer);
  } else {
    if (buffer->pool != pool)
      raise_fault((struct fault){.kind = INVALID_FREE, .values = {1, buffer->pool, pool}}, buffer);
    if (buffer->kind == POOLED && (buffer->owner != held() || buffer->scope != held()->scope))
      raise_fault((struct fault){.kind = OUT_OF_ORDER}, buffer);
    else if (buffer->kind == POOLED && newest_above(buffer))
      raise_fault((struct fault){.kind = OUT_OF_ORDER, .related = newest_above(buffer)->site}, buffer);
    retire(site, buffer);
  }
}

void mlirguard_free(int64_t site, void *allocated) { release(site, as_buffer(allocated), allocated, 0); }

void mlirguard_free_to_pool(int64_t site, void *allocated) {
  struct facts facts = facts_of(site, NULL);
  release(site, as_buffer(allocated), allocated, next_fact(&facts));
}

void mlirguard_free_address(int64_t site, void *address) {
  if (!address) return;
  pthread_mutex_lock(&lock);
  release(site, search(starts_at, address), address, 0);
  pthread_mutex_unlock(&lock);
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

void mlirguard_free_unless_retained(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  int64_t count = next_fact(&facts), retained = next_fact(&facts);
  int64_t *owned = (int64_t *)mlirguard_scratch[INDEX_SLOT];
  for (int64_t i = 0; i < count; ++i) {
    int64_t allocated = next_fact(&facts);
    owned[i] = next_fact(&facts) ? allocated : 0;
  }
  int64_t *kept = owned + count;
  for (int64_t r = 0; r < retained; ++r) {
    kept[r] = next_fact(&facts);
    mlirguard_scratch[MASK_SLOT][r] = false;
    for (int64_t i = 0; i < count; ++i) mlirguard_scratch[MASK_SLOT][r] |= owned[i] == kept[r];
  }
  va_end(dynamic);
  for (int64_t i = 0; i < count; ++i) {
    bool spared = !owned[i];
    for (int64_t r = 0; r < retained; ++r) spared |= owned[i] == kept[r];
    for (int64_t earlier = 0; earlier < i; ++earlier) spared |= owned[i] == owned[earlier];
    if (!spared) mlirguard_free(site, (void *)owned[i]);
  }
}

/* ---- Scopes ---- */

int64_t mlirguard_enter_frame(void) { return held()->frames.count; }

void mlirguard_leave_frame(int64_t site, int64_t mark) {
  state.site = site;
  while (held()->frames.count > mark) retire(site, held()->frames.newest);
}

int64_t mlirguard_save_stack(void) { return held()->stack_depth; }

void mlirguard_restore_stack(int64_t site, int64_t depth) {
  state.site = site;
  held()->stack_depth = depth;
}

static void note_leak(int64_t loop, const struct buffer *buffer) {
  for (int64_t i = 0; i < state.fault_count; ++i)
    if (state.faults[i].kind == LEAK && state.faults[i].origin == buffer->site) {
      ++state.faults[i].values[0];
      return;
    }
  note_fault((struct fault){.kind = LEAK, .site = loop, .values = {1}}, buffer);
}

void mlirguard_enter_iteration(void) { ++held()->scope; }

/* What is left in the iteration's pool is a leak, and no longer in the way of the outer pool's frees. */
void mlirguard_leave_iteration(int64_t site) {
  state.site = site;
  while (held()->pooled.newest && held()->pooled.newest->scope == held()->scope) {
    note_leak(site, held()->pooled.newest);
    retire(site, held()->pooled.newest);
  }
  --held()->scope;
}

static void move_to_heap(struct holdings *holdings) {
  while (holdings->pooled.oldest) {
    struct buffer *buffer = holdings->pooled.oldest;
    detach(&holdings->pooled, buffer);
    buffer->kind = HEAP;
    append(&unordered, buffer);
  }
  holdings->pool_bytes = 0;
}

struct holdings *new_holdings(void) {
  struct holdings *holdings = zeroed(sizeof *holdings);
  holdings->next = others;
  return others = holdings;
}

void end_holdings(int64_t site) {
  if (is_ignored(OUT_OF_ORDER)) move_to_heap(held());
  mlirguard_leave_iteration(site);
  mlirguard_leave_frame(site, 0);
  held()->scope = 0;
}

/* The memory stays mapped: a result may lie in it. */
void hand_over_pooled_buffers(void) {
  move_to_heap(&entry);
  ended = entry;
}

void forget_buffers(void) {
  for (struct buffer *buffer = unordered.oldest; buffer; buffer = buffer->newer) {
    forget_shadow(buffer);
    if (buffer->storage == FROM_MALLOC) free_with_canaries(buffer->data);
    if (buffer->storage == FENCED) fence_unmap(buffer->data, (size_t)buffer->bytes);
  }
  pool_destroy(&ended.pool);
  pool_destroy(&ended.stack);
  unordered = dead = (struct list){0};
  records_used = 0;
  bytes_held = 0;
}

void mlirguard_audit(void) {
  struct fault damage;
  for (const struct buffer *buffer = unordered.oldest; buffer; buffer = buffer->newer) {
    if (is_damaged(buffer, &damage)) note_fault(damage, buffer);
    if (buffer->kind == HEAP && !buffer->returned) note_leak(0, buffer);
    if (buffer->pool && buffer->returned)
      note_fault((struct fault){.kind = OUT_OF_ORDER, .site = buffer->site, .values = {1}}, buffer);
  }
}
