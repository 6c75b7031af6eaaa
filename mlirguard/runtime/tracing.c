/* Shows buffers to a tracer as the guards come across them, so that tracing needs no other compiled code. */
#include "runtime.h"

/* Enough for the operands of an op, or the calls of a layer, but not for the iterations of a loop. */
enum { VISITS_SHOWN = 64 };

struct tracer mlirguard_tracer;

void show_to_tracer(const struct buffer *buffer, bool writes) {
  uint8_t *visits = &mlirguard_tracer.visits[state.site];
  if (*visits >= VISITS_SHOWN || !buffer->live) return;
  ++*visits;
  int was_in_bulk_work = in_bulk_work;
  in_bulk_work = true;
  mlirguard_tracer.see(state.site, buffer, writes);
  in_bulk_work = was_in_bulk_work;
}
