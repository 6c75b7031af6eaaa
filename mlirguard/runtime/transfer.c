/* Moves vectors to and from memory. Only a lane that is really accessed is checked. */
#include <string.h>

#include "threads.h"

struct axis {
  int64_t count;     /* lanes, less those clipped at the dimension's end */
  int64_t stride;    /* in elements of the view */
  int64_t lane_step; /* in lanes of the vector */
  int64_t mask_step;
};

struct transfer {
  struct view view;
  enum access access;
  enum lanes lanes;
  bool masked;
  int64_t rank, lanes_moved;
  struct axis axes[MAX_RANK];
};

static void move_lane(struct transfer *transfer, position element, int64_t lane, int64_t mask) {
  const struct view *view = &transfer->view;
  if (transfer->masked && !mlirguard_scratch[MASK_SLOT][mask]) return;
  position stride = view->rank ? view->strides[view->rank - 1] : 1;
  if (transfer->lanes == INDEXED) element += stride * ((const int64_t *)mlirguard_scratch[INDEX_SLOT])[lane];
  if (transfer->lanes == COMPRESSED) element += stride * transfer->lanes_moved++;
  check_span(view, element, element, transfer->access);
  char *memory = address_of(view, element), *vector = mlirguard_scratch[DATA_SLOT] + lane * view->element;
  touch(view->buffer, memory, view->element, transfer->access);
  bool writes = transfer->access == WRITE;
  memcpy(writes ? memory : vector, writes ? vector : memory, (size_t)view->element);
}

static void move_each_lane(struct transfer *transfer, int64_t depth, position element, int64_t lane,
                           int64_t mask) {
  if (depth == transfer->rank) {
    move_lane(transfer, element, lane, mask);
    return;
  }
  const struct axis *axis = &transfer->axes[depth];
  for (int64_t i = 0; i < axis->count; ++i)
    move_each_lane(transfer, depth + 1, element + (position)i * axis->stride, lane + i * axis->lane_step,
                   mask + i * axis->mask_step);
}

static void move_all_lanes(const struct transfer *transfer, position start) {
  const struct view *view = &transfer->view;
  struct nest nest;
  struct walk memory, vector;
  position first = start, last = start;
  nest.loops = transfer->rank;
  for (int64_t i = 0; i < transfer->rank; ++i) {
    const struct axis *axis = &transfer->axes[i];
    *(axis->stride < 0 ? &first : &last) += (position)axis->stride * (axis->count - 1);
    nest.sizes[i] = axis->count;
    memory.steps[i] = (int64_t)((position)axis->stride * view->element);
    vector.steps[i] = axis->lane_step * view->element;
  }
  check_span(view, first, last, transfer->access);
  memory.start = address_of(view, start);
  touch_nest(view->buffer, &nest, &memory, view->element, transfer->access);
  vector.start = mlirguard_scratch[DATA_SLOT];
  bool writes = transfer->access == WRITE;
  copy_elements(&nest, writes ? &vector : &memory, writes ? &memory : &vector, view->element, false);
}

/* False if clipping leaves no lane. */
static bool read_axes(struct facts *facts, struct transfer *transfer, const int64_t *indices) {
  bool any = true;
  for (int64_t i = 0; i < transfer->rank; ++i) {
    struct axis *axis = &transfer->axes[i];
    int64_t size = next_fact(facts), dimension = next_fact(facts);
    bool clipped = next_fact(facts);
    *axis = (struct axis){size, dimension < 0 ? 0 : transfer->view.strides[dimension], 1, next_fact(facts)};
    for (int64_t outer = 0; outer < i; ++outer) transfer->axes[outer].lane_step *= size;
    if (!clipped) continue;
    position room = (position)transfer->view.sizes[dimension] - indices[dimension];
    if (room < size) axis->count = room < 0 ? 0 : (int64_t)room;
    any &= axis->count > 0;
  }
  return any;
}

void mlirguard_transfer(int64_t site, ...) {
  va_list dynamic;
  va_start(dynamic, site);
  struct facts facts = facts_of(site, &dynamic);
  struct transfer transfer;
  transfer.access = (enum access)next_fact(&facts);
  read_view(&facts, &transfer.view);
  int64_t indices[MAX_RANK];
  position start = transfer.view.offset;
  for (int64_t i = 0; i < transfer.view.rank; ++i)
    start += (position)(indices[i] = next_fact(&facts)) * transfer.view.strides[i];
  transfer.lanes = (enum lanes)next_fact(&facts);
  transfer.masked = next_fact(&facts);
  transfer.rank = next_fact(&facts);
  transfer.lanes_moved = 0;
  bool any = read_axes(&facts, &transfer, indices);
  va_end(dynamic);
  if (!any) return;
  if (transfer.masked || transfer.lanes != IN_PLACE)
    move_each_lane(&transfer, 0, start, 0, 0);
  else
    move_all_lanes(&transfer, start);
}
