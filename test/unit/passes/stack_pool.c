// A user's pool: a stack that aborts on a free out of order, and spoils what is freed.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(64) char arena[1 << 24];
// Off by 16 bytes, which is all the alignment that a pool has to give.
static size_t starts[4096] = {16};
int depth, allocations;

void *stack_alloc(size_t bytes) {
  if (bytes > sizeof arena - starts[depth] - 16) {
    fputs("pool exhausted\n", stderr);
    abort();
  }
  starts[depth + 1] = starts[depth] + (bytes + 16) / 16 * 16;
  allocations++;
  return arena + starts[depth++];
}

void stack_free(void *pointer) {
  if (depth == 0 || pointer != arena + starts[depth - 1]) {
    fputs("corrupt stack\n", stderr);
    abort();
  }
  depth--;
  memset(pointer, 0xff, starts[depth + 1] - starts[depth]);
}

// What a copy between strided buffers lowers to.
struct buffer {
  int64_t rank;
  struct {
    char *allocated, *aligned;
    int64_t offset, sizes_then_strides[];
  } *view;
};

void memrefCopy(int64_t width, struct buffer *from, struct buffer *to) {
  int64_t rank = from->rank, count = 1, *sizes = from->view->sizes_then_strides;
  for (int axis = 0; axis < rank; axis++) count *= sizes[axis];
  for (int64_t element = 0; element < count; element++) {
    int64_t rest = element, source = from->view->offset, target = to->view->offset;
    for (int64_t axis = rank - 1; axis >= 0; rest /= sizes[axis--]) {
      source += rest % sizes[axis] * sizes[rank + axis];
      target += rest % sizes[axis] * to->view->sizes_then_strides[rank + axis];
    }
    memmove(to->view->aligned + target * width, from->view->aligned + source * width, (size_t)width);
  }
}
