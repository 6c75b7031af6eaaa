/* Checks of single elements, whole views and claimed layouts. */
#include <string.h>

#include "threads.h"

void unpack_descriptor(int64_t rank, const int64_t *descriptor, struct view *view) {
  if (rank < 0 || rank > MAX_RANK) stop_with((struct fault){.kind = WRONG_LAYOUT, .values = {rank}});
  view->rank = rank;
  view->buffer = as_buffer((void *)descriptor[0]);
  view->base = (uintptr_t)descriptor[1];
  view->offset = descriptor[2];
  memcpy(view->sizes, descriptor + 3, (size_t)rank * sizeof *descriptor);
  memcpy(view->strides, descriptor + 3 + rank, (size_t)rank * sizeof *descriptor);
}

void read_view(struct facts *facts, struct view *view) {
  view->rank = next_fact(facts);
  view->element = next_fact(facts);
  if (view->rank == UNRANKED) {
    int64_t rank = next_fact(facts);
    unpack_descriptor(rank, (const int64_t *)next_fact(facts), view);
    return;
  }
  view->buffer = as_buffer((void *)next_fact(facts));
  view->base = (uintptr_t)next_fact(facts);
  view->offset = next_fact(facts);
  for (int64_t i = 0; i < view->rank; ++i) view->sizes[i] = next_fact(facts);
  for (int64_t i = 0; i < view->rank; ++i) view->strides[i] = next_fact(facts);
}

static int64_t clamp(position value) {
  const int64_t limit = INT64_C(1) << 62;
  return value < -limit ? -limit : value > limit ? limit : (int64_t)value;
}

/* From the start of the view's buffer. */
static int64_t byte_of(const struct view *view, position element) {
  return clamp((int64_t)(view->base - (uintptr_t)view->buffer->data) +
               (position)clamp(element) * view->element);
}

static bool is_inside(const struct view *view, position first, position last) {
  return byte_of(view, first) >= 0 && byte_of(view, last + 1) <= view->buffer->bytes;
}

void check_span(const struct view *view, position first, position last, enum access access) {
  struct buffer *buffer = view->buffer;
  if (!buffer) return;
  bool writes = access == WRITE;
  if (!buffer->live)
    raise_fault((struct fault){.kind = USE_AFTER_FREE, .related = buffer->freed_at, .values = {writes}},
                buffer);
  if (!is_inside(view, first, last)) {
    int64_t from = byte_of(view, first), bytes = clamp((position)byte_of(view, last + 1) - from);
    raise_fault((struct fault){.kind = OUT_OF_BOUNDS, .values = {from, bytes, writes}}, buffer);
  }
  if (writes && buffer->read_only) raise_fault((struct fault){.kind = READ_ONLY_WRITE}, buffer);
  trace(buffer, writes);
  buffer->written |= writes;
}

void check_index(const struct view *view, int64_t dimension, position index, position element,
                 enum access access) {
  if (index >= 0 && index < view->sizes[dimension]) return;
  int64_t byte = view->buffer ? byte_of(view, element) : 0;
  raise_fault(
      (struct fault){.kind = BAD_INDEX,
                     .values = {dimension, clamp(index), view->sizes[dimension], access == WRITE, byte}},
      view->buffer);
}

void mlirguard_check_element(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  enum access access = (enum access)next_fact(&facts);
  struct view view;
  read_view(&facts, &view);
  int64_t indices[MAX_RANK];
  position element = view.offset;
  for (int64_t i = 0; i < view.rank; ++i)
    element += clamp((position)(indices[i] = next_fact(&facts)) * view.strides[i]);
  va_end(dynamic);
  check_span(&view, element, element, access);
  for (int64_t i = 0; i < view.rank; ++i) check_index(&view, i, indices[i], element, access);
  touch(view.buffer, address_of(&view, element), view.element, access);
}

void mlirguard_check_address(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  enum access access = (enum access)next_fact(&facts);
  struct view view = {.buffer = as_buffer((void *)next_fact(&facts)), .element = 1};
  view.base = (uintptr_t)next_fact(&facts);
  uint64_t bytes = (uint64_t)next_fact(&facts);
  va_end(dynamic);
  if (!bytes) return;
  if (!view.buffer) {
    view.buffer = buffer_holding((void *)view.base);
    /* A library may have memory of its own, even where a freed buffer was. */
    bool may_be_foreign = state.settings.foreign && (!view.buffer || !view.buffer->live);
    if (may_be_foreign || as_buffer((void *)view.base)) stop_with((struct fault){.kind = UNKNOWN_MEMORY});
  }
  if (!view.buffer)
    raise_fault((struct fault){.kind = OUT_OF_BOUNDS, .values = {0, clamp(bytes), access == WRITE}}, NULL);
  check_span(&view, 0, (position)bytes - 1, access);
  touch(view.buffer, (const char *)view.base, (int64_t)bytes, access);
}

void mlirguard_require_record(int64_t site, void *allocated) {
  state.site = site;
  if (!as_buffer(allocated)) stop_with((struct fault){.kind = UNKNOWN_MEMORY});
}

static bool is_empty(const struct view *view) {
  for (int64_t i = 0; i < view->rank; ++i)
    if (view->sizes[i] <= 0) return true;
  return false;
}

static void find_ends(const struct view *view, position *first, position *last) {
  *first = *last = view->offset;
  for (int64_t i = 0; i < view->rank; ++i)
    *(view->strides[i] < 0 ? first : last) += clamp((position)view->strides[i] * (view->sizes[i] - 1));
}

void mlirguard_check_view(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  enum access access = (enum access)next_fact(&facts);
  struct view view;
  read_view(&facts, &view);
  va_end(dynamic);
  if (is_empty(&view)) return;
  position first, last;
  find_ends(&view, &first, &last);
  check_span(&view, first, last, access);
  touch_view(&view, access);
}

int64_t mlirguard_view_is_sound(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  bool writes = next_fact(&facts) == WRITE;
  struct view view;
  read_view(&facts, &view);
  va_end(dynamic);
  if (!view.buffer || !view.buffer->live || is_empty(&view) || (writes && view.buffer->read_only)) return 0;
  position first, last;
  find_ends(&view, &first, &last);
  trace(view.buffer, writes);
  view.buffer->written |= writes;
  return is_inside(&view, first, last);
}

static void report_layout(const struct view *view) {
  struct fault fault = {.kind = WRONG_LAYOUT, .values = {view->rank, view->offset}};
  memcpy(fault.values + 2, view->sizes, (size_t)view->rank * sizeof *view->sizes);
  memcpy(fault.values + 2 + view->rank, view->strides, (size_t)view->rank * sizeof *view->strides);
  raise_fault(fault, view->buffer);
}

static bool meets_claim(struct facts *facts, int64_t actual, int64_t dense) {
  enum claim claim = (enum claim)next_fact(facts);
  int64_t value = next_fact(facts);
  return claim == ANY || actual == (claim == DENSE ? dense : value);
}

/* Offsets and strides count only where they move an access. */
static bool has_claimed_layout(struct facts *facts, const struct view *view) {
  if (next_fact(facts) != view->rank) return false;
  bool empty = is_empty(view), holds = meets_claim(facts, view->offset, 0) || empty;
  for (int64_t i = 0; i < view->rank; ++i) holds &= meets_claim(facts, view->sizes[i], 0);
  for (int64_t i = 0; i < view->rank; ++i) {
    uint64_t dense = 1;
    for (int64_t inner = i + 1; inner < view->rank; ++inner) dense *= (uint64_t)view->sizes[inner];
    holds &= meets_claim(facts, view->strides[i], (int64_t)dense) || empty || view->sizes[i] == 1;
  }
  return holds;
}

void mlirguard_check_layout(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  struct view view;
  read_view(&facts, &view);
  bool holds = has_claimed_layout(&facts, &view);
  va_end(dynamic);
  if (!holds) report_layout(&view);
}

void mlirguard_check_collapse(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  struct view view;
  read_view(&facts, &view);
  va_end(dynamic);
  if (is_empty(&view)) return;
  const int64_t *groups = facts.words;
  for (int64_t i = 0, outer = -1; i < view.rank; ++i) {
    if (view.sizes[i] == 1) continue;
    if (outer >= 0 && groups[outer] == groups[i] &&
        view.strides[outer] != (position)view.strides[i] * view.sizes[i])
      report_layout(&view);
    outer = i;
  }
}
