// The kernels for AVX-512. This file defines the vector operations, and methods.h
// builds everything else from them.

#include "layer.h"

#ifdef KERNELS_X86

#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")
#endif

#define INSTRUCTION_SET kernels_avx512
#define LANES 16
#define WIDEST_PANEL 5 // vectors: 25 sums, 5 of weights and 1 of inputs fill the 32 registers
#define USUAL_PANEL 4
#define TOGETHER 4 // pixels whose activations fit in the registers
#define ABREAST 8  // windows of a depthwise layer whose sums do

#include "vector.h"

INLINE floats in_order(floats v) {
	__asm__ volatile("" : "+v"(v));
	return v;
}

INLINE floats multiply_add(floats a, floats b, floats sum) { return _mm512_fmadd_ps(a, b, sum); }
INLINE floats splat(float value) { return _mm512_set1_ps(value); }
INLINE floats smaller(floats a, floats b) { return _mm512_min_ps(a, b); }
INLINE floats larger(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE ints larger_ints(ints a, ints b) { return (ints)_mm512_max_epi32((__m512i)a, (__m512i)b); }
INLINE words larger_words(words a, words b) { return (words)_mm512_max_epu32((__m512i)a, (__m512i)b); }
INLINE floats square_root(floats v) { return _mm512_sqrt_ps(v); }
INLINE ints nearest(floats v) { return (ints)_mm512_cvtps_epi32(v); }
INLINE float total(floats v) { return _mm512_reduce_add_ps(v); }

INLINE floats load_some(const float *from, int64_t count) { return _mm512_maskz_loadu_ps((1u << count) - 1, from); }
INLINE void store_some(float *to, floats v, int64_t count) { _mm512_mask_storeu_ps(to, (1u << count) - 1, v); }

INLINE ints load_bytes(const uint8_t *from, int64_t count) {
	return (ints)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((1u << count) - 1, from));
}

INLINE void store_bytes(uint8_t *to, ints v) { _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)v)); }

INLINE shorts widen_bytes(const uint8_t *from) { return (shorts)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from)); }

INLINE ints narrow_to_int16(ints low, ints high) {
	__m512i interleaved = _mm512_packs_epi32((__m512i)low, (__m512i)high);
	return (ints)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), interleaved);
}

INLINE ints narrow_to_bytes(const ints v[4]) {
	__m512i low = _mm512_packs_epi32((__m512i)v[0], (__m512i)v[1]), high = _mm512_packs_epi32((__m512i)v[2], (__m512i)v[3]);
	ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
	return (ints)_mm512_permutexvar_epi32((__m512i)order, _mm512_packus_epi16(low, high));
}

INLINE floats exchange(floats v, int bit) {
	switch (bit) {
	case 1:
		return _mm512_permute_ps(v, _MM_SHUFFLE(2, 3, 0, 1));
	case 2:
		return _mm512_permute_ps(v, _MM_SHUFFLE(1, 0, 3, 2));
	case 4:
		return _mm512_shuffle_f32x4(v, v, _MM_SHUFFLE(2, 3, 0, 1));
	}
	return _mm512_shuffle_f32x4(v, v, _MM_SHUFFLE(1, 0, 3, 2));
}

INLINE void interleave(floats a, floats b, floats mixed[2]) {
	ints first_half = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
	mixed[0] = _mm512_permutex2var_ps(a, (__m512i)first_half, b);
	mixed[1] = _mm512_permutex2var_ps(a, (__m512i)(first_half + 8), b);
}

INLINE void separate(floats a, floats b, floats parted[2]) {
	ints evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
	parted[0] = _mm512_permutex2var_ps(a, (__m512i)evens, b);
	parted[1] = _mm512_permutex2var_ps(a, (__m512i)(evens + 1), b);
}

INLINE floats split_power(floats exponent, floats *whole) {
	*whole = _mm512_roundscale_ps(exponent, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
	return exponent - *whole;
}

INLINE floats scale_by_power(floats v, floats whole) { return _mm512_scalef_ps(v, whole); }

// The addition is assembly so that the sum stays in its register.
INLINE ints dot_int16(ints a, ints b, ints sum) {
	__asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(_mm512_madd_epi16((__m512i)a, (__m512i)b)));
	return sum;
}

INLINE shorts dot_pairs(ints a, ints b) { return (shorts)_mm512_maddubs_epi16((__m512i)a, (__m512i)b); }

// These two are assembly so that the compiler is not allowed VNNI anywhere else.
INLINE ints dot_int16_vnni(ints a, ints b, ints sum) {
	__asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

INLINE ints dot_int8_vnni(ints a, ints b, ints sum) {
	__asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}

// look_up_words takes the table as 128 words, and gives the word for the low 7 bits of each index.
INLINE __m512i look_up_words(const uint8_t table[256], __m512i indices) {
	__m512i low = _mm512_permutex2var_epi16(_mm512_loadu_si512(table), indices, _mm512_loadu_si512(table + 64));
	__m512i high = _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128), indices, _mm512_loadu_si512(table + 192));
	return _mm512_mask_blend_epi16(_mm512_test_epi16_mask(indices, _mm512_set1_epi16(64)), low, high);
}

// Not every processor with AVX-512 can permute bytes. So each index finds the word that
// holds its entry, and its lowest bit chooses a byte of that.
INLINE ints look_up(const uint8_t table[256], ints indices) {
	const __mmask64 odd_bytes = 0xaaaaaaaaaaaaaaaa;
	shorts pairs = (shorts)indices;
	shorts even = (shorts)look_up_words(table, (__m512i)(pairs >> 1));
	shorts odd = (shorts)look_up_words(table, (__m512i)(pairs >> 9));
	even >>= pairs << 3 & 8;
	odd <<= ~pairs >> 5 & 8;
	return (ints)_mm512_mask_blend_epi8(odd_bytes, (__m512i)even, (__m512i)odd);
}

#include "methods.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

#endif
