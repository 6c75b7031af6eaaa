/* A user's pool that insists on freeing newest first. */
#include <stdio.h>
#include <stdlib.h>

static char memory[1 << 16], *top = memory, *live[16];
static int count;

void *stack_alloc(size_t bytes) {
  live[count] = top;
  top += bytes;
  return live[count++];
}

void stack_free(void *buffer) {
  if (buffer != live[--count]) {
    fputs("Corrupt stack detected\n", stderr);
    abort();
  }
  top = buffer;
}
