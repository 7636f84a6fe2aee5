#include "sieve.h"

#include <string.h>

#define NAME compare_4
#define LANES 4
#define ROWS 4
#define TARGET
#include "sieve_tile.h"

// GCC for Windows does not align the stack for wider registers.
#if defined(__x86_64__) && !defined(_WIN32)
#define HAS_AVX

#define NAME compare_8
#define LANES 8
#define ROWS 4
#define TARGET __attribute__((target("avx2,fma")))
#include "sieve_tile.h"

#define NAME compare_16
#define LANES 16
#define ROWS 8
#define TARGET __attribute__((target("avx512f")))
#include "sieve_tile.h"
#endif

bool sieve_compare(int lanes, const float *a, const float *b, size_t values, float least, uint64_t *passed) {
  memset(passed, 0, PANEL_WIDTH * sizeof *passed);
#ifdef HAS_AVX
  if (lanes == 16) return compare_16(a, b, values, least, passed);
  if (lanes == 8) return compare_8(a, b, values, least, passed);
#endif
  (void)lanes;
  return compare_4(a, b, values, least, passed);
}
