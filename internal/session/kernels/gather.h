// Gathering copies the window of each output pixel into a row of scratch memory,
// called its patch, in the order [window row][window column][channel]. This is
// where padding, concatenation, splitting and upsampling happen.
//
// It copies whole vectors, so it may write up to a vector past the end of a patch.

// patch_stride is the distance between patches of so many bytes. The spare line takes
// that overrun, and keeps patches whose size is a power of two in different cache sets.
static int64_t patch_stride(int64_t bytes) { return round_up(bytes, CACHE_LINE) + CACHE_LINE; }

// Some patches in scratch memory, and the windows that they are for.
typedef struct {
	char *data;
	int64_t stride, count;
	kernels_axis y, x;
} patches;

// copy_pieces copies a piece of a source into each patch, where step is the distance
// from one piece to the next.
INLINE void copy_pieces(patches p, char *to, const char *from, int64_t step, int64_t bytes, const char *end) {
	if ((p.count - 1) * step + round_up(bytes, VECTOR) > end - from) { // a whole vector would leave the tensor
		for (int64_t i = 0; i < p.count; i++) {
			memcpy(to + i * p.stride, from + i * step, bytes);
		}
	} else if (bytes <= VECTOR) {
		for (int64_t i = 0; i < p.count; i++) {
			store(to + i * p.stride, load(from + i * step));
		}
	} else {
		for (int64_t i = 0; i < p.count; i++) {
			for (int64_t at = 0; at < bytes; at += VECTOR) {
				store(to + i * p.stride + at, load(from + i * step + at));
			}
		}
	}
}

INLINE void pad_pieces(const layer *layer, patches p, char *to, int64_t bytes) {
	floats zero = (floats)((ints){0} + (int32_t)(0x01010101u * (uint32_t)layer->spec->input_zero));
	for (int64_t i = 0; i < p.count; i++) {
		for (int64_t at = 0; at < bytes; at += VECTOR) {
			store(to + i * p.stride + at, zero);
		}
	}
}

// copy_pixels copies all channels of an input pixel into each patch. The first is at
// x in a row that is counted through the batch.
INLINE void copy_pixels(const job *j, patches p, char *to, int64_t row, int64_t x) {
	for (const source *s = j->sources; s < j->sources + j->layer->spec->source_count; to += s->bytes, s++) {
		if (s->upsample == 1) {
			copy_pieces(p, to, s->data + row * s->row + x * s->pixel, p.x.stride * s->pixel, s->bytes, s->end);
			continue;
		}
		const char *from = s->data + row / s->upsample * s->row;
		for (int64_t i = 0; i < p.count; i++) {
			int64_t column = (uint32_t)(x + i * p.x.stride) / (uint32_t)s->upsample;
			copy_pieces((patches){.count = 1}, to + i * p.stride, from + column * s->pixel, 0, s->bytes, s->end);
		}
	}
}

// gather_alike gathers windows that lie side by side, and have their padding in the
// same places. The first has its corner at (top, left), which may be off the map.
static void gather_alike(const job *j, patches p, int64_t image, int64_t top, int64_t left) {
	const source *s = j->sources;
	int64_t pixel = j->layer->inputs * j->layer->element;
	bool contiguous = s->bytes == pixel && s->pixel == pixel && s->upsample == 1 && p.x.dilation == 1;
	for (int64_t ky = 0; ky < p.y.kernel; ky++) {
		int64_t y = top + ky * p.y.dilation;
		int64_t row = image * j->in_height + y;
		for (int64_t kx = 0, taps; kx < p.x.kernel; kx += taps) {
			int64_t x = left + kx * p.x.dilation;
			char *to = p.data + (ky * p.x.kernel + kx) * pixel;
			taps = 1;
			if (y < 0 || y >= j->in_height || x < 0 || x >= j->in_width) {
				pad_pieces(j->layer, p, to, pixel);
			} else if (contiguous) {
				taps = MIN(p.x.kernel - kx, j->in_width - x);
				copy_pieces(p, to, s->data + row * s->row + x * pixel, p.x.stride * pixel, taps * pixel, s->end);
			} else {
				copy_pixels(j, p, to, row, x);
			}
		}
	}
}

// count_alike says how many windows from the one at left on can be treated alike:
// all that lie within the map's width, or else that one alone.
INLINE int64_t count_alike(const job *j, kernels_axis x, int64_t left) {
	int64_t room = j->in_width - extent(x) - left;
	return left < 0 || room < 0 ? 1 : quotient(room, x.stride) + 1;
}

// gather fills the patches of the output pixels from first on, counted through the batch.
static void gather(const job *j, patches p, int64_t first) {
	int64_t row = first / j->width;
	int64_t x = first % j->width;
	while (p.count > 0) {
		int64_t left = x * p.x.stride - p.x.before;
		int64_t alike = count_alike(j, p.x, left);
		patches run = p;
		run.count = MIN(p.count, alike);
		gather_alike(j, run, row / j->height, row % j->height * p.y.stride - p.y.before, left);
		p.data += run.count * p.stride;
		p.count -= run.count;
		x += run.count;
		if (x == j->width) {
			x = 0;
			row++;
		}
	}
}
