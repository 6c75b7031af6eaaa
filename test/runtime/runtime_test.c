/* The runtime's own tests. sanitizers.test builds them with AddressSanitizer and UBSan. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "runtime.h"

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))

static uint64_t random_below(uint64_t limit) {
  static uint64_t seed = 1;
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (seed >> 33) % limit;
}

/* ---- Sites, as the compiler would list them ---- */

static int64_t table[1024], table_used = 1;

#define SITE(...) add_site((int64_t[]){__VA_ARGS__}, COUNT(((int64_t[]){__VA_ARGS__})))
/* A row of bytes whose pointers and size come as arguments. */
#define BYTES_VIEW 1, 1, DYNAMIC, DYNAMIC, 0, DYNAMIC, 1

static int64_t add_site(const int64_t *facts, int64_t count) {
  CHECK(table_used + count <= COUNT(table));
  memcpy(table + table_used, facts, (size_t)count * sizeof *facts);
  return (table_used += count) - count;
}

static struct buffer *allocate(enum buffer_kind kind, int64_t bytes) {
  return mlirguard_alloc(SITE(kind, 1, 0xFF, 0x5A, 1, 1, 0, DYNAMIC, 1), bytes);
}

static void release(struct buffer *buffer) { mlirguard_free(SITE(0), buffer); }

static void touch(struct buffer *buffer, int64_t index) {
  mlirguard_check_element(SITE(WRITE, BYTES_VIEW, DYNAMIC), buffer, buffer->data, buffer->bytes, index);
  buffer->data[index] = 1;
}

/* ---- The pool ---- */

static void *pool_grows_and_shrinks(void *unused) {
  struct pool pool = {0};
  char *live[40];
  size_t sizes[40];
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 40; ++i) {
      live[i] = pool_push(&pool, sizes[i] = (size_t)(i * i * (90 + round)), i % 8 ? 1 : 4096);
      CHECK((uintptr_t)live[i] % (i % 8 ? ALIGNMENT : 4096) == 0);
      memset(live[i], i, sizes[i]);
    }
    for (int i = 39; i >= 0; --i) {
      ptrdiff_t offset;
      CHECK(!find_damage(live[i], sizes[i], CANARY_BYTES, &offset));
      CHECK(!sizes[i] || (live[i][0] == i && live[i][sizes[i] - 1] == i));
      pool_pop(&pool, live[i]);
    }
  }
  CHECK(pool_push(&pool, SIZE_MAX - 8, 1) == NULL);
  pool_destroy(&pool);
  return unused;
}

static void test_pools_on_several_threads(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) CHECK(pthread_create(&threads[i], NULL, pool_grows_and_shrinks, NULL) == 0);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

static void test_pool_reuses_addresses_and_finds_damage(void) {
  struct pool pool = {0};
  ptrdiff_t offset;
  char *first = pool_push(&pool, 5, 1);
  pool_pop(&pool, first);
  CHECK(pool_push(&pool, 7, 1) == first);
  first[-1] = 0;
  CHECK(find_damage(first, 7, CANARY_BYTES, &offset) && offset == -1);
  first[7] = 0;
  CHECK(find_damage(first, 7, CANARY_BYTES, &offset) && offset == 7);
  pool_destroy(&pool);
}

/* ---- Programs, and the fault that each must end with ---- */

static void well_behaved(void *unused) {
  (void)unused;
  int64_t mark = mlirguard_enter_frame();
  struct buffer *outer = allocate(POOLED, 100), *heap = allocate(HEAP, 3), *stack = allocate(STACK, 9);
  touch(outer, 99), touch(heap, 2), touch(stack, 0);
  mlirguard_enter_iteration();
  release(allocate(POOLED, 0));
  mlirguard_leave_iteration(SITE(0));
  outer = mlirguard_realloc(SITE(POOLED, 1, 0, 0, 1, 1, 0, 3 << 20, 1), outer);
  CHECK(outer->data[99] == 1 && outer->data[0] == (char)0xFF);
  mlirguard_free_unless_retained(SITE(2, 1, DYNAMIC, 1, DYNAMIC, 1, DYNAMIC), heap, outer, outer);
  CHECK(!heap->live && outer->live && mlirguard_scratch[MASK_SLOT][0]);
  release(outer);
  mlirguard_leave_frame(SITE(0), mark);
  CHECK(!stack->live);
}

#define PROGRAM(name, ...) \
  static void name(void *unused) { \
    (void)unused; \
    struct buffer *a = allocate(POOLED, 8); \
    __VA_ARGS__; \
  }

PROGRAM(oldest_first, allocate(POOLED, 8), release(a))
PROGRAM(twice, release(a), release(a))
PROGRAM(after_reuse, release(a), allocate(POOLED, 8), touch(a, 0))
PROGRAM(one_past, touch(a, 8))
PROGRAM(far_away, touch(a, INT64_MIN + 1))
PROGRAM(unchecked, a->data[8] = 0, release(a))
PROGRAM(not_ours, release((struct buffer *)a->data))
PROGRAM(too_large, allocate(HEAP, INT64_MAX), release(a))
PROGRAM(prints_on, for (int64_t site = SITE(a->bytes + 5);;) mlirguard_print(site))
PROGRAM(past_the_fence, release(a), ((volatile char *)mlirguard_malloc(SITE(HEAP, 16, 0, 0), 32))[32] = 0)
PROGRAM(masked_lanes, memcpy(mlirguard_scratch[MASK_SLOT], "\1\1\0\1", 4),
        mlirguard_transfer(SITE(READ, BYTES_VIEW, 6, IN_PLACE, 1, 1, 3, 0, 0, 1), a, a->data, a->bytes),
        mlirguard_transfer(SITE(READ, BYTES_VIEW, 6, IN_PLACE, 1, 1, 4, 0, 0, 1), a, a->data, a->bytes))
PROGRAM(wide_fill,
        mlirguard_structured(SITE(FILL, 0, 0, 0, 1, 5, 1, WRITE, BYTES_VIEW, 0, 2), a, a->data, a->bytes))

static struct fault fault_of(void (*program)(void *), enum fault_kind kind) {
  state.fault_count = 0;
  CHECK(!mlirguard_run(program, NULL) && state.fault_count == 1 && state.faults[0].kind == kind);
  return state.faults[0];
}

static void test_faults(void) {
  state.settings = (struct settings){.sites = table, .memory_limit = 1 << 30, .output_limit = 1000};
  CHECK(mlirguard_run(well_behaved, NULL));
  mlirguard_audit();
  CHECK(state.fault_count == 0 && state.pool_peak == 3 << 20);
  struct settings settings = state.settings;
  struct buffer *argument = mlirguard_borrow(SITE(0), NULL, 5, false);
  CHECK(argument->data[4] == 0 && as_buffer(argument));
  mlirguard_reset();
  CHECK(state.pool_peak == 0 && !as_buffer(argument));
  state.settings = settings;
  struct fault order = fault_of(oldest_first, OUT_OF_ORDER);
  CHECK(order.origin < order.related && order.related < order.site);
  fault_of(twice, DOUBLE_FREE);
  fault_of(after_reuse, USE_AFTER_FREE);
  CHECK(fault_of(one_past, OUT_OF_BOUNDS).values[0] == 8);
  fault_of(far_away, OUT_OF_BOUNDS);
  CHECK(fault_of(unchecked, DAMAGED_CANARY).values[0] == 8);
  fault_of(not_ours, INVALID_FREE);
  fault_of(too_large, OUT_OF_MEMORY);
  fault_of(prints_on, TOO_MUCH_OUTPUT);
  CHECK(fault_of(masked_lanes, OUT_OF_BOUNDS).values[0] == 9);
  CHECK(fault_of(wide_fill, OUT_OF_BOUNDS).values[1] == 9);
  state.settings.fenced = true;
  CHECK(fault_of(past_the_fence, OUT_OF_BOUNDS).values[0] == 32);
}

/* ---- Bulk work, on exactly sized arrays so that a stray access shows ---- */

static float *random_floats(int64_t count) {
  float *array = malloc((size_t)count * sizeof *array);
  for (int64_t i = 0; i < count; ++i) array[i] = (float)random_below(2001) / 999 - 1;
  return array;
}

static void test_products_equal_plain_loops(void) {
  for (int round = 0; round < 12; ++round) {
    /* Few columns take the shorter vectors on any machine. */
    int64_t m = 1 + (int64_t)random_below(9), n = 1 + (int64_t)random_below(round % 3 ? 300 : 31),
            k = 1 + (int64_t)random_below(300);
    float *a = random_floats(m * k), *b = random_floats(k * n), *out = calloc((size_t)(m * n), sizeof *out);
    int64_t across = round % 2 ? 1 : k, down = round % 2 ? n : 1;
    contract(&(struct nest){3, {m, n, k}}, &(struct walk){(char *)a, {4 * k, 0, 4}},
             &(struct walk){(char *)b, {0, 4 * across, 4 * down}}, &(struct walk){(char *)out, {4 * n, 4, 0}},
             F32, F32, round > 0);
    for (int64_t i = 0; i < m * n; ++i) {
      float sum = 0;
      for (int64_t term = 0; term < k; ++term) sum += a[i / n * k + term] * b[i % n * across + term * down];
      CHECK(out[i] == sum);
    }
    free(a), free(b), free(out);
  }
}

static void test_transposes(void) {
  for (int round = 0; round < 12; ++round) {
    int64_t m = 1 + (int64_t)random_below(70), n = 1 + (int64_t)random_below(70);
    float *from = random_floats(m * n), *to = random_floats(m * n);
    copy_elements(&(struct nest){2, {m, n}}, &(struct walk){(char *)from, {4 * n, 4}},
                  &(struct walk){(char *)to, {4, 4 * m}}, 4, true);
    for (int64_t i = 0; i < m * n; ++i) CHECK(to[i % n * m + i / n] == from[i]);
    free(from), free(to);
  }
}

static void test_small_floats(void) {
  const int64_t formats[][4] = {{5, 10, 15, IEEE},          {8, 7, 127, IEEE},
                                {5, 2, 15, IEEE},           {4, 3, 7, NAN_ONLY},
                                {8, 0, 127, POWERS_OF_TWO}, {4, 3, 8, NAN_FOR_NEGATIVE_ZERO}};
  for (int64_t i = 0; i < COUNT(formats); ++i) {
    const int64_t *f = formats[i];
    for (int64_t bits = 0; bits < 1 << (f[0] + f[1] + (f[3] != POWERS_OF_TWO)); ++bits) {
      double value = mlirguard_decode_float(bits, f[0], f[1], f[2], f[3]);
      int64_t again = mlirguard_encode_float(value, f[0], f[1], f[2], f[3], bits % (TIES_AWAY + 1));
      CHECK(isnan(value) ? isnan(mlirguard_decode_float(again, f[0], f[1], f[2], f[3])) : again == bits);
    }
  }
  CHECK(mlirguard_encode_float(65519.99, 5, 10, 15, IEEE, TIES_TO_EVEN) == 0x7BFF);
  CHECK(mlirguard_encode_float(65520, 5, 10, 15, IEEE, TIES_TO_EVEN) == 0x7C00);
  CHECK(mlirguard_encode_float(-1e300, 5, 10, 15, IEEE, TIES_TO_EVEN) == 0xFC00);
}

int main(void) {
  test_pools_on_several_threads();
  test_pool_reuses_addresses_and_finds_damage();
  test_faults();
  test_products_equal_plain_loops();
  test_transposes();
  test_small_floats();
  puts("all runtime tests passed");
  return 0;
}
