/* What compiled code and __init__.py call. That file mirrors the enums and structs here.
 *
 * A *site* is an op of the module: an index into `settings.sites`, where its static facts are listed.
 * Its dynamic facts come as variadic arguments, all of them 64 bits wide. */
#ifndef MLIRGUARD_RUNTIME_H
#define MLIRGUARD_RUNTIME_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
/* In a site's facts: take the next variadic argument instead. */
#define DYNAMIC INT64_MIN

enum { MAX_RANK = 16, MAX_LOOPS = 32, MAX_FAULTS = 32, SCRATCH_BYTES = 1 << 20, UNRANKED = -1 };

/* ---- The run (run_state.c) ---- */

enum fault_kind {
  OUT_OF_BOUNDS,  /* values: first byte, bytes, is a write (-1: not known) */
  BAD_INDEX,      /* values: dimension, index, size, is a write, byte */
  DAMAGED_CANARY, /* values: byte */
  USE_AFTER_FREE, /* related: the free; values: is a write */
  DOUBLE_FREE,    /* related: the first free */
  INVALID_FREE,   /* values: is of another allocator, its own, the one that it is given to */
  OUT_OF_ORDER,   /* related: the newer buffer, or 0 if the pool is an outer one; values: is returned */
  LEAK,           /* site: the parallel loop, or 0; values: count */
  READ_ONLY_WRITE,
  WRONG_LAYOUT, /* values: rank, offset, sizes, strides */
  TRAP,
  NEGATIVE_SIZE, /* values: size */
  SIGNAL,        /* values: number, address */
  STACK_OVERFLOW,
  OUT_OF_MEMORY, /* values: bytes */
  TOO_MUCH_OUTPUT,
  UNKNOWN_MEMORY, /* it has no record, and may be a library's */
  RACE,            /* related: the earlier access; values: byte, element bytes, whether each writes, its moment */
  FREE_BESIDE_USE, /* related: an access that nothing orders before the free */
  MISSED_BARRIER,  /* related: where the absent thread waits; values: a waiting thread, the absent one, size */
  DIVERGENCE,      /* the same, where it is allowed */
  DEADLOCK,
  DROPPED_FUTURE, /* related: where its last reference was dropped */
  TOO_MANY_THREADS,
  TOO_MANY_MOMENTS,
};

struct fault {
  int64_t kind, site;
  int64_t origin, bytes; /* the buffer's site and size */
  int64_t related;
  int64_t values[2 + 2 * MAX_RANK];
};

struct settings {
  const int64_t *sites;
  int64_t ignored;  /* a bit for each fault_kind that does not stop the run */
  int64_t refill;   /* which of a site's two bytes fills fresh memory */
  int64_t reversed; /* run parallel loops backward */
  int64_t fenced;   /* the code has no checks: give each buffer pages of its own */
  int64_t foreign;  /* other libraries may hand the code memory to free */
  int64_t memory_limit, output_limit, stack_limit;
  int64_t patience; /* milliseconds of compiled code before SIGVTALRM ends the process; 0 for no limit */
  void *(*user_alloc)(size_t);
  void (*user_free)(void *);
  const char *watched; /* for each site, its `watch` */
  int64_t recalled;    /* the moment of an earlier run's race */
};

struct run_state {
  struct settings settings;
  volatile int64_t site; /* the last one reached */
  int64_t pool_peak, allocations;
  int64_t stack_peak, stack_site;
  char *printed;
  int64_t printed_bytes;
  int64_t clock_reads, milliseconds_spent;
  int64_t fault_count;
  struct fault faults[MAX_FAULTS];
};

EXPORT extern struct run_state mlirguard_state;
#define state mlirguard_state

/* Vectors and scalars of any type pass through these slots. */
enum { DATA_SLOT, MASK_SLOT, INDEX_SLOT, SLOTS };
EXPORT extern char mlirguard_scratch[SLOTS][SCRATCH_BYTES];

/* Call `entry(arguments)` on a thread of its own. False if a fault stopped it. */
EXPORT bool mlirguard_run(void (*entry)(void *), void *arguments);
/* After a run that finished: free all that it left, and forget it. */
EXPORT void mlirguard_reset(void);
EXPORT void mlirguard_trap(int64_t site);
EXPORT int64_t mlirguard_reversed(void);

/* Set during work that optimising the compiled code would not speed up. */
extern volatile int in_bulk_work;

struct buffer;
/* Record a fault, unless its kind is ignored. False if it is. */
bool note_fault(struct fault fault, const struct buffer *buffer);
/* Record a fault and end the run, unless its kind is ignored. */
void raise_fault(struct fault fault, const struct buffer *buffer);
_Noreturn void stop_with(struct fault fault);

static inline bool is_ignored(enum fault_kind kind) { return state.settings.ignored >> kind & 1; }

struct facts {
  const int64_t *words;
  va_list *dynamic;
};

static inline struct facts facts_of(int64_t site, va_list *dynamic) {
  state.site = site;
  return (struct facts){state.settings.sites + site, dynamic};
}

static inline int64_t next_fact(struct facts *facts) {
  int64_t word = *facts->words++;
  return word == DYNAMIC ? va_arg(*facts->dynamic, int64_t) : word;
}

/* ---- Buffers (records.c, buffers.c, freeing.c) ---- */

enum buffer_kind { POOLED, HEAP, STACK, BORROWED };
enum storage { IN_POOL, IN_STACK, FROM_MALLOC, FROM_USER, FENCED, NOT_OURS };

/* See threads.h. */
typedef uint32_t moment;

/* A descriptor's allocated pointer leads here, so a buffer is known even once its address is reused. */
struct buffer {
  char *data;
  int64_t bytes, site, freed_at;
  bool live, read_only, written, returned;
  enum buffer_kind kind;
  enum storage storage;
  /* `pool` is the number of the user's allocator that it came from, or 0. */
  int64_t scope, pool;
  struct buffer *older, *newer;
  /* Those of the thread that made it. */
  struct holdings *owner;
  moment born;
  struct shadow *shadow;
};

/* NULL if `allocated` is not one of our records. */
struct buffer *as_buffer(const void *allocated);
/* The buffer whose pages or fences hold `address`. */
struct buffer *buffer_near(const void *address);
/* The buffer that holds `address`; a live one before a dead one. */
struct buffer *buffer_holding(const void *address);
void hand_over_pooled_buffers(void);
void forget_buffers(void);

/* Facts: kind, alignment, two fill bytes, element bytes, rank, offset, sizes, strides. */
EXPORT struct buffer *mlirguard_alloc(int64_t site, ...);
EXPORT struct buffer *mlirguard_realloc(int64_t site, void *allocated, ...);
EXPORT void mlirguard_free(int64_t site, void *allocated);
/* The site's one fact is the number of the allocator whose free this is. */
EXPORT void mlirguard_free_to_pool(int64_t site, void *allocated);
/* Facts: two counts, each buffer with its condition, each retained buffer. Answers in MASK_SLOT. */
EXPORT void mlirguard_free_unless_retained(int64_t site, ...);
/* Facts: bytes, is constant, and a word in which the record is kept. */
EXPORT struct buffer *mlirguard_global(int64_t site, char *data);
/* An argument. With `data` NULL, zeroed storage between canaries is made for it. */
EXPORT struct buffer *mlirguard_borrow(int64_t site, char *data, int64_t bytes, bool read_only);
/* Memory that only a raw pointer leads to. Facts: address, bytes, is read-only, is new. */
EXPORT struct buffer *mlirguard_adopt(int64_t site, ...);
EXPORT int64_t mlirguard_enter_frame(void);
EXPORT void mlirguard_leave_frame(int64_t site, int64_t mark);
EXPORT int64_t mlirguard_save_stack(void);
EXPORT void mlirguard_restore_stack(int64_t site, int64_t depth);
EXPORT void mlirguard_enter_iteration(void);
EXPORT void mlirguard_leave_iteration(int64_t site);
/* For code that is already in the LLVM dialect. Facts: kind, alignment, two fill bytes. */
EXPORT void *mlirguard_malloc(int64_t site, int64_t bytes);
EXPORT void mlirguard_free_address(int64_t site, void *address);
/* The record for a descriptor's allocated pointer, or NULL. */
EXPORT struct buffer *mlirguard_find(void *allocated);
/* After the run: note damaged canaries, and leaks of all that is not marked as returned. */
EXPORT void mlirguard_audit(void);

/* ---- Tracing (tracing.c) ---- */

struct tracer {
  void (*see)(int64_t site, const struct buffer *buffer, bool writes);
  uint8_t *visits; /* by site */
};

EXPORT extern struct tracer mlirguard_tracer;
void show_to_tracer(const struct buffer *buffer, bool writes);

/* Call this before the current site touches or frees `buffer`. */
static inline void trace(const struct buffer *buffer, bool writes) {
  if (mlirguard_tracer.see) show_to_tracer(buffer, writes);
}

/* ---- Pages with a fence on each side (fence.c) ---- */

char *fence_map(size_t bytes, size_t alignment);
/* The bytes between a buffer's end and its fence. */
size_t fence_slack(const char *data, size_t bytes);
bool fence_covers(const char *data, size_t bytes, const void *address);
void fence_retire(char *data, size_t bytes);
void fence_unmap(char *data, size_t bytes);

/* ---- Accesses (access.c, transfer.c, structured.c) ---- */

/* Facts: rank, element bytes, allocated and aligned pointers, offset, sizes, strides.
 * Or: UNRANKED, element bytes, rank, descriptor. */
struct view {
  struct buffer *buffer;
  uintptr_t base;
  int64_t rank, element, offset, sizes[MAX_RANK], strides[MAX_RANK];
};

enum access { READ = 1, WRITE };

/* Elements from a view's base. Wide enough that no product of an index and a stride wraps. */
typedef __int128 position;

void read_view(struct facts *facts, struct view *view);
void unpack_descriptor(int64_t rank, const int64_t *descriptor, struct view *view);
/* Check an access whose first and last elements are these. */
void check_span(const struct view *view, position first, position last, enum access access);
void check_index(const struct view *view, int64_t dimension, position index, position element,
                 enum access access);

static inline char *address_of(const struct view *view, position element) {
  return (char *)(view->base + (uintptr_t)element * (uintptr_t)view->element);
}

/* Facts: access, view, indices. */
EXPORT void mlirguard_check_element(int64_t site, ...);
/* Facts: access, the record that the address was computed from (or NULL), address, bytes. */
EXPORT void mlirguard_check_address(int64_t site, ...);
EXPORT void mlirguard_require_record(int64_t site, void *allocated);
/* Facts: access, view. */
EXPORT void mlirguard_check_view(int64_t site, ...);
/* The same facts. Reports nothing: 1 if every element of the view may be accessed. */
EXPORT int64_t mlirguard_view_is_sound(int64_t site, ...);
/* Facts: view, rank, then for the offset, each size and each stride a `claim` and its value. */
enum claim { ANY, EXACTLY, DENSE };
EXPORT void mlirguard_check_layout(int64_t site, ...);
/* Facts: view, and for each dimension the group that it is merged into. */
EXPORT void mlirguard_check_collapse(int64_t site, ...);

/* Check and move a vector's lanes between a view and DATA_SLOT. Facts: access, view, indices, `lanes`,
 * is masked, rank; then for each axis its size, dimension (or -1), is clipped, stride in the mask. */
enum lanes { IN_PLACE, INDEXED, COMPRESSED };
EXPORT void mlirguard_transfer(int64_t site, ...);

/* Check a linalg op, and do its work if `task` says so. 1 if its iterations may be reordered.
 * Facts: task, two `number`s for a contraction, a bit for each parallel loop, loop count, each loop's size,
 * operand count; then for each operand its access, its view, and for each dimension a constant and a
 * coefficient for each loop. */
enum task { CHECK_ONLY, COPY, FILL, CONTRACT };
EXPORT int64_t mlirguard_structured(int64_t site, ...);

/* Where an operand's element lies in each iteration: steps are in bytes. */
struct walk {
  char *start;
  int64_t steps[MAX_LOOPS];
};

struct nest {
  int64_t loops, sizes[MAX_LOOPS];
};

/* ---- Bulk work (copy.c, contract.c) ---- */

enum number { F32, F64, BF16, F16 };

void copy_elements(const struct nest *nest, const struct walk *from, const struct walk *to, int64_t element,
                   bool may_reorder);
/* out += a * b, rounding each product and each sum to `result`, in the order of the nest. */
void contract(const struct nest *nest, const struct walk *a, const struct walk *b, const struct walk *out,
              enum number input, enum number result, bool may_reorder);

/* ---- Small floats (floats.c) ---- */

enum specials { IEEE, NAN_ONLY, NAN_FOR_NEGATIVE_ZERO, POWERS_OF_TWO };
/* In the order of MLIR's rounding modes. */
enum rounding { TIES_TO_EVEN, DOWNWARD, UPWARD, TOWARD_ZERO, TIES_AWAY };

EXPORT double mlirguard_decode_float(int64_t bits, int64_t exponent_bits, int64_t mantissa_bits, int64_t bias,
                                     int64_t specials);
EXPORT int64_t mlirguard_encode_float(double value, int64_t exponent_bits, int64_t mantissa_bits,
                                      int64_t bias, int64_t specials, int64_t rounding);

/* ---- Printing (print.c) ---- */

/* The log is a row of these, each followed by its sizes and then its bytes, padded to 8. */
struct printed {
  int64_t site, format, rank, bytes;
};

/* Log what DATA_SLOT holds. Facts: bytes. The site knows the type. */
EXPORT void mlirguard_print(int64_t site);

#endif
