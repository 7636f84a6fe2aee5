// The vector operations that the kernels are written in. An instruction set defines
// LANES, includes this file, defines each function declared here, and includes
// methods.h. Ordinary arithmetic on vectors is the compiler's own.

// A function that is INLINE and has constant arguments is a template: each call
// gets a copy, with its loops unrolled and its arrays of vectors in registers.
// AddressSanitizer would take minutes to compile all those copies.
#ifdef __SANITIZE_ADDRESS__
#define INLINE static inline
#define UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif
#define SEPARATE static __attribute__((noinline))

enum { VECTOR = LANES * sizeof(float) }; // bytes

typedef float floats __attribute__((vector_size(VECTOR)));
typedef int32_t ints __attribute__((vector_size(VECTOR)));
// Arithmetic on these two wraps around, and so serves for signed numbers as well.
typedef uint32_t words __attribute__((vector_size(VECTOR)));
typedef uint16_t shorts __attribute__((vector_size(VECTOR)));

INLINE floats load(const void *from) {
	floats v;
	memcpy(&v, from, VECTOR);
	return v;
}

INLINE void store(void *to, floats v) { memcpy(to, &v, VECTOR); }
INLINE floats to_floats(ints v) { return __builtin_convertvector(v, floats); }

// choose takes each lane from yes where a comparison held, and from no elsewhere.
INLINE floats choose(ints held, floats yes, floats no) { return (floats)((held & (ints)yes) | (~held & (ints)no)); }

INLINE floats absolute(floats v) { return (floats)((ints)v & INT32_MAX); }

// in_order returns v, and keeps the compiler from moving its computation past the next such call.
INLINE floats in_order(floats v);

INLINE floats multiply_add(floats a, floats b, floats sum);
INLINE floats splat(float value);
INLINE floats square_root(floats v);
INLINE ints nearest(floats v); // ties go to the even number
INLINE float total(floats v);

// These give b if either is NaN. With the limit as a, a NaN survives clipping.
INLINE floats smaller(floats a, floats b);
INLINE floats larger(floats a, floats b);
INLINE ints larger_ints(ints a, ints b);
INLINE words larger_words(words a, words b);

// These touch the memory of the first count lanes only, and load 0 into the others.
INLINE floats load_some(const float *from, int64_t count);
INLINE void store_some(float *to, floats v, int64_t count);
INLINE ints load_bytes(const uint8_t *from, int64_t count);

INLINE floats load_lanes(const float *from, int64_t count) { return count >= LANES ? load(from) : load_some(from, count); }

INLINE void store_lanes(float *to, floats v, int64_t count) {
	if (count >= LANES) {
		store(to, v);
	} else {
		store_some(to, v, count);
	}
}

INLINE void store_bytes(uint8_t *to, ints v);     // LANES values from 0 to 255
INLINE shorts widen_bytes(const uint8_t *from);   // 2 * LANES of them
INLINE ints narrow_to_int16(ints low, ints high); // keeps their order
INLINE ints narrow_to_bytes(const ints v[4]);     // the same, and clips them to 0..255

// exchange swaps each lane with the one whose number differs in one bit.
INLINE floats exchange(floats v, int bit);

// interleave gives a[0], b[0], a[1], b[1] and so on.
INLINE void interleave(floats a, floats b, floats mixed[2]);
// separate undoes that: it gives the even lanes of a and b, and then the odd ones.
INLINE void separate(floats a, floats b, floats parted[2]);

// split_power returns what is left of an exponent after its nearest whole number,
// which it stores in the form that scale_by_power takes to give v * 2^whole.
INLINE floats split_power(floats exponent, floats *whole);
INLINE floats scale_by_power(floats v, floats whole);

// Each lane of sum gains the dot product of that lane of a and of b: two int16 with
// two int16, or four uint8 with four int8. dot_pairs gives only the sum of each pair of
// bytes' products, in 16 bits. So for it and for dot_int8, two neighbouring weights must
// not sum to more than 128 either way.
INLINE shorts dot_pairs(ints a, ints b);
INLINE ints dot_int16(ints a, ints b, ints sum);
INLINE ints dot_int8(ints a, ints b, ints sum) { return dot_int16((ints)dot_pairs(a, b), (ints){0} + 0x10001, sum); }
INLINE ints dot_int16_vnni(ints a, ints b, ints sum);
INLINE ints dot_int8_vnni(ints a, ints b, ints sum);

INLINE ints look_up(const uint8_t table[256], ints indices); // for each byte
