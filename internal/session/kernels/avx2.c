// The kernels for AVX2 with FMA. This file defines the vector operations, and
// methods.h builds everything else from them.

#include "layer.h"

#ifdef KERNELS_X86

#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,fma")
#endif

#define INSTRUCTION_SET kernels_avx2
#define LANES 8
#define WIDEST_PANEL 2 // vectors: 10 sums, 2 of weights, 1 of inputs and 2 spare of the 16 registers
#define USUAL_PANEL 2
#define TOGETHER 4 // pixels whose activations fit in the registers
#define ABREAST 7  // windows of a depthwise layer whose sums do

#include "vector.h"

INLINE floats in_order(floats v) {
	__asm__ volatile("" : "+x"(v));
	return v;
}

INLINE floats multiply_add(floats a, floats b, floats sum) { return _mm256_fmadd_ps(a, b, sum); }
INLINE floats splat(float value) { return _mm256_set1_ps(value); }
INLINE floats smaller(floats a, floats b) { return _mm256_min_ps(a, b); }
INLINE floats larger(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE ints larger_ints(ints a, ints b) { return (ints)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE words larger_words(words a, words b) { return (words)_mm256_max_epu32((__m256i)a, (__m256i)b); }
INLINE floats square_root(floats v) { return _mm256_sqrt_ps(v); }
INLINE ints nearest(floats v) { return (ints)_mm256_cvtps_epi32(v); }

INLINE float total(floats v) {
	__m128 sum = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
	sum += _mm_movehl_ps(sum, sum);
	return sum[0] + sum[1];
}

INLINE __m256i first_lanes(int64_t count) { return (__m256i)((ints){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count); }
INLINE floats load_some(const float *from, int64_t count) { return _mm256_maskload_ps(from, first_lanes(count)); }
INLINE void store_some(float *to, floats v, int64_t count) { _mm256_maskstore_ps(to, first_lanes(count), v); }

INLINE ints load_bytes(const uint8_t *from, int64_t count) {
	int64_t bytes = 0;
	if (count == LANES) {
		memcpy(&bytes, from, LANES);
	} else {
		memcpy(&bytes, from, count);
	}
	return (ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(bytes));
}

INLINE void store_bytes(uint8_t *to, ints v) {
	__m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v), _mm256_extracti128_si256((__m256i)v, 1));
	_mm_storel_epi64((__m128i *)to, _mm_packus_epi16(halves, halves));
}

INLINE shorts widen_bytes(const uint8_t *from) { return (shorts)_mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from)); }

INLINE ints narrow_to_int16(ints low, ints high) {
	return (ints)_mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)low, (__m256i)high), _MM_SHUFFLE(3, 1, 2, 0));
}

INLINE ints narrow_to_bytes(const ints v[4]) {
	__m256i low = _mm256_packs_epi32((__m256i)v[0], (__m256i)v[1]), high = _mm256_packs_epi32((__m256i)v[2], (__m256i)v[3]);
	return (ints)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

INLINE floats exchange(floats v, int bit) {
	switch (bit) {
	case 1:
		return _mm256_permute_ps(v, _MM_SHUFFLE(2, 3, 0, 1));
	case 2:
		return _mm256_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2));
	}
	return _mm256_permute2f128_ps(v, v, 1);
}

INLINE void interleave(floats a, floats b, floats mixed[2]) {
	floats low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
	mixed[0] = _mm256_permute2f128_ps(low, high, 0x20);
	mixed[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

INLINE void separate(floats a, floats b, floats parted[2]) {
	floats low = _mm256_permute2f128_ps(a, b, 0x20), high = _mm256_permute2f128_ps(a, b, 0x31);
	parted[0] = _mm256_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0));
	parted[1] = _mm256_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1));
}

// Adding 1.5 * 2^23 rounds a float to a whole number, and leaves that number in its
// lowest bits, where scale_by_power finds it.
INLINE floats split_power(floats exponent, floats *whole) {
	floats bounded = smaller(splat(125), larger(splat(-125), exponent));
	*whole = bounded + 0x1.8p23f;
	return bounded - (*whole - 0x1.8p23f);
}

INLINE floats scale_by_power(floats v, floats whole) { return (floats)((ints)v + (ints)_mm256_slli_epi32((__m256i)whole, 23)); }

// The addition is assembly so that the sum stays in its register.
INLINE ints dot_int16(ints a, ints b, ints sum) {
	__asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(_mm256_madd_epi16((__m256i)a, (__m256i)b)));
	return sum;
}

INLINE shorts dot_pairs(ints a, ints b) { return (shorts)_mm256_maddubs_epi16((__m256i)a, (__m256i)b); }

// These two are assembly so that the compiler is not allowed VNNI anywhere else.
INLINE ints dot_int16_vnni(ints a, ints b, ints sum) {
	__asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
	return sum;
}

INLINE ints dot_int8_vnni(ints a, ints b, ints sum) {
	__asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
	return sum;
}

// A shuffle looks up 16 entries, so the table is taken in 16 parts. It gives 0 for
// an index with its top bit set, which the saturating sum sets outside the part.
INLINE ints look_up(const uint8_t table[256], ints indices) {
	__m256i within = (__m256i)indices;
	__m256i found = _mm256_setzero_si256();
	for (int part = 0; part < 256; part += 16) {
		__m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)(table + part)));
		found |= _mm256_shuffle_epi8(entries, _mm256_adds_epu8(within, _mm256_set1_epi8(0x70)));
		within = _mm256_sub_epi8(within, _mm256_set1_epi8(16));
	}
	return (ints)found;
}

#include "methods.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
