/* Multiplies a product's blocks in vectors of VECTOR_BYTES, which the file that includes this one defines.
 *
 * The lanes of a vector hold different outputs, never terms of one sum. So each output gets its terms in
 * the written order, with every rounding, and equals what plain loops give. Needs -ffp-contract=off. */
#include <string.h>

#include "runtime.h"

#define INLINE static inline __attribute__((always_inline))

enum { ROWS = 4, PANEL_BYTES = 2 * VECTOR_BYTES, TERMS = 256, COLUMNS = 256, FIRST_CREDIT = 4 };
enum { A, B, OUT, OPERANDS };

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t signed_words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t double_words __attribute__((vector_size(VECTOR_BYTES)));

/* ---- Numbers. Sums in f16 and bf16 are held in floats. ---- */

/* A NaN here comes from bf16 values or is the default one: its low bits are zero, so it stays a NaN. */
INLINE void round_to_bf16(words *bits) { *bits = (*bits + 0x7FFF + (*bits >> 16 & 1)) & 0xFFFF0000; }

/* Adding a power of two 13 places up pushes out the bits that f16 lacks; the scaling overflows as f16 does.
 */
INLINE void round_to_f16(words *bits) {
  signed_words exponent = (signed_words)(*bits & 0x7F800000);
  signed_words small = exponent < 0x38800000, large = exponent > 0x47000000;
  exponent = (exponent & ~(small | large)) | (small & 0x38800000) | (large & 0x47000000);
  floats shifter = (floats)(exponent + (13 << 23));
  floats rounded = ((floats)(*bits & 0x7FFFFFFF) + shifter - shifter) * 0x1p112f * 0x1p-112f;
  *bits = (words)rounded | (*bits & 0x80000000);
}

INLINE void round_to(words *bits, enum number number) {
  if (number == BF16) round_to_bf16(bits);
  if (number == F16) round_to_f16(bits);
}

/* Each bit that is set in the product or in the new sum gets set in `seen`. */
INLINE void multiply_add(words *sum, const words *a, const words *b, enum number number, words *seen) {
  if (number == F64) {
    *sum = (words)((doubles)*sum + (doubles)*a * (doubles)*b);
    return;
  }
  words product = (words)((floats)*a * (floats)*b);
  round_to(&product, number);
  *sum = (words)((floats)*sum + (floats)product);
  round_to(sum, number);
  *seen |= product | *sum;
}

INLINE size_t held_bytes(enum number number) { return number == F64 ? 8 : 4; }
INLINE int64_t stored_bytes(enum number number) { return number == F64 ? 8 : number == F32 ? 4 : 2; }

INLINE void load(char *held, const char *stored, enum number number) {
  if (number == F32 || number == F64) {
    memcpy(held, stored, held_bytes(number));
    return;
  }
  uint16_t half;
  memcpy(&half, stored, sizeof half);
  uint32_t bits = (uint32_t)half << 16;
  if (number == F16) {
    uint32_t magnitude = (uint32_t)(half & 0x7FFF) << 13, scaled;
    float value;
    memcpy(&value, &magnitude, sizeof value);
    value *= 0x1p112f;
    memcpy(&scaled, &value, sizeof scaled);
    bits = (bits & 0x80000000) | ((half & 0x7C00) == 0x7C00 ? magnitude | 0x7F800000 : scaled);
  }
  memcpy(held, &bits, sizeof bits);
}

/* What is held is already rounded. */
INLINE void store(char *stored, const char *held, enum number number) {
  if (number == F32 || number == F64) {
    memcpy(stored, held, held_bytes(number));
    return;
  }
  uint32_t bits;
  memcpy(&bits, held, sizeof bits);
  uint16_t half = (uint16_t)(bits >> 16);
  if (number == F16) {
    float value;
    memcpy(&value, held, sizeof value);
    value *= 0x1p-112f;
    memcpy(&bits, &value, sizeof bits);
    half = (uint16_t)((half & 0x8000) | (bits >> 13 & 0x7FFF));
  }
  memcpy(stored, &half, sizeof half);
}

/* ---- Loops of one kind, counted as one. ---- */

struct group {
  int64_t loops, total, sizes[MAX_LOOPS], steps[MAX_LOOPS][OPERANDS];
};

struct problem {
  struct group batch, rows, columns, terms;
  char *starts[OPERANDS];
  enum number input, result;
};

/* The byte offsets in `operand` of `count` iterations from `first` on. */
static void list_offsets(const struct group *group, int operand, int64_t first, int64_t count,
                         int64_t *offsets) {
  int64_t indices[MAX_LOOPS], offset = 0;
  for (int64_t loop = group->loops - 1; loop >= 0; first /= group->sizes[loop--])
    offset += (indices[loop] = first % group->sizes[loop]) * group->steps[loop][operand];
  for (int64_t i = 0; i < count; ++i) {
    offsets[i] = offset;
    for (int64_t loop = group->loops - 1; loop >= 0; --loop) {
      offset += group->steps[loop][operand];
      if (++indices[loop] < group->sizes[loop]) break;
      offset -= group->sizes[loop] * group->steps[loop][operand];
      indices[loop] = 0;
    }
  }
}

static int64_t at_most(int64_t value, int64_t limit) { return value < limit ? value : limit; }

static bool is_dense(const int64_t *offsets, int64_t count, enum number number) {
  for (int64_t i = 1; i < count; ++i)
    if (offsets[i] != offsets[0] + i * stored_bytes(number)) return false;
  return true;
}

/* ---- Blocks ---- */

struct panel {
  int64_t width;
  bool dense;
  const int64_t *offsets;
};

INLINE int64_t panel_width(enum number number) { return PANEL_BYTES / (int64_t)held_bytes(number); }

INLINE struct panel panel_at(const int64_t *offsets, int64_t left, int64_t columns, enum number number) {
  int64_t width = at_most(columns - left, panel_width(number));
  return (struct panel){width, width == panel_width(number) && is_dense(offsets + left, width, number),
                        offsets + left};
}

INLINE void load_panel(words *held, const char *row, struct panel panel, enum number number) {
  char lanes[PANEL_BYTES] = {0};
  if (panel.dense)
    for (int64_t i = 0; i < panel_width(number); ++i)
      load(lanes + (size_t)i * held_bytes(number), row + panel.offsets[0] + i * stored_bytes(number), number);
  else
    for (int64_t i = 0; i < panel.width; ++i)
      load(lanes + (size_t)i * held_bytes(number), row + panel.offsets[i], number);
  memcpy(held, lanes, sizeof lanes);
}

INLINE void store_panel(char *row, const words *held, struct panel panel, enum number number) {
  char lanes[PANEL_BYTES];
  memcpy(lanes, held, sizeof lanes);
  if (panel.dense)
    for (int64_t i = 0; i < panel_width(number); ++i)
      store(row + panel.offsets[0] + i * stored_bytes(number), lanes + (size_t)i * held_bytes(number),
            number);
  else
    for (int64_t i = 0; i < panel.width; ++i)
      store(row + panel.offsets[i], lanes + (size_t)i * held_bytes(number), number);
}

/* Up to COLUMNS columns and TERMS terms, with that part of B laid out in the order of its use. */
struct block {
  int64_t columns, terms;
  /* How many more tiles may turn out to need rounding before none is tried without it. */
  int64_t credit;
  int64_t a_terms[TERMS], b_terms[TERMS], b_columns[COLUMNS], out_columns[COLUMNS];
  struct panel b_panels[COLUMNS], out_panels[COLUMNS];
  words b[COLUMNS * sizeof(double) / PANEL_BYTES][TERMS + 1][2];
  char a[TERMS][ROWS][sizeof(double)];
};

INLINE void splat(words *lanes, const char *held, enum number number) {
  uint32_t single;
  uint64_t wide;
  memcpy(&single, held, sizeof single);
  memcpy(&wide, held, sizeof wide);
  *lanes = number == F64 ? (words)((double_words){0} | wide) : (words){0} | single;
}

/* Adds the block's terms to `start`, in panel `p`. True if every product and every sum fits in bf16. */
INLINE bool add_terms(words (*end)[2], words (*start)[2], const struct block *block, int64_t p, int rows,
                      enum number number) {
  words sums[ROWS][2], seen = {0};
#pragma GCC unroll 4
  for (int r = 0; r < rows; ++r) sums[r][0] = start[r][0], sums[r][1] = start[r][1];
  for (int64_t k = 0; k < block->terms; ++k) {
#pragma GCC unroll 4
    for (int r = 0; r < rows; ++r) {
      words factor;
      splat(&factor, block->a[k][r], number);
      multiply_add(&sums[r][0], &factor, &block->b[p][k][0], number, &seen);
      multiply_add(&sums[r][1], &factor, &block->b[p][k][1], number, &seen);
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < rows; ++r) end[r][0] = sums[r][0], end[r][1] = sums[r][1];
  words dropped = seen & 0xFFFF;
  return !memcmp(&dropped, &(words){0}, sizeof dropped);
}

INLINE void multiply_rows(struct block *block, const char *a, char *out, const int64_t *a_rows,
                          const int64_t *out_rows, int rows, enum number input, enum number result) {
  for (int64_t k = 0; k < block->terms; ++k)
    for (int r = 0; r < rows; ++r) load(block->a[k][r], a + a_rows[r] + block->a_terms[k], input);
  for (int64_t p = 0; p * panel_width(result) < block->columns; ++p) {
    words start[ROWS][2], end[ROWS][2];
    for (int r = 0; r < rows; ++r) load_panel(start[r], out + out_rows[r], block->out_panels[p], result);
    /* Rounding to bf16 is most of the work, and generated inputs are chosen so that it changes nothing. */
    bool is_exact = false;
    if (result == BF16 && block->credit) {
      is_exact = add_terms(end, start, block, p, rows, F32);
      block->credit += is_exact ? 1 : -1;
    }
    if (!is_exact) add_terms(end, start, block, p, rows, result);
    for (int r = 0; r < rows; ++r) store_panel(out + out_rows[r], end[r], block->out_panels[p], result);
  }
}

INLINE void multiply_block(const struct problem *problem, struct block *block, char *const *starts,
                           enum number input, enum number result) {
  int64_t panels = (block->columns + panel_width(result) - 1) / panel_width(result);
  for (int64_t p = 0; p < panels; ++p) {
    block->b_panels[p] = panel_at(block->b_columns, p * panel_width(result), block->columns, input);
    block->out_panels[p] = panel_at(block->out_columns, p * panel_width(result), block->columns, result);
  }
  /* Read B along whichever of its two directions is the closer in memory. */
  if (block->b_panels[0].dense)
    for (int64_t k = 0; k < block->terms; ++k)
      for (int64_t p = 0; p < panels; ++p)
        load_panel(block->b[p][k], starts[B] + block->b_terms[k], block->b_panels[p], input);
  else
    for (int64_t p = 0; p < panels; ++p)
      for (int64_t k = 0; k < block->terms; ++k)
        load_panel(block->b[p][k], starts[B] + block->b_terms[k], block->b_panels[p], input);
  for (int64_t top = 0, rows; top < problem->rows.total; top += rows) {
    int64_t a_rows[ROWS], out_rows[ROWS];
    rows = problem->rows.total - top >= ROWS ? ROWS : 1;
    list_offsets(&problem->rows, A, top, rows, a_rows);
    list_offsets(&problem->rows, OUT, top, rows, out_rows);
    if (rows == ROWS)
      multiply_rows(block, starts[A], starts[OUT], a_rows, out_rows, ROWS, input, result);
    else
      multiply_rows(block, starts[A], starts[OUT], a_rows, out_rows, 1, input, result);
  }
}

/* Gives the compiler one copy of the block's code for each pair of types. */
INLINE void multiply_typed(const struct problem *problem, struct block *block, char *const *starts) {
  enum number input = problem->input, result = problem->result;
  if (input == F32)
    multiply_block(problem, block, starts, F32, F32);
  else if (input == F64)
    multiply_block(problem, block, starts, F64, F64);
  else if (input == BF16 && result == BF16)
    multiply_block(problem, block, starts, BF16, BF16);
  else if (input == BF16)
    multiply_block(problem, block, starts, BF16, F32);
  else if (result == F16)
    multiply_block(problem, block, starts, F16, F16);
  else
    multiply_block(problem, block, starts, F16, F32);
}

INLINE void multiply_in_blocks(const struct problem *problem, char *const *starts) {
  static struct block block;
  block.credit = FIRST_CREDIT;
  for (int64_t left = 0; left < problem->columns.total; left += COLUMNS) {
    block.columns = at_most(problem->columns.total - left, COLUMNS);
    list_offsets(&problem->columns, B, left, block.columns, block.b_columns);
    list_offsets(&problem->columns, OUT, left, block.columns, block.out_columns);
    for (int64_t first = 0; first < problem->terms.total; first += TERMS) {
      block.terms = at_most(problem->terms.total - first, TERMS);
      list_offsets(&problem->terms, A, first, block.terms, block.a_terms);
      list_offsets(&problem->terms, B, first, block.terms, block.b_terms);
      multiply_typed(problem, &block, starts);
    }
  }
}

void multiply_with_avx512(const struct problem *problem, char *const *starts);
