/* A record for each buffer, and how one is found from an address. */
#include "records.h"

/* A dead record is reused only after this many later deaths. */
enum { MAX_RECORDS = 1 << 24, DEAD_KEPT = 1 << 18 };

_Thread_local struct holdings entry;
struct list unordered, dead;
int64_t bytes_held;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Those of the logical threads. */
static struct holdings *others;
static struct buffer *records;
static size_t records_used;

struct holdings *new_holdings(void) {
  struct holdings *holdings = zeroed(sizeof *holdings);
  holdings->next = others;
  return others = holdings;
}

struct list *list_of(const struct buffer *buffer) {
  if (buffer->kind == STACK) return &buffer->owner->frames;
  return buffer->kind == POOLED ? &buffer->owner->pooled : &unordered;
}

struct buffer *new_record(struct buffer facts) {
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

struct buffer *buffer_starting_at(const void *address) { return search(starts_at, address); }

struct buffer *mlirguard_find(void *allocated) {
  return state.settings.fenced ? buffer_holding(allocated) : as_buffer(allocated);
}

void forget_records(void) {
  unordered = dead = (struct list){0};
  records_used = 0;
  bytes_held = 0;
}
