// The functions that follow a layer's sums. Each gives NaN for NaN, so that a broken input
// cannot pass for a good one.

// Several vectors are taken together, one step at a time for all of them. These functions are
// long chains of steps, and a processor does not look far enough ahead to overlap two chains.
#define EACH(count) UNROLLED for (int i = 0; i < count; i++)

static const float log2_e = 1.44269504f;

// polynomial replaces each x by a polynomial of it, whose terms start with the highest.
INLINE void polynomial(int count, floats x[], int degree, const float terms[]) {
	floats sums[TOGETHER];
	EACH(count) { sums[i] = splat(terms[0]); }
	UNROLLED for (int term = 1; term <= degree; term++) {
		EACH(count) { sums[i] = in_order(multiply_add(sums[i], x[i], splat(terms[term]))); }
	}
	EACH(count) { x[i] = sums[i]; }
}

// power_of_2 replaces each finite x by 2^x. The polynomial gives that from -0.5 to 0.5, within 2e-7.
INLINE void power_of_2(int count, floats x[]) {
	static const float terms[] = {1.32647272e-3f, 9.67151264e-3f, 5.55073374e-2f, 2.40222421e-1f, 6.93146978e-1f, 1};
	floats whole[TOGETHER];
	EACH(count) { x[i] = in_order(split_power(x[i], &whole[i])); }
	polynomial(count, x, 5, terms);
	EACH(count) { x[i] = in_order(scale_by_power(x[i], whole[i])); }
}

// gate multiplies each x by a sigmoid, which is 1 / (1 + 2^exponent).
INLINE void gate(int count, floats x[], floats exponents[]) {
	power_of_2(count, exponents);
	EACH(count) { x[i] /= exponents[i] + 1; }
}

// gelu is x times the normal distribution below x. That is max(x, 0) less |x| times the tail beyond |x|.
// The polynomial gives the logarithm of that tail, and the result is within 2e-7.
INLINE void gelu(int count, floats x[]) {
	static const float terms[] = {2.70187268e-5f, -7.15126830e-4f, 7.90007797e-3f, -5.31291817e-2f,
	                              -4.58982501e-1f, -1.15113433f,    -9.99999413e-1f};
	floats sizes[TOGETHER], tails[TOGETHER];
	EACH(count) { tails[i] = sizes[i] = smaller(splat(6), absolute(x[i])); }
	polynomial(count, tails, 6, terms);
	power_of_2(count, tails);
	EACH(count) { x[i] = multiply_add(-sizes[i], tails[i], larger(splat(0), x[i])); }
}

INLINE void activate(kernels_activation activation, floats alpha, floats beta, int count, floats x[]) {
	floats exponents[TOGETHER];
	switch (activation) {
	case KERNELS_NO_ACTIVATION:
		break;
	case KERNELS_SILU:
		EACH(count) { exponents[i] = x[i] * (alpha * -log2_e); }
		gate(count, x, exponents);
		break;
	case KERNELS_CLIP:
		EACH(count) { x[i] = smaller(beta, larger(alpha, x[i])); }
		break;
	case KERNELS_LEAKY_RELU:
		EACH(count) { x[i] = choose(x[i] < 0, x[i] * alpha, x[i]); }
		break;
	case KERNELS_HARD_SWISH:
		EACH(count) { x[i] *= smaller(splat(1), larger(splat(0), multiply_add(x[i], alpha, beta))); }
		break;
	case KERNELS_GELU:
		gelu(count, x);
		break;
	case KERNELS_TANH_GELU: // (1 + tanh(y)) / 2 is the sigmoid of 2y, and y is sqrt(2 / pi) * (x + 0.044715 x^3)
		EACH(count) {
			floats square = smaller(splat(1e4f), x[i] * x[i]); // beyond which the sigmoid is 0 or 1
			exponents[i] = x[i] * multiply_add(square, splat(-0.10294324f), splat(-2.3022082f));
		}
		gate(count, x, exponents);
		break;
	}
}
