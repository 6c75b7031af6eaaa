/* Arithmetic modulo a prime of 104 bits, for proofs of equal values. equivalence/field.py is its caller. */

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "runtime.h"

typedef unsigned __int128 Wide;

/* With `high` 0, `low` is a known double, and with 1 a known integer. Any other word is a residue in
 * Montgomery's form, and above its 104 bits the top of a float that bounds its degree. */
typedef struct {
  uint64_t low, high;
} Word;

enum { HALF_BITS = 52, HIGH_BITS = 40, DROPPED_BITS = 7 };
enum { FRACTION_BITS = 52, LOWEST_EXPONENT = -1074, EXPONENTS = 2046 };
enum { FEISTEL_ROUNDS = 6, LIMB_BITS = 60, DEPTH = 256, ROWS = 32, COLUMNS = 16 };
#define HALF_MASK ((UINT64_C(1) << HALF_BITS) - 1)

typedef struct {
  Word prime;
  /* -1 / prime, modulo 2^64. */
  uint64_t inverse;
  uint64_t key;
  /* The highest degree so far, and how often a permutation was applied. */
  double degree;
  uint64_t hashes;
  /* 2^(LOWEST_EXPONENT + i), in Montgomery's form twice over. The caller sets the first. */
  Word powers[EXPONENTS];
} Field;

typedef enum { ADD, SUBTRACT, MULTIPLY, SELECT, HASH, UNHASH, RESIDUE } Operation;

static inline Wide wide(Word word) {
  return (Wide)(word.high & ((UINT64_C(1) << HIGH_BITS) - 1)) << 64 | word.low;
}

static inline Word plain(Wide x) { return (Word){(uint64_t)x, (uint64_t)(x >> 64)}; }

static inline bool is_known(Word word) { return word.high <= 1; }

static inline double as_double(Word word) {
  double value;
  memcpy(&value, &word.low, sizeof value);
  return value;
}

static inline bool is_number(Word word, double number) { return !word.high && as_double(word) == number; }

/* A constant counts as a factor, so that the degree also limits the length of the coefficients. */
static inline double degree_of(Word word) {
  uint32_t bits = (uint32_t)(word.high >> HIGH_BITS) << DROPPED_BITS;
  float degree;
  memcpy(&degree, &bits, sizeof degree);
  return is_known(word) ? 1 : degree;
}

static inline Word with_degree(Field *field, Wide x, double degree) {
  if (degree > field->degree)
    field->degree = degree;
  float bound = degree < 1e30 ? (float)degree : 1e30f;
  uint32_t bits;
  memcpy(&bits, &bound, sizeof bits);
  bits = (bits + (bound < degree) + (1 << DROPPED_BITS) - 1) >> DROPPED_BITS;
  return (Word){(uint64_t)x, (uint64_t)(x >> 64) | (uint64_t)bits << HIGH_BITS};
}

static inline double larger(double a, double b) { return a > b ? a : b; }

static inline Wide sum(const Field *field, Wide a, Wide b) {
  Wide prime = wide(field->prime);
  return a + b >= prime ? a + b - prime : a + b;
}

static inline Wide difference(const Field *field, Wide a, Wide b) {
  return a >= b ? a - b : a + wide(field->prime) - b;
}

/* (low + middle * 2^64 + high * 2^128) / 2^128, for a number below 2^128 times the prime. */
static inline Wide reduced(const Field *field, uint64_t low, Wide middle, Wide high) {
  uint64_t p0 = field->prime.low, p1 = field->prime.high, multiple = low * field->inverse;
  middle += (((Wide)multiple * p0 + low) >> 64) + (Wide)multiple * p1;
  multiple = (uint64_t)middle * field->inverse;
  high += (middle >> 64) + (((Wide)multiple * p0 + (uint64_t)middle) >> 64) + (Wide)multiple * p1;
  return sum(field, high, 0);
}

static inline Wide product(const Field *field, Wide a, Wide b) {
  Word x = plain(a), y = plain(b);
  Wide low = (Wide)x.low * y.low;
  Wide middle = (low >> 64) + (Wide)x.low * y.high + (Wide)x.high * y.low;
  return reduced(field, (uint64_t)low, middle, (Wide)x.high * y.high);
}

/* The finalizer of SplitMix64. */
static inline uint64_t mixed(uint64_t x) {
  x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
  return x ^ x >> 31;
}

static inline uint64_t stream(uint64_t key, uint64_t position) {
  return mixed(key + (position + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

/* A permutation of the field for each `tag`: a Feistel network, applied until it lands below the prime. */
static Wide permuted(Field *field, uint64_t tag, Wide x, bool backwards) {
  uint64_t key = mixed(field->key ^ tag);
  do {
    uint64_t halves[2] = {(uint64_t)x & HALF_MASK, (uint64_t)(x >> HALF_BITS)};
    for (int step = 0; step < FEISTEL_ROUNDS; step++) {
      int round = backwards ? FEISTEL_ROUNDS - 1 - step : step;
      halves[round & 1] ^= mixed(halves[~round & 1] ^ stream(key, round)) & HALF_MASK;
    }
    x = (Wide)halves[1] << HALF_BITS | halves[0];
  } while (x >= wide(field->prime));
  return x;
}

/* Each infinity, and NaN, is one more unknown. */
static Wide known_residue(Field *field, Word word) {
  bool is_negative = word.low >> 63;
  uint64_t magnitude = is_negative ? -word.low : word.low;
  int position = -LOWEST_EXPONENT;
  if (!word.high) {
    if (!isfinite(as_double(word)))
      return permuted(field, 0, isnan(as_double(word)) ? 2 : is_negative, false);
    int exponent = word.low >> FRACTION_BITS & 0x7ff;
    magnitude = word.low % (UINT64_C(1) << FRACTION_BITS) | (uint64_t)(exponent > 0) << FRACTION_BITS;
    position = exponent - (exponent > 0);
  }
  Wide x = product(field, magnitude, wide(field->powers[position]));
  return is_negative ? difference(field, 0, x) : x;
}

static inline Wide residue(Field *field, Word word) {
  return is_known(word) ? known_residue(field, word) : wide(word);
}

/* Adding 0, or multiplying by 0 or 1, keeps a known value known. */
static inline Word apply(Field *field, Operation operation, uint64_t tag, Word a, Word b, Word c) {
  double highest = larger(degree_of(a), degree_of(b));
  switch (operation) {
  case ADD:
    if (is_number(a, 0) || is_number(b, 0))
      return is_number(b, 0) ? a : b;
    return with_degree(field, sum(field, residue(field, a), residue(field, b)), highest);
  case SUBTRACT:
    if (is_number(b, 0))
      return a;
    return with_degree(field, difference(field, residue(field, a), residue(field, b)), highest);
  case MULTIPLY:
    if (is_number(a, 0) || is_number(b, 1))
      return a;
    if (is_number(b, 0) || is_number(a, 1))
      return b;
    return with_degree(field, product(field, residue(field, a), residue(field, b)),
                       degree_of(a) + degree_of(b));
  case SELECT: {
    if (is_known(c))
      return is_number(c, 0) ? b : a;
    Wide other = residue(field, b), step = difference(field, residue(field, a), other);
    return with_degree(field, sum(field, other, product(field, wide(c), step)), highest + degree_of(c));
  }
  case HASH:
  case UNHASH:
    field->hashes++;
    return with_degree(field, permuted(field, tag, residue(field, a), operation == UNHASH), 1);
  default:
    return with_degree(field, residue(field, a), 1);
  }
}

EXPORT void mlirguard_field_start(Field *field) {
  for (int i = 1; i < EXPONENTS; i++)
    field->powers[i] = plain(sum(field, wide(field->powers[i - 1]), wide(field->powers[i - 1])));
}

/* Fresh unknowns, each drawn from the 2^bits lowest residues. */
EXPORT void mlirguard_field_draw(Field *field, uint64_t tag, int64_t bits, int64_t count, Word *out) {
  uint64_t key = mixed(~field->key ^ tag), degree = with_degree(field, 0, 1).high;
  Word mask = plain(((Wide)1 << bits) - 1);
  for (int64_t i = 0; i < count; i++) {
    uint64_t high = mask.high ? stream(key, 2 * i + 1) & mask.high : 0;
    out[i] = (Word){stream(key, 2 * i) & mask.low, high | degree};
  }
}

/* Bit n of `varying` says that operand n has `count` words, and not one. */
EXPORT void mlirguard_field_map(Field *field, int64_t operation, uint64_t tag, int64_t count, int64_t varying,
                                Word *out, const Word *a, const Word *b, const Word *c) {
  for (int64_t i = 0; i < count; i++)
    out[i] = apply(field, operation, tag, a[varying & 1 ? i : 0], b[varying & 2 ? i : 0],
                   c[varying & 4 ? i : 0]);
}

/* A row or a column, cut into limbs whose products can be added up without a carry. */
typedef struct {
  uint64_t low[DEPTH], high[DEPTH];
  /* The largest upper half of its words, which holds its degree, and whether any high limb is set. */
  uint64_t top, is_long;
} Line;

/* Strides count words. */
typedef struct {
  const Word *words;
  int64_t batch_stride, line_stride, depth_stride;
} Matrices;

static void pack(Field *field, const Matrices *from, const Word *corner, int lines, int depth, Line *to) {
  int64_t line_stride = from->line_stride, depth_stride = from->depth_stride;
  uint64_t top = 0, is_long = 0;
  for (int k = 0; k < depth; k++)
    for (int line = 0; line < lines; line++) {
      Word word = corner[line * line_stride + k * depth_stride];
      __builtin_prefetch(&corner[line * line_stride + (k + 4 < depth ? k + 4 : k) * depth_stride]);
      Wide x = residue(field, word);
      to[line].low[k] = (uint64_t)x & ((UINT64_C(1) << LIMB_BITS) - 1);
      is_long |= to[line].high[k] = (uint64_t)(x >> LIMB_BITS);
      top = word.high > top ? word.high : top;
    }
  for (int line = 0; line < lines; line++)
    to[line].top = top, to[line].is_long = is_long;
}

static inline Wide sum_of_products(const uint64_t *a, const uint64_t *b, int depth) {
  Wide even = 0, odd = depth % 2 ? (Wide)a[depth - 1] * b[depth - 1] : 0;
#pragma GCC unroll 4
  for (int k = 0; k + 1 < depth; k += 2) {
    even += (Wide)a[k] * b[k];
    odd += (Wide)a[k + 1] * b[k + 1];
  }
  return even + odd;
}

static inline Wide dot(const Field *field, const Line *a, const Line *b, int depth) {
  Wide low = sum_of_products(a->low, b->low, depth);
  Wide cross = (a->is_long ? sum_of_products(a->high, b->low, depth) : 0) +
               (b->is_long ? sum_of_products(a->low, b->high, depth) : 0);
  Wide high = a->is_long && b->is_long ? sum_of_products(a->high, b->high, depth) : 0;
  Wide bottom = (Wide)(uint64_t)low + (uint64_t)(cross << LIMB_BITS);
  Wide middle = (bottom >> 64) + (low >> 64) + (cross >> (64 - LIMB_BITS));
  middle += (uint64_t)(high << (2 * LIMB_BITS - 64));
  return reduced(field, (uint64_t)bottom, middle, high >> (128 - 2 * LIMB_BITS));
}

static inline int at_most(int64_t count, int limit) { return count < limit ? count : limit; }

/* Adds the products of at most ROWS rows, over at most DEPTH terms. */
static void multiply_block(Field *field, const Matrices *lhs, const Word *a, const Matrices *rhs, const Word *b,
                           int rows, int64_t columns, int depth, Word *out) {
  Line left[ROWS], right[COLUMNS];
  for (int row = 0; row < rows; row++)
    pack(field, lhs, a + row * lhs->line_stride, 1, depth, &left[row]);
  for (int64_t column = 0; column < columns; column += COLUMNS) {
    int width = at_most(columns - column, COLUMNS);
    pack(field, rhs, b + column * rhs->line_stride, width, depth, right);
    for (int row = 0; row < rows; row++)
      for (int i = 0; i < width; i++) {
        Word *total = &out[row * columns + column + i];
        Wide x = sum(field, residue(field, *total), dot(field, &left[row], &right[i], depth));
        double degree = degree_of((Word){0, left[row].top}) + degree_of((Word){0, right[i].top});
        *total = with_degree(field, x, larger(degree_of(*total), degree));
      }
  }
}

/* Adds the products to `out`, which is dense. */
EXPORT void mlirguard_field_multiply(Field *field, const Matrices *lhs, const Matrices *rhs, int64_t batches,
                                     int64_t rows, int64_t columns, int64_t depth, Word *out) {
  for (int64_t batch = 0; batch < batches; batch++)
    for (int64_t k = 0; k < depth; k += DEPTH) {
      const Word *a = lhs->words + batch * lhs->batch_stride + k * lhs->depth_stride;
      const Word *b = rhs->words + batch * rhs->batch_stride + k * rhs->depth_stride;
      for (int64_t row = 0; row < rows; row += ROWS)
        multiply_block(field, lhs, a + row * lhs->line_stride, rhs, b, at_most(rows - row, ROWS), columns,
                       at_most(depth - k, DEPTH), out + (batch * rows + row) * columns);
    }
}
