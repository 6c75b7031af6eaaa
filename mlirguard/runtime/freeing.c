/* Whether a free is allowed, and what ends with a scope, a thread or the run. */
#include <stdlib.h>

#include "records.h"

/* What the last run's thread left behind. */
static struct holdings ended;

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

void release(int64_t site, struct buffer *buffer, void *pointer, int64_t pool) {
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
  release(site, buffer_starting_at(address), address, 0);
  pthread_mutex_unlock(&lock);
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

void end_holdings(int64_t site) {
  if (is_ignored(OUT_OF_ORDER)) move_to_heap(held());
  mlirguard_leave_iteration(site);
  mlirguard_leave_frame(site, 0);
  held()->scope = held()->stack_depth = 0;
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
  forget_records();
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
