#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A panel holds so many vectors: three registers of the widest kind.
#define PANEL_WIDTH 48

// sieve_compare multiplies each vector of panel a with each of panel b. It sets bit
// j of passed[i] if the product of a's vector i and b's vector j reaches least, and
// says whether any did. lanes is 4, or 8 with AVX2 and FMA, or 16 with AVX-512.
bool sieve_compare(int lanes, const float *a, const float *b, size_t values, float least, uint64_t *passed);
