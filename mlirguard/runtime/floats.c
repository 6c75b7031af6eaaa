/* Conversions of floats that the processor cannot do, or not in every rounding mode. */
#include <math.h>
#include <string.h>

#include "runtime.h"

double mlirguard_decode_float(int64_t bits, int64_t exponent_bits, int64_t mantissa_bits, int64_t bias,
                              int64_t specials) {
  int64_t sign = INT64_C(1) << (exponent_bits + mantissa_bits), one = INT64_C(1) << mantissa_bits;
  int64_t magnitude = bits & (sign - 1), exponent = magnitude >> mantissa_bits,
          mantissa = magnitude & (one - 1);
  if (specials == POWERS_OF_TWO) return magnitude == sign - 1 ? NAN : ldexp(1, (int)(exponent - bias));
  double value = ldexp((double)(exponent ? one + mantissa : mantissa),
                       (int)((exponent ? exponent : 1) - bias - mantissa_bits));
  if (specials == IEEE && magnitude >= sign - one) value = mantissa ? NAN : INFINITY;
  if (specials == NAN_ONLY && magnitude == sign - 1) value = NAN;
  if (specials == NAN_FOR_NEGATIVE_ZERO && magnitude == 0 && bits & sign) value = NAN;
  return bits & sign ? -value : value;
}

static bool rounds_inward(double value, int64_t rounding) {
  return rounding == TOWARD_ZERO || rounding == (signbit(value) ? UPWARD : DOWNWARD);
}

/* `units` is the magnitude of `value`, in steps of the target type. */
static int64_t whole_units(double units, double value, int64_t rounding) {
  if (rounding == TIES_TO_EVEN) return (int64_t)nearbyint(units);
  if (rounding == TIES_AWAY) return (int64_t)round(units);
  return (int64_t)(rounds_inward(value, rounding) ? floor(units) : ceil(units));
}

static int64_t encode_power_of_two(double value, int64_t nan, int64_t bias, int64_t rounding) {
  if (!(value > 0) || isinf(value)) return nan;
  int exponent;
  double units = 2 * frexp(value, &exponent);
  int64_t code = exponent - 2 + whole_units(units, value, rounding) + bias;
  return code < 0 ? 0 : code < nan ? code : nan - rounds_inward(value, rounding);
}

int64_t mlirguard_encode_float(double value, int64_t exponent_bits, int64_t mantissa_bits, int64_t bias,
                               int64_t specials, int64_t rounding) {
  int64_t sign_bit = INT64_C(1) << (exponent_bits + mantissa_bits), one = INT64_C(1) << mantissa_bits;
  if (specials == POWERS_OF_TWO) return encode_power_of_two(value, sign_bit - 1, bias, rounding);
  int64_t sign = signbit(value) ? sign_bit : 0;
  /* The first code past the finite ones: infinity if there is one, else NaN. */
  int64_t overflow = specials == IEEE ? sign_bit - one : specials == NAN_ONLY ? sign_bit - 1 : sign_bit;
  if (isnan(value)) return sign | overflow | (specials == IEEE ? one / 2 : 0);
  if (isinf(value)) return sign | overflow;
  int64_t exponent = value == 0 ? 1 - bias : ilogb(value);
  if (exponent < 1 - bias) exponent = 1 - bias;
  double units = ldexp(fabs(value), (int)(mantissa_bits - exponent));
  int64_t code = (exponent + bias - 1) * one + whole_units(units, value, rounding);
  if (code == 0 && specials == NAN_FOR_NEGATIVE_ZERO) return 0;
  return sign | (code < overflow ? code : overflow - rounds_inward(value, rounding));
}

/* LLVM calls the rest where the processor lacks an instruction. A half travels in the low bits of a float
 * register, so `float` stands in for types that not every C compiler has. */

static float in_register(int64_t bits) {
  uint32_t word = (uint32_t)bits;
  float carrier;
  memcpy(&carrier, &word, sizeof carrier);
  return carrier;
}

static int64_t from_register(float carrier) {
  uint32_t word;
  memcpy(&word, &carrier, sizeof word);
  return word & 0xFFFF;
}

EXPORT float mlirguard_truncdfbf2(double value) {
  return in_register(mlirguard_encode_float(value, 8, 7, 127, IEEE, TIES_TO_EVEN));
}
EXPORT float mlirguard_truncdfhf2(double value) {
  return in_register(mlirguard_encode_float(value, 5, 10, 15, IEEE, TIES_TO_EVEN));
}
EXPORT float mlirguard_truncsfhf2(float value) { return mlirguard_truncdfhf2(value); }
EXPORT float mlirguard_extendhfsf2(float half) {
  return (float)mlirguard_decode_float(from_register(half), 5, 10, 15, IEEE);
}
EXPORT double mlirguard_extendhfdf2(float half) { return mlirguard_extendhfsf2(half); }

EXPORT float mlirguard_truncsfbf2(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return in_register(isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

EXPORT float mlirguard_powisf2(float base, int exponent) { return (float)pow(base, exponent); }
EXPORT double mlirguard_powidf2(double base, int exponent) { return pow(base, exponent); }
EXPORT double mlirguard_expm1(double value) { return expm1(value); }
