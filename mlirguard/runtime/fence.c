/* Buffers that end just before pages that cannot be touched, for code that has no checks of its own. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "pool.h"
#include "runtime.h"

/* Wide enough to catch a wrong row stride too. A multiple of every page size. */
enum { FENCE_BYTES = 1 << 20, RETIRED_KEPT = 4096 };

struct pages {
  char *first;
  size_t bytes;
};

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

/* With both fences. */
static struct pages pages_of(const char *data, size_t bytes) {
  uintptr_t first = ((uintptr_t)data - CANARY_BYTES) / page_bytes() * page_bytes();
  uintptr_t end = round_up((uintptr_t)data + bytes, page_bytes());
  return (struct pages){(char *)(first - FENCE_BYTES), end - first + 2 * FENCE_BYTES};
}

char *fence_map(size_t bytes, size_t alignment) {
  if (alignment > page_bytes()) alignment = page_bytes();
  size_t used = round_up(bytes, alignment), open = round_up(used + CANARY_BYTES, page_bytes());
  char *first = map_pages(open + 2 * FENCE_BYTES);
  if (!first) return NULL;
  /* These fail once the process has too many mappings, which leaves just the canaries. */
  mprotect(first, FENCE_BYTES, PROT_NONE);
  mprotect(first + FENCE_BYTES + open, FENCE_BYTES, PROT_NONE);
  char *data = first + FENCE_BYTES + open - used;
  set_canaries(data, bytes, used - bytes);
  return data;
}

size_t fence_slack(const char *data, size_t bytes) {
  return round_up((uintptr_t)data + bytes, page_bytes()) - ((uintptr_t)data + bytes);
}

bool fence_covers(const char *data, size_t bytes, const void *address) {
  struct pages pages = pages_of(data, bytes);
  return (uintptr_t)address - (uintptr_t)pages.first < pages.bytes;
}

/* The addresses stay reserved for a while, so that a late access faults. */
void fence_retire(char *data, size_t bytes) {
  static struct pages retired[RETIRED_KEPT];
  static size_t count;
  struct pages *slot = &retired[count++ % RETIRED_KEPT];
  if (slot->first) munmap(slot->first, slot->bytes);
  *slot = pages_of(data, bytes);
  mmap(slot->first, slot->bytes, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

void fence_unmap(char *data, size_t bytes) {
  struct pages pages = pages_of(data, bytes);
  munmap(pages.first, pages.bytes);
}
