/* MLIR's runner utilities. Numbers are logged as they are, so nothing is lost to formatting. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "runtime.h"

/* A format is NumPy's letter for the kind, times 256, plus the element's bytes; 'E' is bf16. */
#define FORMAT(kind, bytes) ((kind) * 256 + (bytes))
enum { OF_SITE = 0, TEXT = FORMAT('S', 1), SHAPE = FORMAT('H', 0) };
/* In place of a rank. The text of a QUIET number is logged apart. */
enum { SCALAR = -1, QUIET = -2 };

static char *log_entry(int64_t format, int64_t rank, const int64_t *sizes, int64_t bytes) {
  size_t size_bytes = rank > 0 ? (size_t)rank * sizeof *sizes : 0;
  size_t needed = sizeof(struct printed) + size_bytes + round_up((size_t)bytes, 8);
  if (needed > (size_t)(state.settings.output_limit - state.printed_bytes))
    stop_with((struct fault){.kind = TOO_MUCH_OUTPUT});
  if (!state.printed && !(state.printed = map_pages((size_t)state.settings.output_limit)))
    stop_with((struct fault){.kind = OUT_OF_MEMORY, .values = {state.settings.output_limit}});
  struct printed *entry = (struct printed *)(state.printed + state.printed_bytes);
  *entry = (struct printed){state.site, format, rank, bytes};
  if (size_bytes) memcpy(entry + 1, sizes, size_bytes);
  state.printed_bytes += (int64_t)needed;
  return (char *)(entry + 1) + size_bytes;
}

static void log_bytes(int64_t format, const void *data, size_t bytes) {
  memcpy(log_entry(format, SCALAR, NULL, (int64_t)bytes), data, bytes);
}

void mlirguard_print(int64_t site) {
  struct facts facts = facts_of(site, NULL);
  log_bytes(OF_SITE, mlirguard_scratch[DATA_SLOT], (size_t)next_fact(&facts));
}

static void log_memref(int64_t format, int64_t rank, const int64_t *descriptor) {
  struct view view = {.element = format % 256};
  unpack_descriptor(rank, descriptor, &view);
  struct nest nest = {.loops = rank};
  struct walk from = {.start = address_of(&view, view.offset)}, to;
  int64_t bytes = view.element;
  for (int64_t i = rank - 1; i >= 0; --i) {
    nest.sizes[i] = view.sizes[i];
    from.steps[i] = view.strides[i] * view.element;
    to.steps[i] = bytes;
    if (view.sizes[i] < 0 || __builtin_mul_overflow(bytes, view.sizes[i], &bytes))
      stop_with((struct fault){.kind = TOO_MUCH_OUTPUT});
  }
  to.start = log_entry(format, rank, view.sizes, bytes);
  copy_elements(&nest, &from, &to, view.element, false);
}

EXPORT void printString(const char *text) { log_bytes(TEXT, text, strlen(text)); }
EXPORT void printCString(const char *text) { printString(text); }
EXPORT void printOpen(void) { printString("( "); }
EXPORT void printClose(void) { printString(" )"); }
EXPORT void printComma(void) { printString(", "); }
EXPORT void printNewline(void) { printString("\n"); }

#define PRINT_SCALAR(name, type, kind) \
  EXPORT void print##name(type value) { log_bytes(FORMAT(kind, sizeof value), &value, sizeof value); }

PRINT_SCALAR(I64, int64_t, 'i')
PRINT_SCALAR(U64, uint64_t, 'u')
PRINT_SCALAR(F32, float, 'f')
PRINT_SCALAR(F64, double, 'f')
PRINT_SCALAR(F16, uint16_t, 'f')
PRINT_SCALAR(BF16, uint16_t, 'E')

#define PRINT_MEMREF(name, kind, bytes) \
  EXPORT void printMemref##name(int64_t rank, const int64_t *descriptor) { \
    log_memref(FORMAT(kind, bytes), rank, descriptor); \
  } \
  EXPORT void _mlir_ciface_printMemref##name(const int64_t *unranked) { \
    printMemref##name(unranked[0], (const int64_t *)unranked[1]); \
  } \
  EXPORT void printMemrefShape##name(int64_t rank, const int64_t *descriptor) { \
    log_entry(SHAPE, rank, descriptor + 3, 0); \
  } \
  EXPORT void _mlir_ciface_printMemrefShape##name(const int64_t *unranked) { \
    printMemrefShape##name(unranked[0], (const int64_t *)unranked[1]); \
  }

PRINT_MEMREF(I8, 'i', 1)
PRINT_MEMREF(I16, 'i', 2)
PRINT_MEMREF(I32, 'i', 4)
PRINT_MEMREF(I64, 'i', 8)
PRINT_MEMREF(Ind, 'i', 8)
PRINT_MEMREF(F16, 'f', 2)
PRINT_MEMREF(BF16, 'E', 2)
PRINT_MEMREF(F32, 'f', 4)
PRINT_MEMREF(F64, 'f', 8)
PRINT_MEMREF(C32, 'c', 8)
PRINT_MEMREF(C64, 'c', 16)

#define PRINT_RANKED(rank, name, kind, bytes) \
  EXPORT void _mlir_ciface_printMemref##rank##d##name(const int64_t *descriptor) { \
    log_memref(FORMAT(kind, bytes), rank, descriptor); \
  }

PRINT_RANKED(0, F32, 'f', 4)
PRINT_RANKED(1, F32, 'f', 4)
PRINT_RANKED(2, F32, 'f', 4)
PRINT_RANKED(3, F32, 'f', 4)
PRINT_RANKED(4, F32, 'f', 4)
PRINT_RANKED(1, I8, 'i', 1)
PRINT_RANKED(1, I32, 'i', 4)
PRINT_RANKED(1, I64, 'i', 8)
PRINT_RANKED(1, Ind, 'i', 8)
PRINT_RANKED(1, F64, 'f', 8)
PRINT_RANKED(1, C32, 'c', 8)
PRINT_RANKED(1, C64, 'c', 16)

/* A clock that both engines can agree on. */
EXPORT double rtclock(void) { return (double)state.clock_reads++ * 0.001; }

EXPORT double _mlir_ciface_rtclock(void) { return rtclock(); }

EXPORT void printFlops(double flops) { printF64(flops), printString(" flops\n"); }

EXPORT double rtclock_interval(void) { return rtclock(); }

/* ---- In place of the C library's ---- */

EXPORT int mlirguard_puts(const char *text) { return printString(text), printNewline(), 0; }
EXPORT int mlirguard_putchar(int code) { return printString((char[]){(char)code, 0}), code; }

#define LOG_ARGUMENT(type, kind) \
  memcpy(log_entry(FORMAT(kind, sizeof(type)), QUIET, NULL, sizeof(type)), &(type){va_arg(*values, type)}, \
         sizeof(type))

static void log_arguments(const char *pattern, va_list *values) {
  while ((pattern = strchr(pattern, '%'))) {
    bool wide = false;
    for (++pattern; *pattern && strchr("-+ #.0123456789*hlzjt", *pattern); ++pattern) {
      if (*pattern == '*') (void)va_arg(*values, int);
      wide |= strchr("lzjt", *pattern) != NULL;
    }
    char letter = *pattern;
    if (!letter) return;
    ++pattern;
    if (strchr("aAeEfFgG", letter))
      LOG_ARGUMENT(double, 'f');
    else if (strchr("cdiuoxX", letter) && wide)
      LOG_ARGUMENT(int64_t, 'i');
    else if (strchr("cdiuoxX", letter))
      LOG_ARGUMENT(int32_t, 'i');
    else if (letter != '%')
      (void)va_arg(*values, void *);
  }
}

EXPORT int mlirguard_printf(const char *pattern, ...) {
  char text[4096];
  va_list values;
  va_start(values, pattern);
  log_arguments(pattern, &values);
  va_end(values);
  va_start(values, pattern);
  int length = vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  if (length > 0) printString(text);
  return length;
}
